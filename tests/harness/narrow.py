"""A 32-bit workload, and what must be true of its profile."""

from .build import compile_workload, require


def narrow_program(target, *flags):
    require("ld.lld")
    flags = (f"--target={target}", "-nostdlib", "-static", "-fuse-ld=lld", "-w", *flags)
    return compile_workload("narrow.c", flags=flags, cc="clang")


def assert_leaves_and_kernel_frames(run):
    """Each sample has its one true frame, with any of the kernel's, and is marked and counted."""
    # Before its exec, the process is a 64-bit one.
    mine = run.stacks.thread("narrow").where(lambda stack: stack.user)
    assert mine.total >= 300, run.stacks
    assert all(not stack.whole and len(stack.user) == 1 for stack in mine), mine
    assert {stack.user[0] for stack in mine} <= {"spin", "call_kernel", "_start"}, mine
    assert 0.3 <= mine.share_ending("spin") <= 0.7, mine
    calls = mine.within("call_kernel")
    assert calls.share(lambda stack: any("clock_gettime" in f for f in stack.kernel)) > 0.05, calls
    assert run.stats["stacks"]["cut_by"]["foreign_abi"] == mine.total
    assert "32-bit" in run.stderr
