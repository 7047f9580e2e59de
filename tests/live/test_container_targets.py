"""Labels on samples, --container and --pod, and --group-by, on real containers."""

import contextlib
import os
import re

import pytest

from harness import Cgroup, Recorder, Stacks, backdraft, record, scratch_dir
from harness.container import SECRET, Node, labels_within, script, tenant
from harness.container_checks import (
    RATE,
    check_labels,
    check_plain_crun,
    check_selection_of_later_containers,
)
from harness.faults import require_invariant

LAYOUTS = pytest.mark.parametrize("versions", ["v1", "v2", "v1 v2"])


@pytest.fixture
def node():
    with Node() as node:
        yield node


@LAYOUTS
def test_samples_carry_their_containers_labels(versions):
    with Node(versions) as node:
        check_labels(node)


@LAYOUTS
def test_a_glob_selects_a_container_that_starts_later(versions):
    with Node(versions) as node:
        check_selection_of_later_containers(node)


@pytest.mark.parametrize("delay", [0, 3])
def test_a_plain_crun_container_is_named_from_its_state(node, delay):
    check_plain_crun(node, delay=delay)


@pytest.fixture(scope="module")
def cluster():
    """Running containers, each of which spins in a function named as its key."""
    with Node() as node, contextlib.ExitStack() as stack:
        plan = {
            "cart_api": ("api", "shop/cart"),
            "cart_proxy": ("proxy", "shop/cart"),
            "pay_api": ("api", "shop/pay"),
            "dev_api": ("api-dev", "dev/cart"),
        }
        node.containers = {
            hot: node.container(
                node.unique(name),
                hot=hot,
                engine="containerd",
                pod="/".join(map(node.unique, pod.split("/"))),
            )
            for hot, (name, pod) in plan.items()
        }
        node.running = [stack.enter_context(it.start()) for it in node.containers.values()]
        yield node


@pytest.mark.statistical
@pytest.mark.parametrize(
    "option, pattern, selected",
    [
        ("--container", "{id}", "cart_proxy"),
        ("--container", "{id:.12}", "cart_proxy"),
        ("--container", "api{u}", "cart_api pay_api"),
        ("--container", "api*{u}", "cart_api pay_api dev_api"),
        ("--pod", "cart{u}", "cart_api cart_proxy dev_api"),
        ("--pod", "shop{u}/cart{u}", "cart_api cart_proxy"),
        ("--pod", "shop{u}/*", "cart_api cart_proxy pay_api"),
    ],
)
def test_a_pattern_selects_all_that_it_matches_and_no_more(cluster, option, pattern, selected):
    pattern = pattern.format(id=cluster.containers["cart_proxy"].id, u=cluster.unique(""))
    with Recorder(option, pattern, *cluster.options, *RATE) as recorder:
        recorder.wait_until_sampling()
        for running in cluster.running:
            running.spin(100)
        stacks = recorder.stop().stacks
    require_invariant(stacks.names() & set(cluster.containers) <= set(selected.split()), stacks)
    assert all(stacks.within(function).total > 70 for function in selected.split()), stacks


@pytest.mark.parametrize(
    "option, typo, candidate", [("--container", "prox", "proxy"), ("--pod", "paid", "pay")]
)
def test_a_name_that_matches_nothing_lists_the_candidates(cluster, option, typo, candidate):
    run = record(option, cluster.unique(typo), *cluster.options, "-d", 1, check=False)
    assert run.status == 1 and run.stacks is None
    assert f"matches '{cluster.unique(typo)}'" in run.stderr
    assert cluster.unique(candidate) in run.stderr


def test_a_glob_that_matches_nothing_yet_is_a_warning(cluster):
    run = record("--container", cluster.unique("later*"), *cluster.options, "--", "true")
    assert re.search(r"warning: no container matches .* yet; running now: ", run.stderr)
    assert run.stacks.total == 0


@pytest.mark.statistical
@pytest.mark.parametrize("option", ["--container", "--pod"])
def test_a_name_follows_a_restart(node, option):
    name = node.unique("web")
    old, new = (
        node.container(name, hot=hot, engine="containerd", pod=f"{hot}/{name}")
        for hot in ("old", "new")
    )
    with old.start() as running, Recorder(option, name, *node.options, *RATE) as recorder:
        recorder.wait_until_sampling()
        running.spin(200)
        running.stop()
        for container in (new, old):
            with container.start() as restarted:
                restarted.spin(200)
        stacks = recorder.stop().stacks
    assert stacks.within("new").total > 150 and stacks.within("old").total > 300, stacks


@pytest.mark.statistical
def test_a_name_that_appears_late_is_picked_up(node):
    container = node.container("api", engine="kubelet", pod="shop/cart")
    path = scratch_dir() / "out.bdr"
    with container.start() as running:
        (node.root / "var").rename(node.root / "later")
        with Recorder(*node.target, *RATE, "-o", path) as recorder:
            recorder.wait_until_sampling()
            running.spin(100)
            (node.root / "later").rename(node.root / "var")
            running.spin(1000)
            recorder.stop()
    labels = labels_within(path, "work")
    assert {(label.cgroup, label.id) for label in labels} == {(container.cgroup, container.id)}
    assert labels[container.labels] > 0.2 * labels.total()


def test_backdraft_in_a_cgroup_namespace_still_sees_whole_paths(node):
    container = node.container("web")
    path = scratch_dir() / "out.bdr"
    with container.start() as running, Cgroup() as ours:
        prefix = ours.wrap("unshare", "--cgroup")
        args = ("--container", container.id, *node.options, *RATE, "-o", path)
        with Recorder(*args, prefix=prefix) as recorder:
            recorder.wait_until_sampling()
            running.spin(100)
            recorder.stop()
    assert set(labels_within(path, "work")) == {container.labels}


def test_stacks_are_grouped_and_filtered_by_container(node):
    blog = node.container("blog", hot="in_blog")
    api = node.container("api", hot="in_api", engine="containerd", pod="shop/cart")
    path = scratch_dir() / "out.bdr"
    command = script(blog.command(100), api.command(100), [tenant("on_host"), 100])
    run = record(*node.options, "--group-by", "container", "-o", path, "--", *command)

    def report(*args):
        return Stacks.parse(backdraft("report", path, "-o", "-", *args).stdout)

    for function, root in [("in_blog", "blog"), ("in_api", "shop/cart/api"), ("on_host", "[host]")]:
        assert {stack.thread for stack in run.stacks.within(function)} == {root}
    nested = report("--group-by", "container,process,thread").within("in_blog")
    ((root, process, thread),) = {(stack.thread, *stack.frames[:2]) for stack in nested}
    assert root == "blog" and process == thread and re.fullmatch(r"tenant \(\d+\)", process)
    functions = {"in_blog", "in_api", "on_host"}
    assert report("--container", blog.id[:12]).names() & functions == {"in_blog"}
    assert report("--pod", "shop/c*").names() & functions == {"in_api"}


def test_no_secret_of_a_runtimes_file_reaches_an_output(node):
    outputs = scratch_dir()
    container = node.container("a;b\n\x1b[2J")
    args = ("--group-by", "container", "-o", outputs / "out.speedscope.json")
    debugging = {**os.environ, "BACKDRAFT_DEBUG": "1"}
    with Recorder(*node.target, *RATE, *args, env=debugging) as recorder:
        recorder.wait_until_sampling()
        with container.start() as running:
            assert SECRET in container.engine_files()
            running.spin(100)
        run = recorder.stop()
    (root,) = {stack.thread for stack in run.stacks.within("work")}
    assert root.endswith("b\\x0a\\x1b[2J") and root.startswith("a")
    assert "\x1b" not in run.stderr
    assert SECRET not in run.stderr + (outputs / "out.speedscope.json").read_text()
