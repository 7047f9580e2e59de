"""The walk of CPython's frames runs on each kernel, also with no process to start from."""

import pytest

from harness import WORKLOADS
from harness.pythons import python


@pytest.mark.statistical
def test_a_whole_machine_run_has_python_frames(guest):
    script = WORKLOADS / "python/scenes.py"
    run = guest.record("-a", "-F", 199, "--", python("system"), "-S", script, "forks")
    worker = run.stacks.within("worker (scenes.py)_[j]")
    assert worker.total >= 10, run.stacks
    assert worker.share(lambda stack: "forks (scenes.py)_[j]" in stack.frames) == 1


@pytest.mark.statistical
def test_waits_have_python_frames(guest):
    script = WORKLOADS / "python/scenes.py"
    run = guest.record("-e", "off-cpu", "--", python("system"), "-S", script, "naps")
    assert run.stacks.within("long_nap (scenes.py)_[j]").total > 0, run.stacks


@pytest.mark.statistical
def test_a_kernel_that_refuses_tail_calls_has_python_frames(guest):
    switch = "/proc/sys/net/core/bpf_jit_enable"
    if guest.run("sh", "-c", f"echo 0 > {switch}", check=False).returncode:
        pytest.skip("this kernel's BPF JIT is always on")
    try:
        run = guest.record("--", python("system"), "-S", WORKLOADS / "python/scenes.py", "split")
    finally:
        guest.run("sh", "-c", f"echo 1 > {switch}")
    assert run.stacks.within("sixty (scenes.py)_[j]").total > 0, run.stacks


@pytest.mark.statistical
def test_threads_have_their_python_names(guest):
    script = WORKLOADS / "python/scenes.py"
    stacks = guest.record("-F", 199, "--", python("system"), "-S", script, "named").stacks
    assert {stack.thread for stack in stacks.within("worker (scenes.py)_[j]")} == {"second name"}
