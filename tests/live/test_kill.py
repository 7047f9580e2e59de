"""kill -9 at each step of a run. strace stops the profiler just after a chosen system call."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Recorder, backdraft, require, scratch_dir, wait_for
from harness.puppet import puppet

pytestmark = pytest.mark.unsanitized

OUTPUTS = {"run.bdr", "run.html", "out.folded", "stats.json"}
STEPS = {
    "loading": "bpf:when=25",
    "opening the events": "perf_event_open:when=3",
    "attached": "capset:when=1",
    "releasing the command": "sendto:when=1",
    "with the recording just named": "linkat:when=1",
    "sampling": "ppoll:when=1",
    # Each of the four is tried before the run, and the fifth is the recording.
    "with an output open": "fchown:when=6",
    "between outputs": "linkat:when=2",
}


def bpf_objects(pid):
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        found.update(re.findall(r"^(prog|map|link)_id:\s*(\d+)", path.read_text(), re.M))
    return found


def exists(kind, number):
    return not subprocess.run(
        ["bpftool", kind, "show", "id", number], capture_output=True
    ).returncode


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    return True


@pytest.mark.parametrize("step", STEPS)
def test_kill_9_leaves_no_program_no_stopped_child_and_no_broken_file(step):
    require("strace", "bpftool")
    log = scratch_dir() / "log"
    log.touch()
    call, when = STEPS[step].split(":")
    prefix = ["strace", "-D", "-o", log, f"--trace={call}", f"--inject={call}:signal=STOP:{when}"]
    env = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}
    arguments = "-o", "run.bdr", "-o", "run.html", "--", *puppet("spin 100")
    with Recorder(*arguments, prefix=prefix, env=env) as recorder:
        wait_for(lambda: "stopped by" in log.read_text() or not recorder.running(), step)
        assert recorder.running(), recorder.output("stderr")
        objects = bpf_objects(recorder.pid)
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        assert any(exists(*found) for found in objects) or step == "loading"
        recorder.signal(signal.SIGKILL)
        assert recorder.wait() == -signal.SIGKILL
        wait_for(lambda: all(map(has_ended, children)), "the command to end by itself")

    def are_gone():
        objects.difference_update([found for found in objects if not exists(*found)])
        return not objects

    wait_for(are_gone, "the kernel to free what was loaded")
    files = set(os.listdir(recorder.directory)) - {"stdout", "stderr"}
    assert files <= OUTPUTS
    assert ("run.bdr" in files) == (
        list(STEPS).index(step) > list(STEPS).index("releasing the command")
    )
    if files:
        report = backdraft("report", recorder.directory / "run.bdr", "-o", "-")
        if "output" in step:
            assert report.returncode == 0 and "alpha" in report.stdout, report.stderr
        else:
            assert "it was never finished" in report.stderr
