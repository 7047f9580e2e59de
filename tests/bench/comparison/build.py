"""A gcc build on every CPU: the tool's own CPU time up to named stacks, and what it stores."""

from harness import BUILD, ROOT

from .tools import BPFTRACE, CPUS, OURS, PERF_DWARF, PERF_G
from .turns import report, take_turns

RATE = 4999


def compilation(*parts):
    """A command that compiles these directories of user/, with as many jobs as there are CPUs."""
    found = (path for part in parts for path in sorted((ROOT / "user" / part).rglob("*.c")))
    sources = [path for path in found if path.parent.name not in ("arm64", "x86_64")]
    directories = (ROOT / "user", ROOT / "user/include", ROOT / "bpf", BUILD / "generated")
    includes = (f"-I{directory}" for directory in directories)
    gcc = (
        "gcc",
        "-O2",
        "-g",
        "-D_GNU_SOURCE",
        '-DBD_VERSION="0"',
        *includes,
        "-c",
        "-o",
        "/dev/null",
    )
    script = f"printf '%s\\0' \"$@\" | xargs -0 -n1 -P{CPUS} $0"
    return ("sh", "-c", script, " ".join(gcc), *sources)


def build(settings):
    """The tool's own CPU time and the bytes stored, for a gcc build at 5 kHz."""
    parts = ("base", "binary", "collector", "profile", "recording", "symbol", "unwind")
    command = compilation(*parts[: 1 if settings.quick else None])
    tools = (OURS, PERF_DWARF, PERF_G, BPFTRACE)
    runs = take_turns(tools, settings.rounds(3), lambda tool: tool.run(command, RATE, named=True))
    report("A gcc build: samples", runs, "", lambda run: run.samples)
    for title, unit, value, target in (
        ("own CPU time a sample", " µs", lambda run: 1e6 * run.cpu / run.samples, "perf dwarf 10×"),
        ("bytes a sample", "", lambda run: run.stored_bytes / run.samples, "perf dwarf 100×"),
        ("peak resident memory", " MB", lambda run: run.peak_bytes / 1e6, ""),
    ):
        report(f"A gcc build: {title}", runs, unit, value, target)
    print("\nThe same build at lower rates, where more of the stacks are new")
    for rate in 997, 97:
        run = OURS.run(command, rate)
        print(f"  {rate} Hz: {run.samples:,} samples of {run.stored_bytes / run.samples:.1f} bytes")
