"""Runs the programs in tests/oracles/, which judge the unwinder."""

import json
import subprocess

from .build import BUILD


def judge(oracle, *args):
    """The oracle's counts, and what it said of each difference."""
    command = [BUILD / "tests" / "oracles" / oracle, *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    *differences, counts = result.stdout.splitlines()
    return json.loads(counts), "\n".join(differences[:40])
