#!/usr/bin/python3
"""What timing waits costs a pipe ping-pong on one CPU. Run it as root, on a quiet machine."""

import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import compile_workload, record  # noqa: E402

PASSES = 500_000
ROUNDS = 5


def main():
    command = [compile_workload("waits.c"), "pingpong", str(PASSES)]
    rows = {"alone": [], "off-cpu": [], "off-cpu --wakers": [], "wall": []}
    for _ in range(ROUNDS):
        rows["alone"].append((int(subprocess.check_output(command)), 0, 0))
        for event in list(rows)[1:]:
            run = record("-e", *event.split(), "--", *command)
            lasted = int(run.stdout)
            found = run.stacks.within("pass").total / (2 * lasted)
            rows[event].append((lasted, run.stats["samples"]["taken"], found))
    print("                 ns a switch (least to most)  records a second  of both threads' time")
    for name, runs in rows.items():
        switches = sorted(1000 * lasted / (2 * PASSES) for lasted, _, _ in runs)
        rate = statistics.median(1e6 * taken / lasted for lasted, taken, _ in runs)
        found = statistics.median(found for _, _, found in runs)
        spread = f"({switches[0]:.0f} to {switches[-1]:.0f})"
        median = statistics.median(switches)
        print(f"{name:16} {median:11.0f} {spread:16} {rate:16.0f} {found:8.1%}")


if __name__ == "__main__":
    main()
