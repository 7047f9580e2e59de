"""Whom a recording covers: a command, running processes, or a cgroup; and nobody else."""

import pytest

from harness import MAIN, Background, Cgroup, Recorder
from harness.puppet import SPIN, WORKER, assert_true, plugin, program, puppet, spinners, steps

ON_CUE = "say ready listen spin 200 say done listen"


def waiting(*argv):
    """A process that has said that it is ready."""
    process = Background(*argv)
    process.expect("ready")
    return process


def cue(*processes):
    for process in processes:
        process.send()
        process.expect("done")


def test_a_command_brings_its_descendants_even_orphans_and_no_bystander():
    orphan = f"fork [ fork [ load {plugin('gamma')} spin 200 say orphan ] ] join"
    with (
        waiting(*puppet(ON_CUE, "omega")) as bystander,
        Recorder("--", *puppet(f"spin 200 {orphan} listen")) as recorder,
    ):
        recorder.wait_for_output("orphan")
        cue(bystander)
        stacks = recorder.finish().stacks
    assert spinners(stacks) == {"alpha", "gamma"}
    assert_true(stacks, "gamma", *MAIN, *steps("fork", "fork", "spin"))


def family():
    """When cued: an old thread, child and grandchild spin, and then a new one of each."""

    def becomes(name, script=""):
        return f"exec [ {program(name)} {script} ]"

    present = "say ready listen spin 200"
    return puppet(
        f"""
        thread [ {present} ]
        fork [ {becomes("delta", f"fork [ {becomes('gamma', present)} ] {present} join")} ]
        say ready listen join
        load {plugin("kappa")} thread [ spin 200 ] join
        fork [ {becomes("omega", f"fork [ {becomes('sigma', 'spin 200')} ] spin 200 join")} ]
        join say done
        """
    )


def record_family(*options):
    with Background(*family()) as parent, waiting(*puppet(ON_CUE, "theta")) as bystander:
        for _ in range(4):
            parent.expect("ready")
        with Recorder("-p", parent.pid, *options) as recorder:
            recorder.wait_until_sampling()
            cue(bystander)
            parent.process.stdin.close()
            parent.expect("done")
            return recorder.stop().stacks


def test_a_pid_brings_its_threads_and_descendants_present_and_future():
    stacks = record_family()
    assert spinners(stacks) == {"alpha", "kappa", "delta", "gamma", "omega", "sigma"}
    for thread in "alpha", "kappa":
        assert_true(stacks, thread, *WORKER, *steps("spin"))
    for descendant in "delta", "gamma", "omega", "sigma":
        assert_true(stacks, descendant, *SPIN)


def test_no_children_keeps_the_threads_alone():
    stacks = record_family("--no-children")
    assert spinners(stacks) == {"alpha", "kappa"}
    for thread in "alpha", "kappa":
        assert_true(stacks, thread, *WORKER, *steps("spin"))


def test_several_pids():
    with (
        waiting(*puppet(ON_CUE, "alpha")) as first,
        waiting(*puppet(ON_CUE, "gamma")) as second,
        waiting(*puppet(ON_CUE, "omega")) as bystander,
        Recorder("-p", f"{first.pid},{second.pid}") as recorder,
    ):
        recorder.wait_until_sampling()
        cue(first, bystander, second)
        stacks = recorder.stop().stacks
    assert spinners(stacks) == {"alpha", "gamma"}
    for name in "alpha", "gamma":
        assert_true(stacks, name, *SPIN)


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def cgroups(request):
    """The one to record, and its sibling."""
    with Cgroup(request.param) as chosen, Cgroup(request.param) as sibling:
        yield chosen, sibling


def test_a_cgroup_brings_its_members_and_those_of_cgroups_made_later(cgroups):
    chosen, sibling = cgroups
    with (
        waiting(*chosen.wrap(*puppet(ON_CUE, "alpha"))) as member,
        waiting(*sibling.wrap(*puppet(ON_CUE, "omega"))) as bystander,
        Recorder("--cgroup", chosen.path, "-F", 997) as recorder,
    ):
        recorder.wait_until_sampling()
        cue(member, bystander)
        with Cgroup(parent=chosen) as nested:
            with waiting(*nested.wrap(*puppet(ON_CUE, "gamma"))) as newcomer:
                cue(newcomer)
        stacks = recorder.stop().stacks
    assert spinners(stacks) == {"alpha", "gamma"}
    for name in "alpha", "gamma":
        assert_true(stacks, name, *SPIN)


def test_a_process_counts_only_while_it_is_in_the_cgroup(cgroups):
    chosen, sibling = cgroups
    # It loads each library before it is moved, so the mappings are made outside the cgroup.
    script = f"""
        say ready listen spin 200 load {plugin("gamma")} say done
        listen spin 1000 load {plugin("omega")} say done listen spin 200 say done
    """
    with (
        waiting(*puppet(script)) as mover,
        Recorder("--cgroup", chosen.path, "-F", 997) as recorder,
    ):
        recorder.wait_until_sampling()
        for place in sibling, chosen, sibling:
            place.add(mover.pid)
            cue(mover)
        stacks = recorder.stop().stacks
    assert spinners(stacks) == {"gamma"}
    assert_true(stacks, "gamma", *SPIN)
