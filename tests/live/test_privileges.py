"""What the command and the agent keep once attached, and that their command loses nothing."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BACKDRAFT, Background, Recorder, record, scratch_dir
from harness.agent import Agent
from harness.puppet import SPIN, assert_true, plugin, puppet

NUMBERS = {
    name.lower(): int(number)
    for name, number in re.findall(
        r"#define CAP_(\w+)\s+(\d+)", Path("/usr/include/linux/capability.h").read_text()
    )
}
ALWAYS = set("bpf perfmon ipc_lock sys_nice sys_ptrace dac_read_search".split())
ALWAYS |= {"checkpoint_restore", "syslog", "setuid", "setgid"}
TO_WRITE = {"dac_override", "fowner"}
STATUS = "grep", "^Cap\\|^NoNewPrivs", "/proc/self/status"


def capabilities(status, kind="Prm"):
    bits = int(re.search(rf"^Cap{kind}:\s*(\w+)", status, re.M)[1], 16)
    return {name for name, number in NUMBERS.items() if bits >> number & 1}


def assert_every_thread_keeps(pid, expected, perhaps=()):
    ours = capabilities(Path("/proc/self/status").read_text())
    if not ALWAYS <= ours:
        pytest.skip(f"needs {', '.join(ALWAYS - ours)}")
    # Debian's kernels then open no event without it.
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    perhaps = {*perhaps, *["sys_admin"] * paranoid}
    threads = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = (task / "status").read_text()
            assert "NoNewPrivs:\t1" in status, status
            for kind in "Prm", "Eff", *["Bnd"] * ("setpcap" in ours):
                assert capabilities(status, kind) - perhaps == expected & ours, status
            assert not capabilities(status, "Inh") | capabilities(status, "Amb")
            threads += 1
    assert threads >= 4


@pytest.mark.parametrize("backend", ["bpf", "perf"])
def test_record_keeps_enough_for_another_users_deleted_library(backend):
    directory = scratch_dir()
    os.chown(directory, 65534, 65534)
    directory.chmod(0o1700)
    env = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}
    argv = puppet(f"say running listen memload {plugin('gamma')} spin 500")
    page = directory / "out.html"
    page.touch()
    with Recorder("--backend", backend, "-o", page, "--", *argv, env=env) as recorder:
        recorder.wait_for_output("running")
        assert_every_thread_keeps(recorder.pid, ALWAYS | TO_WRITE | {"chown", "kill"})
        assert_true(recorder.finish().stacks, "gamma", *SPIN)
    assert page.stat().st_size and page.stat().st_uid == 65534


@pytest.mark.parametrize("command", ["top", "trace"])
def test_what_writes_no_file_keeps_no_right_to(command):
    with Background(*puppet("say ready repeat 9999 [ fork [ spin 1 ] join listen ]")) as target:
        target.expect("ready")
        with Background(BACKDRAFT, command, "-p", target.pid, stderr=subprocess.PIPE) as ours:
            if command == "trace":
                assert "Tracing" in ours.process.stderr.readline()
                target.send()
            ours.readline()
            assert_every_thread_keeps(ours.pid, ALWAYS)


def test_the_command_gets_what_it_would_without_us():
    assert record("--", *STATUS).stdout == subprocess.check_output(STATUS, text=True)


def test_without_sys_ptrace_processes_stay_readable():
    # The kernel then shows a process only to those that have all of its capabilities.
    prefix = ["setpriv", "--bounding-set=-sys_ptrace"]
    run = record("--", *puppet(f"memload {plugin('gamma')} spin 500"), prefix=prefix)
    assert_true(run.stacks, "gamma", *SPIN)


def test_the_agent_starts_a_new_collector_with_what_it_kept():
    settings = scratch_dir() / "agent.conf"
    with Background(*puppet("say ready listen spin 1000 say spun listen")) as target:
        target.expect("ready")
        settings.write_text(f"pid = {target.pid}\n")
        with Agent("--config", settings) as agent:
            kept = ALWAYS | TO_WRITE | {"net_bind_service"}
            perhaps = [] if os.path.ismount("/sys/kernel/tracing") else ["sys_admin"]
            assert_every_thread_keeps(agent.pid, kept, perhaps)

            more = f"frequency = 499\ntrigger = oom\nsnapshot-dir = {settings.parent}/new\n"
            settings.write_text(settings.read_text() + more)
            assert agent.reload(), agent.log()
            target.send()
            target.expect("spun")
            assert_true(agent.stacks(), "alpha", *SPIN, samples=300)
            assert_every_thread_keeps(agent.pid, kept, perhaps)

            settings.write_text(settings.read_text() + "jvm-attach = true\n")
            assert not agent.reload() and "restart the agent" in agent.log()


def test_with_tracefs_mounted_a_reload_needs_no_sys_admin():
    mount = "mountpoint -q $0 || mount -t tracefs none $0"
    prefix = ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "/sys/kernel/tracing"]
    settings = scratch_dir() / "agent.conf"
    settings.write_text(f"pid = {os.getpid()}\nsnapshot-dir = {settings.parent}/new\n")
    with Agent("--config", settings, prefix=prefix) as agent:
        assert_every_thread_keeps(agent.pid, ALWAYS | TO_WRITE | {"net_bind_service"})
        settings.write_text(settings.read_text() + "trigger = oom\nevent = wall\n")
        assert agent.reload(), agent.log()
        assert "perf backend" not in agent.log()
