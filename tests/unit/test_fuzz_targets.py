"""Replays each fuzz target's seeds, and mutants of them that are the same in every run."""

import subprocess

import pytest
from fuzz.seeds import TARGETS, write_seeds
from harness import BUILD, scratch_dir

REPLAY = BUILD / "tests" / "fuzz" / "replay"
MUTANTS = 200


def test_every_target_has_seeds():
    listed = subprocess.run([REPLAY], capture_output=True, text=True).stdout.split()
    assert sorted(listed) == sorted(TARGETS)


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_are_understood_and_their_mutants_do_no_harm(target):
    seeds = write_seeds(target, scratch_dir())
    argv = [REPLAY, target, str(MUTANTS), *seeds]
    result = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert result.returncode == 0, f"seed {len(rows)}:\n{result.stderr[-4000:]}"
    assert len(rows) == len(seeds)
    assert [path for path, understood, _ in rows if understood == "0"] == []
    assert sum(int(changed) for *_, changed in rows), "no mutation reached anything that is read"
