"""-e, with a workload whose events are known in number and place."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MAIN, Background, Recorder, backdraft, compile_workload, readers, record
from harness import require, scratch_dir
from harness.events import GETPPID, hits, ledgers, of_event
from harness.readers import from_folded

# A command that waits to be told what to do.
PAUSED = "sh", "-c", 'echo ready; read -r line; eval "$line"'


def uprobe(symbol="probed"):
    return f"uprobe:{hits()}:{symbol}"


def summary(run):
    return " ".join(run.stderr.split())


@pytest.fixture(scope="module")
def several():
    """A run with four events, and a file in each format."""
    files, options = readers.every_output()
    files["bdr"] = scratch_dir() / "profile.bdr"
    events = "-e", f"cpu-clock/freq=1000/,page-faults,{GETPPID}", "-e", uprobe() + "/name=calls/"
    return record(*events, "-o", files["bdr"], *options, "--", hits(), 100, 200), files


def test_each_event_has_its_own_ledger_and_stacks(several):
    run, _ = several
    found = ledgers(run)
    assert list(found) == ["cpu-clock/freq=1000/", "page-faults", GETPPID, "calls"]
    for name, ledger in found.items():
        assert of_event(run, name).total == ledger["taken"]
        assert f"Samples {ledger['taken']} of {name}, none lost" in summary(run)
    assert sum(ledger["taken"] for ledger in found.values()) == run.stats["samples"]["taken"]
    calls, asks = of_event(run, "calls"), of_event(run, GETPPID)
    assert (calls.total, calls.share_exactly(*MAIN, "calling", "probed")) == (100, 1)
    assert (asks.total, asks.share_exactly(*MAIN, "asking", ...)) == (200, 1)
    faults = of_event(run, "page-faults")
    assert faults.where(lambda stack: stack.matches(*MAIN, "faulting")).total == 300
    of_event(run, "cpu-clock/freq=1000/").assert_true_stack(*MAIN, "spinning", samples=100)
    assert re.search(rf"functions in {GETPPID} 100% 100% \w*getppid ", summary(run))


@pytest.mark.parametrize("index, event", [(1, "page-faults"), (2, GETPPID), (3, "calls")])
def test_each_event_has_its_own_profile_in_every_output(several, index, event):
    _, files = several
    expected = from_folded(files["folded"], event)
    alone = scratch_dir() / "alone.folded"
    assert backdraft("report", files["bdr"], "--event", event, "-o", alone).returncode == 0
    assert from_folded(alone) == expected
    assert readers.from_speedscope_file(files["speedscope.json"], index) == expected
    assert readers.from_perf_script(files["named.data"], event) == expected
    seen = readers.from_pprof(files["pb.gz"], re.sub(r"\W", "_", event))
    assert seen == from_folded(files["folded"], event, suffixes=False)
    slices = json.loads(files["trace.json"].read_text())["traceEvents"]
    (track,) = {s["tid"] for s in slices if s["args"].get("name") == f"hits: {event}"}
    in_main = sum(s["args"]["samples"] for s in slices if (s["tid"], s["name"]) == (track, "main"))
    assert in_main == sum(weight for path, weight in expected.items() if "main" in path)


def test_one_events_loss_is_not_anothers():
    with Recorder(
        "-e", GETPPID, "-e", "emulation-faults", "--buffer-size", "64K", "--", *PAUSED
    ) as r:
        r.wait_for_output("ready")
        r.signal(signal.SIGSTOP)
        r.send(f"{hits()} 2000; echo over")
        r.wait_for_output("over")
        r.signal(signal.SIGCONT)
        found = ledgers(r.finish())
    assert found[GETPPID]["taken"] >= 4000 and found[GETPPID]["overwritten"] > 3000
    assert found["emulation-faults"]["overwritten"] == found["emulation-faults"]["taken"] == 0


def test_a_tick_within_the_sample_of_a_system_call_is_kept():
    """Newer kernels let these two programs nest."""
    events = "-e", "cpu-clock/freq=10000/", "-e", GETPPID
    found = ledgers(record(*events, "--", hits(), 10000))
    assert found[GETPPID]["taken"] == 20000 and found["cpu-clock/freq=10000/"]["taken"] > 100
    assert [ledger["dropped"] for ledger in found.values()] == [0, 0]


@pytest.mark.statistical
def test_a_period_takes_every_nth_of_each_kind():
    # The count is kept for each CPU.
    argv = "taskset", "-c", min(os.sched_getaffinity(0)), hits(), 1000
    run = record("-c", 10, "-e", f"{uprobe()},{GETPPID},page-faults", "--", *argv)
    assert of_event(run, uprobe()).total == 100 and of_event(run, GETPPID).total == 200
    # The kernel may take a page away again, which makes a fault more.
    assert 300 <= of_event(run, "page-faults").within("faulting").total <= 305
    assert f"200 of {GETPPID} (1 in 10)" in summary(run) and "Hz" not in run.stderr


@pytest.mark.statistical
def test_a_period_alone_is_the_clocks():
    run = record("-c", 2_000_000, "--", hits(), 1, 400)
    assert 170 <= run.stacks.within("spinning").total <= 230


@pytest.mark.statistical
def test_a_frequency_bounds_a_tracepoint():
    run = record("-F", 100, "-e", "raw_syscalls:sys_enter", "--", hits(), 1, 300)
    assert 15 <= run.stacks.total <= (100 * run.stats["duration_seconds"] + 1) * os.cpu_count()


@pytest.mark.statistical
def test_modifiers_keep_one_side_of_the_kernel():
    script = f"{hits()} 1 100; head -c 1G /dev/zero >/dev/null"
    run = record("-e", "cpu-clock:u", "-e", "cpu-clock:k", "--", "sh", "-c", script)
    assert of_event(run, "cpu-clock:u").share(lambda stack: stack.kernel) == 0
    assert of_event(run, "cpu-clock:k").share(lambda stack: stack.kernel) == 1


def test_perf_beside_us_still_gets_every_hit():
    require("perf")
    data = scratch_dir() / "perf.data"
    # perf mounts tracefs where it finds none, so it gets mounts of its own.
    perf = "unshare", "--mount", "perf", "record", "-q", "-N", "-B", "-m", "1M", "-o", data
    workload = *perf, "--no-bpf-event", "-e", GETPPID, "--", hits(), 500

    def seen_by_perf():
        return len(readers.perf("script", data, "-F", "event").split())

    # Hits that we sample, hits that our period passes over, and hits outside our target.
    run = record("-c", 2, "-e", GETPPID, "--", *workload)
    assert seen_by_perf() == 1000
    assert 500 - os.cpu_count() <= run.stacks.within("asking").total <= 500
    with Recorder("-e", GETPPID, "--", *PAUSED) as recorder:
        recorder.wait_for_output("ready")
        subprocess.run(list(map(str, workload)), check=True)
        recorder.send("true")
        assert recorder.finish().stacks.within("asking").total == 0
    assert seen_by_perf() == 1000


def test_a_system_call_that_takes_a_path_has_its_arguments():
    result = backdraft("trace", "--json", "-e", "syscalls:sys_enter_openat", "--", hits())
    fields = json.loads(result.stdout.splitlines()[0])["fields"]
    assert list(fields) == ["dfd", "filename", "flags", "mode"]
    assert (fields["dfd"], fields["flags"]) == (-100, os.O_RDONLY | os.O_CLOEXEC)


def test_tracefs_is_not_mounted_for_us():
    before = Path("/proc/mounts").read_text().count("tracefs")
    with Recorder("-e", GETPPID, "--", *PAUSED) as recorder:
        recorder.wait_for_output("ready")
        mounts = Path(f"/proc/{recorder.pid}/mounts").read_text().count("tracefs")
        recorder.send("true")
        recorder.finish()
    assert mounts == before


def test_a_uprobe_counts_only_its_target():
    with Recorder("-e", uprobe(), "--", *PAUSED) as recorder:
        recorder.wait_for_output("ready")
        with Background(hits(), 50) as stranger:
            stranger.wait()
        recorder.send(f"{hits()} 7")
        assert recorder.finish().stacks.total == 7


def test_a_uprobe_is_found_by_any_of_its_spellings():
    directory = scratch_dir()
    program, stripped = shutil.copy(hits(), directory / "hits"), directory / "bare"
    subprocess.run(["objcopy", "--only-keep-debug", program, f"{stripped}.debug"], check=True)
    link = f"--add-gnu-debuglink={stripped}.debug"
    subprocess.run(["objcopy", "--strip-all", link, program, stripped], check=True)
    address = re.search(r"(\w+) t probed\n", subprocess.check_output(["nm", program], text=True))[1]
    environment = {**os.environ, "PATH": f"{directory}:{os.environ['PATH']}"}
    for place in "hits:probed", f"{program}:probed+0", f"{program}:0x{address}", "bare:probed":
        name = place.split(":")[0]
        run = record("-e", f"uprobe:{place}", "--", name, 3, env=environment)
        assert (run.stacks.total, run.stacks.share_ending("calling", "probed")) == (3, 1)


def test_a_library_is_found_by_its_bare_name():
    directory = scratch_dir()
    libc = re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    # A copy, so that no other process meets the probe.
    shutil.copy(libc, directory)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(directory)}
    for name in "libc", "c", "libc.so.6":
        run = record("-e", f"uprobe:{name}:getppid", "--", hits(), 3, env=environment)
        assert run.stacks.within("asking").total == run.stacks.total == 6
    indirect = record("-e", "uprobe:libc:strlen", "--", "true", env=environment, check=False)
    assert "only chooses an implementation" in indirect.stderr


def test_a_cxx_function_goes_by_its_name_unless_it_is_overloaded():
    program = compile_workload("events/names.cc", cc="g++")
    run = record("-e", f"uprobe:{program}:shop::sell", "--", program)
    assert (run.stacks.total, run.stacks.share_exactly(*MAIN, "shop::sell")) == (1, 1)
    refused = record("-e", f"uprobe:{program}:shop::count", "--", program, check=False)
    assert "_ZN4shop5countEi" in refused.stderr and "_ZN4shop5countEl" in refused.stderr
    assert record("-e", f"uprobe:{program}:_ZN4shop5countEl", "--", program).stacks.total == 1


@pytest.mark.parametrize(
    "options, cure",
    [
        ("-e cycls", "did you mean 'cycles'?"),
        ("-e offcpu", "did you mean 'off-cpu'?"),
        ("-e page-fault:u", "did you mean 'page-faults'?"),
        ("-e page-fault/period=3/", "did you mean 'page-faults'?"),
        ("-e sched:sched_swich", "did you mean 'sched:sched_switch'?"),
        ("-e sched_switch", "did you mean 'sched:sched_switch'?"),
        ("-e sched:*", "is a pattern"),
        ("-e nothing-like-it", "backdraft list events"),
        ("-e iTLB-stores", "unknown event"),
        ("-e sofware/config=2/", "no PMU 'sofware': did you mean 'software'?"),
        ("-e cpu-clock:x", "the modifiers are"),
        ("-e cycles:pppp", "the modifiers are"),
        ("-e sched:sched_switch:u", "takes no modifiers"),
        ("-e cs/period=0/", "above 0"),
        ("-e cs/perod=1/", "it takes period="),
        ("-c 100", "in nanoseconds"),
        ("-e uprobe:HITS:probd", "did you mean 'probed'?"),
        ("-e uprobe:HITS:probed+4096", "bytes long"),
        ("-e uprobe:HITS:0x1", "has no code at 0x1"),
        ("-e uprobe:HITS", "uprobe:PATH:SYMBOL"),
        ("-e uprobe:no-such-program:main", "give its path"),
        ("-e uprobe:/:main", "not a regular file"),
        (f"-e uprobe:{__file__}:main", "no ELF program"),
        ("-e uretprobe:HITS:probed", "use uprobe"),
    ],
)
def test_an_event_that_cannot_be_had_names_the_cure_and_starts_nothing(options, cure):
    options = options.replace("HITS", str(hits())).split()
    run = record(*options, "--", "echo", "started", check=False)
    (line,) = run.stderr.splitlines()
    assert cure in line and (run.status, run.stdout) == (125, "")


@pytest.mark.parametrize("options", ["-e cs,cs", "-e cs,", "-F 9 -c 9", "-c 0", "--cpu-idle some"])
def test_contradictions_are_usage_errors(options):
    assert backdraft("record", *options.split(), "--", "true").returncode == 2


def test_whatever_is_listed_can_be_recorded_and_nothing_else_is():
    rows = [line.split() for line in backdraft("list", "events").stdout.splitlines()[1:]]
    names = [row[0] for row in rows if row[1] in ("software", "hardware")]
    assert {"cpu-clock", "page-faults"} <= set(names) and ["wall", "waiting"] == rows[0][:2]
    software = [row[0] for row in rows if row[1] == "software"]
    assert list(ledgers(record("-e", ",".join(software), "--", "true"))) == software
    cycles = record("-e", "cycles", "--", "true", check=False)
    assert cycles.status == 0 if "cycles" in names else "use cpu-clock" in cycles.stderr
    assert "sched:sched_switch" in backdraft("list", "events", "sched:*").stdout.split()
    assert backdraft("list", "events", "nothing-like-it").returncode == 1


@pytest.mark.statistical
def test_a_program_that_mostly_waits_is_pointed_to_wall_which_shows_time():
    assert "-e wall" in summary(record("--", "sleep", 0.4))
    trace = scratch_dir() / "sleep.trace.json"
    run = record("-e", "wall", "-o", trace, "--", "sleep", 0.4)
    (event,) = run.stats["events"]
    assert (event["unit"], event["total"]) == ("microseconds", run.stacks.total)
    assert re.search(r"Time [\d.]+ m?s of wall", summary(run)) and "-e wall" not in summary(run)
    assert re.search(r"Hottest functions \S+ \S+ \[sleep\+0x", summary(run))
    slices = json.loads(trace.read_text())["traceEvents"]
    longest = max((s for s in slices if "[sleep]" in s["name"]), key=lambda s: s["dur"])
    assert longest["dur"] > 380_000
    assert longest["ts"] + longest["dur"] <= run.stats["duration_seconds"] * 1e6 + 5000
