#!/usr/bin/python3
"""Shows that the agent's memory, descriptors and BPF maps level off under churn.

Each process is a copy of one small program that runs for a moment. Each binary has its own inode
and build id, and is removed after its last run. Exits with 1 if anything still grows at the end.
"""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness import Cgroup, compile_workload, scratch_dir  # noqa: E402
from harness.agent import Agent  # noqa: E402

BUILD_ID = bytes(range(0xA0, 0xB4))
STEPS = 20
# In fdinfo: BPF_MAP_TYPE_HASH is 1, and LRU_HASH is 9.
HASH_MAP = r"(?s)map_type:\s*[19]\n.*?map_id:\s*(\d+)"
QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def bpftool(*args):
    return json.loads(subprocess.check_output(["bpftool", "--json", *args]))


def map_entries(agent):
    """In the agent's hash maps. Its other maps have a fixed size."""
    ids = re.findall(HASH_MAP, agent.descriptor_details())
    return sum(len(bpftool("map", "dump", "id", number)) for number in set(ids))


def run_binary(directory, image, runs, number):
    binary = directory / f"job-{number}"
    binary.write_bytes(image.replace(BUILD_ID, number.to_bytes(len(BUILD_ID), "big")))
    binary.chmod(0o755)
    for run in range(runs):
        # One run is long enough that many binaries are sampled, and so read and named.
        argv = [binary, "0" if run else "2"]
        assert os.waitpid(os.posix_spawn(binary, argv, {}, file_actions=QUIET), 0)[1] == 0
    binary.unlink()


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
    parser.add_argument("--jobs", type=int, default=2, help="processes at a time")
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
        job = functools.partial(run_binary, scratch_dir(), image, runs)
        # A pid of 0 is the writer's own, so each worker joins the cgroup.
        with ProcessPoolExecutor(settings.jobs, initializer=cgroup.add, initargs=(0,)) as pool:
            for step in range(1, STEPS + 1):
                list(pool.map(job, range((step - 1) * batch, step * batch), chunksize=10))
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
