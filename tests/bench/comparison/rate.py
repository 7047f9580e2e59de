"""Samples lost at high rates, with every CPU busy, so that the tool must compete for one."""

from harness import compile_workload

from .build import compilation
from .tools import CPUS, OURS, PERF_DWARF, PERF_G
from .turns import report, take_turns


def rate(settings):
    """Loss at 25 and 50 kHz on each CPU."""
    seconds = 0.1 if settings.quick else 1
    script = f"for _ in $(seq {CPUS}); do $0 {1000 * seconds:.0f} & done; wait"
    spinners = ("sh", "-c", script, compile_workload("split.c"))
    for title, command, hertz in (
        ("Spinners", spinners, 25_000),
        ("Spinners", spinners, 50_000),
        ("A gcc build", compilation("merge" if settings.quick else "recording"), 25_000),
    ):
        tools = (OURS, PERF_G, PERF_DWARF)
        runs = take_turns(tools, settings.rounds(3), lambda tool: tool.run(command, hertz))
        title, target = f"{title} at {hertz // 1000} kHz", "0" if hertz <= 25_000 else ""
        report(f"{title}: samples kept", runs, "", lambda run: run.samples)
        if command is spinners:
            report(
                f"{title}: kept for each second of their CPU time",
                runs,
                "",
                lambda run: run.samples / CPUS / seconds,
                ratios=False,
            )
        report(f"{title}: samples lost", runs, "", lambda run: run.lost, target, ratios=False)
