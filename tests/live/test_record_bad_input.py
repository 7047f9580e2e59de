"""Each bad input gets one line, with its cause and its cure, and nothing is run or written."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import BACKDRAFT, require, scratch_dir
from harness.unprivileged import as_nobody, no_perf

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
TOUCH = ["--", "touch", "ran"]


def refuse(*args, prefix=()):
    """The status and the message of a run that must leave its directory as it was."""
    require(*prefix[:1])
    directory = scratch_dir()
    (directory / "run.bdr").write_text("previous")
    # By descriptor, because the checkout may be closed to the user of `prefix`.
    with open(BACKDRAFT) as program:
        fd = program.fileno()
        argv = [*prefix, f"/proc/self/fd/{fd}", "record", "-o", "run.bdr", *map(str, args)]
        result = subprocess.run(argv, cwd=directory, pass_fds=[fd], capture_output=True, text=True)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.stderr
    assert os.listdir(directory) == ["run.bdr"]
    assert (directory / "run.bdr").read_text() == "previous"
    return result.returncode, result.stderr


@pytest.fixture(autouse=True)
def files_that_anyone_can_replace():
    before = os.umask(0)
    yield
    os.umask(before)


def test_no_privileges():
    status, message = refuse("--backend", "bpf", *TOUCH, prefix=AS_NOBODY)
    assert status == 125 and "sudo" in message


def test_no_privileges_where_perf_is_refused_too():
    status, message = refuse(*TOUCH, prefix=[*AS_NOBODY, no_perf()])
    assert status == 125 and "sudo" in message and "perf_event_paranoid" in message


def test_another_users_process():
    status, message = refuse("-p", os.getpid(), "--no-children", prefix=AS_NOBODY)
    assert status == 1 and "not permitted" in message and "sudo" in message


@pytest.mark.parametrize("event", ["off-cpu", "wall"])
def test_waits_without_bpf(event):
    status, message = refuse("--backend", "perf", "-e", event, *TOUCH)
    assert status == 125 and f"{event} needs BPF: leave out `--backend perf`" in message
    status, message = refuse("-e", event, *TOUCH, prefix=AS_NOBODY)
    assert status == 125 and f"{event} needs BPF" in message and "sudo" in message


def test_no_btf():
    status, message = refuse("--backend", "bpf", *TOUCH, prefix=WITHOUT_BTF)
    assert status == 125 and "CONFIG_DEBUG_INFO_BTF" in message


def test_an_unknown_pid():
    beyond_any = Path("/proc/sys/kernel/pid_max").read_text().strip()
    status, message = refuse("-p", beyond_any)
    assert status == 1 and beyond_any in message


def test_an_unknown_cgroup():
    status, message = refuse("--cgroup", "/backdraft-test-absent")
    assert status == 1 and "/backdraft-test-absent" in message


def test_a_rate_above_the_kernels_limit():
    status, message = refuse("-F", 2_000_000_000, *TOUCH)
    assert status == 125 and "perf_event_max_sample_rate" in message


def test_an_unknown_user():
    status, message = refuse("--user", "no-such-user", *TOUCH)
    assert status == 125 and "no user 'no-such-user'" in message


@pytest.mark.parametrize("option", ["-o", "--stats"])
def test_an_unwritable_output(option):
    status, message = refuse(option, "absent/x.folded", *TOUCH)
    assert status == 125 and "absent/x.folded" in message and "create its directory" in message


def test_an_output_that_is_a_mount_point():
    mounts = ["unshare", "-m", "sh", "-c", 'mount --bind run.bdr run.bdr && exec "$@"', "-"]
    status, message = refuse(*TOUCH, prefix=mounts)
    assert status == 125 and "run.bdr" in message and "mount its directory" in message


@pytest.mark.parametrize("theirs", ["profile.html", "profile.html.old", "profile.bdr"])
def test_another_users_file_in_a_sticky_directory(theirs):
    directory = scratch_dir()
    directory.chmod(0o1777)
    (directory / "profile.html").touch()
    os.chown(directory / "profile.html", 65534, 65534)
    if theirs == "profile.bdr":
        (directory / theirs).symlink_to("elsewhere")
    else:
        (directory / theirs).touch()
        (directory / theirs).chmod(0o666)
        os.chown(directory / theirs, 0, 0)
    before = sorted(os.listdir(directory))
    argv = [*as_nobody(), BACKDRAFT, "record", *TOUCH]
    result = subprocess.run(argv, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 125 and f"cannot replace {theirs}:" in result.stderr, result.stderr
    assert sorted(os.listdir(directory)) == before


@pytest.mark.parametrize(
    "command, status, cure",
    [
        ("no-such-command", 127, "check its spelling"),
        ("./no-such-command", 127, "check its path"),
        ("sleep 1", 127, "separate words"),
        ("", 127, "not found"),
        ("./run.bdr", 126, "chmod +x"),
        ("/", 126, "Is a directory"),
    ],
)
def test_a_command_that_cannot_run(command, status, cure):
    got, message = refuse("--", command)
    assert got == status and f"'{command}'" in message and cure in message


def test_a_script_without_its_interpreter():
    script = scratch_dir() / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    status, message = refuse("--", script)
    assert status == 127 and "its interpreter was not found" in message
