"""What lies past the limit of a table in the kernel is still sampled, or is counted."""

import contextlib

import pytest
from harness import MAIN, Background, Cgroup, Recorder, compile_workload, record

# The tables of processes follow the size of the metadata ringbuf: these hold 256, and 512 or more.
SMALL, LARGER = ("--metadata-size", "8K"), ("--metadata-size", "256K")
CROWD = 300
SPIN_MS = 200
OBJECTS = {"main": ("env",), "compatible": ("env", "BACKDRAFT_BPF=compatible")}


def crowd():
    return compile_workload("limits/crowd.c")


def summary(run):
    return " ".join(run.stderr.split())


@pytest.mark.statistical
@pytest.mark.parametrize("bpf", OBJECTS)
def test_a_process_that_finds_no_room_is_sampled_counted_and_taken_on_later(bpf):
    run = record(*SMALL, "--", crowd(), CROWD, prefix=(*OBJECTS[bpf], "CROWD_AWAITS=1"))
    late = run.stacks.thread("late")
    assert late.where(lambda stack: not stack.whole).total >= 0.8 * SPIN_MS
    assert not late.within("crowded").total
    assert run.stats["metadata"]["dropped"] >= CROWD - 256
    assert "raise --metadata-size" in summary(run)
    run.stacks.thread("later").assert_true_stack(*MAIN, ..., "alone", samples=0.8 * SPIN_MS)


@pytest.mark.statistical
@pytest.mark.parametrize("bpf", OBJECTS)
def test_a_larger_metadata_size_makes_room(bpf):
    run = record(*LARGER, "--", crowd(), CROWD, prefix=OBJECTS[bpf])
    run.stacks.thread("late").assert_true_stack(*MAIN, ..., "crowded", samples=0.8 * SPIN_MS)
    assert run.stats["metadata"]["dropped"] == 0


def spin_under(target, *options):
    with Recorder(*options, "-F", 997, "--", "sh", "-c", "echo on; cat") as recorder:
        recorder.wait_for_output("on")
        target.send("")
        target.wait()
        stacks = recorder.finish().stacks
    stacks.thread("late").assert_true_stack(*MAIN, ..., "alone", samples=0.8 * SPIN_MS)


@pytest.mark.statistical
def test_a_remote_descendant_is_found_when_attaching():
    with Background(crowd(), 140, "chain") as target:
        target.expect("ready")
        spin_under(target, "-p", target.pid)


@pytest.mark.statistical
def test_a_cgroup_far_below_the_target_is_sampled():
    with Cgroup() as top, contextlib.ExitStack() as stack:
        inner = top
        for _ in range(40):
            inner = stack.enter_context(Cgroup(parent=inner))
        with Background(*inner.wrap(crowd(), 0, "chain")) as target:
            target.expect("ready")
            spin_under(target, "--cgroup", top.path)


@pytest.mark.statistical
def test_ticks_that_the_kernel_skips_within_bpf_calls_are_counted():
    command = "-F", 5000, "--", compile_workload("limits/map_calls.c"), 400
    earned = 5000 * 0.4
    run = record("--backend", "bpf", *command)
    (clock,) = run.stats["events"]
    assert clock["samples"]["dropped"] == clock["skipped"] > 0.1 * earned
    assert clock["samples"]["taken"] == pytest.approx(earned, rel=0.1)
    assert "--backend perf sees those" in summary(run)
    advised = record("--backend", "perf", "--stack-limit", "8K", *command)
    assert advised.stacks.within("updating").total == pytest.approx(earned, rel=0.1)


@pytest.mark.statistical
def test_skipped_ticks_are_lost_time_in_a_wall_profile():
    run = record("-e", "wall", "-F", 5000, "--", compile_workload("limits/map_calls.c"), 400)
    (wall,) = run.stats["events"]
    assert wall["lost_ns"] == wall["skipped"] * 200_000 > 40_000_000
    assert "no time lost" not in summary(run)
