"""CPUs that are offline at the start, and CPUs that go and come back."""

import pytest

from harness import compile_workload
from harness.guest import quote
from harness.puppet import SPIN, assert_true, plugin, puppet

ONLINE = "/sys/devices/system/cpu/cpu1/online"
PARANOID = "kernel.perf_event_paranoid"
RESTORE = f"""trap "echo 1 >{ONLINE}; sysctl -qw {PARANOID}=$(sysctl -n {PARANOID})" EXIT"""
NOTICE = "CPU 1 has come online"

# Debian's paranoia of 3 asks for other capabilities than 2 does.
WAYS = {
    "bpf": (2, [], ["--backend", "bpf"]),
    "bpf with perf's mappings": (3, ["env", "BACKDRAFT_MAPPINGS=perf"], ["--backend", "bpf", "-a"]),
    "perf on the machine": (2, [], ["--backend", "perf", "-a"]),
    "perf on a command": (3, [], ["--backend", "perf"]),
}


@pytest.mark.parametrize("way", WAYS)
def test_sampling_follows_a_cpu_that_comes_goes_and_comes_again(guest, way):
    paranoia, prefix, options = WAYS[way]
    steps = f"""
        load {plugin("gamma")} listen spin 700 say spun
        listen load {plugin("omega")} say loaded listen spin 1000
    """
    # The second time the collector is stopped, so it finds the CPU just as it last saw it. One
    # library has taken another's place there meanwhile, with no event open to tell of it.
    script = f"""
        coproc {{ exec {quote(*puppet(steps))}; }}
        echo 1 >{ONLINE}; taskset -p 2 $COPROC_PID
        echo >&${{COPROC[1]}}; read -r _ <&${{COPROC[0]}}
        kill -STOP $PPID
        echo 0 >{ONLINE}; echo 1 >{ONLINE}; taskset -p 2 $COPROC_PID
        echo >&${{COPROC[1]}}; read -r _ <&${{COPROC[0]}}
        kill -CONT $PPID
        echo >&${{COPROC[1]}}; wait
    """
    before = f"{RESTORE}; sysctl -qw {PARANOID}={paranoia}; echo 0 >{ONLINE}"
    run = guest.record(
        *options, "-F", 250, "--", "bash", "-ec", script, before=before, prefix=prefix
    )
    assert_true(run.stacks, "gamma", *SPIN, share=0.5, samples=20)
    assert_true(run.stacks, "omega", *SPIN, share=0.5, samples=20)
    assert "warning" not in run.stderr
    assert run.stderr.count(NOTICE) == (0 if way == "perf on a command" else 2)


def test_a_lowered_rate_and_a_tracepoint_do_not_keep_a_cpu_from_being_joined(guest):
    limit = "kernel.perf_event_max_sample_rate"
    before = f'trap "echo 1 >{ONLINE}; sysctl -qw {limit}=$(sysctl -n {limit})" EXIT'
    script = f"""
        echo 0 >{ONLINE}; sysctl -qw {limit}=500; echo 1 >{ONLINE}
        until grep -q '{NOTICE}' /proc/$PPID/fd/2; do sleep 0.1; done
        exec taskset 2 {compile_workload("events/hits.c")} 5 0
    """
    events = "-e", "page-faults/freq=2000/", "-e", "syscalls:sys_enter_getppid"
    run = guest.record(*events, "--", "sh", "-ec", script, before=before, timeout=200)
    faults, calls = run.stats["events"]
    assert faults["samples"]["delivered"] > 0 and "warning" not in run.stderr
    assert calls["samples"]["delivered"] >= 10 and calls["samples"]["dropped"] == 0
