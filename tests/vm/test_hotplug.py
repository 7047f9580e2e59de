"""CPUs that are offline at the start, and CPUs that go and come back."""

import pytest

from harness import compile_workload
from harness.guest import quote
from harness.puppet import SPIN, assert_true, plugin, puppet

ONLINE = "/sys/devices/system/cpu/cpu1/online"
PARANOID = "kernel.perf_event_paranoid"
NOTICE = "CPU 1 has come online"
CGROUP = "/sys/fs/cgroup/hotplug"

# Debian's paranoia of 3 asks for other capabilities than 2 does.
WAYS = {
    "bpf": (2, [], ["--backend", "bpf"]),
    "bpf with perf's mappings": (3, ["env", "BACKDRAFT_MAPPINGS=perf"], ["--backend", "bpf"]),
    "perf on whole CPUs": (2, [], ["--backend", "perf", "--cgroup", CGROUP]),
    "perf on threads": (3, [], ["--backend", "perf"]),
}


def await_notices(count):
    return f"until [ $(grep -c '{NOTICE}' /proc/$PPID/fd/2) -ge {count} ]; do sleep 0.2; done"


@pytest.mark.statistical
@pytest.mark.parametrize("way", WAYS)
def test_sampling_follows_a_cpu_that_comes_goes_and_comes_again(guest, way):
    paranoia, prefix, options = WAYS[way]
    notices = 0 if way == "perf on threads" else 1
    steps = f"""
        load {plugin("gamma")} say loaded listen spin 1500 say spun
        listen load {plugin("omega")} say loaded listen spin 1500
    """
    # The second time the collector is stopped, so it finds the CPU just as it last saw it. One
    # library has taken another's place there meanwhile, with no event open to tell of it.
    script = f"""
        coproc {{ echo 0 >{CGROUP}/cgroup.procs; exec {quote(*puppet(steps))}; }}
        read -r _ <&${{COPROC[0]}}
        echo 1 >{ONLINE}; taskset -p 2 $COPROC_PID; {await_notices(notices)}
        echo >&${{COPROC[1]}}; read -r _ <&${{COPROC[0]}}
        kill -STOP $PPID
        echo 0 >{ONLINE}; echo 1 >{ONLINE}; taskset -p 2 $COPROC_PID
        echo >&${{COPROC[1]}}; read -r _ <&${{COPROC[0]}}
        kill -CONT $PPID; {await_notices(2 * notices)}
        echo >&${{COPROC[1]}}; wait
    """
    before = f"""
        trap "echo 1 >{ONLINE}; sysctl -qw {PARANOID}=$(sysctl -n {PARANOID}); rmdir {CGROUP}" EXIT
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir {CGROUP}; sysctl -qw {PARANOID}={paranoia}; echo 0 >{ONLINE}
    """
    arguments = *options, "--no-dwarf", "-F", 250, "--", "bash", "-ec", script
    run = guest.record(*arguments, before=before, prefix=prefix, timeout=300)
    # Where mappings come from perf, stacks are cut until they have been read again.
    share = 0.9 if way in ("bpf", "perf on threads") else 0.2
    assert_true(run.stacks, "gamma", *SPIN, share=share, samples=10)
    assert_true(run.stacks, "omega", *SPIN, share=share, samples=10)
    assert run.stderr.count(NOTICE) == 2 * notices and "warning" not in run.stderr
    (clock,) = run.stats["events"]
    assert clock["throttled_ns"] >= clock["hotplug_ns"] and bool(clock["hotplug_ns"]) == bool(
        notices
    )
    assert ("went unsampled" in " ".join(run.stderr.split())) == bool(notices)


def test_a_lowered_rate_and_a_tracepoint_do_not_keep_a_cpu_from_being_joined(guest):
    limit = "kernel.perf_event_max_sample_rate"
    before = f'trap "echo 1 >{ONLINE}; sysctl -qw {limit}=$(sysctl -n {limit})" EXIT'
    script = f"""
        echo 0 >{ONLINE}; sysctl -qw {limit}=500; echo 1 >{ONLINE}
        {await_notices(1)}
        exec taskset 2 {compile_workload("events/hits.c")} 5 0
    """
    events = "-e", "page-faults/freq=2000/", "-e", "syscalls:sys_enter_getppid"
    run = guest.record(*events, "--no-dwarf", "--", "sh", "-ec", script, before=before, timeout=200)
    faults, calls = run.stats["events"]
    assert faults["samples"]["delivered"] > 0 and "warning" not in run.stderr
    assert calls["samples"]["delivered"] >= 10 and calls["samples"]["dropped"] == 0
