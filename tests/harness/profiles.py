"""Profiles as plain data: generated from a seed, changed at will, and written as recordings.

    profile = generate(7, events=("cpu-clock", "wall"))
    profile.samples = [each for each in profile.samples if each.task.comm != "worker"]
    path = profile.write(tmp_path / "a.bdr")

A seed stands for a program: its functions, call graph and threads. `run` draws other samples from
the same program. Times are nanoseconds from the profile's start.
"""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

from . import bdr
from .bdr import _deltas, _table

UNKNOWN, USER, KERNEL, JIT = range(4)
OVERWRITTEN, DROPPED, HARDWARE, THROTTLED, METADATA = range(5)
WAIT_STATES = ("[sleep]", "[I/O]", "[waiting for a CPU]")


class Line(NamedTuple):
    name: str
    file: str = ""
    number: int = 0


class Frame(NamedTuple):
    kind: int
    module: str = ""
    lines: tuple = ()  # The real function, and then those inlined into it. Empty if unnamed.
    start: int = 0  # The address of an unnamed function.


class Stack(NamedTuple):
    frames: tuple  # The outermost comes first.
    cut: int = 0  # An enum bd_cut.


class Task(NamedTuple):
    pid: int = 100
    tid: int = 100
    comm: str = "app"
    process: str = "app"
    container: str = ""
    pod: str = ""  # NAMESPACE/NAME


class Sample(NamedTuple):
    time: int  # A sample that weighs microseconds ends at this time.
    weight: int
    stack: Stack
    task: Task = Task()
    event: int = 0


class Loss(NamedTuple):
    kind: int
    event: int
    start: int
    end: int
    count: int


class Event(NamedTuple):
    name: str
    period: int
    period_is_time: bool = False
    in_microseconds: bool = False


EVENTS = {
    event.name: event
    for event in (
        Event("cpu-clock", 10**6, True),
        Event("wall", 0, False, True),
        Event("off-cpu", 0, False, True),
        Event("page-faults", 10),
        Event("sched:sched_wakeup", 1),
    )
}


@dataclass
class Profile:
    events: list
    samples: list
    duration: int
    losses: list = field(default_factory=list)
    finished: bool = True  # Without its end block, a recording is incomplete.
    # Values that follow the first ones in the run columns of the description and the status.
    more_description: list = field(default_factory=list)
    more_status: list = field(default_factory=list)
    # Columns that follow the first ones in those two tables, with a value for each event.
    more_description_columns: list = field(default_factory=list)
    more_status_columns: list = field(default_factory=list)

    def lost(self, kind, event):
        """A count, or for throttling nanoseconds."""
        losses = [each for each in self.losses if (each.kind, each.event) == (kind, event)]
        return sum(each.end - each.start if kind == THROTTLED else each.count for each in losses)

    def ledger(self, event):
        """As struct bd_ledger has it. The ledger counts two records for each wait."""
        samples = [each for each in self.samples if each.event == event]
        delivered = len(samples) + sum(is_wait(each.stack) for each in samples)
        overwritten, dropped, hardware, throttled = (self.lost(kind, event) for kind in range(4))
        taken = delivered + overwritten + dropped
        return [taken, delivered, overwritten, dropped, 0, hardware, throttled]

    def write(self, path):
        names, periods, timed, units = ([*column] for column in zip(*self.events))
        run = [bdr.START, bdr.WALL_START, 4, "testhost", "6.1.0", "x86_64", *self.more_description]
        description = [run, names, units, timed, periods, *self.more_description_columns]
        status = [
            [bdr.START + self.duration, 0, self.lost(METADATA, 0), 0, 0, *self.more_status],
            [value for event in range(len(names)) for value in self.ledger(event)],
            *self.more_status_columns,
        ]
        losses = [(k, e, bdr.START + start, end - start, n) for k, e, start, end, n in self.losses]
        blocks = [
            (bdr.DESCRIPTION, _table(0, len(names), *description)),
            (bdr.STATUS, _table(0, len(names), *status)),
            *_sample_tables(sorted(self.samples, key=lambda each: each.time)),
            (bdr.LOSSES, _rows(0, losses, deltas=[2])),
            *[(bdr.END, b"")] * self.finished,
        ]
        return bdr.write_blocks(path, blocks)


def is_wait(stack):
    lines = stack.frames[-1].lines if stack.frames else ()
    return bool(lines) and lines[-1].name in WAIT_STATES


class _Numbers(dict):
    """Gives each key the next number when it is first looked up."""

    def __missing__(self, key):
        return self.setdefault(key, len(self))


def _rows(first, rows, deltas=()):
    columns = [_deltas(c) if i in deltas else c for i, c in enumerate(zip(*rows))]
    return _table(first, len(rows), *columns)


def _sample_tables(samples):
    strings, modules = _Numbers({"": 0}), _Numbers({"": 0})
    frames, stacks, tasks = _Numbers({Frame(UNKNOWN): 0}), _Numbers(), _Numbers()
    sample_rows = [
        (bdr.START + time, weight, stacks[stack] + 1, tasks[task] + 1, event, 0)
        for time, weight, stack, task, event in samples
    ]
    listed = [frames[frame] + 1 for stack in stacks for frame in reversed(stack.frames)]
    cuts, depths = [stack.cut for stack in stacks], [len(stack.frames) for stack in stacks]
    frame_rows = [
        (frame.kind, modules[frame.module], frame.start or 1 << 20 | row, 0)
        for frame, row in list(frames.items())[1:]
    ]
    named = [frame for frame in frames if frame.lines]
    lines = [line for frame in named for line in reversed(frame.lines)]
    name_columns = [
        _deltas([frames[frame] for frame in named]),
        [len(frame.lines) for frame in named],
        [strings[line.name] + 1 for line in lines],
        [0] * len(lines),
        [strings[line.file] for line in lines],
        [line.number for line in lines],
    ]
    module_rows = [(row, 0, 0, 1 << 24, strings[path], 0) for path, row in modules.items() if row]
    task_rows = []
    for pid, tid, comm, process, container, pod in tasks:
        namespace, _, pod = pod.rpartition("/")
        labels = (comm, process, "", container.encode().hex(), container, pod, namespace)
        task_rows.append((pid, tid - pid, *(strings[label] for label in labels)))
    return [
        (bdr.STRINGS, _table(1, len(strings) - 1, list(strings)[1:])),
        (bdr.MODULES, _rows(1, module_rows)),
        (bdr.FRAMES, _rows(1, frame_rows, deltas=[2])),
        (bdr.NAMES, _table(0, len(named), *name_columns)),
        (bdr.STACKS, _table(0, len(stacks), cuts, [0] * len(stacks), [], depths, listed)),
        (bdr.TASKS, _rows(0, task_rows, deltas=[0])),
        (bdr.SAMPLES, _rows(0, sample_rows, deltas=[0])),
    ]


class _Program:
    """Functions call each other at random, so there is both direct and mutual recursion."""

    def __init__(self, chance):
        self.chance = chance
        self.functions = [f"fn{number}" for number in range(chance.randint(3, 9))]
        self.tasks = []
        for pid in range(100, 100 * chance.randint(2, 4), 100):
            process = chance.choice(["web", "db"])
            place = chance.choice([("", ""), ("cache", ""), ("nginx", "prod/shop")])
            for tid in range(pid, pid + chance.randint(1, 3)):
                comm = process if tid == pid else chance.choice(["worker", "timer"])
                self.tasks.append(Task(pid, tid, comm, process, *place))

    def line(self, name):
        return Line(name, f"/src/{name}.c", self.chance.choice([10, 20, 30]))

    def user_frame(self, name):
        chance, draw = self.chance, self.chance.random()
        if draw < 0.03:
            return Frame(UNKNOWN)
        if draw < 0.08:
            return Frame(USER, "/lib/libbare.so", start=chance.choice([0x1A40, 0x2B00]))
        if draw < 0.15:
            return Frame(JIT, "", (self.line(f"script{chance.randrange(2)}"),))
        # A function may be inlined in one place and called in another.
        inlined = chance.choices(["get", "put", self.functions[0]], k=chance.choice([0, 0, 1, 2]))
        return Frame(USER, "/srv/app", tuple(map(self.line, [name, *inlined])))

    def user_frames(self):
        chance = self.chance
        names = [chance.choice(["main", "main", self.functions[0]])]
        while chance.random() < 0.8:
            names += [chance.choice(self.functions)] * chance.choice([1, 1, 1, 2, 5])
        return [self.user_frame(name) for name in names]

    def kernel_frames(self, *innermost):
        names = ["do_syscall", *self.chance.sample(["vfs_read", "futex", "irq"], 2), *innermost]
        inlined = [[Line("spin_lock")] * (self.chance.random() < 0.3) for _ in names]
        return [Frame(KERNEL, "[kernel]", (Line(n), *i)) for n, i in zip(names, inlined)]

    def stack(self, event):
        chance, draw = self.chance, self.chance.random()
        cut = chance.choice([1, 7]) if chance.random() < 0.1 else 0
        if draw < 0.03:
            return Stack((), cut)
        frames = self.user_frames() if draw > 0.1 else []
        if event.name == "off-cpu" or (event.in_microseconds and chance.random() < 0.6):
            state = Frame(KERNEL, "[waits]", (Line(chance.choice(WAIT_STATES)),))
            frames += [*self.kernel_frames("schedule"), state]
        elif ":" in event.name:
            frames += self.kernel_frames("try_to_wake_up")
        elif not frames or chance.random() < 0.25:
            frames += self.kernel_frames()
        return Stack(tuple(frames), cut)


def generate(seed, run=0, events=None, samples=300, duration=2 * 10**9, loss=True):
    """There are `samples` of each event. `events` are keys of EVENTS, or else the seed chooses."""
    chance = random.Random(seed)
    program = _Program(chance)
    offered = [chance.choice(["wall", "off-cpu"]), "cpu-clock", "page-faults", "sched:sched_wakeup"]
    chosen = chance.sample(offered, chance.randint(1, 3))
    profile = Profile([EVENTS[name] for name in events or chosen], [], duration)
    draws = random.Random(f"{seed} {run}")
    for index, event in enumerate(profile.events):
        # Each place is a task, a stack, and how many microseconds a wait there lasts.
        places = [
            (chance.choice(program.tasks), program.stack(event), 10 ** chance.uniform(1, 5.7))
            for _ in range(30)
        ]
        shares = [chance.expovariate(1) for _ in places]
        for task, stack, length in draws.choices(places, shares, k=samples):
            weight = 1000 if event.in_microseconds else 1
            if is_wait(stack):
                weight = min(round(length * draws.uniform(0.5, 1.5)), duration // 2000)
            time = draws.randrange(weight * 1000 if event.in_microseconds else 0, duration)
            profile.samples.append(Sample(time, weight, stack, task, index))
        for kind in range(METADATA + (index == 0)) if loss else ():
            if draws.random() < 0.2:
                start = draws.randrange(duration * 9 // 10)
                count = 0 if kind == THROTTLED else draws.randint(1, 40)
                profile.losses.append(Loss(kind, index, start, start + duration // 20, count))
    profile.samples.sort(key=lambda each: each.time)
    return profile
