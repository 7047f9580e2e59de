"""The walk of PHP's frames runs on each kernel."""

import pytest

from harness import WORKLOADS
from harness.phps import php


@pytest.mark.statistical
def test_forked_workers_have_php_frames(guest):
    command = (*php("system", "tracing"), WORKLOADS / "php/scenes.php", "forks")
    run = guest.record("-F", 199, "--", *command)
    worker = run.stacks.within("worker (scenes.php)_[j]")
    assert worker.total >= 10, run.stacks
    assert worker.share(lambda stack: "forks (scenes.php)_[j]" in stack.frames) == 1


def test_waits_have_php_frames(guest):
    run = guest.record("-e", "off-cpu", "--", *php("system"), WORKLOADS / "php/points.php")
    assert run.stacks.within("Shop\\middle (points.php)_[j]").total > 0, run.stacks
