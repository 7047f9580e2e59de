"""Containers on Debian's kernels, whose overlayfs differs, and with only cgroup v1 or only v2."""

import pytest

from harness import BACKDRAFT
from harness.container import Node
from harness.container_checks import (
    check_labels,
    check_selection_of_later_containers,
    check_stacks,
)
from harness.guest import Guest, quote

# Debian's 6.12 has cpuset and memory for v2 alone.
ONLY_V1 = """
umount /sys/fs/cgroup
mount -t tmpfs tmpfs /sys/fs/cgroup
optional=$(grep -q 'CONFIG_MEMCG_V1 is not set' /kernel/config || echo cpuset memory)
for controllers in cpu,cpuacct devices freezer pids $optional; do
    mount --mkdir -t cgroup -o $controllers cgroup /sys/fs/cgroup/$controllers
done
"""


@pytest.fixture(scope="module", params=["v1", "v2"])
def host(request, kernel):
    """A guest of its own, since controllers do not move freely between the two versions."""
    with Guest(kernel) as guest:
        if request.param == "v1":
            guest.shell(ONLY_V1)
        yield guest


@pytest.fixture
def node(host):
    with Node(guest=host) as node:
        yield node


@pytest.mark.statistical
@pytest.mark.parametrize("root", ["overlay-in-memory", "overlay-mixed"])
def test_names_come_from_the_containers_file_on_an_overlay(guest, root):
    with Node(guest=guest) as node:
        check_stacks(node, root=root)


@pytest.mark.statistical
def test_samples_carry_their_containers_labels(node):
    check_labels(node)


@pytest.mark.statistical
def test_a_glob_selects_a_container_that_starts_later(node):
    check_selection_of_later_containers(node)


@pytest.mark.statistical
def test_a_throttled_container_is_listed_with_its_limit(node):
    busy = node.container("busy", cpus=0.2)
    listing = node.guest.shell(
        f"""
        exec 3< <(echo 600000 | {quote(*busy.command())})
        read -r _ <&3
        {quote(BACKDRAFT, "list", "containers", "--json", "--interval", "3s", *node.options)}
        """
    )
    row = node.ours(listing.stdout)["busy"]
    assert (row["id"], row["cpu_limit"]) == (busy.id, 0.2)
    assert 0.1 < row["cpus"] < 0.3 and row["throttled"] > 0.3
