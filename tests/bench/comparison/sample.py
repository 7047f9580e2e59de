"""Time taken from the program by one sample: the gaps that a loop sees in the clock."""

from .tools import BCC, BPFTRACE, OURS, PERF_BARE, PERF_DWARF, PERF_G, ToolFailed
from .tools import perf_copying, program
from .turns import report, take_turns

RATE = 4999
PERF_COPY_MAX = 65528


def gap(tool, live, untouched=0):
    # Stack probes would touch every page of the frame.
    gaps = program("../gaps.c", "-fno-stack-clash-protection")
    run = tool.run((gaps, live, untouched), RATE)
    median, rate = map(int, run.output.split())
    if not run.samples or rate < RATE / 10:
        raise ToolFailed(f"{tool.name} took {run.samples} samples, and {rate} gaps a second showed")
    return median / 1000


def shallow(settings):
    """Time taken from the program by a sample."""
    tools = (PERF_BARE, OURS, PERF_G, PERF_DWARF, BPFTRACE, BCC)
    results = take_turns(tools, settings.rounds(9), lambda tool: gap(tool, 1))
    report("A sample under 1 KiB of stack", results, " µs", target="1.35×")


def deep(settings):
    """The same under a deep stack, against perf copying as much."""
    for title, live, untouched in (
        ("16 KiB of stack", 16, 0),
        ("64 KiB of stack", 64, 0),
        ("a frame of 60 KiB that is untouched", 1, 60),
    ):
        # One more for the frames of main() and below.
        perf = perf_copying(min(PERF_COPY_MAX, 1024 * (live + untouched + 1)))
        tools = (perf, OURS, PERF_BARE)
        results = take_turns(tools, settings.rounds(7), lambda tool: gap(tool, live, untouched))
        report(f"A sample under {title}", results, " µs", target="1×")
