"""Node and Java come out by their own function names, on whole stacks."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, Background, record, require, scratch_dir

pytestmark = pytest.mark.timeout(300)

NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")
JAVA_FLAGS = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
FRAME_POINTER = "-XX:+PreserveFramePointer"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def node(*flags, milliseconds=2000):
    require("node")
    # Inlined functions count for their caller.

    return ("node", "--no-turbo-inlining", *flags, WORKLOADS / "jit" / "split.js", milliseconds)


@functools.cache
def classes():
    directory = scratch_dir()
    subprocess.run(["javac", "-d", directory, WORKLOADS / "jit" / "Split.java"], check=True)
    return directory


def java(*flags):
    require("java", "javac")
    fixed = ("-Xbatch", "-XX:-UsePerfData", "-XX:CompileCommand=quiet")
    fixed += ("-XX:CompileCommand=dontinline,Split::*",)
    return (shutil.which("java"), *fixed, *flags, "-cp", classes(), "Split")


def profile(*command):
    """Also removes the perf map."""
    run = record("-F", 1999, "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *command)
    Path(f"/tmp/perf-{run.stdout.split()[0]}.map").unlink(missing_ok=True)
    return run


def assert_split(stacks, prefix, *outer):
    parts = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}
    inside = {name: stacks.within(f"{prefix}{name}_[j]") for name in parts}
    total = sum(part.total for part in inside.values())
    assert total >= 1500, stacks
    for name, share in parts.items():
        assert inside[name].total / total == pytest.approx(share, abs=0.03), stacks
        true = (*outer, f"{prefix}round_[j]", f"{prefix}{name}_[j]", ...)
        assert inside[name].share_exactly(*true) >= 0.99, inside[name]


@pytest.mark.statistical
@pytest.mark.parametrize("names", ["--perf-basic-prof", "--perf-prof"])
def test_node(names):
    run = profile(*node(names, NODE_FLAGS[1]))
    assert_split(run.stacks, "", "_start", ..., "node::Start", ..., "main_[j]")
    assert run.stacks.share_whole() >= 0.99, run.stacks.where(lambda stack: not stack.whole)
    assert "start it with" not in run.stderr


@pytest.mark.statistical
def test_node_in_its_interpreter():
    run = profile(*node(*NODE_FLAGS, "--no-opt", "--no-sparkplug"))
    assert_split(run.stacks, "", "_start", ..., "main_[j]")
    assert run.stacks.share_whole() >= 0.99, run.stacks.where(lambda stack: not stack.whole)


@pytest.mark.statistical
def test_node_without_flags_has_whole_stacks_and_is_told_what_to_add():
    run = profile(*node(milliseconds=500))
    assert run.stacks.share_whole() >= 0.99, run.stacks.where(lambda stack: not stack.whole)
    assert " ".join(NODE_FLAGS) in " ".join(run.stderr.split())


@pytest.mark.statistical
def test_java_with_a_map_at_exit():
    run = profile(*java(*JAVA_FLAGS, FRAME_POINTER), 1500)
    assert_split(run.stacks, "Split.", ..., "JavaMain", ...)
    assert "start it with" not in run.stderr


def test_java_without_flags_is_told_what_to_add():
    run = profile(*java(), 300)
    assert " ".join((*JAVA_FLAGS, FRAME_POINTER)) in " ".join(run.stderr.split())


@pytest.mark.statistical
def test_only_a_targeted_jvm_is_asked_and_only_with_the_flag():
    command = java(FRAME_POINTER)
    options = {"cwd": scratch_dir(), **NOBODY}
    with Background(*command, **options) as jvm, Background(*command, **options) as bystander:
        files = [Path(f"/tmp/perf-{jvm.pid}.map"), Path(f"/tmp/.java_pid{jvm.pid}")]
        try:
            jvm.expect("ready")
            bystander.expect("ready")
            run = record("-d", "1s", "-p", jvm.pid)
            assert "--jvm-attach" in run.stderr and not any(map(os.path.exists, files))

            run = record("--jvm-attach", "-F", 9999, "-d", "4s", "-p", jvm.pid)
            assert_split(run.stacks, "Split.", ..., "JavaMain", ...)
            assert files[0].stat().st_uid == 65534 and jvm.running()
            assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()
            assert not Path(f"/tmp/.java_pid{bystander.pid}").exists()
        finally:
            for path in files:
                path.unlink(missing_ok=True)
