"""What the fallbacks for old kernels cost in CPU time, forced on this one. Run it as root."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

BACKDRAFT = Path(__file__).resolve().parents[2] / "build/backdraft"
RECORD = [BACKDRAFT, "record", "--format", "folded", "-o", "/dev/null"]
ROUNDS, HITS = 7, 20_000
# Prints the CPU time of that many hits, each of which is a sample with its stack.
WORKLOAD = f"""
import os, time
start = time.thread_time()
for _ in range({HITS}): os.getppid()
print(time.thread_time() - start)
"""


def run(switches, *args):
    """The CPU seconds of the whole run, and its output."""
    before = os.times()
    environment = {**os.environ, **switches}
    result = subprocess.run([*RECORD, *args], env=environment, capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), result.stdout


def measure(switches):
    start, _ = run(switches, "true")
    _, output = run(switches, "-e", "syscalls:sys_enter_getppid", sys.executable, "-c", WORKLOAD)
    return start, float(output) / HITS


def main():
    objects = {"main": {}, "compatible": {"BACKDRAFT_BPF": "compatible"}}
    rounds = [{name: measure(objects[name]) for name in objects} for _ in range(ROUNDS)]
    for name in objects:
        start, sample = map(statistics.median, zip(*(each[name] for each in rounds)))
        print(f"{name}: {start * 1e3:.0f} ms to record `true`, {sample * 1e6:.1f} us a sample")


if __name__ == "__main__":
    main()
