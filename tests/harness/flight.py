"""What the flight recorder's tests share: workloads/flight/acts.c, and reading what it did."""

import re

from .build import compile_workload
from .container import make_image

PHASES = {"phase_a", "phase_b", "phase_c"}


def acts():
    return compile_workload("flight/acts.c")


def actor(node, name, **options):
    """A container that runs acts.c."""
    return node.container(name, image=make_image(acts()), **options)


def perform(process, *orders):
    """Has a waiting acts.c carry out each order."""
    for order in orders:
        process.send(order)
        while (line := process.readline()) != "done":
            assert line, "the workload has ended"


def phases(stacks):
    return stacks.names() & PHASES


def assert_holds_all_of(run, phase, hertz=997):
    """The profile has as many samples of the phase's last run as its CPU time calls for."""
    microseconds = int(re.findall(rf"{phase} (\d+)", run.stdout)[-1])
    assert run.stacks.within(phase).total >= 0.85 * microseconds * hertz / 1e6 - 10
