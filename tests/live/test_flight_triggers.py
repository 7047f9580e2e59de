"""Each kind of trigger, for real. Thresholds are low, so that a busy machine still meets them."""

import contextlib
import os
import secrets
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import Background, Cgroup, Recorder, record, wait_for
from harness.cgroup import limited, small_memory
from harness.container import Node, mounted_versions
from harness.flight import actor, acts, assert_holds_all_of, perform, phases


def trigger_of(run):
    return run.stats["window"]["trigger"]


def small_quota():
    return limited("cpu", {"cpu.cfs_quota_us": "2000"}, {"cpu.max": "2000"})


@pytest.mark.statistical
def test_after_adds_what_follows_without_shortening_what_came_before():
    when = f"uprobe:{acts()}:marker"
    orders = ("a500", "s1000", "b1000", "m", "c500", "s3500", "a300")
    run = record("--last", "1.5s", "--trigger", when, "--after", "3s", "--", acts(), *orders)
    assert trigger_of(run).startswith(f"{when}: hit by acts")
    assert phases(run.stacks) == {"phase_b", "phase_c"}
    assert_holds_all_of(run, "phase_b")
    assert_holds_all_of(run, "phase_c")
    assert run.stats["window"]["held_seconds"] >= 4.5
    assert [event["name"] for event in run.stats["events"]] == ["cpu-clock"]
    assert run.stdout.count("phase_a") == 2, "the command runs on to its end"


def test_a_hit_at_the_very_end_counts():
    when = "syscalls:sys_enter_getppid"
    run = record("--last", "1s", "--trigger", when, "--after", "1h", "--", acts(), "b200", "p")
    assert trigger_of(run).startswith(when) and phases(run.stacks) == {"phase_b"}


def test_an_event_can_be_both_sampled_and_a_trigger():
    when = f"uprobe:{acts()}:marker"
    run = record("--last", "5s", "-e", when, "--trigger", when, "--", acts(), "m")
    assert trigger_of(run) and run.stacks.within("marker").total == 1


def test_what_happens_outside_the_targets_fires_nothing():
    whens = (f"uprobe:{acts()}:marker", "cpu>10%", "oom")
    options = [word for when in whens for word in ("--trigger", when)]
    with Recorder("--last", "5s", *options, "--", acts()) as recorder, small_memory() as cgroup:
        recorder.wait_for_output("ready")
        assert subprocess.run(cgroup.wrap(acts(), "m", "a1200", "g")).returncode == -signal.SIGKILL
        time.sleep(1.2)
        assert trigger_of(recorder.finish()) is None


def test_a_command_that_outlives_its_trigger_still_gets_our_signals():
    with Recorder("--last", "1s", "--trigger", f"uprobe:{acts()}:marker", "--", acts()) as recorder:
        recorder.send("m")
        recorder.wait_for_output("waiting for", "stderr")
        recorder.signal(signal.SIGTERM)
        assert recorder.wait() == 128 + signal.SIGTERM


@pytest.mark.statistical
def test_cpu_counts_the_descendants_of_a_command():
    script = f"sleep 1.2; for i in 1 2 3 4 5 6 7 8 9 10; do {acts()} b250; done"
    run = record("--last", "2s", "--trigger", "cpu>3%", "--", "sh", "-c", script)
    assert "the command used" in trigger_of(run) and phases(run.stacks) == {"phase_b"}


@pytest.mark.statistical
@pytest.mark.parametrize("versions", ["v1", "v2", "v1 v2"])
def test_a_two_second_spike_is_caught_in_a_container_that_starts_later(versions):
    with Node(versions) as node:
        name = node.unique("web")
        target = ("--container", f"{name}*", *node.options)
        with Recorder(*target, "-F", 997, "--last", "3s", "--trigger", "cpu>3%") as recorder:
            recorder.wait_until_sampling()
            with actor(node, name).start() as running:
                perform(running, "b2000")
                run = recorder.finish()
    assert f"container {name} used" in trigger_of(run) and "of one CPU" in trigger_of(run)
    assert phases(run.stacks) == {"phase_b"}


@pytest.mark.statistical
def test_a_containers_limit_is_its_hundred_percent():
    if "v1" not in mounted_versions():
        pytest.skip("would enable a controller for the whole machine; see tests/vm")
    with Node() as node, actor(node, "db", cpus=0.02).start() as running:
        with Recorder(*node.target, "--last", "3s", "--trigger", "cpu>60%") as recorder:
            recorder.wait_until_sampling()
            perform(running, "b3000")
            run = recorder.finish()
    assert "container db used" in trigger_of(run) and "limit of 0.02 CPUs" in trigger_of(run)


def test_throttling_of_a_cgroup():
    with small_quota() as cgroup, Background(acts()) as program:
        program.expect("ready")
        cgroup.add(program.pid)
        with Recorder(
            "--cgroup", cgroup.path, "--last", "3s", "--trigger", "throttled"
        ) as recorder:
            recorder.wait_until_sampling()
            time.sleep(1.2)
            assert recorder.running()
            perform(program, "b1500")
            assert "ran into its limit of 0.02 CPUs" in trigger_of(recorder.finish())


def test_throttling_of_a_command_that_moves_into_a_cgroup():
    with small_quota() as cgroup:
        run = record("--last", "3s", "--trigger", "throttled", "--", *cgroup.wrap(acts(), "b3000"))
    assert "the command ran into" in trigger_of(run)


@pytest.mark.statistical
def test_pressure_of_a_cgroup():
    if not os.path.exists("/proc/pressure/cpu"):
        pytest.skip("needs a kernel that keeps pressure figures")
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)), acts(), "b30000")
    with Cgroup(2) as cgroup:
        with Recorder(
            "--cgroup", cgroup.path, "--last", 3, "--trigger", "pressure>20%"
        ) as recorder:
            recorder.wait_until_sampling()
            with Background(*cgroup.wrap(*pinned)), Background(*cgroup.wrap(*pinned)):
                run = recorder.finish()
    assert "waited for a CPU" in trigger_of(run) and phases(run.stacks) == {"phase_b"}


@pytest.mark.statistical
def test_an_oom_kill_is_caught_when_the_container_is_gone_at_once():
    with Node() as node, small_memory() as memory:
        hog = actor(node, node.unique("hog"))
        with Recorder(*node.target, "-F", 997, "--last", "5s", "--trigger", "oom") as recorder:
            recorder.wait_until_sampling()
            subprocess.run(memory.wrap(*hog.command("b100", "g")))
            wait_for(lambda: not recorder.running(), "the trigger")
            run = recorder.finish()
    assert f"in container {hog.name} ran out of memory" in trigger_of(run)
    assert run.stacks.within("glutton").total > 0


def test_an_oom_kill_of_the_command():
    with small_memory() as memory:
        run = record("--last", 5, "--trigger", "oom", "--", *memory.wrap(acts(), "g"), check=False)
    assert run.status == 128 + signal.SIGKILL and trigger_of(run).startswith("oom: acts")


def test_an_oom_kill_that_another_process_brought_about():
    with small_memory() as memory, Background(*memory.wrap(acts())) as victim:
        victim.expect("ready")
        perform(victim, "g24")
        with Background(acts()) as other:
            pids = f"{victim.pid},{other.pid}"
            with Recorder("-p", pids, "--last", "5s", "--trigger", "oom") as recorder:
                recorder.wait_until_sampling()
                subprocess.run(memory.wrap(acts(), "g"))
                run = recorder.finish()
    assert trigger_of(run) == f"oom: process {victim.pid} lost a process to the OOM killer"


@pytest.mark.parametrize(
    "when, says",
    [
        ("sched:no_such_thing", "no_such_thing"),
        ("uprobe:/nowhere/at/all:main", "/nowhere/at/all"),
        ("cpu>9999900%", "could never fire"),
    ],
)
def test_a_trigger_that_cannot_be_served_stops_the_command_from_running(when, says):
    run = record("--last", "1s", "--trigger", when, "--", "echo", "ran", check=False)
    assert (run.status, run.stdout, run.stacks) == (125, "", None) and says in run.stderr


def test_pressure_is_refused_for_a_cgroup_that_only_v1_has():
    with Cgroup(1, "pids") as cgroup:
        run = record("--cgroup", cgroup.path, "--last", 1, "--trigger", "pressure>5%", check=False)
    assert run.status == 1 and "cannot trigger on 'pressure>5%'" in run.stderr


def test_containers_that_come_and_go_leave_no_descriptors_or_watches_behind():
    def held(inodes):
        """How many of these cgroups backdraft has a file of open, and how many it watches."""
        files = watches = 0
        for fd in Path(f"/proc/{recorder.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                link = os.readlink(fd)
                files += link.startswith(f"{parent.path}/docker-")
                if link == "anon_inode:inotify":
                    info = (fd.parent.with_name("fdinfo") / fd.name).read_text()
                    watches += sum(f" ino:{inode:x} sdev:{device:x} " in info for inode in inodes)
        return files, watches

    with Cgroup(2) as parent:
        device = os.minor(parent.path.stat().st_dev)
        with Recorder("--cgroup", parent.path, "--last", 1, "--trigger", "cpu>50%") as recorder:
            recorder.wait_until_sampling()
            paths = [parent.path / f"docker-{secrets.token_hex(32)}.scope" for _ in range(50)]
            for path in paths:
                path.mkdir()
            inodes = [path.stat().st_ino for path in paths]
            wait_for(lambda: held(inodes) == (50, 50), "the containers to be found")
            for path in paths:
                path.rmdir()
            wait_for(lambda: held(inodes) == (0, 0), "the containers to be let go")
            recorder.stop()
