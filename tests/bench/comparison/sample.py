"""Time taken from the program by one sample: the gaps that a loop sees in the clock."""

from .tools import BCC, BPFTRACE, EACH_FAULT, OURS, PERF_BARE, PERF_DWARF, PERF_G, ToolFailed
from .tools import perf_copying, pinned, program
from .turns import report, take_turns

RATE = 4999
PERF_COPY_MAX = 65528
# KiB that have been written, and KiB that have not.
DEEP_STACKS = {
    "16 KiB of stack": (16, 0),
    "64 KiB of stack": (64, 0),
    "an untouched frame of 60 KiB": (1, 60),
}


def gaps():
    # Stack probes would touch every page of the frame.
    return program("../gaps.c", "-fno-stack-clash-protection")


def gap(tool, stack, rate=RATE):
    run = tool.run(pinned(gaps(), *stack, *(["faults"] if rate == EACH_FAULT else [])), rate)
    median, seen = map(int, run.output.split())
    if not run.samples or seen < rate / 10:
        raise ToolFailed(f"{tool.name} took {run.samples} samples, and {seen} gaps a second showed")
    if run.lost > run.samples / 10:
        print(f"{tool.name} kept {run.samples} samples and lost {run.lost}, which cost it less")
    return median / 1000


def copying_all(stack):
    """With one more KiB, for the frames of main() and below."""
    return perf_copying(min(PERF_COPY_MAX, 1024 * (sum(stack) + 1)))


def shallow(settings):
    """Time taken from the program by a sample."""
    for tools, rounds in ((OURS,), 31), ((PERF_G, PERF_DWARF, BPFTRACE, BCC), 9):
        tools = (PERF_BARE, *tools)
        results = take_turns(tools, settings.rounds(rounds), lambda tool: gap(tool, (1, 0)))
        report("A sample under 1 KiB of stack", results, " µs", target="1.15× for backdraft")


def deep(settings):
    """The same under a deep stack, against perf copying as much."""
    for title, stack in DEEP_STACKS.items():
        tools = (copying_all(stack), OURS)
        results = take_turns(tools, settings.rounds(15), lambda tool: gap(tool, stack))
        report(f"A sample under {title}", results, " µs", target="0.7×" if stack[0] == 64 else "1×")


def fault(settings):
    """The same for a sampled page fault, where no costly timer interrupt hides the difference."""
    for title, stack in {"1 KiB of stack": (1, 0), **DEEP_STACKS}.items():
        tools = (copying_all(stack), OURS, PERF_BARE)
        results = take_turns(tools, settings.rounds(5), lambda tool: gap(tool, stack, EACH_FAULT))
        report(f"A sampled page fault under {title}", results, " µs")
