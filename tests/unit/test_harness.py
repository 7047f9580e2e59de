"""The harness judges every other test, so it must be able to say no."""

import subprocess
from pathlib import Path

import pytest

from harness import MAIN, THREAD, Background, Stacks, compile_workload, wait_for


@pytest.mark.parametrize(
    "libc",
    [
        "__libc_start_main;[libc.so.6+0x271d0]",
        "__libc_start_main_impl;__libc_start_call_main",
        "__libc_start_main;__libc_start_call_main_[i]",
    ],
)
def test_main_matches_however_libc_is_named(libc):
    stacks = Stacks.parse(f"a;_start;{libc};main;f 3\na;_start;{libc};main;f;irq_[k] 1\n")
    assert stacks.share_exactly(*MAIN, "f") == 1


@pytest.mark.parametrize(
    "frames",
    [
        "[truncated];_start;__libc_start_main;main;f",
        "_start;__libc_start_main;printf;main;f",
        "_start;[unknown];main;f",
        "_start;__libc_start_main;main;g;f",
        "_start;__libc_start_main;main;f;g",
        "_start;main;f",
    ],
)
def test_an_untrue_stack_fails(frames):
    stacks = Stacks.parse(f"a;_start;__libc_start_main;main;f 98\na;{frames} 2\n")
    with pytest.raises(AssertionError, match="untrue"):
        stacks.assert_true_stack(*MAIN, "f")


def test_shares_are_weighted_by_count():
    stacks = Stacks.parse("a b;clone3;start_thread;f 3\na b;[truncated];g;f 1\n")
    assert stacks.thread("a b").share_exactly(*THREAD, "f") == stacks.share_whole() == 0.75
    assert stacks.share_ending("g", "f") == 0.25


def test_a_share_of_no_samples_fails():
    with pytest.raises(AssertionError, match="no samples"):
        Stacks.parse("a;f 1\n").within("g").share_whole()


def test_a_workload_spins_for_at_least_its_cpu_time():
    assert int(subprocess.check_output([compile_workload("split.c"), "20"])) >= 20e6


def test_a_background_process_takes_its_children_with_it():
    with Background("sh", "-c", "sleep 100 & echo $!") as shell:
        status = Path(f"/proc/{shell.readline()}/status")
        assert shell.wait() == 0

    def ended():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait_for(ended, "the child to end")
