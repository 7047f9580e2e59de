"""Processes and files that come, go and take one another's place while they are sampled."""

import shlex
import shutil

import pytest

from harness import MAIN, Background, Recorder, record, scratch_dir
from harness.puppet import (
    SPIN,
    WORKER,
    assert_none_misnamed,
    assert_reused_ids_are_told_apart,
    assert_true,
    plugin,
    program,
    puppet,
    steps,
)

OWN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.fixture(params=["launched", "attached"])
def follow(request):
    """Records a puppet that pauses at `say ready listen`, and calls `meanwhile` at that point.

    Launched, the profiler has watched all that came before. Attached, it arrives after `meanwhile`.
    """

    def launched(argv, meanwhile=lambda: None):
        with Recorder("--", *argv) as recorder:
            recorder.wait_for_output("ready")
            meanwhile()
            return recorder.finish().stacks

    def attached(argv, meanwhile=lambda: None):
        with Background(*argv) as process:
            process.expect("ready")
            meanwhile()
            with Recorder("-p", process.pid) as recorder:
                recorder.wait_until_sampling()
                process.process.stdin.close()
                assert process.wait() == 0
                return recorder.stop().stacks

    return launched if request.param == "launched" else attached


def private_copy(path):
    return shutil.copy(path, scratch_dir() / "copy")


@pytest.mark.statistical
def test_libraries_that_take_turns_at_one_address():
    turns = " ".join(f"load {plugin(name)} where spin 2" for name in ("gamma", "omega"))
    run = record("--", *puppet(f"repeat 200 [ {turns} ]"))
    assert len(set(run.stdout.split())) == 1
    for name in "gamma", "omega":
        assert_true(run.stacks, name, *MAIN, *steps("repeat", "spin"))


def test_a_fork_keeps_what_its_parent_then_replaces(follow):
    script = f"""
        load {plugin("gamma")} say ready listen
        fork [ spin 300 ] load {plugin("omega")} spin 300 join
    """
    stacks = follow(puppet(script))
    assert_true(stacks, "gamma", *MAIN, *steps("fork", "spin"))
    assert_true(stacks, "omega", *SPIN)


def test_a_parent_keeps_what_its_fork_replaces(follow):
    script = f"""
        load {plugin("gamma")} say ready listen
        fork [ load {plugin("omega")} spin 300 ] join spin 300
    """
    stacks = follow(puppet(script))
    assert_true(stacks, "omega", *MAIN, *steps("fork", "spin"))
    assert_true(stacks, "gamma", *SPIN)


def test_a_fork_from_a_worker_thread(follow):
    stacks = follow(puppet("thread [ fork [ say ready listen spin 300 ] join ] join"))
    assert_true(stacks, "alpha", *WORKER, *steps("fork", "spin"))


def test_an_exec_from_a_thread_that_is_not_the_leader(follow):
    after = f"spin 300 load {plugin('gamma')} thread [ spin 300 ] join"
    stacks = follow(
        puppet(f"thread [ say ready listen spin 300 exec [ {program('omega')} {after} ] ] join")
    )
    assert_true(stacks, "alpha", *WORKER, *steps("spin"))
    assert_true(stacks, "omega", *SPIN)
    assert_true(stacks, "gamma", *WORKER, *steps("spin"))


def test_a_leader_that_exits_before_its_worker(follow):
    work = f"spin 300 load {private_copy(plugin('omega'))} spin 300"
    stacks = follow(puppet(f"thread [ outlive say ready listen {work} ] leave"))
    for name in "alpha", "omega":
        assert_true(stacks, name, *WORKER, *steps("spin"))


@pytest.mark.statistical
@pytest.mark.parametrize("inside", [False, True], ids=["from outside", "from inside"])
def test_ids_reused_in_a_pid_namespace(inside):
    def run(argv):
        if inside:
            return record("--", *argv, prefix=OWN_PID_NAMESPACE)
        return record("--", *OWN_PID_NAMESPACE, *argv)

    assert_reused_ids_are_told_apart(run)


def delete(path, _):
    path.unlink()


def replace(path, other):
    shutil.move(private_copy(other), path)


@pytest.mark.parametrize("change", [delete, replace])
def test_a_program_and_a_library_that_are_gone_from_their_paths(follow, change):
    executable, library = private_copy(program("alpha")), private_copy(plugin("gamma"))

    def meanwhile():
        change(executable, program("delta"))
        change(library, plugin("omega"))

    script = f"load {library} fork [ say ready listen spin 300 ] join"
    stacks = follow([executable, *shlex.split(script)], meanwhile)
    assert_true(stacks, "gamma", *MAIN, *steps("fork", "spin"))


@pytest.mark.statistical
@pytest.mark.parametrize("install", ["cp", "cp --remove-destination"], ids=["in place", "anew"])
def test_a_program_that_is_rebuilt_between_its_runs(install):
    path, names = scratch_dir() / "program", ("alpha", "gamma", "omega")
    script = "; ".join(f"{install} {program(name)} {path}; {path} spin 300" for name in names)
    stacks = record("--", "sh", "-ec", script).stacks
    for name in names:
        assert_true(stacks, name, *SPIN)


@pytest.mark.statistical
def test_a_program_that_is_rebuilt_faster_than_it_can_be_read_is_never_misnamed():
    path = scratch_dir() / "program"
    turns = "; ".join(f"cp {program(name)} {path}; {path} spin 1" for name in ("gamma", "omega"))
    stacks = record("-F", 4000, "--", "sh", "-ec", f"for _ in $(seq 200); do {turns}; done").stacks
    assert_none_misnamed(stacks)
    assert stacks.thread("omega").total >= 400


def test_a_program_and_a_library_that_are_only_in_memory(follow):
    inner = f"fork [ memload {plugin('gamma')} say ready listen spin 300 ] join spin 300"
    stacks = follow(puppet(f"memexec [ {program('omega')} {inner} ]"))
    assert_true(stacks, "omega", *SPIN)
    assert_true(stacks, "gamma", *MAIN, *steps("fork", "spin"))


@pytest.mark.statistical
def test_samples_late_in_an_exit_still_belong_to_their_process():
    stacks = record("-F", 4000, "--", *puppet("repeat 3 [ fork [ hoard 256 ] join ]")).stacks
    exiting = stacks.within("do_exit_[k]")
    assert exiting.total >= 20, stacks
    assert {stack.thread for stack in exiting} == {"puppet"}
    assert exiting.share_whole() >= 0.99, exiting
    assert "[unknown]" not in exiting.names(), exiting
