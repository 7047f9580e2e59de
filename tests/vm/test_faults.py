"""A machine that changes under a recording. CPUs that come and go are in test_hotplug.py."""

import re

import pytest

from harness import MAIN, compile_workload, scratch_dir
from harness.guest import Guest, quote
from harness.puppet import SPIN, assert_none_misnamed, assert_true, plugin, puppet

CHEAPLY = "-F", 250, "--no-dwarf"
RATE_LIMIT = "kernel.perf_event_max_sample_rate"


def restoring(name):
    return f'trap "sysctl -qw {name}=$(sysctl -n {name})" EXIT'


def test_a_rate_that_was_lowered_before_is_refused(guest):
    before = f"{restoring(RATE_LIMIT)}; sysctl -qw {RATE_LIMIT}=250"
    run = guest.record("-F", 1000, "--", "echo", "started", before=before, check=False)
    assert (run.status, run.stdout) == (125, "")
    assert "limit of 250" in run.stderr and RATE_LIMIT in run.stderr


@pytest.mark.statistical
def test_a_rate_that_is_lowered_meanwhile_is_told_as_throttled_time(guest):
    script = f"sysctl -qw {RATE_LIMIT}=250; {quote(*puppet('spin 1000'))}"
    run = guest.record(
        "-F", 1000, "--no-dwarf", "--", "sh", "-ec", script, before=restoring(RATE_LIMIT)
    )
    assert 0.2e9 < run.stats["events"][0]["throttled_ns"] <= 2e9 * run.stats["duration_seconds"]
    assert "held sampling back" in " ".join(run.stderr.split())
    assert_true(run.stacks, "alpha", *SPIN, share=0.9, samples=10)


@pytest.mark.statistical
def test_skipped_hooks_are_counted_and_repaired(guest, kernel):
    if "-rt" in kernel or kernel.startswith("5."):
        pytest.skip("this kernel does not count skipped programs, or cannot be made to skip them")
    reenter = compile_workload("kernel/reenter.c")
    steps = f"""
        load {plugin("gamma")} spin 200 fork [ exec [ {reenter} 200000 ] ] join
        load {plugin("omega")} spin 1500
    """
    run = guest.record(*CHEAPLY, "--", *puppet(steps))
    assert run.stats["metadata"]["dropped"] > 0 and run.stats["metadata"]["resyncs"] > 0
    assert_none_misnamed(run.stacks)
    assert_true(run.stacks, "omega", *SPIN, share=0.2, samples=10)


@pytest.mark.statistical
def test_steps_of_the_wall_clock_cost_no_sample_and_no_name(guest):
    # With perf's mappings, the wall clock tells whether a file has changed since it was mapped.
    script = f"""
        cp {plugin("gamma")} /tmp/stepped.so
        date -s '-1 day'; {quote(*puppet("load /tmp/stepped.so spin 1000"))}
        date -s '+400 days'; {quote(*puppet("spin 1000", "omega"))}; date +%s%N
    """
    trace = scratch_dir() / "out.trace.json"
    options = *CHEAPLY, "--last", "10m", "-o", trace
    run = guest.record(
        *options,
        *("--", "sh", "-ec", script),
        before="""trap "rm /tmp/stepped.so; date -s '-399 days' >/dev/null" EXIT""",
        prefix=["env", "BACKDRAFT_MAPPINGS=perf"],
    )
    assert_true(run.stacks, "gamma", *SPIN, share=0.9, samples=10)
    assert_true(run.stacks, "omega", *SPIN, share=0.9, samples=10)
    assert run.stacks.total == run.stats["samples"]["delivered"]
    # A window is dated by the clock as it is when it is saved.
    (start,) = re.findall(r'"unix_start_ns":"(\d+)"', trace.read_text())
    assert 0 < int(run.stdout.split()[-1]) - int(start) < (run.stats["duration_seconds"] + 1) * 1e9


@pytest.mark.statistical
def test_kernel_stacks_that_a_lowered_depth_cuts_are_marked(guest):
    depth = "kernel.perf_event_max_stack"
    before = f"{restoring(depth)}; sysctl -qw {depth}=3"
    run = guest.record(
        *CHEAPLY, "--", "sh", "-c", "head -c 300M /dev/zero >/dev/null", before=before
    )
    deep = run.stacks.where(lambda stack: len(stack.kernel) >= 3)
    assert deep.total >= 10 and deep.share_whole() == 0, run.stacks


@pytest.mark.statistical
def test_lockdown_leaves_the_perf_backend(kernel):
    # A guest of its own, since lockdown cannot be undone.
    with Guest(kernel, "lockdown=confidentiality") as guest:
        run = guest.record(*CHEAPLY, "--", compile_workload("split.c"), 1000, check=False)
        assert run.status == 0 and run.stats["collector"]["backend"] == "perf"
        run.stacks.assert_true_stack(*MAIN, "sixty", samples=10)
        assert run.stderr.count("using the perf backend") == 1 and "doctor" in run.stderr
