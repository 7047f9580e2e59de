"""Capture by perf events alone, as root and as nobody; and the BPF backend on perf's mappings."""

import gzip
import json
import os
import shlex
import signal

import pytest

from harness import (
    MAIN,
    Background,
    Cgroup,
    Recorder,
    backdraft,
    compile_workload,
    record,
    scratch_dir,
)
from harness.puppet import (
    SPIN,
    WORKER,
    assert_none_misnamed,
    assert_true,
    plugin,
    program,
    puppet,
    share_unknown,
    spinners,
    steps,
    storm,
)
from harness.unprivileged import as_nobody

PERF = ("--backend", "perf")
BY_MMAP2 = ["env", "BACKDRAFT_MAPPINGS=perf"]
TWO_THREADS = "thread [ spin 200 ] join load {} spin 200"


@pytest.fixture(params=["root", "nobody"])
def prefix(request):
    return as_nobody() if request.param == "nobody" else []


def frozen(command, *options, prefix=()):
    """The collector is stopped between the command's "freeze" and its "thaw"."""
    with Recorder(*options, "--", *command, prefix=prefix) as recorder:
        recorder.wait_for_output("freeze")
        recorder.signal(signal.SIGSTOP)
        recorder.send()
        recorder.wait_for_output("thaw", timeout=100)
        recorder.signal(signal.SIGCONT)
        return recorder.finish()


@pytest.mark.statistical
def test_time_is_split_as_it_was_spent(prefix):
    run = record(*PERF, "--", compile_workload("split.c"), 1500, prefix=prefix)
    assert run.stats["collector"]["backend"] == "perf"
    for function, truth in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert run.stacks.share_exactly(*MAIN, function) == pytest.approx(truth, abs=0.03)
    ledger = run.stats["samples"]
    taken = ledger["taken"] or run.stacks.total + ledger["dropped"] + ledger["overwritten_estimate"]
    assert taken == pytest.approx(int(run.stdout) * 997 / 1e9, rel=0.1)


@pytest.mark.statistical
def test_short_processes_are_whole_and_named(prefix):
    stacks = record(*PERF, "--", *puppet(storm(200)), prefix=prefix).stacks
    print(f"{stacks.share_whole():.2%} of {stacks.total} whole")
    assert_true(stacks, "alpha", *SPIN, share=0.95, samples=200)
    assert stacks.thread("alpha").share_whole() >= 0.995, stacks.thread("alpha")
    assert stacks.share_whole() >= 0.98, stacks.where(lambda stack: not stack.whole)
    assert share_unknown(stacks) <= 0.005, stacks.within("[unknown]")


def test_without_root_it_is_chosen_with_one_notice():
    script = TWO_THREADS.format(plugin("omega"))
    run = record("--", *puppet(script), prefix=as_nobody())
    (notice,) = [line for line in run.stderr.splitlines() if "perf backend, without BPF" in line]
    assert "perf_event_paranoid" in notice and "hides its symbols" not in run.stderr
    assert not [name for name in run.stacks.names() if name.endswith("_[k]")]
    assert_true(run.stacks, "alpha", *WORKER, *steps("spin"))
    assert_true(run.stacks, "omega", *SPIN)


def test_rings_shrink_to_the_memory_that_may_be_locked():
    short = ["prlimit", f"--memlock={(1 + os.cpu_count()) << 20}", *as_nobody()]
    run = record(*PERF, "--", *puppet("spin 200"), prefix=short)
    assert "ulimit -l" in run.stderr
    assert_true(run.stacks, "alpha", *SPIN)


@pytest.mark.parametrize("children", [True, False])
def test_a_running_process_with_its_threads_and_children(children):
    child = f"fork [ exec [ {program('gamma')} spin 200 ] ] join"
    script = f"load {plugin('omega')} thread [ say ready listen spin 200 {child} ] join"
    with Background(*puppet(script)) as target:
        target.expect("ready")
        with Recorder(
            *PERF, "-p", target.pid, *([] if children else ["--no-children"])
        ) as recorder:
            recorder.wait_until_sampling()
            target.send()
            stacks = recorder.finish().stacks
    assert spinners(stacks) == ({"omega", "gamma"} if children else {"omega"})
    assert_true(stacks, "omega", *WORKER, *steps("spin"))
    assert stacks.thread("omega").total <= 300


def test_a_cgroup_with_those_that_were_there_and_those_that_come():
    with Cgroup() as cgroup, Background(*cgroup.wrap(*puppet("say ready listen spin 200"))) as old:
        old.expect("ready")
        with Recorder(*PERF, "-F", 997, "--cgroup", cgroup.path) as recorder:
            recorder.wait_until_sampling()
            old.send()
            with Background(*cgroup.wrap(*puppet("spin 200", "omega"))) as new:
                with Background(*puppet("spin 100", "gamma")) as stranger:
                    stranger.wait(), new.wait(), old.wait()
            stacks = recorder.stop().stacks
    assert spinners(stacks) == {"alpha", "omega"}
    assert_true(stacks, "alpha", *SPIN)
    assert_true(stacks, "omega", *SPIN)


def test_every_hit_of_a_tracepoint_and_of_a_probe_across_a_fork():
    hits = compile_workload("events/hits.c")
    for event, count in ("syscalls:sys_enter_getppid", 40), (f"uprobe:{hits}:probed", 20):
        run = record(*PERF, "-e", event, "--", "sh", "-c", f"{hits} 20 && true")
        assert run.stacks.thread(hits.name[:15]).within("main").total == count, run.stacks
        assert run.stacks.share_whole() == 1, run.stacks


def by_both_backends(*options):
    """The stacks that BPF and perf take of one and the same run of events/wakes.c."""
    with Background(compile_workload("events/wakes.c"), 50) as target:
        target.expect("ready")
        options = *options, "-p", target.pid
        with Recorder("--backend", "bpf", *options) as bpf, Recorder(*PERF, *options) as perf:
            bpf.wait_until_sampling(), perf.wait_until_sampling()
            target.send()
            return bpf.finish().stacks, perf.finish().stacks


@pytest.mark.statistical
@pytest.mark.parametrize("period", [1, 5])
def test_a_hit_that_counts_nanoseconds_is_one_hit(period):
    bpf, perf = by_both_backends("-e", f"sched:sched_stat_runtime/period={period}/")
    assert bpf.total >= 100 / period
    # perf leaves a process a little before its end.
    assert perf.total == pytest.approx(bpf.total, rel=0.2)


def test_those_who_wake_a_target_do_not_become_targets():
    bpf, perf = by_both_backends("-e", "sched:sched_waking", "--no-children")
    assert {stack.thread for stack in perf} == {stack.thread for stack in bpf} == {"wakes"}
    assert perf.within("waking").total == bpf.within("waking").total > 0


def test_trace_shows_a_life_in_order():
    child = program("omega")
    result = backdraft("trace", *PERF, "--json", "--", *puppet(f"fork [ exec [ {child} ] ] join"))
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    (fork,) = [line for line in lines if line["event"] == "fork"]
    life = [line for line in lines if line["pid"] == fork["pid"]]
    kinds = [line["event"] for line in life]
    assert kinds == ["fork", "exec", *["mmap"] * (len(life) - 3), "exit"], result.stderr
    assert life[1]["fields"]["path"] == life[2]["fields"]["path"] == str(child)


@pytest.mark.statistical
def test_a_frozen_collector_keeps_the_newest_and_estimates_the_rest():
    script = f"say freeze listen spin 500 {storm(20, 'omega')} say thaw listen"
    run = frozen(puppet(script), *PERF, "--buffer-size", "1M")
    ledger = run.stats["samples"]
    assert ledger["taken"] is None and "only estimate" in run.stderr
    assert 500 <= ledger["delivered"] + ledger["overwritten_estimate"] <= 900
    assert_true(run.stacks, "omega", *SPIN, share=0.9, samples=10)


@pytest.mark.statistical
@pytest.mark.parametrize(
    "options, prefix", [((*PERF, "--metadata-size", "16K"), []), ((), BY_MMAP2)]
)
def test_lost_metadata_is_counted_and_misnames_nothing(options, prefix):
    flood = f"flood {20000 if prefix else 1000}"
    script = f"""
        load {plugin("delta")} say freeze listen {flood} load {plugin("gamma")} spin 30
        {flood} load {plugin("omega")} say thaw listen spin 1500
    """
    run = frozen(puppet(script), *options, prefix=prefix)
    assert run.stats["metadata"]["dropped"] > 0
    assert_true(run.stacks, "omega", *SPIN, share=0.3)


@pytest.mark.statistical
def test_bpf_with_perfs_mappings():
    run = record("--", *puppet(storm(100)), prefix=BY_MMAP2)
    assert run.stats["collector"]["mapping_source"] == "perf/mmap2"
    assert_true(run.stacks, "alpha", *SPIN, samples=200)


@pytest.mark.statistical
@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("options, prefix", [(PERF, []), ((), BY_MMAP2)])
def test_a_program_rewritten_in_place_is_not_misnamed(options, prefix, freeze):
    path = shlex.quote(str(scratch_dir() / "prog"))
    runs = "; ".join(
        f"cp {program(name)} {path}; sleep 0.05; {path} spin {milliseconds}"
        for name, milliseconds in [("gamma", 30 if freeze else 500), ("omega", 100)]
    )
    if freeze:
        command = ["sh", "-c", f"echo freeze; read _; {runs}; echo thaw; read _; true"]
        stacks = frozen(command, *options, prefix=prefix).stacks
    else:
        stacks = record(*options, "--", "sh", "-c", runs, prefix=prefix).stacks
    assert_none_misnamed(stacks)
    assert stacks.thread("gamma").total >= 10, stacks
    assert_true(stacks, "omega", *SPIN)


def test_samples_are_labelled_with_their_cgroup():
    output = scratch_dir() / "out.pb.gz"
    with Cgroup() as cgroup, Background(*cgroup.wrap(*puppet("say ready listen spin 100"))) as job:
        job.expect("ready")
        with Recorder(*PERF, "-p", job.pid, "-o", output) as recorder:
            recorder.wait_until_sampling()
            job.send()
            recorder.finish()
    assert cgroup.path.name.encode() in gzip.decompress(output.read_bytes())
