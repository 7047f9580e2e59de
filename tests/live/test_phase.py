"""A loop whose period is the sampler's must be seen at every place, and at the rate asked for."""

import math
import os

import pytest
from harness import compile_workload, record
from harness.events import GETPPID

pytestmark = pytest.mark.statistical

# Each CPU has a timer of its own, so moving between them would hide a fixed phase.
PINNED = "taskset", "-c", max(os.sched_getaffinity(0))


def lockstep(*args):
    return *PINNED, compile_workload("lockstep.c"), *args


def assert_share(run, share, weight=1):
    """Within four standard deviations. Returns the number of samples."""
    minor, major = (run.stacks.within(name).total / weight for name in ("minor", "major"))
    count = minor + major
    assert abs(minor - share * count) <= 4 * math.sqrt(count * share * (1 - share)), (minor, major)
    return count


@pytest.mark.parametrize(
    "backend, options, period, turns",
    [
        ("bpf", ("-F", 100), 10_000_000, 250),
        ("bpf", ("-e", "task-clock", "-c", 500_000), 500_000, 1500),
        ("bpf", (), 10**9 // 997, 800),
        ("perf", ("-F", 1000), 1_000_000, 800),
        ("perf", ("-e", "task-clock", "-F", 2000), 500_000, 1500),
    ],
)
def test_a_clock_drifts_through_a_loop_of_its_own_period(backend, options, period, turns):
    run = record("--backend", backend, *options, "--", *lockstep("time", period, turns))
    minor, major = map(int, run.stdout.split())
    assert_share(run, minor / (minor + major))
    assert run.stats["events"][0]["period"] == period


@pytest.mark.parametrize("backend", ["bpf", "perf"])
def test_a_jittered_clock_keeps_its_rate(backend):
    """The timer runs at least 3% fast, which would show."""
    run = record("--backend", backend, "-F", 2000, "--", *lockstep("time", 10**9, 1))
    earned = sum(map(int, run.stdout.split())) * 2000 / 10**9
    count = sum(run.stacks.within(name).total for name in ("minor", "major"))
    assert count == pytest.approx(earned, rel=0.025)


def test_the_running_half_of_wall_drifts():
    run = record("-e", "wall", "-F", 1000, "--", *lockstep("time", 1_000_000, 800))
    minor, major = map(int, run.stdout.split())
    run.stacks = run.stacks.where(lambda stack: "[waiting for a CPU]" not in str(stack))
    assert_share(run, minor / (minor + major), weight=1000)


@pytest.mark.parametrize("backend", ["bpf", "perf"])
@pytest.mark.parametrize(
    "event, mode, period",
    [(GETPPID, "calls", 100), (GETPPID, "calls", 10), ("page-faults", "faults", 20)],
)
def test_a_period_of_occurrences_reaches_every_place_in_a_loop(backend, event, mode, period):
    options = "--backend", backend, "-e", event, "-c", period, "--stack-limit", "8K"
    run = record(*options, "--buffer-size", "16M", "--", *lockstep(mode, period, 1000))
    assert assert_share(run, 0.1) == pytest.approx(1000, abs=4)
