"""Outputs are their owner's alone, and hold none of the command's arguments."""

import base64
import gzip
import os
import re
import shutil
import signal
import stat
import subprocess
import zlib

import pytest

from harness import (
    BACKDRAFT,
    Background,
    Recorder,
    backdraft,
    compile_workload,
    scratch_dir,
    wait_for,
)
from harness.agent import Agent
from harness.sudo import ALLOWED, GID, UID, as_sudoer

SECRET = "--password=tell-nobody"
ENDINGS = "html svg bdr folded pb.gz data named.data speedscope.json trace.json".split()
OUTPUTS = [f"--output=x.{ending}" for ending in ENDINGS]
SPINS = "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done", SECRET


def access_to(directory):
    statuses = (path.stat() for path in directory.rglob("*") if path.is_file())
    return {(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) for status in statuses}


def readable(content):
    """The bytes, and whatever gzip and base64 hide in them."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    for text in re.findall(rb"[A-Za-z0-9+/]{200,}=*", content):
        packed = base64.b64decode(text)
        yield packed
        if packed[0] in b"\x1f\x78":
            yield zlib.decompress(packed, wbits=47)


def files_with_the_secret(directory):
    paths = directory.iterdir()
    return {p.name for p in paths if any(b"tell-nobody" in x for x in readable(p.read_bytes()))}


def test_every_format_is_among_those_tried_here():
    listed = re.search(r"choose from (.*) \(", backdraft("report", "--format", "zzzz").stderr)
    assert len(listed[1].split(", ")) == len(ENDINGS)


def test_no_format_holds_arguments_or_is_open_to_others():
    directory = scratch_dir()
    result = backdraft("record", *OUTPUTS, "--stats", "stats", *SPINS, cwd=directory, umask=0)
    assert result.returncode == 0 and "Recorded sh for" in result.stderr
    assert SECRET not in result.stderr
    again = (f"--output=again.{ending}" for ending in ENDINGS)
    assert backdraft("report", "x.bdr", *again, cwd=directory, umask=0).returncode == 0
    assert backdraft("trace", "-o", "log", *SPINS, cwd=directory, umask=0).returncode == 0
    assert "exec" in (directory / "log").read_text()
    assert len(os.listdir(directory)) == 2 * len(ENDINGS) + 2
    assert files_with_the_secret(directory) == set()
    assert access_to(directory) == {(0, os.getegid(), 0o600)}


def test_a_title_is_kept_as_it_was_asked_for():
    directory = scratch_dir()
    assert backdraft("record", *OUTPUTS, f"--title={SECRET}", *SPINS, cwd=directory).returncode == 0
    assert {"x.html", "x.svg", "x.speedscope.json"} <= files_with_the_secret(directory)


def test_the_saves_of_a_flight_are_private():
    directory = scratch_dir()
    command = "sh", "-c", "echo ready; read line; true", SECRET
    with Recorder("--last", "5s", "-o", directory / "x.svg", *command, umask=0) as recorder:
        recorder.wait_for_output("ready")
        recorder.signal(signal.SIGUSR2)
        recorder.wait_for_output("saved the last", "stderr")
        recorder.finish()
    assert sorted(os.listdir(directory)) == ["x.1.svg", "x.svg"]
    assert not files_with_the_secret(directory)
    assert access_to(directory) == {(0, os.getegid(), 0o600)}


@pytest.mark.parametrize("own_sudo", [False, True], ids=["sudo", "--sudo"])
def test_under_sudo_outputs_and_their_predecessors_are_the_callers_alone(own_sudo):
    directory, log = scratch_dir(), scratch_dir() / "sudo.log"
    program = shutil.copy(BACKDRAFT, scratch_dir())
    start = [program, "record", "--sudo"] if own_sudo else ["sudo", "-n", program, "record"]
    argv = [*as_sudoer(f"Defaults logfile={log}\n{ALLOWED}"), *start, "--stats", "stats", *SPINS]
    for _ in range(2):
        subprocess.run(argv, cwd=directory, umask=0, stdin=subprocess.DEVNULL, check=True)
    assert len(os.listdir(directory)) == 5
    assert access_to(directory) == {(UID, GID, 0o600)}
    assert "stats" in log.read_text() and (SECRET in log.read_text()) != own_sudo


@pytest.mark.parametrize(
    "mode, prefix, group, expected",
    [
        (0o750, [], GID, 0o640),
        (0o2750, [], GID, 0o640),
        (0o750, ["setpriv", "--bounding-set=-chown"], os.getegid(), 0o600),
    ],
    ids=["plain", "setgid", "not permitted"],
)
def test_the_agents_snapshots_are_for_their_directorys_group(mode, prefix, group, expected):
    directory = scratch_dir()
    os.chown(directory, 0, GID)
    directory.chmod(mode)
    with Background(compile_workload("split.c"), 600_000) as target:
        with Agent("-p", target.pid, "--snapshot-dir", directory, prefix=prefix) as agent:
            agent.signal(signal.SIGUSR2)
            wait_for(lambda: list(directory.glob("*.bdr")), "the snapshot")
    assert list(directory.glob("history/*.bdr"))
    assert access_to(directory) == {(0, group, expected)}
