"""`record --sudo`: only the collector is root, and all else is as in any other run."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (
    BACKDRAFT,
    MAIN,
    Background,
    Stacks,
    compile_workload,
    require,
    scratch_dir,
    wait_for,
)
from harness.sudo import ALLOWED, UID, as_sudoer
from harness.terminal import Terminal

DEBIAN = 'Defaults env_reset, use_pty, secure_path="/usr/sbin:/usr/bin"\n' + ALLOWED
RULES = pytest.mark.parametrize("rules", [DEBIAN, ALLOWED], ids=["use_pty", "plain"])
WAITS = ("--", "sh", "-c", "echo ready; exec sleep 100")


@functools.cache
def program():
    """The checkout may be closed to the user."""
    return shutil.copy(BACKDRAFT, scratch_dir())


def command(*args, rules=DEBIAN):
    return [*as_sudoer(rules), program(), "record", "--sudo", *map(str, args)]


def run(*args, rules=DEBIAN, cwd=None, **options):
    argv, defaults = command(*args, rules=rules), {"input": "", "start_new_session": True}
    options = {**defaults, **options}
    return subprocess.run(argv, cwd=cwd or scratch_dir(), capture_output=True, text=True, **options)


def test_a_program_on_the_users_path_is_sampled_with_bpf():
    workload, directory = compile_workload("split.c", name="only-here"), scratch_dir()
    environment = {**os.environ, "PATH": f"{workload.parent}:{os.environ['PATH']}"}
    args = "--backend", "bpf", "-o", "x.folded", "only-here", 300
    result = run(*args, env=environment, cwd=directory)
    assert result.returncode == 0, result.stderr
    stacks = Stacks.parse((directory / "x.folded").read_text())
    assert stacks.within("sixty").share_exactly(*MAIN, "sixty") >= 0.99
    assert (directory / "x.folded").stat().st_uid == UID


def test_the_command_has_all_that_it_would_have_without_backdraft():
    shows = "env; id; umask; ulimit -n; ls /proc/self/fd; cat"
    shows += "; grep '^Cap\\|^Sig[BI]\\|^NoNew' /proc/self/status; exit 7"
    environment = {**os.environ, "VIRTUAL_ENV": "/some/venv", "LD_LIBRARY_PATH": "/some/lib"}
    with open("/dev/null") as extra:
        options = {"env": environment, "umask": 0o002, "pass_fds": [extra.fileno()]}
        options |= {"input": "typed\n", "cwd": scratch_dir()}
        ours = run("-o", "x.folded", "sh", "-c", shows, **options)
        argv = [*as_sudoer(), "sh", "-c", shows]
        plain = subprocess.run(argv, capture_output=True, text=True, **options)
    assert "VIRTUAL_ENV=/some/venv" in plain.stdout and "typed" in plain.stdout
    assert (ours.returncode, ours.stdout) == (7, plain.stdout), ours.stderr


def test_the_duration_ends_the_command():
    result = run("-d", "200ms", "-o", "x.folded", *WAITS)
    assert result.returncode == 0, result.stderr


def test_a_target_needs_no_command():
    with Background("sleep", 100) as target:
        result = run("-p", target.pid, "-e", "wall", "-d", "200ms", "-o", "-")
    assert result.returncode == 0 and "nanosleep" in result.stdout, result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_users_process_saves_the_profile(number):
    directory = scratch_dir()
    waits = "sh", "-c", "echo ready; read line"
    with Background(*command("-o", "x.folded", *waits), cwd=directory) as supervisor:
        supervisor.expect("ready")
        supervisor.signal(number)
        assert supervisor.process.wait(60) == (
            -number if number == signal.SIGKILL else 128 + number
        )
        wait_for((directory / "x.folded").exists, "the profile")
        supervisor.process.stdin.close()


def test_sigusr2_saves_the_window():
    directory = scratch_dir()
    with Background(
        *command("--last", "5s", "-o", "x.folded", *WAITS), cwd=directory
    ) as supervisor:
        supervisor.expect("ready")
        supervisor.signal(signal.SIGUSR2)
        wait_for(lambda: list(directory.glob("x*1*.folded")), "the numbered file")
        supervisor.signal(signal.SIGTERM)
        assert supervisor.wait() == 128 + signal.SIGTERM


def test_a_tracepoint_that_only_root_can_see_is_a_trigger():
    trigger = "--last", "2s", "--trigger", "sched:sched_process_exit"
    result = run(*trigger, "-o", "x.folded", "sh", "-c", "/bin/true; sleep 0.3")
    assert result.returncode == 0 and "sched:sched_process_exit" in result.stderr, result.stderr


def processes_in(directory):
    """Of each process that works in `directory`, what it waits for in the kernel."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == directory:
                found.append((process / "wchan").read_text())
    return found


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_a_run_that_waits_for_a_fifos_reader(number):
    directory = scratch_dir()
    fifo = directory / "x.folded"
    os.mkfifo(fifo)
    with Background(*command("-o", fifo, "touch", "ran"), cwd=directory) as supervisor:
        try:
            opening = {"wait_for_partner", "fifo_open"}
            wait_for(lambda: opening & set(processes_in(directory)), "the FIFO to be opened")
            supervisor.signal(number)
            wait_for(lambda: not processes_in(directory), "the supervisor, command and collector")
        finally:
            os.close(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK))
        assert supervisor.wait() == (-number if number == signal.SIGKILL else 128 + number)
    assert os.listdir(directory) == [fifo.name]


@pytest.mark.parametrize(
    "args, rules, status, message",
    [
        (["touch", "ran"], "caller ALL=(ALL) NOPASSWD: !ALL\n", 125, "not allowed"),
        (["-o", "/no/such/x.svg", "touch", "ran"], DEBIAN, 125, "cannot write"),
        (["-e", "no-such-event", "touch", "ran"], DEBIAN, 125, "no-such-event"),
        (["no-such-program"], DEBIAN, 127, "command not found"),
        (["--user", "root", "touch", "ran"], DEBIAN, 2, "leave out --user"),
    ],
    ids=["sudo", "output", "event", "program", "user"],
)
def test_after_a_refusal_the_command_never_runs(args, rules, status, message):
    directory = scratch_dir()
    result = run(*args, rules=rules, cwd=directory)
    assert result.returncode == status and message in result.stderr, result.stderr
    assert os.listdir(directory) == []


@RULES
def test_the_terminal_is_the_commands(rules):
    script = "trap 'echo caught; read a; echo late:$a; exit 3' INT; read a; echo got:$a; sleep 100"
    launcher = scratch_dir() / "launcher"
    launcher.write_text(
        "exec " + shlex.join(command("-o", "x.folded", "sh", "-c", script, rules=rules))
    )
    with Terminal() as terminal:
        terminal.run(f"sh {launcher}")
        terminal.expect("Ctrl-C stops and saves")
        terminal.press("first", "Enter")
        terminal.expect("^got:first")
        terminal.press("C-c")
        terminal.expect("waiting for sh to end")
        terminal.press("second", "Enter")
        terminal.expect("^late:second")
        assert terminal.status() == 3 and terminal.text().count("caught\n") == 1
        assert (terminal.directory / "x.folded").exists()


def test_sudo_asks_for_its_password_and_the_job_can_be_suspended():
    require("openssl")
    directory = scratch_dir()
    hashed = subprocess.check_output(["openssl", "passwd", "-6", "made-up"], text=True).strip()
    (directory / "shadow").write_text(f"caller:{hashed}:19000:0:99999:7:::\n")
    rules = DEBIAN.replace("NOPASSWD:", "") + "Defaults !lecture, timestamp_timeout=0\n"
    argv = command("-o", "x.folded", "sh", "-c", "read a; echo got:$a", rules=rules)
    (directory / "launcher").write_text(
        f"mount --bind {directory}/shadow /etc/shadow && mount -t tmpfs tmpfs /run && "
        f"exec {shlex.join(argv)}"
    )
    with Terminal() as terminal:
        terminal.press(f"unshare -m sh {directory}/launcher", "Enter")
        terminal.expect("password for caller")
        terminal.press("made-up", "Enter")
        terminal.expect("Ctrl-C stops and saves")
        terminal.press("C-z")
        terminal.expect("Stopped")
        wait_for(lambda: "Ctrl-C stops" not in terminal.text(), "the status line to go")
        terminal.run("fg")
        terminal.expect("Ctrl-C stops and saves")
        terminal.press("typed", "Enter")
        terminal.expect("^got:typed")
        assert terminal.status() == 0
