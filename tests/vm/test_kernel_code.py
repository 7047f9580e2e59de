"""Kernel code that is loaded, and unloaded again, in the middle of a recording."""

import pytest

from harness import compile_workload

# For a command to begin with, if the collector is to know the code that it then replaces.
AFTER_THE_LISTING = "while sleep 0.2; ls -l /proc/$PPID/fd | grep -q kallsyms; do :; done"


def assert_named_apart(stacks, functions):
    """`functions` maps a thread's name to a part of the name of the kernel code that it runs."""
    for thread, function in functions.items():
        own = stacks.thread(thread)
        assert own.total >= 50, stacks
        # The rest of the time goes to the system calls around it.
        assert own.share(lambda s: any(function in frame for frame in s.kernel)) >= 0.8, own
        for other in set(functions.values()) - {function}:
            assert not [frame for frame in own.names() if other in frame], own


@pytest.mark.parametrize("target", [[], ["-a"]], ids=["command", "machine"])
def test_bpf_programs(guest, target):
    spin = compile_workload("kernel/bpf_spin.c")
    # The pause lets the kernel free the first program, so that the second takes its place.
    script = f"{spin} alpha 800; sleep 1; {spin} omega 800"
    stacks = guest.record(*target, "-F", 250, "--", "sh", "-ec", script).stacks
    assert_named_apart(stacks, {"alpha": "_alpha_[k]", "omega": "_omega_[k]"})


def named(stacks, part):
    return stacks.where(lambda stack: any(part in frame for frame in stack.kernel))


def record_swap(guest, *options, churn=0):
    """Of kernel/bpf_swap.c. With `churn`, the collector is stopped while its rings overflow."""
    before = f"""
        rm -f /tmp/to /tmp/from; mkfifo /tmp/to /tmp/from
        {compile_workload("kernel/bpf_swap.c")} {churn} </tmp/to >/tmp/from &
        exec 3>/tmp/to 4</tmp/from
        read -r target <&4; export target
    """
    stop, resume = ("kill -STOP $PPID", "kill -CONT $PPID") if churn else (":", ":")
    script = f"{AFTER_THE_LISTING}; {stop}; echo >&3; read _ <&4; {resume}; echo >&3; cat <&4"
    prefix = "bash", "-c", 'exec "$0" "$1" -p $target "${@:2}"'
    run = guest.record(*options, "-F", 100, "--", "sh", "-c", script, before=before, prefix=prefix)
    assert named(run.stacks, "bpf_test_run").total >= 50, run.stacks
    assert not named(run.stacks, "_alpha_[k]").total, named(run.stacks, "_alpha_[k]")
    return run


def test_perf_does_not_name_a_program_that_a_stranger_may_have_replaced(guest):
    stacks = record_swap(guest, "--backend", "perf").stacks
    assert not named(stacks, "_omega_[k]").total, stacks


def test_a_program_replaced_during_a_loss_is_named_anew(guest):
    run = record_swap(guest, churn=600)
    assert named(run.stacks, "_omega_[k]").total, run.stacks


def test_perf_finds_that_a_module_was_replaced(guest):
    spin = compile_workload("kernel/hash_spin.c")
    script = f"""
        {AFTER_THE_LISTING}; {spin} md4 300
        rmmod md4; modprobe -d /kernel rmd160; {spin} rmd160 3000
    """
    options = "--backend", "perf", "-F", 100
    before = "modprobe -d /kernel -a algif_hash md4"
    try:
        stacks = guest.record(*options, "--", "sh", "-ec", script, before=before).stacks
    finally:
        guest.shell("rmmod rmd160", check=False)
    for thread, other in ("md4", "rmd160"), ("rmd160", "md4"):
        assert named(stacks.thread(thread), f"{thread}_").total, stacks
        assert not named(stacks.thread(thread), f"{other}_").total, stacks


def test_modules(guest):
    spin = compile_workload("kernel/hash_spin.c")
    turns = (
        f"modprobe -d /kernel {name}; {spin} {name} 1500; rmmod {name}"
        for name in ("md4", "rmd160")
    )
    before = "modprobe -d /kernel algif_hash"
    stacks = guest.record("-F", 250, "--", "sh", "-ec", "; ".join(turns), before=before).stacks
    assert_named_apart(stacks, {"md4": "md4_", "rmd160": "rmd160_"})
