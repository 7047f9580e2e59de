"""Workloads that measure their own truth, and how far a profile may differ from it.

A plan is a list of processes. Each maps its threads' names to their steps, and a step is a path of
calls, a kind and nanoseconds. tests/workloads/generated.c acts plans out.
"""

import math
import os
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from .build import compile_workload, scratch_dir
from .command import record

US, MS = 1000, 1000_000
FREQUENCY = 1999
# A few threads keep a CPU's load at its lowest level or the next, where this is the threshold.
THRESHOLD_NS = 2**21
# By Bernstein's inequality, chance passes a margin in under one of 10^7 comparisons.
LOG_RISK = math.log(2e7)
# The scheduler's clock and its tracepoint put the moment of a switch up to this far apart.
SWITCH_NS = 20 * US


def _log_uniform(rng, low, high):
    return int(math.exp(rng.uniform(math.log(low), math.log(high))))


def _call_tree(rng):
    paths = [rng.choice("abcdefgh")]
    while len(paths) < 12:
        parent = rng.choice(paths + [""])
        paths += [parent + name for name in rng.sample("abcdefgh", rng.randint(1, 3))]
    return sorted({path[:15] for path in paths})


def _steps(rng, cpu_ns):
    """Until the thread has used about `cpu_ns`, or has lasted for a third of a second."""
    longest = _log_uniform(rng, 100 * US, 30 * MS)
    kinds = rng.choice([("sleep",), ("sleep", "poll", "work"), ("sleep", "work", "work")])
    tree = _call_tree(rng)
    sites = [
        (path, rng.choice(kinds), _log_uniform(rng, 2 * US, longest))
        for path in rng.sample(tree, min(len(tree), rng.randint(2, 8)))
    ]
    pattern = rng.choice(["periodic", "random", "heavy-tailed", "phases"])
    steps, ran, lasted = [], 0, 0
    while ran < cpu_ns and lasted < 330 * MS:
        if pattern == "periodic":
            path, kind, length = sites[len(steps) % len(sites)]
        elif pattern == "phases":
            path, kind, length = sites[int(len(sites) * max(ran / cpu_ns, lasted / (330 * MS)))]
        else:
            path, kind, length = rng.choice(sites)
            spread = rng.expovariate(1) if pattern == "random" else rng.paretovariate(1.1)
            length = min(int(length * spread), 300 * MS)
        length = min(length, cpu_ns) if kind == "work" else length
        steps.append((path, kind, length))
        ran += 20 * US + (length if kind == "work" else 0)
        lasted += length
    for _ in range(rng.choice([0, 0, 1, 2])):
        rare = rng.choice(tree), "sleep", _log_uniform(rng, 2 * MS, 1500 * MS)
        steps.insert(rng.randint(0, len(steps)), rare)
    return steps


def generate(seed):
    rng = random.Random(seed)
    sizes = [rng.randint(1, 3) for _ in range(rng.randint(1, 2))]
    return [
        {f"s{seed}p{process}t{n}": _steps(rng, 80 * MS // sum(sizes)) for n in range(size)}
        for process, size in enumerate(sizes)
    ]


@dataclass
class Truth:
    """Of one path in one thread, in nanoseconds."""

    lasted: int = 0
    ran: int = 0
    switches: int = 0
    between: int = 0  # spent on the way to and from its steps, in this path or another
    sampled: int = 0  # the most that it can have spent in waits below the threshold

    def add(self, lasted, ran, switches, between):
        self.lasted += lasted
        self.ran += ran
        self.switches += switches
        self.between += between
        self.sampled += min(max(lasted - ran, 0), switches * THRESHOLD_NS)

    def bounds(self, event, stolen):
        """What a profile may show. Each sample is a draw whose variance is its weight squared."""
        period = 1e9 / FREQUENCY
        draws = {
            "cpu-clock": [(self.ran, period)],
            "off-cpu": [(self.sampled, THRESHOLD_NS)],
            "wall": [(self.ran, period), (self.sampled, THRESHOLD_NS)],
        }[event]
        true = {"cpu-clock": self.ran, "off-cpu": self.lasted - self.ran, "wall": self.lasted}[
            event
        ]
        variance = sum(time * weight for time, weight in draws)
        reach = max(weight for _, weight in draws) * LOG_RISK / 3
        margin = reach + math.sqrt(reach**2 + 2 * variance * LOG_RISK)
        margin += self.switches * SWITCH_NS
        # A thread's own clock stands still while its CPU is stolen. A timer counts that as running,
        # but for the ticks that it misses in a long theft.
        stolen = min(stolen, max(self.lasted - self.ran, 0))
        less, more = (0, stolen) if event == "cpu-clock" else (stolen, 0)
        return true - margin - less, true + margin + more + self.between


def _stolen_ns():
    """What the hypervisor has kept from this machine's CPUs."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


def _write(plan, path):
    with open(path, "w") as file:
        for process in plan:
            print("process", file=file)
            for name, steps in process.items():
                print("thread", name, file=file)
                file.writelines(f"step {path} {kind} {ns}\n" for path, kind, ns in steps)
    return path


class Performance:
    """A recording of some plans. `truth` and `shown` are keyed by thread and path."""

    def __init__(self, event, plans, **options):
        directory = scratch_dir()
        paths = [_write(plan, directory / f"plan{n}") for n, plan in enumerate(plans)]
        rate = () if event == "off-cpu" else ("-F", FREQUENCY)
        program = compile_workload("generated.c")
        before = _stolen_ns()
        self.event = event
        self.run = record("-e", event, *rate, "--", program, *paths, **options)
        self.stolen = _stolen_ns() - before
        self.truth, self.shown = defaultdict(Truth), Counter()
        for line in self.run.stdout.splitlines():
            thread, path, *numbers = line.split()
            self.truth[thread, path].add(*map(int, numbers))
        unit = 1e9 / FREQUENCY if event == "cpu-clock" else US
        for stack in self.run.stacks:
            path = "".join(name[-1] for name in stack.frames if name.startswith("node_"))
            if "act" in stack.frames:
                self.shown[stack.thread, path] += stack.count * unit

    def disagreements(self):
        """Each path, and each thread as a whole, that lies outside its bounds."""
        truth, shown = dict(self.truth), Counter(self.shown)
        found = [f"{key}: no such stack ran" for key in shown if key not in truth]
        for (thread, path), part in self.truth.items():
            whole = truth.setdefault((thread, "all"), Truth())
            for field, value in vars(part).items():
                setattr(whole, field, getattr(whole, field) + value)
            shown[thread, "all"] += self.shown[thread, path]
        for key, true in truth.items():
            low, high = true.bounds(self.event, self.stolen)
            if not low <= shown[key] <= high:
                found.append(f"{key}: {shown[key]:.0f} is not in {low:.0f}..{high:.0f}; {true}")
        return found
