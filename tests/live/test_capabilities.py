"""The least capabilities: together they give whole profiles, and each of them buys something."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BACKDRAFT, MAIN, Background, Recorder, compile_workload, record, scratch_dir
from harness.shipping import CAPABILITIES, holding

STRANGER = ("setpriv", "--reuid=54324", "--regid=54324", "--clear-groups")


def least(without=None):
    return ["prlimit", "--memlock=65536", "--nice=0", *holding(set(CAPABILITIES) - {without})]


def observe(without):
    """What an unprivileged recording sees of a stranger's two processes, which ran before it."""
    program = compile_workload("container/tenant.c", flags=["-DHOT=work"])
    directory = scratch_dir()
    paths = [shutil.copy(program, directory / name) for name in ("closed", "deleted")]
    os.chown(directory, 54324, 54324)
    directory.chmod(0o700)
    with Background(*STRANGER, paths[0]) as closed, Background(*STRANGER, paths[1]) as deleted:
        closed.expect("ready")
        deleted.expect("ready")
        os.unlink(paths[1])
        args = "-p", f"{closed.pid},{deleted.pid}", "--buffer-size", "8M", "--backend", "bpf"
        with Recorder(*args, "--", "sh", "-c", "echo on; cat", prefix=least(without)) as recorder:
            recorder.wait_for_output("on")
            tasks = Path(f"/proc/{recorder.pid}/task").iterdir()
            niceness = min(os.getpriority(os.PRIO_PROCESS, int(task.name)) for task in tasks)
            for tenant in closed, deleted:
                tenant.send("200")
                tenant.expect("done")
            run = recorder.finish()
    named = {
        name: run.stacks.thread(name).share_exactly(*MAIN, "work") > 0.9
        for name in ("closed", "deleted")
    }
    return named | {
        "kernel": any("clock_gettime" in name and "sys_" in name for name in run.stacks.names()),
        "rings": run.stats["collector"]["ring_bytes"] >= 2 * (8 << 20),
        "priority": niceness < os.getpriority(os.PRIO_PROCESS, 0),
    }


@pytest.fixture(autouse=True)
def perfmon_is_enough():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("what each capability buys is known for kernel.perf_event_paranoid=2")


@pytest.mark.parametrize(
    "without, lost",
    [
        (None, []),
        ("DAC_READ_SEARCH", ["closed", "deleted"]),
        ("CHECKPOINT_RESTORE", ["deleted"]),
        ("SYSLOG", ["kernel"]),
        ("SYS_NICE", ["priority"]),
    ],
)
def test_what_a_capability_buys(without, lost):
    assert [name for name, works in observe(without).items() if not works] == lost


def test_what_sys_ptrace_buys():
    """On recent kernels CAP_PERFMON opens /proc/PID/maps, so that "closed" may still work."""
    seen = observe("SYS_PTRACE")
    assert not seen["deleted"] and seen["kernel"]


@pytest.mark.parametrize("without", ["BPF", "PERFMON"])
def test_without_either_of_two_there_is_no_bpf(without):
    run = record("--backend", "bpf", "true", prefix=least(without), check=False)
    assert run.status == 125 and f"CAP_{without}" in run.stderr


def test_without_ipc_lock_large_rings_do_not_fit():
    run = record("--buffer-size", "8M", "true", prefix=least("IPC_LOCK"), check=False)
    assert run.status == 125 or run.stats["collector"]["ring_bytes"] < 8 << 20
    assert "lock" in run.stderr


@pytest.mark.parametrize("without", [None, "SYSLOG"])
def test_doctor_reports_them(without):
    report = subprocess.check_output([*least(without), BACKDRAFT, "doctor"], text=True)
    verdict, text = re.search(r"^(\w+) +capabilities +(.*)", report, re.M).groups()
    named = re.findall(r"CAP_(\w+)", text)
    if without:
        assert (verdict, named) == ("limited", [without])
    else:
        assert verdict == "ok" and text.startswith("exactly") and named == CAPABILITIES


def test_the_kernels_file_systems_are_found_where_a_container_has_the_hosts():
    host = scratch_dir()
    mounts = f"""
        mount --mkdir -t proc proc {host}/proc
        mount --mkdir -t tracefs tracefs {host}/tracing
        mount --bind /dev/null /proc/kallsyms
        mount -t tmpfs none /sys/kernel/tracing
        [ ! -d /sys/kernel/debug ] || mount -t tmpfs none /sys/kernel/debug
        exec "$@"
    """
    prefix = ["unshare", "-m", "sh", "-ec", mounts, "-", *least()]
    run = record("-e", "sched:sched_switch", "sleep", "0.1", prefix=prefix)
    assert "do_nanosleep_[k]" in run.stacks.names()
