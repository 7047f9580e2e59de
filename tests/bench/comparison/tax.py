"""What a profiler's hooks cost work that is not sampled. The rate is 1 Hz."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import scratch_dir

from .tools import ALONE, BPFTRACE, ENVIRONMENT, OURS, PERF_DWARF, Run, Tool
from .tools import pinned, program, words
from .turns import report, take_turns

TARGETS = {
    "null system call": "1.03×",
    "mmap, fault and munmap": "1.03× for a process that is no target",
    "fork and exec": "1.10×",
    "context switch": "1.03×",
}


class Bystander(Tool):
    """The hooks run for every process. Here backdraft watches another, which only waits."""

    name = "backdraft, not a target"

    def run(self, command, rate, named=False, apart=True):
        gate = scratch_dir() / "gate"
        os.mkfifo(gate)
        with ThreadPoolExecutor() as pool:
            watching = pool.submit(OURS.run, ("cat", gate), rate)
            # Should backdraft fail, nothing else would open the other end.
            watching.add_done_callback(lambda _: os.open(gate, os.O_RDONLY | os.O_NONBLOCK))
            with open(gate, "w"):
                output = subprocess.check_output(words(command), text=True, env=ENVIRONMENT)
            watching.result()
        return Run(output)


class EmptyHooks(Tool):
    name = "empty mapping hooks"

    def wrap(self, command, rate, directory):
        return (program("empty_hooks.c", libs=["-lbpf"]), *command)


EMPTY_HOOKS = EmptyHooks()


def tax(settings):
    """The tax on system calls, mappings, new processes and context switches."""

    def measure(tool):
        output = tool.run(pinned(program("chores.c"), 20), 1).output
        return {name: float(ns) for name, ns in (line.split(":") for line in output.splitlines())}

    # The machine's speed drifts, so rounds are short and many.
    for tools, rounds in ((Bystander(), EMPTY_HOOKS, OURS), 51), ((PERF_DWARF, BPFTRACE), 21):
        results = take_turns((ALONE, *tools), settings.rounds(rounds), measure)
        for chore, target in TARGETS.items():
            report(f"Unsampled work: {chore}", results, " ns", lambda times: times[chore], target)
