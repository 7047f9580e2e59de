"""Recordings that version 0.1.0 made of tests/workloads/mixed_work.c, beside its own folded stacks.

The files are never made anew: only that version can say what it wrote.
"""

import pytest
from harness import ROOT, backdraft

DATA = ROOT / "tests/data/recorded-by-0.1.0"


def report(*arguments):
    result = backdraft("report", *arguments)
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.stdout


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(
    "name, amount, taken",
    [
        ("cpu-clock", "83 at 997 Hz", 83),
        ("wall", "1.57 s, in 154 samples", 206),
        ("tracepoint", "458, one in 1", 458),
        ("several-events", "46 at 997 Hz", 46),
        ("several-events", "1.83 s, in 65 samples", 120),
        ("several-events", "23, one in 8", 23),
        ("several-events", "14, one in 1", 14),
    ],
)
def test_it_opens_whole(tmp_path, name, amount, taken, saved_again):
    recording = DATA / f"{name}.bdr"
    if saved_again:
        report(recording, "-o", tmp_path / "again.bdr")
        recording = tmp_path / "again.bdr"
    folded = report(recording, "--format", "folded", "-o", "-")
    assert folded == (DATA / f"{name}.folded").read_text()
    text = report(recording)
    assert amount in text and "100% whole" in text and "100% named" in text
    assert f"{taken} taken, {taken} delivered, 0 overwritten, 0 dropped" in text
    assert "incomplete" not in text
