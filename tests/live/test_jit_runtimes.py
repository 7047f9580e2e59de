"""With the perf backend, Node's names come from the files that its flags make it write."""

from pathlib import Path

import pytest

from harness import WORKLOADS, record, require
from harness.languages import SPLIT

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


def is_whole_or_cut_in_generated_code(stack):
    """This backend copies no instructions, so a stale address on top of the stack cuts it."""
    return stack.whole or (len(stack.user) == 1 and stack.user[0].endswith("_[j]"))


def assert_named(stacks):
    outer = ("_start", ..., "node::Start", ..., "main_[j]", "round_[j]")
    own = {name: stacks.within(f"{name}_[j]") for name in SPLIT}
    total = sum(each.total for each in own.values())
    assert total >= 1000, stacks
    assert {name: own[name].total / total for name in SPLIT} == pytest.approx(SPLIT, abs=0.03)
    for name, each in own.items():
        assert each.share(lambda s: not s.whole or s.matches(*outer, f"{name}_[j]", ...)) >= 0.99
    assert stacks.share(is_whole_or_cut_in_generated_code) >= 0.99, stacks


@pytest.mark.parametrize("names", ["--perf-basic-prof", "--perf-prof"])
def test_node(names):
    run = profile(names, NODE_FLAGS[1])
    assert_named(run.stacks)
    assert "start it with" not in run.stderr


def test_node_in_its_interpreter():
    stacks = profile(*NODE_FLAGS, "--no-opt", "--no-sparkplug").stacks
    assert_named(stacks)
    assert stacks.share_whole() >= 0.99, stacks.where(lambda stack: not stack.whole)


def test_node_without_flags_is_told_what_to_add():
    run = profile(milliseconds=500)
    assert run.stacks.share(is_whole_or_cut_in_generated_code) >= 0.99, run.stacks
    assert " ".join(NODE_FLAGS) in " ".join(run.stderr.split())
