"""Start-up: from the tool's exec to the command's main(), and to the tool's exit."""

from harness import scratch_dir

from .tools import BPFTRACE, PERF_DWARF, PERF_G, Backdraft, program
from .turns import report, take_turns


def start(settings):
    """`record -- true`, with the default outputs."""
    note, stamp = scratch_dir() / "note", program("stamp.c")

    def measure(tool):
        run = tool.run((stamp, note), 997, apart=False)
        return int(note.read_text()) / 1e9 - run.began, run.ended - run.began

    tools = (Backdraft(outputs=()), PERF_G, PERF_DWARF, BPFTRACE)
    results = take_turns(tools, settings.rounds(11), measure)
    report("Start-up: to the command", results, " ms", lambda times: 1000 * times[0], "60 ms")
    report("Start-up: to the exit", results, " ms", lambda times: 1000 * times[1], "100 ms")
