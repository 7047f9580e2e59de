#!/usr/bin/python3
"""Shows that the agent's memory, descriptors and BPF maps level off under churn.

Each process is a copy of one small program that runs for a moment. Each binary has its own inode
and build id, and is removed after its last run. Exits with 1 if anything still grows at the end.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness import Cgroup, compile_workload, scratch_dir  # noqa: E402
from harness.agent import Agent  # noqa: E402

BUILD_ID = bytes(range(0xA0, 0xB4))
STEPS = 20
QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def bpftool(*args):
    return json.loads(subprocess.check_output(["bpftool", "--json", *args]))


def map_entries(agent):
    """In the agent's hash maps. Its other maps have a fixed size, or go with their tasks."""
    ids = re.findall(r"map_id:\s*(\d+)", agent.descriptor_details())
    hashes = (i for i in set(ids) if "hash" in bpftool("map", "show", "id", i)["type"])
    return sum(len(bpftool("map", "dump", "id", i)) for i in hashes)


def churn(cgroup, image, numbers, runs):
    """Runs each binary `runs` times, from a child, so that this process is not sampled."""
    path = scratch_dir() / "job"
    child = os.fork()
    if child:
        assert os.waitpid(child, 0)[1] == 0
        return
    status = 1
    try:
        cgroup.add(os.getpid())
        for number in numbers:
            binary = path.with_name(f"job-{number}")
            binary.write_bytes(image.replace(BUILD_ID, number.to_bytes(len(BUILD_ID), "big")))
            binary.chmod(0o755)
            for run in range(runs):
                # One run is long enough that many binaries are sampled, and so read and named.
                argv = [binary, "0" if run else "4"]
                os.waitpid(os.posix_spawn(binary, argv, {}, file_actions=QUIET), 0)
            binary.unlink()
        status = 0
    finally:
        os._exit(status)


def measure(agent):
    metrics = agent.metrics()
    return {
        "memory_kB": agent.memory()["now"] // 1000,
        "descriptors": int(metrics["backdraft_open_fds"]),
        "map_entries": map_entries(agent),
        "window_kB": int(metrics["backdraft_window_bytes"]) // 1000,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=100_000)
    parser.add_argument("--binaries", type=int, default=10_000)
    parser.add_argument("--window", default="10s")
    parser.add_argument("--rest", type=int, default=30, help="seconds to idle at the end")
    settings = parser.parse_args()
    flags = ("-g", f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    image = compile_workload("split.c", flags=flags).read_bytes()
    assert BUILD_ID in image
    batch, runs = settings.binaries // STEPS, settings.processes // settings.binaries
    rows, start = [], time.monotonic()

    def report(processes):
        rows.append(measure(agent))
        cells = (f"{name} {value:6}" for name, value in rows[-1].items())
        print(f"{time.monotonic() - start:4.0f} s {processes:7}", *cells, sep="  ", flush=True)

    with Cgroup() as cgroup, Agent("--cgroup", cgroup.path, "--window", settings.window) as agent:
        for step in range(1, STEPS + 1):
            churn(cgroup, image, range((step - 1) * batch + 1, step * batch + 1), runs)
            report(step * batch * runs)
        time.sleep(settings.rest)
        report("rested")
        metrics = agent.metrics()
    for name, value in metrics.items():
        if value and re.search("_(samples|stacks|frames|metadata|cpu)_", name):
            print(name, value)

    third, last = rows[STEPS // 2 : STEPS * 3 // 4], rows[STEPS * 3 // 4 : STEPS]
    growing = [
        name
        for name in ("memory_kB", "descriptors", "map_entries")
        if max(row[name] for row in last) > 1.05 * max(row[name] for row in third) + 16
    ]
    print("still growing in the last quarter:", ", ".join(growing) or "nothing")
    return bool(growing)


if __name__ == "__main__":
    sys.exit(main())
