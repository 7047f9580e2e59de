"""Triggers on the whole machine, and on cgroup v2's own controllers."""

import pytest

from harness.container import Node
from harness.flight import actor, acts

LAST = ("--last", "3s", "--no-dwarf")


def trigger_of(run):
    return run.stats["window"]["trigger"]


@pytest.mark.statistical
def test_the_machines_cpu_use(guest):
    run = guest.record("-a", *LAST, "--trigger", "cpu>5%", "--", acts(), "b2500")
    assert "the machine used" in trigger_of(run)


@pytest.mark.statistical
def test_throttling_on_cgroup_v2(guest):
    with Node(guest=guest) as node:
        web = actor(node, "web", cpus=0.5)
        run = node.record(
            "-a", *node.options, *LAST, "--trigger", "throttled", "--", *web.command("b3000")
        )
    assert "container web ran into its limit of 0.5 CPUs" in trigger_of(run)


# A poll of the counter, which names no process, may come between the kill and its event.
@pytest.mark.statistical
def test_an_oom_kill_on_cgroup_v2(guest):
    hog = """
        cd /sys/fs/cgroup && echo +memory >cgroup.subtree_control && mkdir hog
        echo 16M >hog/memory.max
        sh -c 'echo $$ >hog/cgroup.procs && exec "$0" g' "$0"
        rmdir hog
    """
    run = guest.record("-a", *LAST, "--trigger", "oom", "--", "sh", "-c", hog, acts())
    assert trigger_of(run).startswith("oom: acts")
