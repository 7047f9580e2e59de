"""`-e alloc` and `-e heap` give each function its true bytes, by either method."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import (
    MAIN,
    WORKLOADS,
    Background,
    Recorder,
    Stacks,
    backdraft,
    compile_workload,
    record,
    require,
    scratch_dir,
    wait_for,
)
from harness.binaries import GO, go_shop, stripped
from harness.browser import Browser
from harness.cgroup import small_memory
from harness.memory import BOTH, MIB, assert_near, assert_true, blocks, of_event
from harness.pythons import builds, command
from harness.readers import pprof
from harness.viewer import frame, instant, open_viewer, tooltip

COSTLY = "probing every call of the allocator"
DEFAULT_MEAN = 512 * 1024
JEMALLOC = {"libs": ["-ljemalloc"]}
statistical = pytest.mark.statistical


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.languages)


def report(*args):
    result = backdraft("report", *args, "--format", "folded", "-o", "-")
    assert result.returncode == 0, result.stderr
    return Stacks.parse(result.stdout)


@statistical
@pytest.mark.parametrize("build", [{}, {"cc": "musl-gcc"}, JEMALLOC], ids=["glibc", "musl", "je"])
def test_a_command_is_sampled_from_within(build):
    run = record(*BOTH, "-c", 16384, "--no-inline", "--", blocks(**build), "mixed", 1, 5000)
    assert_true(run, run.stdout, 16384)
    assert COSTLY not in run.stderr and "warning" not in run.stderr
    assert not [name for name in run.stacks.names() if "backdraft" in name]


@statistical
@pytest.mark.parametrize("cc", ["gcc", slow("musl-gcc")])
def test_a_static_command_is_probed_from_its_first_instruction(cc):
    program = blocks("-static", cc=cc)
    run = record(*BOTH, "-c", 16384, "--no-inline", "--", program, "mixed", 2, 3000)
    assert_true(run, run.stdout, 16384)
    assert COSTLY in run.stderr and "warning" not in run.stderr


@statistical
@pytest.mark.parametrize("build", [{}, slow({"cc": "musl-gcc"}), slow(JEMALLOC)], ids=str)
def test_a_running_process_is_probed(build):
    with Background(blocks(**build), "wait", 3, 3000) as program:
        program.expect("ready")
        with Recorder(*BOTH, "-c", 16384, "--no-inline", "-p", program.pid) as recorder:
            recorder.wait_until_sampling()
            program.send("go")
            truth = "".join(program.process.stdout.readline() for _ in range(7))
            run = recorder.stop()
        program.send("end")
        assert program.wait() == 0
    assert_true(run, truth, 16384)
    assert COSTLY in run.stderr


def test_blocks_through_forks_execs_and_exits():
    run = record(*BOTH, "--no-inline", "--", "sh", "-c", f"{blocks()} family; true")
    allocated, held = of_event(run.stacks, "alloc"), of_event(run.stacks, "heap")
    assert allocated.within("in_child").total == 128 * MIB
    assert held.within("in_child").total == 0
    assert held.within("before_fork").total == 64 * MIB
    assert held.within("after_children").total == 32 * MIB
    assert held.within("before_fork").share_ending("before_fork") == 1


@statistical
@pytest.mark.parametrize("build", [{}, JEMALLOC], ids=["glibc", "jemalloc"])
def test_operator_new_which_may_throw(build):
    program = compile_workload("memory/objects.cc", cc="g++", **build)
    with Recorder(*BOTH, "--no-inline", "--", program) as recorder:
        recorder.wait_for_output("ready")
        if build:
            recorder.wait_for_output(COSTLY, "stderr")
        run = recorder.finish()
    for event, truth in (("alloc", 80e6), ("heap", 40e6)):
        inside = of_event(run.stacks, event).where(lambda stack: stack.matches(*MAIN, ...))
        assert_near(inside.total, truth, DEFAULT_MEAN, event)


@statistical
@builds(["system"], ["3.9", "3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_python_objects_lie_under_their_functions(build):
    script = WORKLOADS / "memory/objects.py"
    run = record(*BOTH, "-c", 32768, "--", *command(build), script)

    def within(event, function):
        stacks = of_event(run.stacks, event)
        return stacks.where(lambda it: any(f.startswith(f"{function} (") for f in it.frames)).total

    assert_near(within("heap", "keep"), int(run.stdout), 32768)
    assert within("alloc", "churn") > 20e6 > 100 * within("heap", "churn")
    assert "warning" not in run.stderr


@statistical
@pytest.mark.parametrize("release", ["system", slow("current")])
def test_go_through_its_own_sampling(release):
    program = go_shop(release, source=WORKLOADS / "memory/go")
    run = record(*BOTH, "--", program)
    allocated, held = of_event(run.stacks, "alloc"), of_event(run.stacks, "heap")
    assert_near(allocated.within("main.keep").total, 200 * MIB, 65536)
    assert_near(allocated.within("main.churn").total, 600 * MIB, 65536)
    assert_near(held.within("main.keep").total, 200 * MIB, 65536)
    assert held.within("main.churn").total < MIB
    assert allocated.share_whole() > 0.99 and "every" not in run.stderr


@statistical
@pytest.mark.languages
@pytest.mark.parametrize("release", GO)
def test_go_whose_sampling_is_off(release):
    source = scratch_dir()
    for name in ("go.mod", "objects.go"):
        shutil.copy(WORKLOADS / "memory/go" / name, source)
    run = record(*BOTH, "--", stripped(go_shop(release, source=source)))
    assert_near(of_event(run.stacks, "alloc").within("main.churn").total, 600 * MIB, DEFAULT_MEAN)
    assert "Go's heap cannot be followed" in run.stderr


@pytest.mark.parametrize("ends_first", [False, True], ids=["running", "ended"])
def test_a_lost_free_is_counted_and_is_no_leak(ends_first):
    arguments = ("-e", "heap", "-c", 1, "--metadata-size", "64K", "--buffer-size", "64M")
    with Recorder(*arguments, "--no-inline", "--", blocks(), "drain", 5000) as recorder:
        recorder.wait_for_output("full")
        recorder.signal(signal.SIGSTOP)
        recorder.send("go")
        recorder.wait_for_output("drained")
        if ends_first:
            (child,) = (
                Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
            )
            recorder.send("end")
            wait_for(lambda: ") Z " in Path(f"/proc/{child}/stat").read_text(), "its end")
        recorder.signal(signal.SIGCONT)
        run = recorder.stop(check=False)
    event = run.stats["events"][0]
    assert event["lost_frees"] > 3000 and "frees were lost" in run.stderr
    assert event["samples"]["overwritten"] == event["samples"]["dropped"] == 0
    assert run.stacks.within("hold").total == 500 * 48


@pytest.mark.languages
@pytest.mark.unsanitized
def test_millions_of_blocks_stay_within_the_limit(figure):
    with Recorder("-e", "heap", "-c", 1, "--", blocks(), "drain", 3_000_000) as recorder:
        recorder.wait_for_output("full", timeout=100)
        with open(f"/proc/{recorder.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        run = recorder.stop(check=False)
    event = run.stats["events"][0]
    figure(f"the collector's peak with 3,000,000 live blocks: {peak // 1024} MiB")
    assert event["unfollowed"] >= 3_000_000 - 2**18 and "too many sampled blocks" in run.stderr
    assert peak < 300 * 1024


def test_every_output_has_the_heap():
    directory = scratch_dir()
    before, after, profile = (directory / name for name in ("a.bdr", "b.bdr", "b.pb.gz"))
    record("-e", "heap", "-o", before, "--", blocks(), "many", 200_000)
    run = record(*BOTH, "-o", after, "-o", profile, "--", blocks(), "mixed", 4, 5000)

    for event, name in (("alloc", "alloc_space"), ("heap", "inuse_space")):
        total = of_event(run.stacks, event).total
        assert report(after, "--event", event).total == total
        assert f" of {total}B total" in pprof(profile, "-top", "-unit=B", f"-sample_index={name}")

    result = backdraft("diff", before, after, "--event", "heap", "--json")
    assert json.loads(result.stdout)["unit"] == "bytes"
    table = backdraft("diff", before, after, "--event", "heap").stdout
    assert "MiB" in table and "lockstep" in table and "handed_over" not in table


def test_the_viewer_shows_what_was_held_over_time():
    file = scratch_dir() / "heap.html"
    with Recorder("-e", "heap", "-c", 48, "-o", file, "--", blocks(), "drain", 4000) as recorder:
        recorder.wait_for_output("full")
        time.sleep(0.3)
        recorder.finish()
    with Browser() as browser, open_viewer(browser, file) as page:
        # The blocks, the array of their addresses, and the buffers of stdio.
        levels = [tooltip(page, instant(page, share / 10)) for share in range(1, 10)]
        assert any(re.search(r"22\d KiB held", level) for level in levels), levels
        assert "18.8 KiB" in tooltip(page, frame(page, "hold"))


def test_a_recording_that_was_cut_short_has_what_was_held():
    file = scratch_dir() / "cut.bdr"
    with Recorder("-e", "heap", "-c", 48, "-o", file, "--", blocks(), "drain", 500) as recorder:
        recorder.wait_for_output("full")
        held = lambda: report(file, "--no-inline").within("hold").total  # noqa: E731
        wait_for(lambda: "hold" in backdraft("report", file).stdout, "the first blocks")
        wait_for(lambda: held() == 500 * 48, "every block")
        recorder.send("go")
        wait_for(lambda: held() == 50 * 48, "the frees")
        recorder.finish()


def test_an_oom_snapshot_has_blocks_older_than_its_window():
    with small_memory() as cgroup:
        arguments = ("-e", "heap", "--no-inline", "--last", "100ms", "--trigger", "oom")
        with Recorder(*arguments, "--", *cgroup.wrap(blocks(), "grow")) as recorder:
            recorder.wait_for_output("ready")
            time.sleep(4.5)
            recorder.send("go")
            run = recorder.finish(check=False)
    assert run.stacks.within("before_fork").total == 8 * MIB, run.stderr
    assert 20 * MIB <= run.stacks.within("hold").total <= 34 * MIB


def test_programs_that_cannot_take_the_library_run_unharmed():
    root = scratch_dir()
    setuid = shutil.copy(blocks(), root / "setuid")
    os.chmod(setuid, 0o4755)
    sanitized = blocks("-fsanitize=address")
    script = f"""set -e
        {setuid} many 10; {stripped(blocks("-static"))} many 10
        ASAN_OPTIONS=detect_leaks=0 {sanitized} many 10
        unshare -Urm sh -c 'mount -t tmpfs none "${{LD_PRELOAD%/*}}"; env true'
        echo unharmed"""
    run = record("-q", "-e", "alloc", "--user", "nobody", "--", "sh", "-c", script)
    assert run.stdout == "unharmed\n"
    assert "found no allocator in blocks" in run.stderr
    assert all(line.startswith("backdraft: ") for line in run.stderr.splitlines()), run.stderr


def test_the_library_is_only_for_these_events():
    environment = {**os.environ, "LD_PRELOAD": ""}
    assert record("--", "printenv", "LD_PRELOAD", env=environment).stdout == "\n"


@pytest.mark.languages
def test_a_heap_that_cannot_be_seen_is_said_so():
    require("node")
    file = scratch_dir() / "node.bdr"
    run = record("-e", "heap", "-o", file, "--", "node", "-e", "a = Array(1e7).fill(0)")
    assert "JavaScript's own heap cannot be seen" in run.stderr
    assert "a runtime's own heap is in no sample" in backdraft("report", file).stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("-e", "heap", "--backend", "perf", "--", "true"), "heap needs BPF"),
        (("-e", "heap/freq=99/", "--", "true"), "sampled by bytes"),
        (("-e", "alloc/period=9/", "-e", "heap", "--", "true"), "the same period"),
        (("-e", "usdt:libc:libc", "--", "true"), "usdt:PATH:PROVIDER:NAME"),
        (("-e", "usdt:/bin/true:a:b", "--", "true"), "has no static probes"),
    ],
)
def test_refusals(arguments, message):
    run = record(*arguments, check=False)
    assert run.status == 125 and message in run.stderr


@pytest.mark.parametrize("objects", ["", slow("compatible")])
def test_every_site_of_a_static_probe(objects):
    program = compile_workload("memory/static_probes.c")
    events = [f"usdt:{program}:shop:{name}/name={name}/" for name in ("order", "audit")]
    environment = {**os.environ, "BACKDRAFT_BPF": objects}
    run = record("-e", events[0], "-e", events[1], "--", program, env=environment)
    orders = of_event(run.stacks, "order")
    assert (orders.within("by_phone").total, orders.within("by_mail").total) == (100, 200)
    assert orders.share_whole() == 1
    assert of_event(run.stacks, "audit").total == 200

    wrong = record("-e", f"usdt:{program}:shop:ordre", "--", program, check=False)
    assert "shop:order" in wrong.stderr.split("ordre")[-1]
