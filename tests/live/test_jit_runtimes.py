"""With the perf backend, Node's names come from the files that its flags make it write.

The BPF backend reads Node directly, with those flags too.
"""

from pathlib import Path

import pytest

from harness import WORKLOADS, record, require
from harness.languages import SPLIT

pytestmark = [pytest.mark.timeout(300), pytest.mark.statistical]

NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")
FRAME = {"perf": "{}_[j]", "bpf": "{} (split.js)_[j]"}


def profile(backend, *flags, milliseconds=2000):
    """Also removes the perf map."""
    require("node")
    # Inlined functions would count for their caller.
    node = ("node", "--no-turbo-inlining", *flags, WORKLOADS / "node/split.js", milliseconds)
    shell = ("sh", "-c", 'echo $$; exec "$@"', "sh")
    run = record("--backend", backend, "-F", 1999, "--", *shell, *node)
    Path(f"/tmp/perf-{run.stdout.split()[0]}.map").unlink(missing_ok=True)
    assert run.stacks.share_whole() >= 0.99, run.stacks.where(lambda stack: not stack.whole)
    return run


def assert_split(stacks, backend):
    frame = FRAME[backend].format
    outer = ("_start", ..., "node::Start", ..., frame("main"), frame("round"))
    inside = {name: stacks.within(frame(name)) for name in SPLIT}
    total = sum(part.total for part in inside.values())
    assert total >= 1500, stacks
    for name, share in SPLIT.items():
        assert inside[name].total / total == pytest.approx(share, abs=0.03), stacks
        assert inside[name].share_exactly(*outer, frame(name), ...) >= 0.99, inside[name]


@pytest.mark.parametrize(
    "backend, names",
    [("perf", "--perf-basic-prof"), ("perf", "--perf-prof"), ("bpf", "--perf-basic-prof")],
)
def test_node(backend, names):
    run = profile(backend, names, NODE_FLAGS[1])
    assert_split(run.stacks, backend)
    assert "start it with" not in run.stderr


def test_node_in_its_interpreter():
    assert_split(profile("perf", *NODE_FLAGS, "--no-opt", "--no-sparkplug").stacks, "perf")


def test_node_without_flags_has_whole_stacks_and_is_told_what_to_add():
    run = profile("perf", milliseconds=500)
    assert " ".join(NODE_FLAGS) in " ".join(run.stderr.split())
