#!/usr/bin/python3
"""What the agent costs at 97 Hz with every CPU busy: agent_cost.py [--seconds N] [AGENT OPTION]...

The load is in a cgroup of its own. The agent's CPU time is given as a share of the machine's, and
of the CPU time that it sampled. The two agree on a quiet machine; on a busy one, they are bounds.
"""

import argparse
import contextlib
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness import Background, Cgroup, compile_workload  # noqa: E402
from harness.agent import Agent  # noqa: E402

FREQUENCY = 97
MB = 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=400)
    parser.add_argument("--load", help="a shell command to run on each CPU, in place of a spinner")
    settings, options = parser.parse_known_args()
    load = ("sh", "-c", settings.load) if settings.load else (compile_workload("split.c"), 10**9)
    cpus = len(os.sched_getaffinity(0))

    with Cgroup() as cgroup, contextlib.ExitStack() as stack:
        for _ in range(cpus):
            stack.enter_context(Background(*cgroup.wrap(*load)))
        agent = stack.enter_context(Agent("--cgroup", cgroup.path, *options))
        time.sleep(5)
        start = time.monotonic()
        first, threads_before = agent.metrics(), agent.cpu_by_thread()
        for _ in range(max(1, settings.seconds // 15)):
            time.sleep(15)
            last = agent.metrics()
        elapsed = time.monotonic() - start
        memory, threads = agent.memory(), agent.cpu_by_thread() - threads_before

    cpu, samples = (
        last[name] - first[name]
        for name in ("backdraft_cpu_seconds_total", "backdraft_samples_taken_total")
    )
    rings = last["backdraft_ring_bytes"]
    print(f"{cpus} CPUs, {samples:.0f} samples ({samples / FREQUENCY:.1f} s of CPU time)")
    print(f"agent: {cpu * 1000:.0f} ms, {100 * cpu / elapsed / cpus:.3f}% of the machine,", end=" ")
    print(f"{100 * cpu * FREQUENCY / samples:.3f}% of what it sampled")
    print("  " + ", ".join(f"{name} {ns / 1e6:.0f} ms" for name, ns in threads.most_common()))
    print(f"memory: {memory['peak'] / MB:.1f} MB at its peak, with rings and BPF maps")
    print("  " + ", ".join(f"{name} {size / MB:.1f} MB" for name, size in memory.items()))
    print(f"rings {rings / MB:.1f} MB, window {last['backdraft_window_bytes'] / MB:.1f} MB")


if __name__ == "__main__":
    main()
