"""Compares backdraft's hottest Python functions with py-spy's, in one run of a program.

py-spy samples by the clock, and counts a thread that is waiting for a CPU as running. Its shares
are those of CPU time only if the program never waits for the disk, and is preempted at random
places. Its rate must be low, too: when it falls behind, it keeps the program stopped and counts
one state many times.
"""

import math
import re
from collections import Counter, namedtuple
from pathlib import Path

from .build import scratch_dir
from .command import record
from .languages import installed
from .stacks import Stacks

# The shares are in percent. `errors` is their difference, in standard errors of sampling.
Row = namedtuple("Row", "name ours theirs errors")
Agreement = namedtuple("Agreement", "rows same samples stacks")


def _self_counts(stacks, pattern, within):
    """By the innermost Python function and its file's name, since py-spy gives no class."""
    counts = Counter()
    for stack in stacks:
        frames = (stack.thread, *stack.frames)
        found = [match for frame in frames if (match := re.fullmatch(pattern, frame))]
        if any(match[1] == within for match in found):
            counts[f"{found[-1][1]} ({Path(found[-1][2]).name})"] += stack.count
    return counts


def _row(name, ours, theirs):
    shares = [counts[name] / counts.total() for counts in (ours, theirs)]
    pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
    error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
    return Row(name, 100 * shares[0], 100 * shares[1], abs(shares[0] - shares[1]) / error)


def compare(command, within):
    """Has a row for each function that is among the ten hottest of either, under `within`."""
    output = scratch_dir() / "py-spy.folded"
    variables = [word for word in command[:2] if command[0] == "env"]
    spy = [installed("python-bench", "bin/py-spy"), "record", "-r", 29, "-f", "raw", "-o", output]
    words = [*variables, *spy, "--", *command[len(variables) :]]
    stacks = record("-F", 997, "--", *words, check=False).stacks
    ours = _self_counts(stacks, r"(?:\S*\.)?(\S+) \((.*)\)_\[j\]", within)
    theirs = _self_counts(Stacks.parse(output.read_text()), r"(\S+) \((.*?)(?::\d+)?\)", within)
    tops = [[name for name, _ in counts.most_common(10)] for counts in (ours, theirs)]
    rows = [_row(name, ours, theirs) for name in dict.fromkeys(tops[0] + tops[1])]
    return Agreement(rows, len(set(tops[0]) & set(tops[1])), (ours.total(), theirs.total()), stacks)


def describe(agreement):
    lines = [f"{r.ours:6.2f}% {r.theirs:6.2f}% {r.errors:4.1f}  {r.name}" for r in agreement.rows]
    return "\n".join([*lines, f"{agreement.same} of 10 are the same; samples: {agreement.samples}"])
