"""Scripted lives of processes, whose samples say what they must show.

    run = record("--", *puppet(f"load {plugin('omega')} fork [ spin 200 ] join"))
    assert_true(run.stacks, "omega", *MAIN, *steps("fork", "spin"))

workloads/puppet/puppet.c lists the steps. While a plugin spins, its thread bears the name of the
function that spins, so a test can pick out those samples without trusting any frame's name.
"""

import shlex

from .build import compile_library, compile_workload
from .faults import require_invariant
from .stacks import MAIN, THREAD

# All are equally long, so that their builds have the same layout.
NAMES = ("alpha", "delta", "gamma", "kappa", "omega", "sigma", "theta")
WORKER = (*THREAD, "worker")
SPIN = (*MAIN, "perform", "do_spin")


def plugin(name):
    assert name in NAMES
    return compile_library("puppet/plugin.c", flags=[f"-DNAME={name}"], name=f"lib{name}.so")


def program(name="alpha"):
    """A puppet with `name` as its own plugin. It is no PIE, so all builds share their addresses."""
    assert name in NAMES
    return compile_workload(
        "puppet/puppet.c", "puppet/plugin.c", flags=[f"-DNAME={name}", "-no-pie"]
    )


def puppet(script, name="alpha"):
    """The command line that performs `script`."""
    return [program(name), *shlex.split(script)]


def storm(count, name="alpha"):
    """The script for `count` processes in turn, each of which loads a plugin and spins 3 ms."""
    return (
        f"repeat {count} [ fork [ exec [ {program('theta')} load {plugin(name)} spin 3 ] ] join ]"
    )


def steps(*names):
    """The frames of steps that lie within one another."""
    return tuple(frame for name in names for frame in ("perform", f"do_{name}"))


def misnamed(stacks):
    """The samples that show a plugin's function other than the one that was running."""
    return stacks.where(lambda stack: any(f in NAMES and f != stack.thread for f in stack.frames))


def assert_none_misnamed(stacks):
    require_invariant(not misnamed(stacks).total, f"misnamed: {misnamed(stacks)}")


def share_true(stacks, name, *callers):
    """The thread also bears the name during a part of the two calls that rename it."""
    true = (*callers, "spin", name), (*callers, "spin", "prctl")
    return stacks.thread(name).share(lambda s: s.whole and any(s.matches(*it) for it in true))


def share_unknown(stacks):
    return stacks.share(lambda stack: "[unknown]" in stack.frames)


def assert_true(stacks, name, *callers, share=0.99, samples=50):
    """`share` of the samples taken in plugin `name` have just these callers; none is misnamed."""
    assert_none_misnamed(stacks)
    assert stacks.thread(name).total >= samples, stacks
    assert share_true(stacks, name, *callers) >= share, stacks.thread(name)


def spinners(stacks):
    """The plugins that were sampled."""
    return {stack.thread for stack in stacks} & set(NAMES)


def assert_reused_ids_are_told_apart(record, milliseconds=200):
    """Three processes and a thread get one id in turn.

    `record` takes a command line, and must run it in a pid namespace that is the test's own.
    """
    spin = f"spin {milliseconds}"
    execs = (f"fork [ id exec [ {program(name)} {spin} ] ]" for name in ("gamma", "omega"))
    lives = *execs, f"fork [ id load {plugin('delta')} {spin} ]", f"thread [ id {spin} ]"
    # The thread goes last, since its id is freed only a moment after it can be joined.
    run = record(puppet(" ".join(f"next-id 5000 {life} join" for life in lives)))
    # A thread of the profiler's or the kernel's may start at the wrong moment and keep that id.
    ids = run.stdout.split()
    assert len(ids) == 4 and len(set(ids)) <= 2, ids
    assert_true(run.stacks, "gamma", *SPIN)
    assert_true(run.stacks, "omega", *SPIN)
    assert_true(run.stacks, "alpha", *WORKER, *steps("spin"))
    assert_true(run.stacks, "delta", *MAIN, *steps("fork", "spin"))
