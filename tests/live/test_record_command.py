"""How `record` runs a command, and how a recording ends."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import (
    Background,
    Cgroup,
    Recorder,
    backdraft,
    compile_workload,
    record,
    scratch_dir,
    wait_for,
)
from harness.fallbacks import BPF_BACKEND

FOREVER_MS = 600_000


@pytest.fixture(scope="module")
def split():
    return compile_workload("split.c")


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


def wait_until_ended(pid):
    wait_for(lambda: process_state(pid) in ("gone", "Z"), f"process {pid} to end")


def first_line(recorder):
    recorder.wait_for_output("\n")
    return recorder.output().splitlines()[0]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -USR1 $$", 138)])
def test_the_status_is_the_commands(script, status):
    run = record("--", "sh", "-c", script, check=False)
    assert run.status == status and run.stats is not None
    assert ("Command " in run.stderr) == (status != 0)


def test_the_commands_streams_and_options_are_its_own():
    script = 'cat; echo "$@"; echo complaint >&2'
    args = ["record", "-qo/dev/null", "sh", "-c", script, "sh", "-p", "--help"]
    result = backdraft(*args, input="typed\n")
    assert (result.stdout, result.stderr) == ("typed\n-p --help\n", "complaint\n")


@pytest.mark.parametrize(
    "probe",
    [
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
        ["grep", "^Sig[BIC]", "/proc/self/status"],
    ],
    ids=["descriptors", "limits", "signals"],
)
def test_the_command_inherits_what_it_would_without_us(probe):
    def set_up():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 4096))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    with open("/dev/zero") as extra:
        options = {"preexec_fn": set_up, "pass_fds": [extra.fileno()]}
        alone = subprocess.check_output(probe, text=True, **options)
        assert record("-o", "x.bdr", "--", *probe, **options).stdout == alone


def test_our_own_descriptor_limit_is_raised():
    prefix = ["prlimit", "--nofile=100:4096"]
    run = record("--", "sh", "-c", "grep 'open files' /proc/$PPID/limits", prefix=prefix)
    assert run.stdout.split()[3:5] == ["4096", "4096"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_and_is_passed_on(split, number):
    with Recorder("--", "sh", "-c", f"{split} 100; exec {split} {FOREVER_MS}") as recorder:
        first_line(recorder)
        recorder.signal(number)
        run = recorder.finish(check=False)
    assert run.status == 128 + number
    assert run.stacks.within("sixty").total > 30


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_an_attached_process_running(split, number):
    with Background(split, FOREVER_MS) as target, Recorder("-p", target.pid) as recorder:
        recorder.wait_for_output("Recording process", "stderr")
        time.sleep(0.3)
        recorder.signal(number)
        assert recorder.finish().stacks.within("sixty").total > 0
        assert target.running()


def test_a_background_job_ends_though_it_inherited_an_ignored_sigint():
    prefix = ["env", "--ignore-signal=INT"]
    with Recorder("--", "sh", "-c", "echo; exec sleep 600", prefix=prefix) as recorder:
        first_line(recorder)
        assert recorder.stop(check=False).status == 128 + signal.SIGTERM


def test_nohup_is_honoured():
    with Recorder("--", "sh", "-c", "echo; cat", prefix=["nohup"]) as recorder:
        first_line(recorder)
        recorder.signal(signal.SIGHUP)
        time.sleep(0.3)
        assert recorder.running() and "Recorded" not in recorder.output("stderr")
        recorder.finish()


def test_the_duration_ends_the_command_and_its_descendants_only():
    with Recorder("-d", "500ms", "--", "sh", "-c", "sleep 600 & echo $!; wait") as recorder:
        recorder.wait()
        wait_until_ended(int(first_line(recorder)))
        assert recorder.finish().stats["duration_seconds"] >= 0.5


def test_the_rest_of_a_pipeline_is_not_signalled():
    shell = ["bash", "-c", '"$@" | { cat; echo survived; }', "bash"]
    assert record("-d", "200ms", "--", "sleep", 600, prefix=shell).stdout == "survived\n"


def test_a_stopped_command_is_woken_to_end():
    run = record("-d", "500ms", "--", "sh", "-c", "kill -STOP $$")
    assert "killed" not in run.stderr


def test_a_command_that_will_not_end_is_killed_after_saving():
    with Recorder("-d", "1", "--", "env", "--ignore-signal=TERM", "sleep", 600) as recorder:
        recorder.wait_for_output("Wrote", "stderr")
        assert "did not end when asked to" in recorder.finish().stderr


def test_kill_9_leaves_a_readable_recording_and_a_running_command(split):
    script = f"echo $$; exec {split} {FOREVER_MS}"
    with Recorder("-o", "run.bdr", "--", "sh", "-c", script) as recorder:
        command = int(first_line(recorder))

        def report():
            return backdraft("report", recorder.directory / "run.bdr", "-o", "-")

        wait_for(lambda: "sixty" in report().stdout, "samples to reach the file")
        recorder.signal(signal.SIGKILL)
        recorder.wait()
        assert process_state(command) in "RSD"
        assert "sixty" in report().stdout and "incomplete" in report().stderr
        assert sorted(os.listdir(recorder.directory)) == ["run.bdr", "stderr", "stdout"]


def test_attaching_ends_when_the_last_process_has_exited(split):
    waiter = ["sh", "-c", f"read line; exec {split} 100"]
    with Background(*waiter) as first, Background(*waiter) as second:
        with Recorder("-p", f"{first.pid},{second.pid}", "--group-by", "process") as recorder:
            recorder.wait_for_output("at 997 Hz", "stderr")
            first.send()
            first.wait()
            time.sleep(0.2)
            assert recorder.running()
            second.send()
            recorder.finish()
    folded = (recorder.directory / "out.folded").read_text().splitlines()
    roots = {line.split(";")[0] for line in folded if ";sixty" in line}
    assert len(roots) == 2 and all(any(str(p.pid) in r for r in roots) for p in (first, second))


def test_a_threads_id_stands_for_its_process():
    worker = "lambda: input(f'{threading.get_native_id()}\\n')"
    program = f"import threading; threading.Thread(target={worker}).start()"
    with Background(sys.executable, "-c", program) as target:
        with Recorder("-p", target.readline()) as recorder:
            recorder.wait_for_output("Recording process", "stderr")
            target.send()
            assert "warning" not in recorder.finish().stderr


@pytest.mark.parametrize("flags, sampled", [([], True), (["--no-children"], False)])
def test_children_are_sampled_unless_left_out(split, flags, sampled):
    run = record(*flags, "--", "sh", "-c", f"{split} 100; true")
    assert any("sixty" in name for name in run.stacks.names()) == sampled


def test_with_a_target_the_command_only_sets_the_time(split):
    other = compile_workload("split.c", name="bystander")
    with Cgroup() as cgroup, Background(*cgroup.wrap(split, FOREVER_MS)):
        run = record("--cgroup", cgroup.path, "--", other, 500)
    assert "at 97 Hz" in run.stderr and run.stacks.thread("split").total > 0
    assert "bystander" not in run.stderr


def test_the_default_outputs_keep_the_previous_ones(split):
    directory = scratch_dir()
    assert backdraft("record", split, 50, cwd=directory).returncode == 0
    first = {path.name: path.read_bytes() for path in directory.iterdir()}
    assert sorted(first) == ["profile.bdr", "profile.html"]
    assert backdraft("record", split, 60, cwd=directory).returncode == 0
    for name, content in first.items():
        assert (directory / f"{name}.old").read_bytes() == content
        assert (directory / name).read_bytes() != content


@pytest.mark.parametrize("flags, title", [([], ">true<"), (["--title", "Nightly"], "Nightly")])
def test_the_title_is_the_programs_name_unless_given(flags, title):
    assert title in backdraft("record", "--format=svg", "-o-", *flags, "true", "x=1").stdout


def test_the_streamed_recording_holds_what_the_other_outputs_do(split):
    path = scratch_dir() / "run.bdr"
    with Recorder("-o", path, "--", split, 200) as recorder:
        recorder.finish()
    report = backdraft("report", path, "-o", "-")
    assert report.stdout == (recorder.directory / "out.folded").read_text()
    assert "incomplete" not in report.stderr


@pytest.mark.parametrize("ending", ["bdr", "pprof"])
def test_a_full_disk_costs_one_output_and_gives_125(split, ending):
    full = scratch_dir() / f"full.{ending}"
    full.symlink_to("/dev/full")
    run = record("-o", full, "--", split, 100, check=False)
    assert run.status == 125 and "No space left" in run.stderr
    assert run.stacks.within("sixty").total > 30


def test_the_summary_and_the_statistics_agree(split):
    run = record("--", split, 500)
    stats, text = run.stats, run.stderr
    assert "Recorded split for " in text and "at 997 Hz" in text
    assert f"Samples  {stats['samples']['delivered']:,}, none lost" in text
    hottest = text.split("Hottest functions\n")[1].splitlines()
    assert [line.split()[2] for line in hottest[:2]] == ["sixty", "thirty"]
    assert "out.folded" in text and "\x1b" not in text and "\r" not in text

    (event,) = stats["events"]
    assert (event["name"], event["unit"], event["throttled_ns"]) == ("cpu-clock", "samples", 0)
    assert (event["samples"], event["total"]) == (stats["samples"], run.stacks.total)
    assert stats["stacks"]["whole"] + stats["stacks"]["truncated"] == run.stacks.total
    assert set(stats["frames"]) == {"named", "unnamed", "unmapped"}
    assert set(stats["metadata"]) == {"delivered", "dropped", "resyncs"}
    assert stats["collector"]["backend"] == BPF_BACKEND and all(stats["collector"].values())


def test_cut_stacks_are_given_their_cause_and_cure():
    run = record("--stack-limit", "16K", "--", compile_workload("cli/big_frame.c"))
    stacks = run.stats["stacks"]
    assert stacks["cut_by"]["stack_limit"] > 50
    assert sum(stacks["cut_by"].values()) == stacks["truncated"]
    assert "cut: deeper than the stack limit; raise --stack-limit" in run.stderr


def test_an_idle_target_is_explained():
    with Background("sh", "-c", "echo; read line") as target:
        target.expect("")
        wait_for(lambda: process_state(target.pid) == "S", "the shell to block")
        run = record("-p", target.pid, "-d", "100ms")
    assert run.stats["samples"]["taken"] == 0 and "too little CPU time" in run.stderr
