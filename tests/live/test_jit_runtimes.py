"""With the perf backend, Node's names come from the files that its flags make it write."""

from pathlib import Path

import pytest

from harness import WORKLOADS, record, require
from harness.languages import assert_split

pytestmark = [pytest.mark.timeout(300), pytest.mark.statistical]

NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


def profile(*flags, milliseconds=1000):
    """Also removes the perf map."""
    require("node")
    # Inlined functions would count for their caller.
    node = ("node", "--no-turbo-inlining", *flags, WORKLOADS / "node/split.js", milliseconds)
    shell = ("sh", "-c", 'echo $$; exec "$@"', "sh")
    run = record("--backend", "perf", "-F", 1999, "--", *shell, *node)
    Path(f"/tmp/perf-{run.stdout.split()[0]}.map").unlink(missing_ok=True)
    return run


def assert_named(stacks):
    outer = ("_start", ..., "node::Start", ..., "main_[j]", "round_[j]")
    assert_split(stacks, lambda name: (*outer, f"{name}_[j]", ...), "{}_[j]".format)
    assert stacks.share_whole() >= 0.99, stacks.where(lambda stack: not stack.whole)


@pytest.mark.parametrize("names", ["--perf-basic-prof", "--perf-prof"])
def test_node(names):
    run = profile(names, NODE_FLAGS[1])
    assert_named(run.stacks)
    assert "start it with" not in run.stderr


def test_node_in_its_interpreter():
    assert_named(profile(*NODE_FLAGS, "--no-opt", "--no-sparkplug").stacks)


def test_node_without_flags_has_whole_stacks_and_is_told_what_to_add():
    run = profile(milliseconds=500)
    assert run.stacks.share_whole() >= 0.99, run.stacks.where(lambda stack: not stack.whole)
    assert " ".join(NODE_FLAGS) in " ".join(run.stderr.split())
