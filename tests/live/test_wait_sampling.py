"""Waits that are too many for each to have a stack: patterns, crowds of threads, and loss."""

import os
import signal
import time

import pytest
from harness import (
    THREAD,
    WORKLOADS,
    Background,
    Recorder,
    compile_workload,
    record,
    scratch_dir,
    wait_for,
)
from harness.faults import require_invariant
from harness.generated import MS, US, Performance
from harness.pythons import python

# As on a kernel that has no hook for the moment when a thread is resumed.
BLIND = ["env", "BACKDRAFT_WAITS=blind"]
QUEUED = "[waiting for a CPU]_[k]"
BRIEF = "a", "sleep", 20 * US
PATTERNS = {
    "alternating": [BRIEF, ("b", "sleep", 1 * MS)] * 500,
    "one in ten": ([BRIEF] * 9 + [("b", "sleep", 700 * US)]) * 300,
    "rare and long": ([BRIEF] * 400 + [("b", "sleep", 30 * MS)]) * 4 + [("c", "sleep", 40 * MS)],
}


def lost_us(run):
    return run.stats["events"][0]["lost_ns"] / 1000


def lasted_us(run):
    return run.stats["duration_seconds"] * 1e6


@pytest.mark.statistical
def test_waits_that_share_an_instruction_and_a_depth_keep_their_own_time():
    plans = [[{name.replace(" ", "-"): steps}] for name, steps in PATTERNS.items()]
    performance = Performance("off-cpu", plans)
    assert not performance.disagreements()
    assert lost_us(performance.run) == 0 and not performance.run.stats["unpaired_waits"]


@pytest.mark.statistical
def test_a_choice_before_the_length_is_known_has_no_bias_either():
    steps = [BRIEF, ("b", "sleep", 400 * US)] * 2000
    performance = Performance("off-cpu", [[{"blind": steps}]], prefix=BLIND)
    true = performance.truth["blind", "b"]
    # About every second wait is chosen, so the standard deviation is 2%.
    assert performance.shown["blind", "b"] == pytest.approx(true.lasted - true.ran, rel=0.15)


@pytest.mark.statistical
def test_preemption_is_charged_to_the_function_that_was_preempted():
    """Each of the sleeper's wake-ups takes the one CPU from the worker."""
    worker = [("a", "work", 150 * US), ("b", "work", 450 * US)] * 500
    sleeper = [("c", "sleep", 100 * US), ("d", "work", 60 * US)] * 2000
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    performance = Performance("off-cpu", [[{"worker": worker, "sleeper": sleeper}]], prefix=one_cpu)
    assert performance.truth["worker", "b"].switches > 0
    assert not performance.disagreements()


@pytest.mark.statistical
@pytest.mark.unsanitized
def test_thousands_of_threads_that_wake_often_lose_no_time(figure):
    with Background(compile_workload("crowd.c"), 5000, 100_000) as crowd:
        crowd.expect("ready")
        crowd.send()
        run = record("-e", "wall", "-p", crowd.pid, "-d", "2s")
    members = run.stacks.within("member")
    share = members.total / (5000 * lasted_us(run))
    figure(f"{share:.1%} of the threads' time, from {run.stats['samples']['taken']} records")
    assert lost_us(run) == 0 and "none lost" in run.stderr, run.stderr
    assert share == pytest.approx(1, abs=0.03)
    assert members.share_exactly(*THREAD, "member", ...) > 0.999


@pytest.mark.statistical
@pytest.mark.parametrize(
    "prefix", [["env"], BLIND, ["env", "BACKDRAFT_BPF=compatible"]], ids=["main", "blind", "old"]
)
def test_a_new_thread_waits_from_its_creation(prefix):
    run = record("-e", "off-cpu", "--", compile_workload("newborns.c"), 50, 100, prefix=prefix)
    least, most = map(int, run.stdout.split())
    unstarted = run.stacks.where(lambda stack: list(stack.frames) == [QUEUED])
    # The rest is a thread's first instructions, and any preemption among them.
    assert 0 < 0.9 * least <= unstarted.total <= most
    assert lost_us(run) == 0 and not run.stats["unpaired_waits"]


@pytest.mark.statistical
def test_threads_that_never_get_to_run_count_from_start_to_end():
    with Background(compile_workload("newborns.c"), 1000, 30_000) as program:
        wait_for(lambda: len(os.listdir(f"/proc/{program.pid}/task")) > 1000, "the threads")
        run = record("-e", "wall", "-p", program.pid, "-d", "300ms")
    unstarted = run.stacks.where(lambda stack: list(stack.frames) == [QUEUED])
    assert unstarted.total > 10 * lasted_us(run)
    assert run.stacks.total == pytest.approx(1001 * lasted_us(run), rel=0.05)
    assert lost_us(run) == 0 and not run.stats["unpaired_waits"]


def all_asleep(pid):
    def state(tid):
        with open(f"/proc/{pid}/task/{tid}/stat") as file:
            return file.read().rpartition(") ")[2][0]

    return all(state(tid) == "S" for tid in os.listdir(f"/proc/{pid}/task"))


def record_parked(*command):
    with Background(*command) as crowd:
        crowd.expect("ready")
        wait_for(lambda: all_asleep(crowd.pid), "the threads to block")
        run = record("-e", "wall", "-p", crowd.pid, "-d", "500ms")
    whole = run.stacks.total + lost_us(run)
    require_invariant(whole < 10_500 * lasted_us(run), f"more time is lost than passed: {whole}")
    assert lost_us(run) == 0
    assert run.stacks.share_whole() == 1
    return run


@pytest.mark.statistical
def test_ten_thousand_blocked_threads_count_from_start_to_end():
    run = record_parked(compile_workload("crowd.c"), 10_000, 0)
    assert run.stacks.within("member").total == pytest.approx(10_000 * lasted_us(run), rel=0.05)


@pytest.mark.statistical
def test_ten_thousand_blocked_threads_have_their_python_frames():
    run = record_parked(python("system"), "-S", WORKLOADS / "python/crowd.py", 10_000)
    each = run.stacks.total / 10_001
    assert each == pytest.approx(lasted_us(run), rel=0.05)
    for name in "even", "odd":
        waited = run.stacks.within(f"{name} (crowd.py)_[j]").total
        assert waited == pytest.approx(5000 * each, abs=each / 2)


@pytest.mark.statistical
def test_time_that_is_lost_is_told():
    path = scratch_dir() / "lossy.bdr"
    with Background(compile_workload("crowd.c"), 20, 10_000) as crowd:
        crowd.expect("ready")
        crowd.send()
        options = "-e", "wall", "-F", 999, "-p", crowd.pid, "--buffer-size", "64K", "-o", path
        with Recorder(*options) as recorder:
            recorder.wait_until_sampling()
            wait_for(lambda: path.exists() and path.stat().st_size > 1000, "the first samples")
            recorder.signal(signal.SIGSTOP)
            time.sleep(1)
            recorder.signal(signal.SIGCONT)
            run = recorder.stop()
    assert run.stats["samples"]["overwritten"] > 0 and lost_us(run) > 5e6
    assert run.stacks.total + lost_us(run) == pytest.approx(21 * lasted_us(run), rel=0.02)
    assert "none lost" not in run.stderr and " s lost (" in run.stderr, run.stderr
    # The main thread's one wait outlasts the loss, and is whole.
    assert run.stacks.within("main").total == pytest.approx(lasted_us(run), rel=0.02)
