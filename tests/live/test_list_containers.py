"""`backdraft list containers`, on real containers."""

import os
import pty
import re
import termios
import unicodedata

import pytest

from harness import BACKDRAFT, Background, backdraft, wait_for
from harness.container import SCRIPT, SECRET, Node, mounted_versions

QUICK = ("--interval", "10ms")


@pytest.fixture
def node():
    with Node() as node:
        yield node


def table(node, **options):
    result = backdraft("list", "containers", *node.options, *QUICK, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("versions", ["v1", "v2", "v1 v2"])
def test_a_container_is_listed_once_with_its_names_and_cpu_time(versions):
    with Node(versions) as node:
        api = node.container("api", engine="containerd", pod="shop/cart")
        with api.start() as running:
            running.spin(200)
            # It has yet to block after its answer.
            row = wait_for(lambda: (it := node.list(*QUICK)["api"])["cpus"] == 0 and it, "its rest")
            assert table(node).count(api.cgroup) == 1
        assert node.list(*QUICK) == {}
    assert (row["id"], row["cgroup"]) == (api.id, api.cgroup)
    assert (row["namespace"], row["pod"], row["pod_uid"]) == ("shop", "cart", api.pod_uid)
    assert 0.2 <= row["cpu_seconds"] < 0.5
    assert (row["cpu_limit"], row["throttled"]) == (None, None)


@pytest.mark.parametrize("engine", ["docker", "podman", "kubelet", "crun"])
def test_each_engines_container_is_named(node, engine):
    container = node.container("blog", engine=engine, pod="shop/cart")
    with container.start():
        row = node.list(*QUICK)["blog"]
    assert (row["id"], row["cgroup"]) == (container.id, container.cgroup)


@pytest.mark.statistical
def test_a_throttled_container_shows_its_limit_and_comes_before_an_idle_one(node):
    with node.container("a-idle").start():
        with Background(*node.container("busy", cpus=0.05).command()) as busy:
            busy.expect("ready")
            busy.send("60000")
            rows = node.list("--interval", "2s")
    assert list(rows) == ["busy", "a-idle"]
    assert rows["busy"]["cpu_limit"] == 0.05
    assert 0.02 < rows["busy"]["cpus"] < 0.08
    assert rows["busy"]["throttled"] > 0.3 and rows["busy"]["throttled_seconds"] > 0


def test_a_cgroup_that_a_stopped_container_left_is_not_listed(node):
    with Background(*SCRIPT, "make", "v1 v2", node.container().cgroup) as make:
        assert make.wait() == 0
    assert node.list(*QUICK) == {}


def test_from_another_pid_namespace_containers_are_still_seen():
    for versions in mounted_versions():
        with Node(versions) as node, node.container("api").start():
            command = [BACKDRAFT, "list", "containers", "--json", *node.options, *QUICK]
            with Background("unshare", "--pid", "--fork", "--mount-proc", *command) as listing:
                assert list(node.ours(listing.process.stdout.read())) == ["api"]


def test_hostile_names_stay_text_and_keep_the_table_aligned(node):
    def width(text):
        return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)

    hostile = '\x1b[2J\n"%s%n\\ \u202e'
    container = node.container(hostile)
    with container.start(), node.container("計算機").start():
        assert SECRET in container.engine_files()
        output = table(node, env={"LC_ALL": "C"})
        assert set(node.list(*QUICK)) == {'\\x1b[2J\\x0a"%s%n\\ \\xe2\\x80\\xae', "計算機"}
    assert output.replace("\n", "").isprintable() and SECRET not in output
    titles, *lines = output.splitlines()
    starts = [width(line[: line.index(node.cgroup)]) for line in lines if node.cgroup in line]
    assert starts == [titles.index("CGROUP")] * 2


def test_a_narrow_terminal_goes_without_the_cgroup(node):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    with node.container("api").start(), open(reader, "rb", 0), open(writer, "wb"):
        table(node, stdout=writer)
        seen = bytearray()
        wait_for(lambda: seen.extend(os.read(reader, 4096)) or b" api " in seen, "the row")
    assert re.match(rb"ID +NAME +(POD +)?CPU +LIMIT +THROTTLED\r\n", seen)


def test_without_the_runtimes_files_ids_are_listed_with_a_hint(node, tmp_path):
    container = node.container()
    with container.start():
        result = backdraft("list", "containers", "--host-root", tmp_path, *QUICK)
    assert re.search(rf"^{container.id[:12]} +- ", result.stdout, re.MULTILINE)
    assert "--host-root" in result.stderr
