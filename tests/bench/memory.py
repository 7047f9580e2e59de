#!/usr/bin/python3
"""What the memory events cost, beside heaptrack, and whether the two agree. Run it as root."""

import collections
import re
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import ROOT, record, scratch_dir  # noqa: E402
from harness.memory import BOTH, of_event  # noqa: E402

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 9
SOURCES = [ROOT / "user/unwind/x86_64" / name for name in ("infer.c", "decode.c", "patterns.c")]
GCC = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-S", *(f"-I{ROOT}/{d}" for d in ("user", "bpf"))]
GCC += [f"-I{ROOT}/user/include", *SOURCES]
SCRIPT = """
import json
for _ in range(12):
    json.loads(json.dumps([{"id": i, "name": str(i), "tags": [i, -i]} for i in range(30000)]))
"""
PYTHON = ["/usr/bin/python3", "-c", SCRIPT]
# The CPU time of the command and its children, so that a busy machine changes it little.
TIMED = ["bash", "-c", 'TIMEFORMAT="took %3U %3S"; time "$@"', "-"]


def took(stderr):
    return sum(map(float, re.search(r"took (\S+) (\S+)", stderr).groups()))


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, cwd=scratch_dir(), **options)


def under_heaptrack(command, output, environment=()):
    """heaptrack does not follow children, so gcc starts it around each compiler."""
    if command is GCC:
        return [*command, "-wrapper", f"heaptrack,-o,{output}"]
    return ["env", *environment, "heaptrack", "-o", output, *command]


def cost(name, command):
    times, collector = collections.defaultdict(list), []
    for turn in range(ROUNDS):
        times["alone"].append(took(run(*TIMED, *command).stderr))
        for event in "alloc", "heap":
            recording = record("-e", event, "--no-dwarf", "--", *TIMED, *command)
            times[event].append(took(recording.stderr))
            collector.append(recording.stats["samples"]["taken"])
        if turn < 2:
            # Without the variable, heaptrack sees none of Python's small objects.
            argv = under_heaptrack(command, scratch_dir() / "out", ["PYTHONMALLOC=malloc"])
            times["heaptrack"].append(took(run(*TIMED, *argv).stderr))
    print(f"{name}: {statistics.median(collector):.0f} samples; CPU time, least and median")
    for tool, values in times.items():
        least, median = min(values), statistics.median(values)
        ratios = least / min(times["alone"]), median / statistics.median(times["alone"])
        print(f"  {tool:10} {least:6.3f} s {ratios[0]:6.3f}×   {median:6.3f} s {ratios[1]:6.3f}×")


def agreement():
    command = [*GCC[: -len(SOURCES)], SOURCES[0]]
    output = scratch_dir() / "cc1"
    run(*command, "-wrapper", f"heaptrack,-o,{output}", check=True)
    (data,) = output.parent.glob("cc1.*")
    sizes, leaks = output.parent / "sizes", output.parent / "leaks"
    run("heaptrack_print", data, "-H", sizes, "--flamegraph-cost-type", "leaked", "-F", leaks)
    theirs = {
        "alloc": sum(int(a) * int(b) for a, b in map(str.split, sizes.read_text().splitlines())),
        "heap": sum(int(line.split()[-1]) for line in leaks.read_text().splitlines()),
    }
    stacks = record(*BOTH, "-c", 4096, "--", *command).stacks
    for event, total in theirs.items():
        ours = of_event(stacks, event).thread("cc1").total
        print(f"cc1, {event}: {ours:,} bytes, and {total:,} by heaptrack: {ours / total:.3f}")


if __name__ == "__main__":
    agreement()
    cost("gcc", GCC)
    cost("Python", PYTHON)
