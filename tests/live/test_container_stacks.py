"""Whole stacks and right names in real containers, from the files that they mapped."""

import os
import re
import shutil
import stat
import subprocess
import zlib

import pytest

from harness import MAIN, Recorder, Stacks, backdraft, record, require, scratch_dir
from harness.container import PROGRAM, Node, inside, labels_within, make_image, script, tenant
from harness.container_checks import (
    RATE,
    check_stacks,
    is_whole_and_named,
    record_brief_containers,
    twin_of_a_host_file,
)
from harness.fallbacks import needs_mapping_hook
from harness.faults import require_invariant

OWN_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")


@pytest.fixture
def node():
    with Node() as node:
        yield node


@pytest.mark.parametrize("root", ["overlay", "overlay-mixed", "overlay-in-memory", "directory"])
def test_names_come_from_the_containers_file_and_not_the_hosts(node, root):
    check_stacks(node, root=root)


def test_user_and_cgroup_namespaces_change_nothing(node):
    check_stacks(node, namespaces=("user", "cgroup"))


@pytest.mark.statistical
@pytest.mark.parametrize("root", ["overlay", "overlay-mixed"])
def test_a_container_that_was_running_first_and_is_gone_before_the_end(node, root):
    container = twin_of_a_host_file(node, root=root)
    path = scratch_dir() / "out.bdr"
    with container.start() as running, Recorder(*node.target, *RATE, "-o", path) as recorder:
        recorder.wait_until_sampling()
        running.spin(300)
        running.stop()
        shutil.rmtree(container.image)
        stacks = recorder.stop().stacks
    reported = Stacks.parse(backdraft("report", path, "-o", "-").stdout)
    for each in stacks, reported:
        each.assert_never_named("decoy")
        each.assert_true_stack(*MAIN, "inner", samples=200)
    assert set(labels_within(path, "inner")) == {container.labels}


def test_two_containers_with_different_programs_at_one_path(node):
    first, second = (node.container(hot, hot=hot) for hot in ("first", "other"))
    command = script(first.command(150), second.command(150), first.command(150))
    stacks = record(*node.target, *RATE, "--group-by", "container", "--", *command).stacks
    for name in ("first", "other"):
        stacks.assert_true_stack(*MAIN, name)
        assert {stack.thread for stack in stacks.within(name)} == {name}


@pytest.mark.statistical
def test_a_container_inside_another_pid_and_mount_namespace(node):
    command = [*OWN_PID_NAMESPACE, *twin_of_a_host_file(node).command(300)]
    stacks = record(*node.target, *RATE, "--", *command).stacks
    stacks.assert_never_named("decoy")
    stacks.assert_true_stack(*MAIN, "inner", samples=200)


@pytest.mark.statistical
def test_backdraft_in_a_pid_namespace_follows_a_command_into_a_container(node):
    command = twin_of_a_host_file(node, name="web").command(300)
    grouping = ("--group-by", "container,process")
    run = record(*node.options, *grouping, "--", *command, prefix=OWN_PID_NAMESPACE)
    inner = run.stacks.within("inner")
    ((container, process),) = {(stack.thread, stack.frames[0]) for stack in inner}
    assert container == "web"
    assert inner.total > 200 and inner.share_exactly(process, *MAIN, "inner") >= 0.99
    # Not the container's own 1, nor the machine's: few processes precede it in our namespace.
    assert 2 < int(re.fullmatch(r"tenant \((\d+)\)", process)[1]) < 200


@pytest.mark.statistical
def test_backdraft_in_a_pid_namespace_takes_pids_as_it_sees_them():
    program = tenant("neighbour")
    # The shell is 1 and its first child is 2.
    prefix = [*OWN_PID_NAMESPACE, "sh", "-c", '"$0" 100000 & exec "$@"', program]
    run = record("-p", 2, "-d", "1s", prefix=prefix)
    run.stacks.assert_true_stack(*MAIN, "neighbour")


def test_backdraft_that_cannot_see_a_container_says_why(node):
    args = (*node.target, *RATE, "--", "cat")
    with twin_of_a_host_file(node).start() as running:
        with Recorder(*args, prefix=OWN_PID_NAMESPACE) as recorder:
            recorder.send("sampling")
            recorder.wait_for_output("sampling")
            running.spin(100)
            run = recorder.finish()
    assert "decoy" not in run.stacks.names()
    assert "pid namespace" in run.stderr


@pytest.mark.statistical
@needs_mapping_hook
@pytest.mark.unsanitized
def test_processes_that_live_3_ms_in_containers_that_are_gone_at_once(node):
    samples = record_brief_containers(node, "overlay")
    assert samples.share(is_whole_and_named) >= 0.99
    samples.assert_true_stack(*MAIN, "inner", samples=500)


@pytest.mark.statistical
@needs_mapping_hook
@pytest.mark.unsanitized
def test_a_file_that_vanishes_with_its_container_gives_a_true_stack_or_a_marked_one(node):
    """Nothing outside the container leads to the file, so opening it is a race against 3 ms."""
    samples = record_brief_containers(node, "overlay-in-memory")
    require_invariant(all(is_whole_and_named(it) or not it.whole for it in samples), samples)
    samples.where(is_whole_and_named).assert_true_stack(*MAIN, "inner", share=1, samples=100)


class Stripped:
    """A stripped program in an image, with its debug file on the host."""

    def __init__(self, link="tenant.debug"):
        require("objcopy", "readelf")
        self.host = scratch_dir()
        self.debug, self.program = self.host / "tenant.debug", self.host / "tenant"
        whole = tenant("hidden", flags=("-g",))
        subprocess.run(["objcopy", "--only-keep-debug", whole, self.debug], check=True)
        name = link.format(debug=self.debug).encode() + b"\0"
        checksum = zlib.crc32(self.debug.read_bytes()).to_bytes(4, "little")
        (self.host / "link").write_bytes(name + bytes(-len(name) % 4) + checksum)
        section = f"--add-section=.gnu_debuglink={self.host}/link"
        subprocess.run(["objcopy", "--strip-all", section, whole, self.program], check=True)
        notes = subprocess.check_output(["readelf", "-n", whole], text=True)
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        self.by_build_id = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        self.image = make_image(self.program)

    def record(self, node, path=PROGRAM):
        container = node.container(image=self.image, path=path)
        return record(*node.target, *RATE, "--", *container.command(200))

    def assert_unnamed(self, node, warnings, **options):
        run = self.record(node, **options)
        assert "hidden" not in run.stacks.names()
        ours = run.stacks.where(lambda stack: stack.user and "[tenant+0x" in stack.user[-1])
        assert ours.total > 100 and ours.share_whole() >= 0.99
        assert len(re.findall(r"warning: .*tenant", run.stderr)) in warnings, run.stderr


def test_a_debug_file_in_the_container_is_found_through_an_absolute_link(node):
    it = Stripped()
    shutil.copy(it.debug, inside(it.image, "/symbols/file"))
    inside(it.image, it.by_build_id).symlink_to("/symbols/file")
    it.record(node).stacks.assert_true_stack(*MAIN, "hidden")


@pytest.mark.parametrize(
    "target",
    ["{}", "../" * 12 + "{}", f"/proc/{os.getpid()}/root{{}}"],
    ids=["absolute", "relative", "proc"],
)
@pytest.mark.parametrize("place", ["beside", "build-id"])
def test_a_symlink_does_not_lead_out_of_the_root(node, place, target):
    it = Stripped()
    link = inside(it.image, f"{PROGRAM}.debug" if place == "beside" else it.by_build_id)
    link.symlink_to(target.format(it.debug))
    it.assert_unnamed(node, warnings=[1])


@pytest.mark.parametrize("link", ["{debug}", "../" * 12 + "{debug}"], ids=["absolute", "relative"])
def test_a_debug_link_does_not_lead_out_of_the_root(node, link):
    Stripped(link).assert_unnamed(node, warnings=[1])


def test_a_debug_file_is_not_sought_in_the_hosts_directory_of_the_same_name(node):
    it = Stripped()
    it.image = make_image(it.program, it.program)
    it.assert_unnamed(node, warnings=[0, 1], path=it.program)


@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR], ids=["fifo", "device"])
def test_a_fifo_or_device_in_place_of_a_debug_file(node, kind):
    it = Stripped()
    os.mknod(inside(it.image, f"{PROGRAM}.debug"), kind | 0o644, os.stat("/dev/zero").st_rdev)
    it.assert_unnamed(node, warnings=[1])
