"""Kernel code that is loaded, and unloaded again, in the middle of a recording."""

import pytest

from harness import compile_workload
from harness.guest import quote


def assert_named_apart(stacks, functions):
    """`functions` maps a thread's name to a part of the name of the kernel code that it runs."""
    for thread, function in functions.items():
        own = stacks.thread(thread)
        assert own.total >= 50, stacks
        # The rest of the time goes to the system calls around it.
        assert own.share(lambda s: any(function in frame for frame in s.kernel)) >= 0.8, own
        for other in set(functions.values()) - {function}:
            own.assert_never_named(*(frame for frame in own.names() if other in frame))


@pytest.mark.statistical
@pytest.mark.parametrize("target", [[], ["-a"]], ids=["command", "machine"])
def test_bpf_programs(guest, target):
    spin = compile_workload("kernel/bpf_spin.c")
    # The pause lets the kernel free the first program, so that the second takes its place.
    script = f"{spin} alpha 800; sleep 1; {spin} omega 800"
    stacks = guest.record(*target, "-F", 250, "--", "sh", "-ec", script).stacks
    assert_named_apart(stacks, {"alpha": "_alpha_[k]", "omega": "_omega_[k]"})


def trace(guest, options, script, before):
    """The lines of a trace around `script`, which can follow them in the file `log`."""
    command = quote(guest.BACKDRAFT, "trace", "--json", "-o", "log", "-e", "cpu-clock", "-F", 50)
    job = f"{before}\n{command} {options} -- sh -ec {quote(script)}\ncat log"
    return guest.shell(job).stdout.splitlines()


def having(lines, *parts):
    return [line for line in lines if all(part in line for part in parts)]


def trace_swap(guest, backend, until, churn=0):
    """Of kernel/bpf_swap.c. With `churn`, the collector is stopped while its rings overflow."""
    before = f"""
        rm -f /tmp/to /tmp/from; mkfifo /tmp/to /tmp/from
        {compile_workload("kernel/bpf_swap.c")} {churn} </tmp/to >/tmp/from &
        exec 3>/tmp/to 4</tmp/from
        read -r target <&4
    """
    # The collector is to have listed the first program.
    script = f"""
        while sleep 0.2; ls -l /proc/$PPID/fd | grep -q kallsyms; do :; done
        trap 'kill -CONT $PPID' EXIT
        [ {churn} = 0 ] || kill -STOP $PPID
        echo >&3; read _ <&4
        kill -CONT $PPID
        until grep -q {until} log; do echo >&3; read _ <&4; done
    """
    return trace(guest, f"--backend {backend} -p $target", script, before)


@pytest.mark.timeout(600)
def test_perf_does_not_name_a_program_that_a_stranger_may_have_replaced(guest):
    lines = trace_swap(guest, "perf", until="bpf_test_run")
    assert having(lines, "bpf_test_run") and not having(lines, "_alpha") + having(lines, "_omega")


@pytest.mark.timeout(600)
def test_a_program_replaced_during_a_loss_is_named_anew(guest, kernel):
    if kernel.startswith("5.10"):
        pytest.skip("after the churn, this kernel gives no program the first one's address")
    lines = trace_swap(guest, "bpf", until="-e _alpha -e _omega", churn=600)
    assert having(lines, "_omega") and not having(lines, "_alpha")


@pytest.mark.timeout(600)
def test_perf_finds_that_a_module_was_replaced(guest):
    spin = compile_workload("kernel/hash_spin.c")
    script = f"""
        until grep -q md4_ log; do {spin} md4 200; sleep 0.3; done
        rmmod md4; modprobe -d /kernel rmd160
        until grep '"rmd160"' log | grep -q -e md4_ -e rmd160_; do
            {spin} rmd160 200; sleep 0.3
        done
        rmmod rmd160
    """
    lines = trace(guest, "--backend perf", script, "modprobe -d /kernel -a algif_hash md4")
    assert having(lines, '"md4"', "md4_") and not having(lines, '"md4"', "rmd160_")
    assert having(lines, '"rmd160"', "rmd160_") and not having(lines, '"rmd160"', "md4_")


@pytest.mark.statistical
def test_modules(guest):
    spin = compile_workload("kernel/hash_spin.c")
    turns = (
        f"modprobe -d /kernel {name}; {spin} {name} 1500; rmmod {name}"
        for name in ("md4", "rmd160")
    )
    before = "modprobe -d /kernel algif_hash"
    stacks = guest.record("-F", 250, "--", "sh", "-ec", "; ".join(turns), before=before).stacks
    assert_named_apart(stacks, {"md4": "md4_", "rmd160": "rmd160_"})
