"""Node comes out by its own function names, on whole stacks."""

from pathlib import Path

import pytest

from harness import WORKLOADS, record, require

pytestmark = pytest.mark.timeout(300)

NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


def node(*flags, milliseconds=2000):
    require("node")
    # Inlined functions count for their caller.

    return ("node", "--no-turbo-inlining", *flags, WORKLOADS / "jit" / "split.js", milliseconds)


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
