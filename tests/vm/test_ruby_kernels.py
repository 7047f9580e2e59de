"""The walk of Ruby's frames loads and runs on each kernel."""

import pytest

from harness import WORKLOADS
from harness.rubies import ruby


def scene(guest, name, *options):
    command = (*ruby("system"), "--disable-gems", WORKLOADS / "ruby/scenes.rb", name)
    return guest.record(*options, "--", *command).stacks


@pytest.mark.statistical
def test_forked_workers_have_ruby_frames(guest):
    worker = scene(guest, "forks", "-F", 199).within("Object#worker (scenes.rb)_[j]")
    assert worker.total >= 10, worker
    true = ("<main> (scenes.rb)_[j]", "Object#forks (scenes.rb)_[j]", "Integer#times_[j]")
    assert worker.share_exactly(..., *true, ...) == 1, worker


@pytest.mark.statistical
def test_waits_have_ruby_frames(guest):
    stacks = scene(guest, "asleep", "-e", "off-cpu")
    assert stacks.within("Object#asleep (scenes.rb)_[j]").within("Kernel#sleep_[j]").total, stacks


@pytest.mark.statistical
def test_a_kernel_that_refuses_tail_calls_has_ruby_frames(guest):
    switch = "/proc/sys/net/core/bpf_jit_enable"
    if guest.run("sh", "-c", f"echo 0 > {switch}", check=False).returncode:
        pytest.skip("this kernel's BPF JIT is always on")
    try:
        stacks = scene(guest, "with_lock", "-F", 199)
    finally:
        guest.run("sh", "-c", f"echo 1 > {switch}")
    assert stacks.within("Object#with_lock (scenes.rb)_[j]").total > 0, stacks
