"""Under sudo: who runs the command, who owns the outputs, and what other users cannot arrange."""

import os
import subprocess

import pytest

from harness import BACKDRAFT, Recorder, backdraft, record, scratch_dir
from harness.sudo import EXTRA_GID, GID, UID, as_sudoer

STRANGER = 54324
WHO = ["--", "sh", "-c", "echo $(id -ru) $(id -u) $(id -G) $HOME $USER"]


def sudo_record(*args, cwd):
    argv = [*as_sudoer(), "sudo", "-n", BACKDRAFT, "record", *args]
    result = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_the_caller_runs_the_command_and_owns_the_outputs():
    directory = scratch_dir()
    who = sudo_record("-o", "x.bdr", "-o", "x.folded", "--stats", "x.json", *WHO, cwd=directory)
    assert who == [*map(str, (UID, UID, GID, EXTRA_GID)), "/home/caller", "caller"]
    owners = {path.name: (path.stat().st_uid, path.stat().st_gid) for path in directory.iterdir()}
    assert owners == dict.fromkeys(["x.bdr", "x.folded", "x.json"], (UID, GID))


def test_user_root_keeps_the_command_privileged():
    directory = scratch_dir()
    who = sudo_record("--user", "root", "-o", "x.folded", *WHO, cwd=directory)
    assert who == ["0", "0", "0", "/root", "root"]
    assert (directory / "x.folded").stat().st_uid == UID


def test_a_user_may_be_a_number_and_keeps_no_capability():
    run = record("--user", STRANGER, "--", "grep", "^Uid\\|^CapPrm\\|^Groups", "/proc/self/status")
    assert run.stdout.split() == [
        *["Uid:", *[str(STRANGER)] * 4],
        *["Groups:", str(STRANGER)],
        *["CapPrm:", "0" * 16],
    ]


def plant_link(path, target, owner=STRANGER):
    path.symlink_to(target)
    os.lchown(path, owner, owner)


@pytest.mark.parametrize("name", ["x.folded", "x.bdr"])
def test_a_link_planted_at_the_name_is_replaced(name):
    directory = scratch_dir()
    (directory / "precious").write_text("keep")
    plant_link(directory / name, "precious", owner=UID)
    sudo_record("-o", name, "true", cwd=directory)
    assert (directory / "precious").read_text() == "keep"
    assert (directory / "precious").stat().st_uid == 0 and not (directory / name).is_symlink()


def test_only_the_callers_links_to_directories_are_followed():
    directory, elsewhere = scratch_dir(), scratch_dir()
    plant_link(directory / "planted", elsewhere)
    plant_link(directory / "own", elsewhere, owner=UID)
    result = backdraft("record", "-o", directory / "planted/x.folded", "true")
    assert result.returncode == 125 and "another user" in result.stderr
    assert os.listdir(elsewhere) == []
    sudo_record("-o", "own/x.folded", "true", cwd=directory)
    assert os.listdir(elsewhere) == ["x.folded"]


def test_a_planted_fifo_is_refused():
    fifo = scratch_dir() / "x.folded"
    os.mkfifo(fifo)
    os.chown(fifo, STRANGER, STRANGER)
    result = backdraft("record", "-o", fifo, "true")
    assert result.returncode == 125 and "another user" in result.stderr


def test_the_command_cannot_redirect_an_output_while_it_runs():
    directory, elsewhere = scratch_dir(), scratch_dir()
    (directory / "out").mkdir()
    swap = f"cd {directory} && mv out moved && ln -s {elsewhere} out"
    with Recorder("-o", directory / "out/x.folded", "--", "sh", "-c", swap) as recorder:
        recorder.finish()
    assert os.listdir(elsewhere) == [] and os.listdir(directory / "moved") == ["x.folded"]
