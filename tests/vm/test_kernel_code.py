"""Kernel code that is loaded, and unloaded again, in the middle of a recording."""

import pytest

from harness import compile_workload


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


def test_modules(guest):
    spin = compile_workload("kernel/hash_spin.c")
    turns = (
        f"modprobe -d /kernel {name}; {spin} {name} 1500; rmmod {name}"
        for name in ("md4", "rmd160")
    )
    before = "modprobe -d /kernel algif_hash"
    stacks = guest.record("-F", 250, "--", "sh", "-ec", "; ".join(turns), before=before).stacks
    assert_named_apart(stacks, {"md4": "md4_", "rmd160": "rmd160_"})
