"""`backdraft trace`, read through pipes as a script would read it."""

import contextlib
import fcntl
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BACKDRAFT, Background, backdraft, compile_workload, scratch_dir, wait_for

KEYS = {"time_ns", "cpu", "pid", "tid", "comm", "event", "fields", "stack"}
TEXT_LINE = r"\d\d:\d\d:\d\d\.\d{6} +\d+ .* \d+ +(fork|exec|mmap|exit)( \w+=\S+)*"


def probed():
    return compile_workload("live/probed.c", flags=["-g"])


def probe():
    return f"uprobe:{probed()}:probed"


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


@contextlib.contextmanager
def attached(*options):
    """A workload that does nothing until it is told to, and a trace of its probe."""
    with Background(probed()) as target:
        target.expect("ready")
        argv = [BACKDRAFT, "trace", "-p", target.pid, "-e", probe(), *options]
        with Background(*argv, stderr=subprocess.PIPE) as trace:
            while not (line := trace.process.stderr.readline()).startswith("Tracing"):
                assert line
            yield target, trace


def hit(target, order):
    target.send(str(order))
    return int(target.readline())


def test_without_events_it_shows_the_life_of_each_process():
    result = backdraft("trace", "--json", "sh", "-c", "/bin/true; (kill -9 $$); sleep 0")
    events = parse(result.stdout)
    assert result.returncode == 137
    assert all(KEYS <= set(event) for event in events)
    times = [event["time_ns"] for event in events]
    assert times == sorted(times) and times[-1] < time.monotonic_ns()
    shell, child = events[0]["pid"], next(e["pid"] for e in events if e["event"] == "fork")
    life = [event for event in events if event["pid"] == child]
    assert re.fullmatch("fork exec( mmap)+ exit", " ".join(event["event"] for event in life))
    assert life[0]["fields"]["parent_pid"] == shell and life[1]["comm"] == "true"
    assert any("/libc.so" in event["fields"].get("path", "") for event in life)
    assert life[-1]["fields"] == {"status": 0}
    assert [e["fields"] for e in events if e["pid"] == shell][-1] == {"signal": 9}


def test_a_lone_event_arrives_with_no_other_traffic():
    with attached("--json") as (target, trace):
        for _ in range(2):
            before = hit(target, 1)
            event = json.loads(trace.readline())
            assert before <= event["time_ns"] <= time.monotonic_ns()
            assert (event["pid"], event["event"]) == (target.pid, probe())
            assert event["stack"][:3] == ["probed", "caller", "main"]
            assert event["stack"][-1] == "_start"
            # Long enough for the collector to have forgotten the frames.
            time.sleep(2.5)


def test_text_has_stacks_only_when_asked():
    with attached("-g", "--lines") as (target, trace):
        hit(target, 1)
        assert trace.readline().endswith(probe())
        assert re.fullmatch(r"    probed  probed\.c:\d+", trace.readline())
    with attached() as (target, trace):
        hit(target, 2)
        assert trace.readline().endswith(probe()) and trace.readline().endswith(probe())


def test_tracepoint_fields_are_decoded():
    event = "signal:signal_generate"
    result = backdraft("trace", "--json", "-e", event, "sh", "-c", "trap : USR1; kill -USR1 $$")
    (sent,) = [e for e in parse(result.stdout) if e["fields"]["sig"] == signal.SIGUSR1]
    assert sent["event"] == event and sent["fields"]["comm"] == "sh"
    assert sent["stack"][0].endswith("_[k]") and any("kill" in name for name in sent["stack"])


@pytest.mark.parametrize("options", [["--json"], []])
def test_a_hostile_name_stays_text(options):
    with attached(*options) as (target, trace):
        hit(target, 'name \x1b[2J"a=\\')
        hit(target, 1)
        line = trace.readline()
    comm = json.loads(line)["comm"] if options else json.loads(re.search('".*"', line)[0])
    assert line.isprintable() and comm == '\\x1b[2J"a=\\\\x0a'


def test_a_closed_pipe_ends_it_quietly_without_another_event():
    with attached() as (target, trace):
        trace.process.stdout.close()
        assert trace.wait() == 0 and trace.process.stderr.read() == ""
        assert target.running()


@pytest.mark.parametrize("loop", ["/bin/true", "echo more", "sleep 600"])
def test_a_closed_pipe_ends_the_command_too(loop):
    pipeline = f"set -o pipefail; {BACKDRAFT} trace sh -c 'while :; do {loop}; done' | head -1"
    result = subprocess.run(["bash", "-c", pipeline], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr, result.stdout.count("\n")) == (0, "", 1)


def flood(target, trace):
    """More than can wait for the reader, in bursts that the rings hold."""
    fcntl.fcntl(trace.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    for _ in range(60):
        hit(target, 1000)
        time.sleep(0.01)
    return 60_000


@pytest.mark.unsanitized
def test_a_slow_reader_costs_counted_records():
    with attached("--json") as (target, trace):
        left, causes, times = flood(target, trace), set(), []
        time.sleep(2)  # the reader must be slower than the collector, which is still catching up
        # Nothing more happens, so the loss must be told of its own accord.
        while left > 0:
            event = json.loads(trace.readline())
            left -= event["fields"].get("count", 1)
            causes.add(event["fields"].get("cause"))
            times.append(event["time_ns"])
        assert left == 0 and "unread" in causes and times == sorted(times)
        before = hit(target, 1)
        assert json.loads(trace.readline())["time_ns"] >= before


def test_a_signal_ends_it_though_the_reader_is_stuck():
    with attached("--json") as (target, trace):
        flood(target, trace)
        trace.signal(signal.SIGTERM)
        assert trace.wait() == 0 and "reader has stalled" in trace.process.stderr.read()
        assert parse(trace.process.stdout.read())


@pytest.mark.unsanitized
def test_the_memory_that_a_burst_took_is_given_back():
    def kibibytes():
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{trace.pid}/status").read_text())[1])

    with attached("--json") as (target, trace):
        hit(target, 1)
        trace.readline()
        before = kibibytes()
        left = flood(target, trace)
        wait_for(lambda: kibibytes() > before + 12 * 1024, "the unread events to take memory")
        while left > 0:
            left -= json.loads(trace.readline())["fields"].get("count", 1)
        wait_for(lambda: kibibytes() < before + 8 * 1024, "the memory to be given back")


def test_the_commands_lines_and_ours_stay_whole():
    script = 'for i in $(seq 30); do printf "half $i"; sleep .01; echo " and half" >&2; done'
    argv = [BACKDRAFT, "trace", "-q", "sh", "-c", script + "; printf end"]
    lines = subprocess.check_output(argv, stderr=subprocess.STDOUT, text=True).splitlines()
    theirs = [line for line in lines if not re.fullmatch(TEXT_LINE, line)]
    assert theirs == [*(f"half {i} and half" for i in range(1, 31)), "end"]
    assert len(lines) > 150


def test_a_file_gets_the_log_as_it_happens_and_the_command_keeps_its_output():
    path = scratch_dir() / "log"
    with Background(BACKDRAFT, "trace", "--json", "-o", path, "cat") as trace:
        wait_for(lambda: path.exists() and '"exec"' in path.read_text(), "the first line")
        trace.send("hello")
        trace.expect("hello")
        trace.process.stdin.close()
        assert trace.wait() == 0
    assert parse(path.read_text())[-1]["event"] == "exit"


def test_a_full_disk_is_an_error():
    result = backdraft("trace", "-o", "/dev/full", "sleep", "600")
    assert result.returncode == 125 and "No space left" in result.stderr


@pytest.mark.parametrize(
    "options, status, words",
    [
        (["-g"], 2, "only the events of -e have stacks"),
        (["-F", "9"], 2, "set the rate of -e"),
        (["-e", "sched:sched_swich"], 125, "sched:sched_switch"),
    ],
)
def test_bad_input_is_explained(options, status, words):
    result = backdraft("trace", *options, "true")
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr
