"""The checks that every language must pass. A pattern is as in harness.stacks.

    @pytest.mark.parametrize("version", versions(["3.4"], ["3.1", "3.2"]))
    def test_split(version):
        stacks = record("--", ruby(version), SCENES, "split").stacks
        assert_split(stacks, lambda name: (..., rb("split"), rb(name), ...), rb)

`make test` leaves out the tests with the mark `languages`, and `make test-languages` runs them.
"""

import contextlib
import os
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from .build import BUILD, ROOT, WORKLOADS, require, scratch_dir
from .command import Recorder, record
from .container import Node
from .process import Background

SPLIT = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}
# What a frame that was found, but not named, is shown as.
UNNAMED = {f"[{name}]_[j]" for name in "dotnet java javascript jit php python ruby".split()}

longer = pytest.mark.languages


def versions(usual, others):
    """Parameters for a test: `make test` runs the usual ones, `make test-languages` the rest."""
    return [*usual, *(pytest.param(each, marks=longer) for each in others)]


def installed(topic, program):
    """The path of a program that tests/deps/TOPIC.conda installs. Skips if it is missing."""
    path = ROOT / ".tools" / topic / program
    if not path.exists():
        pytest.skip(f"needs {topic}: `make test-deps` installs it where micromamba exists")
    return path


def assert_split(stacks, true_stack, frame, samples=1000):
    """A 60/30/10 program is within 3 points, and 99% of its samples are on their true stacks.

    `frame` and `true_stack` take "sixty", "thirty" or "ten", and give that function's frame and the
    pattern of its stacks. Returns the shares, and the share on the true stack.
    """
    within = stacks.where(lambda stack: any(frame(name) in stack.frames for name in SPLIT))
    assert within.total >= samples, stacks
    shares = {name: within.share_exactly(*true_stack(name)) for name in SPLIT}
    untrue = within.where(
        lambda stack: not (stack.whole and any(stack.matches(*true_stack(n)) for n in SPLIT))
    )
    assert untrue.total <= 0.01 * within.total, f"of {within.total}, untrue: {untrue}"
    assert shares == pytest.approx(SPLIT, abs=0.03), within
    return shares, 1 - untrue.total / within.total


Quality = namedtuple("Quality", "samples whole named")


def quality(stacks):
    """The share of stacks that are whole, and of the managed frames that have names."""
    managed = unnamed = 0
    for stack in stacks:
        managed += stack.count * sum(frame.endswith("_[j]") for frame in stack.frames)
        unnamed += stack.count * sum(frame in UNNAMED for frame in stack.frames)
    assert managed, f"no managed frames in {stacks}"
    return Quality(stacks.total, stacks.share_whole(), 1 - unnamed / managed)


def assert_quality(stacks, whole=0.99, named=0.99, samples=300):
    found = quality(stacks)
    assert found.samples >= samples, stacks
    assert found.whole >= whole, f"{found}; cut: {stacks.where(lambda s: not s.whole)}"
    assert found.named >= named, f"{found}; {stacks.where(lambda s: UNNAMED & set(s.frames))}"
    return found


def record_running(*argv, options=(), **keywords):
    """Attaches with -p to a program that prints "ready", and then waits for a line to go on."""
    with Background(*argv, **keywords) as process:
        process.expect("ready")
        with Recorder(*options, "-p", process.pid) as recorder:
            recorder.wait_until_sampling()
            process.send()
            process.wait()
            return recorder.stop()


@contextlib.contextmanager
def in_container(*argv, environment=(), shared=()):
    """Gives a node, and a command that runs `argv` in a container on it.

    The container sees the system's programs, the tools, the workloads and the `shared` directories
    where the host has them. It has a /tmp and pids of its own.
    """
    image = scratch_dir()
    image.chmod(0o755)
    for name in "proc", "dev", "sys", "tmp":
        (image / name).mkdir()
    binds = [Path("/usr"), Path("/etc"), ROOT / ".tools", (ROOT / ".tools").resolve(), WORKLOADS]
    for top in map(Path, ("/bin", "/lib", "/lib64")):
        if top.is_symlink():
            (image / top.name).symlink_to(os.readlink(top))
        else:
            binds.append(top)
    binds = [path for path in dict.fromkeys([*binds, *map(Path, shared)]) if path.exists()]
    with Node() as node:
        container = node.container(
            node.unique("app"), image=image, path=argv[0], binds=binds, environment=environment
        )
        yield node, container.command(*argv[1:])


def record_in_container(*argv, options=(), **keywords):
    with in_container(*argv, **keywords) as (node, command):
        return record(*options, *node.target, "--", *command)


def assert_asleep(stacks, *pattern, microseconds):
    """With -e off-cpu or wall: a sleep of that length lies on the stacks of the pattern."""
    found = stacks.within("[sleep]_[k]").where(lambda s: s.whole and s.matches(*pattern))
    assert 0.95 * microseconds <= found.total <= 1.5 * microseconds, f"{found.total} of {stacks}"


Walk = namedtuple("Walk", "image frames")


def _walk(image, *command):
    argv = [BUILD / "tests/tools/walk_image", image, *map(str, command)]
    lines = subprocess.check_output(argv, text=True, timeout=60).splitlines()
    return Walk(image, [tuple(line.split("\t")) for line in lines])


def capture_walk(*command):
    """Walks a command's main thread when it sends itself SIGUSR1, with no privileges.

    Frames are (name, file, line), outermost first. The image holds what the walk has read.
    """
    require(str(command[0]))
    return _walk(scratch_dir() / "image", *command)


def replay_walk(image):
    return _walk(image).frames
