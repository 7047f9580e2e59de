"""Every clock against seeded workloads. BACKDRAFT_SEEDS=FIRST-LAST chooses other seeds."""

import os

import pytest
from harness.faults import require_invariant
from harness.generated import Performance, generate

FIRST, LAST = map(int, os.environ.get("BACKDRAFT_SEEDS", "1-6").split("-"))
AT_ONCE, IN_A_RECORDING = 3, 24


def in_groups(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


@pytest.mark.statistical
@pytest.mark.parametrize("event", ["cpu-clock", "off-cpu", "wall"])
@pytest.mark.parametrize(
    "seeds", in_groups(range(FIRST, LAST + 1), IN_A_RECORDING), ids=lambda s: f"{s[0]}-{s[-1]}"
)
def test_a_profile_agrees_with_what_the_program_measured(event, seeds, figure):
    plans = [sum(map(generate, group), []) for group in in_groups(seeds, AT_ONCE)]
    performance = Performance(event, plans)
    truth, shown = performance.truth.values(), sum(performance.shown.values())
    ran, lasted = sum(true.ran for true in truth), sum(true.lasted for true in truth)
    due = {"cpu-clock": ran, "off-cpu": lasted - ran, "wall": lasted}[event]
    figure(f"{len(truth)} stacks, with {shown / due:.2%} of their true time")
    require_invariant(performance.run.stats["events"][0]["lost_ns"] == 0, performance.run.stderr)
    require_invariant(not performance.run.stats["unpaired_waits"], performance.run.stderr)
    assert performance.run.stacks.within("act").share_whole() == 1
    assert not performance.disagreements()
