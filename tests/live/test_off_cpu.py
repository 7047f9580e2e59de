"""Off-CPU and wall-clock time. Counts are microseconds."""

import re
import signal
import subprocess
import time

import pytest
from harness import (
    BUILD,
    MAIN,
    THREAD,
    Background,
    Cgroup,
    Recorder,
    backdraft,
    compile_workload,
    record,
    scratch_dir,
    wait_for,
)
from harness.faults import require_invariant

SLEEP, IO, QUEUED = "[sleep]_[k]", "[I/O]_[k]", "[waiting for a CPU]_[k]"


@pytest.fixture(name="waits")
def waits_program():
    return compile_workload("waits.c")


def in_state(stacks, state):
    return stacks.where(lambda stack: stack.frames[-1] == state)


@pytest.mark.statistical
@pytest.mark.parametrize("event", ["off-cpu", "wall"])
def test_sleep_is_charged_to_the_function_that_slept(waits, event):
    run = record("-e", event, "--", waits, "sleep")
    naps = run.stacks.within("nap")
    assert in_state(naps, SLEEP).total == pytest.approx(900_000, rel=0.05)
    assert naps.total == pytest.approx(int(run.stdout), rel=0.01)
    assert naps.share_exactly(*MAIN, "nap", ...) == 1
    assert not any("bpf" in name for name in in_state(naps, SLEEP).names())
    assert run.stats["samples"]["taken"] == run.stats["samples"]["delivered"]


@pytest.mark.statistical
def test_wall_adds_running_time_and_off_cpu_does_not(waits):
    def running(event):
        work = record("-e", event, "--", waits, "sleep").stacks.within("work")
        return work.total - in_state(work, QUEUED).total

    assert running("wall") == pytest.approx(300_000, rel=0.25)
    assert running("off-cpu") < 3000


def deadlocked(program):
    program.expect("stuck")

    def all_asleep():
        states = subprocess.check_output(["ps", "-Lo", "stat=", "-p", str(program.pid)], text=True)
        return all(state.startswith("S") for state in states.split())

    wait_for(all_asleep, "the threads to block")


def assert_deadlock_shown(run):
    lasted = run.stats["duration_seconds"] * 1e6
    for pattern in [
        (*THREAD, "left", "take_both", ...),
        (*THREAD, "right", "take_both", ...),
        (*MAIN, "run_pair", ...),
    ]:
        stacks = run.stacks.where(lambda stack, pattern=pattern: stack.matches(*pattern))
        require_invariant(stacks.total and stacks.share_whole() == 1, (run.stacks, run.stderr))
        assert in_state(stacks, SLEEP).total == pytest.approx(lasted, rel=0.05), run.stacks


@pytest.mark.statistical
def test_a_deadlocked_program_shows_where_each_thread_hangs(waits):
    with Background(waits, "deadlock") as program:
        deadlocked(program)
        assert_deadlock_shown(record("-e", "wall", "-p", program.pid, "-d", "1500ms"))


@pytest.mark.statistical
def test_blocked_threads_of_a_cgroup_are_found_too(waits):
    with Cgroup(2) as cgroup, Background(*cgroup.wrap(waits, "deadlock")) as program:
        deadlocked(program)
        assert_deadlock_shown(record("-e", "off-cpu", "--cgroup", cgroup.path, "-d", "500ms"))


@pytest.mark.statistical
def test_waiting_for_a_cpu_agrees_with_the_scheduler(waits):
    run = record("-e", "off-cpu", "--", waits, "rivals")
    if not int(run.stdout):
        pytest.skip("this kernel keeps no schedstat to compare with")
    work = run.stacks.within("work")
    assert in_state(work, QUEUED).total == pytest.approx(int(run.stdout), rel=0.05)
    assert in_state(work, SLEEP).total < 0.01 * work.total


@pytest.mark.statistical
def test_waiting_for_a_disk_is_told_from_sleep(waits):
    path = BUILD / "waits.tmp"
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", BUILD], text=True).strip()
    if kind not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip(f"the build directory is on {kind}, not on a disk")
    try:
        saving = record("-e", "off-cpu", "--", waits, "io", path).stacks.within("save")
    finally:
        path.unlink(missing_ok=True)
    assert in_state(saving, IO).total > 0
    assert in_state(saving, IO).share(lambda stack: "io_schedule" in str(stack)) > 0.9
    assert not in_state(saving, SLEEP).within("io_schedule_[k]")


@pytest.mark.unsanitized
def test_a_storm_of_switches_is_thinned_without_bias(waits, figure):
    passes = 300_000
    run = record("-e", "wall", "--", waits, "pingpong", passes)
    assert run.stats["samples"]["taken"] < passes / 2
    # Each of the two threads is in pass() all the while, running or not.
    share = run.stacks.within("pass").total / (2 * int(run.stdout))
    figure(f"{share:.1%} of the threads' time, from {run.stats['samples']['taken']} samples")
    assert share == pytest.approx(1, rel=0.1)
    assert run.stacks.within("nap").total >= 1_000_000


@pytest.mark.statistical
def test_a_storm_keeps_long_and_short_waits_apart(waits):
    run = record("-e", "off-cpu", "--", waits, "mixed")
    brief, lasting = map(int, run.stdout.split())
    assert run.stats["samples"]["taken"] < 2 * 2 * 3000
    assert run.stacks.within("brief").total == pytest.approx(brief, rel=0.15)
    assert run.stacks.within("lasting").total == pytest.approx(lasting, rel=0.15)


@pytest.mark.statistical
def test_lost_halves_never_leave_a_wait_open(waits):
    with Background(waits, "pingpong", 10**9) as program:
        with Recorder("-e", "off-cpu", "-p", program.pid, "--buffer-size", "64K") as recorder:
            recorder.wait_until_sampling()
            recorder.signal(signal.SIGSTOP)
            time.sleep(1)
            recorder.signal(signal.SIGCONT)
            time.sleep(1)
            run = recorder.stop()
    lasted = run.stats["duration_seconds"] * 1e6
    assert run.stats["samples"]["overwritten"] > 0
    # The main thread waits throughout: it is given up at the loss, and found again after it.
    assert 0.2 * lasted < run.stacks.within("run_pair").total <= lasted * 1.01


def test_a_report_names_the_function_that_waited(waits):
    path = scratch_dir() / "waits.bdr"
    record("-e", "off-cpu", "-o", path, "--", waits, "sleep")
    table = backdraft("report", path).stdout
    # On a busy machine the time that work() waits for a CPU may come first.
    assert re.search(r" (9\d\d ms|1\.\d\d s) +waits +nap\n", table), table
    assert re.search(r"\bnap\b", backdraft("report", path, "--timeline").stdout)


@pytest.mark.statistical
def test_short_processes_leave_no_wait_open():
    run = record("-e", "wall", "--", "sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    # The shell and one child at a time, which briefly overlap in an exit.
    assert 1 <= run.stacks.total / (run.stats["duration_seconds"] * 1e6) + 0.05 < 2.3
