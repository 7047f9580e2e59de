"""What the first samples in a huge binary add to a run, over one that stays in a small program."""

from pathlib import Path

from harness import compile_workload

from .tools import OURS, PERF_DWARF, PERF_G, ToolFailed
from .turns import report, take_turns

RATE = 997


def subjects():
    """Each command spends some tens of milliseconds in its binary, and leaves this mark."""
    chromium = Path("/usr/lib/chromium/chromium")
    llvm = max(Path("/usr/lib").glob("llvm-*/bin/opt"), default=None)
    library = llvm and next(llvm.parents[1].glob("lib/libLLVM*.so*"), None)
    if library:
        yield library.resolve(), b"llvm::", (llvm, "-O2", "-o", "/dev/null", "/dev/null")
    if chromium.exists():
        yield chromium, b"[chromium+", (chromium, "--version")


def huge(settings):
    """The first samples in libLLVM and in Chromium, up to their names."""
    small = (compile_workload("split.c"), 20)
    for binary, mark, command in subjects():

        def measure(tool):
            # Several times over, so that no run is without a sample there.
            repeated = ("sh", "-c", 'for _ in 1 2 3; do "$@"; done', "sh")
            return [tool.run((*repeated, *job), RATE, named=True) for job in (small, command)]

        runs = take_turns((OURS, PERF_DWARF, PERF_G), settings.rounds(5), measure)
        if not all(mark in run.folded for _, run in runs[OURS.name]):
            raise ToolFailed(f"no sample was in {binary}")
        title = f"{binary.name} ({binary.stat().st_size / 1e6:.0f} MB)"
        for what, unit, added, target in (
            ("CPU time", " ms", lambda pair: 1000 * (pair[1].cpu - pair[0].cpu), "100 ms"),
            ("memory", " MB", lambda pair: (pair[1].peak_bytes - pair[0].peak_bytes) / 1e6, ""),
        ):
            report(f"{title}: added {what}", runs, unit, added, target, ratios=False)
