"""Files that look alike have their own names, and a file keeps its names whatever its status."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import MAIN, Background, Recorder, compile_workload, record, require, scratch_dir
from harness.mounts import SOURCES, mount_namespace, shell
from harness.puppet import SPIN, assert_none_misnamed, assert_true, plugin, program, puppet

each_source = pytest.mark.parametrize("source", SOURCES)


def dated(original):
    """A copy with the time that reproducible builds give."""
    copy = shutil.copy(original, scratch_dir())
    os.utime(copy, (1, 1))
    return copy


def twins(make):
    first, second = dated(make("gamma")), dated(make("omega"))
    assert os.path.getsize(first) == os.path.getsize(second)
    return first, second


def assert_both_named(run):
    for name in "gamma", "omega":
        assert_true(run.stacks, name, *SPIN, share=0.9)


def in_turn(place):
    """Each build runs from the same file. The pause lets the last samples be read."""
    return [
        line
        for build in twins(program)
        for line in (["cp", "-p", build, place], [place, "spin", 300], "sleep 0.3")
    ]


@pytest.mark.statistical
@each_source
def test_a_program_that_is_rewritten_and_dated_back(source):
    assert_both_named(record("--", *shell(*in_turn(scratch_dir() / "app")), prefix=SOURCES[source]))


@pytest.mark.statistical
@each_source
def test_the_same_under_overlayfs(source):
    top = scratch_dir()
    layers = f"lowerdir={top}/lower,upperdir={top}/upper,workdir={top}/work"
    with mount_namespace() as namespace:
        namespace.run(
            f"mount -t tmpfs none {top}; cd {top}; mkdir lower upper work merged;"
            f"mount -t overlay -o {layers} none merged"
        )
        script = shell(*in_turn(top / "merged/app"))
        assert_both_named(record("--", *script, prefix=[*namespace.enter, *SOURCES[source]]))


@each_source
def test_a_library_that_is_rewritten_unseen_gives_its_names_to_no_earlier_sample(source):
    first, second = twins(plugin)
    place = shutil.copy2(first, scratch_dir() / "library")
    script = f"say ready listen load {place} spin 100 load {plugin('theta')} say unloaded listen "
    script += f"load {place} spin 100 say spun listen spin 100"
    with Recorder("-F", 997, "--", *puppet(script), prefix=SOURCES[source]) as recorder:
        recorder.wait_for_output("ready")
        recorder.signal(signal.SIGSTOP)
        try:
            recorder.send()
            recorder.wait_for_output("unloaded")
            shutil.copy2(second, place)
            recorder.send()
            recorder.wait_for_output("spun")
        finally:
            recorder.signal(signal.SIGCONT)
        stacks = recorder.finish().stacks
    assert_none_misnamed(stacks)
    assert stacks.thread("gamma").total, stacks
    assert_true(stacks, "omega", *SPIN, share=0.9)


def test_a_lower_library_that_was_overwritten_before_attaching_is_not_misnamed():
    top = scratch_dir()
    layers = f"lowerdir={top}/lower,upperdir={top}/upper,workdir={top}/work"
    first, second = twins(plugin)
    with mount_namespace() as namespace:
        namespace.run(
            f"mount -t tmpfs none {top}; cd {top}; mkdir lower upper work merged;"
            f"cp -p {first} lower/library; mount -t overlay -o {layers} none merged"
        )
        argv = puppet(f"load {top}/merged/library say ready listen spin 300")
        with Background(*namespace.enter, *argv) as target:
            target.expect("ready")
            namespace.run(f"cp -p {second} {top}/merged/library")
            with Recorder("-p", target.pid) as recorder:
                recorder.wait_until_sampling()
                target.send()
                stacks = recorder.finish().stacks
    assert_none_misnamed(stacks)
    assert stacks.thread("gamma").total, stacks


@each_source
def test_twins_in_two_subvolumes(source):
    require("mkfs.btrfs", "btrfs")
    top = scratch_dir()
    with open(top / "image", "wb") as image:
        image.truncate(128 << 20)
    subprocess.run(["mkfs.btrfs", "-q", top / "image"], check=True, capture_output=True)
    first, second = twins(program)
    with mount_namespace() as namespace:
        if subprocess.run([*namespace.enter, "mount", top / "image", top]).returncode:
            pytest.skip("needs btrfs and a loop device")
        # One command stamps both files, so that even their times of change may be equal.
        namespace.run(
            f"cd {top}; btrfs -q subvolume create a; cp {first} a/app;"
            f"btrfs -q subvolume snapshot a b; cp {second} b/app; touch -d @1 a/app b/app"
        )
        script = shell(*([top / volume / "app", "spin", 300] for volume in "ab"))
        assert_both_named(record("--", *script, prefix=[*namespace.enter, *SOURCES[source]]))


@pytest.mark.statistical
@each_source
@pytest.mark.parametrize("when", [[], ["late"]], ids=["at once", "late"])
@pytest.mark.parametrize("action", ["unlink", "link", "rename", "chmod"])
def test_a_change_of_status_costs_no_names(action, when, source):
    path = shutil.copy(compile_workload("files/touchy.c"), scratch_dir())
    run = record("--", path, action, *when, prefix=SOURCES[source])
    assert run.stacks.within("later").share_exactly(*MAIN, "later") >= 0.99
    assert run.stacks.within("later").total >= 0.4 * run.stacks.total, run.stacks
    assert "warning" not in run.stderr
