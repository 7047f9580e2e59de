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
