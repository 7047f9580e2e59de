"""Compares `-e alloc` and `-e heap` with tests/workloads/memory/blocks.c, which knows the truth."""

import math

from .build import compile_workload
from .stacks import Stack, Stacks

MIB = 1 << 20
BOTH = ("-e", "alloc", "-e", "heap")


def blocks(*flags, **options):
    flags = ("-fno-builtin", "-fno-ipa-cp", "-fno-ipa-sra", *flags)
    return compile_workload("memory/blocks.c", flags=flags, **options)


def of_event(stacks, event):
    """With several events, a folded line begins with its event and then its thread."""
    lines = (str(stack) for stack in stacks.thread(event))
    return Stacks(Stack.parse(line.split(";", 1)[1]) for line in lines)


def assert_near(estimate, truth, mean, what=""):
    """Within five standard deviations of Poisson sampling, whose variance is an upper bound."""
    assert abs(estimate - truth) <= 5 * math.sqrt(truth * mean), f"{what}: {estimate} of {truth}"


def assert_true(run, output, mean):
    """`run` has both events, and `output` is the workload's."""
    sites = [line.split() for line in output.splitlines() if " " in line]
    assert len(sites) == 7, output
    for index, event in enumerate(("alloc", "heap"), 1):
        stacks = of_event(run.stacks, event)
        assert stacks.share_whole() == 1, stacks
        for site in sites:
            inside = stacks.where(lambda stack: stack.user[-1] == site[0])
            # A block as large as the mean is always sampled, and weighs what it is.
            exact = site[0] == "large"
            assert_near(inside.total, int(site[index]), 0 if exact else mean, (event, site[0]))
