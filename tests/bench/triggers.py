"""What polling for triggers costs: the CPU time of `record`'s main thread, which does little else.

    sudo PYTHONPATH=tests python3 tests/bench/triggers.py [CONTAINERS]

Each container is a cgroup with a CPU quota, where the machine has the controller on v1.
"""

import json
import secrets
import sys
import time
from pathlib import Path

from harness import Recorder
from harness.container import Node, inside

SECONDS = 20
ALL = ("cpu>80%", "pressure>20%", "throttled", "oom")


def make_containers(node, count):
    parents = list(Path("/sys/fs/cgroup").glob(f"*{node.cgroup}"))
    for number in range(count):
        key = secrets.token_hex(32)
        config = inside(node.root, f"/var/lib/docker/containers/{key}/config.v2.json")
        config.write_text(json.dumps({"Name": f"/web-{number}"}))
        name = f"docker-{key}.scope"
        for parent in parents or [Path(f"/sys/fs/cgroup{node.cgroup}")]:
            (parent / name).mkdir(exist_ok=True)
            for quota in (parent / name).glob("cpu.cfs_quota_us"):
                quota.write_text("50000")


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0])


def main(count):
    with Node() as node:
        make_containers(node, count)
        for whens in (ALL[:1], ALL):
            options = [word for when in whens for word in ("--trigger", when)]
            with Recorder(*node.target, "--last", "10s", *options) as recorder:
                recorder.wait_until_sampling()
                time.sleep(5)
                before = cpu_ns(recorder.pid)
                time.sleep(SECONDS)
                cost = (cpu_ns(recorder.pid) - before) / SECONDS / 1e6
                recorder.stop()
            print(f"{count} containers, {' '.join(whens)}: {cost:.2f} ms of CPU a second")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
