"""How long a rare uprobe hit takes to reach the reader of `backdraft trace`'s pipe. Needs root.

    PYTHONPATH=tests /usr/bin/python3 tests/bench/trace_latency.py [RUNS [HITS]]

Each run attaches anew. Hits come 100 to 200 ms apart, with no other traffic. A hit's time is read
by the workload just before the call, and its arrival when the reader has the whole line.
"""

import json
import random
import statistics
import subprocess
import sys
import time

from harness import BACKDRAFT, Background, compile_workload

FIRST_HIT_AFTER = 1.0


def run(program, options, hits):
    with Background(program) as target:
        target.expect("ready")
        command = ["trace", "--json", "-p", target.pid, "-e", f"uprobe:{program}:probed", *options]
        with Background(BACKDRAFT, *command, stderr=subprocess.PIPE) as trace:
            while not (line := trace.process.stderr.readline()).startswith("Tracing"):
                assert line, "trace did not start"
            time.sleep(FIRST_HIT_AFTER)
            for _ in range(hits):
                target.send("1")
                line = trace.readline()
                arrived = time.monotonic_ns()
                assert ("main" in json.loads(line)["stack"]) == ("--stacks" in options)
                yield (arrived - int(target.readline())) / 1e6
                time.sleep(random.uniform(0.1, 0.2))


def describe(delays):
    return f"median {statistics.median(delays):5.1f} ms, worst {max(delays):5.1f} ms"


def main(runs=10, hits=11):
    program = compile_workload("live/probed.c")
    for options in ["--no-stacks"], ["--stacks"], ["--stacks", "--lines"]:
        results = [list(run(program, options, int(hits))) for _ in range(int(runs))]
        print(
            f"{' '.join(options):20} first hit: {describe([r[0] for r in results])};",
            f"later hits: {describe([delay for r in results for delay in r[1:]])}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
