"""--wakers: each sleep goes on into the stack that ended it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    MAIN,
    WORKLOADS,
    Background,
    Recorder,
    Stacks,
    backdraft,
    compile_workload,
    record,
    require,
    scratch_dir,
    wait_for,
)
from harness.faults import require_invariant
from harness.java import compile_java, jdk
from harness.pythons import python
from harness.readers import every_output, from_folded, from_perf_script, from_pprof
from harness.wakers import SLEEP, TIMER, links_of, ranking, share_caused, sleeps, waiter_of

# A thread that waits long for a CPU changes who holds a lock when, and so the truth.
IS_REAL_TIME_ALLOWED = not subprocess.run(["chrt", "1", "true"], capture_output=True).returncode
PROMPT = ("chrt", "1") if IS_REAL_TIME_ALLOWED else ("nice", "-n", "-20")


@pytest.fixture(name="causes", scope="module")
def causes_program():
    return compile_workload("wakers/causes.c", flags=["-g"])


def record_wakers(*args, event="off-cpu", **options):
    """The run, and the path of its recording."""
    path = scratch_dir() / "waits.bdr"
    return record("-e", event, "--wakers", "-o", path, *args, **options), path


def assert_holder_found(waits, path, holder, innocent, figure):
    share = share_caused(waits, holder)
    figure(f"{holder} has {share:.1%} of the lock's waiting")
    assert share > 0.9, waits
    assert share_caused(waits, innocent) < 0.01
    assert ranking(path, "--threads", "active")[0] == holder


@pytest.mark.statistical
@pytest.mark.parametrize("mode, waits", [("lock", ""), ("nested", ""), ("lock", "blind")])
def test_a_locks_waiting_leads_to_its_first_holder(causes, figure, mode, waits):
    environment = {**os.environ, "BACKDRAFT_WAITS": waits}
    run, path = record_wakers("--", *PROMPT, causes, mode, event="wall", env=environment)
    queue = sleeps(run.stacks, "look_up")
    require_invariant(not queue.within("write_log").total, queue)
    assert_holder_found(queue, path, "rebuild_index", "write_log", figure)
    # Only the first of the four readers is woken by the holder itself.
    assert queue.share(lambda stack: len(links_of(stack)) == 2) > 0.5
    assert queue.within("[handed on]").total
    assert not any("bpf" in name for name in queue.names())
    assert ranking(path)[0] == "rebuild_index"
    assert waits == "blind" or run.stats["events"][0]["lost_ns"] == 0


@pytest.mark.statistical
def test_a_java_monitor(figure):
    classes = compile_java(WORKLOADS / "wakers/Monitor.java")
    run, path = record_wakers("--", *PROMPT, jdk(17), "-cp", classes, "Monitor")
    queue = sleeps(run.stacks, "Monitor.lookUp")
    assert_holder_found(queue, path, "Monitor.rebuildIndex_[j]", "Monitor.writeLog_[j]", figure)


@pytest.mark.statistical
@pytest.mark.parametrize("held_in", ["c", "python"])
def test_the_gil(figure, held_in):
    run, path = record_wakers("--", *PROMPT, python("system"), WORKLOADS / "wakers/gil.py", held_in)
    queue = sleeps(run.stacks, "look_up", "[waiting for the GIL]")
    holder, innocent = (f"{name} (gil.py)_[j]" for name in ("rebuild_index", "write_log"))
    assert_holder_found(queue, path, holder, innocent, figure)


@pytest.mark.statistical
def test_the_last_turn_with_the_gil_goes_to_the_function_that_releases_it(figure):
    run, path = record_wakers("--", *PROMPT, python("system"), WORKLOADS / "wakers/gil.py", "late")
    queue = sleeps(run.stacks, "look_up", "[waiting for the GIL]")
    holder, next_one = (f"{name} (gil.py)_[j]" for name in ("rebuild_index", "write_log"))
    held, late = share_caused(queue, holder), share_caused(queue, next_one)
    figure(f"{holder} has {held:.1%} of the waiting, and {next_one} {late:.1%}")
    # A turn lasts up to 5 ms, and the loop 40.
    assert late < 5 / 40 and held + late > 0.9
    assert ranking(path, "--threads", "active")[0] == holder


def test_a_timer_is_named_and_the_thread_that_it_interrupts_is_not(causes):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    script = '"$0" storm 100000 & "$0" lock 5; kill $!'
    run, _ = record_wakers("--", *pinned, "sh", "-c", script, causes)
    naps = sleeps(run.stacks, "write_log")
    assert naps.share(lambda stack: [link.mark for link in links_of(stack)] == [TIMER]) == 1
    for stack in naps:
        frames = links_of(stack)[0].frames
        assert all(frame.endswith("_[k]") for frame in frames), stack
        assert re.search("sysvec|irq|interrupt", frames[0]), stack
    assert sleeps(run.stacks, "pool_worker").within("[woken to exit]").total


def test_a_waker_outside_the_targets_gives_no_user_frames(causes):
    with Background(causes, "feed") as outsider:
        run, path = record_wakers("--", "dd", "bs=1", "count=30", stdin=outsider.process.stdout)
    woken = run.stacks.within("[woken by outsider]")
    assert woken.share(lambda stack: "pipe_write" in str(stack)) == 1
    assert all(frame.endswith("_[k]") for stack in woken for frame in links_of(stack)[0].frames)
    assert "outsider (" not in backdraft("report", path, "--group-by", "thread", "--tree").stdout
    inside, _ = record_wakers("--", "sh", "-c", '"$0" feed | head -c 5', causes)
    assert share_caused(sleeps(inside.stacks.thread("head")), "secret_source") > 0.5


def test_a_reply_on_the_loopback_device_is_its_senders(causes):
    run, _ = record_wakers("--", causes, "socket", 5)
    assert share_caused(sleeps(run.stacks, "ask"), "answer") > 0.99


def test_a_long_wait_has_its_waker_throughout_and_is_still_sliced(causes):
    run, path = record_wakers("--", causes, "long")
    waits = sleeps(run.stacks, "endure", "futex")
    assert waits.total > 2_000_000 and share_caused(waits, "relent") == 1
    assert all(stack.matches(*MAIN, "endure", ...) for stack in waits)
    early = backdraft("report", path, "--to", "-0.5s", "--format", "folded").stdout
    assert 0 < sleeps(Stacks.parse(early), "endure").within("relent").total < waits.total


@pytest.mark.statistical
@pytest.mark.unsanitized
def test_sampled_sleeps_have_wakers_without_bias(causes, figure):
    rounds = 8000
    run, _ = record_wakers("--", *PROMPT, causes, "storm", rounds, event="wall")
    assert run.stats["samples"]["taken"] < 3 * rounds
    asking = run.stacks.where(lambda stack: stack.matches(*MAIN, "ask", ...))
    figure(f"{asking.total / int(run.stdout):.1%} of the thread's time")
    assert asking.total == pytest.approx(int(run.stdout), rel=0.1)
    waits = sleeps(asking, "ask")
    much, little = (share_caused(waits, name) for name in ("after_much", "after_little"))
    assert much + little > 0.97
    assert 0.55 < much < 0.85


def test_other_formats_and_the_summaries(causes):
    require("perf", "go")
    files, outputs = every_output()
    run, path = record_wakers(*outputs, "--no-inline", "--", causes, "lock", 5)
    expected = from_folded(files["folded"], suffixes=False)
    assert any("[woken by keeper]" in stack for stack in expected)
    assert from_pprof(files["pb.gz"], "off_cpu", "microseconds") == expected
    assert from_perf_script(files["named.data"], "off-cpu", 1000) == from_folded(files["folded"])
    assert ranking(files["folded"])[0] == "rebuild_index"
    assert re.search(r"Made others wait\n.* rebuild_index", run.stderr)
    assert re.search(r"Hottest functions\n.* pool_worker\n", run.stderr)
    idle = backdraft("report", path, "--threads", "idle", "--format", "folded").stdout
    assert {stack.thread for stack in Stacks.parse(idle).within(SLEEP)} - {"keeper"} == {"pool"}


def test_a_window_keeps_wakers_across_its_copies(causes):
    run, _ = record_wakers("--last", "1s", "--", *PROMPT, causes, "lock", 40)
    queue = sleeps(run.stacks, "look_up")
    assert share_caused(queue, "rebuild_index") > 0.5
    assert not queue.within("write_log").total


def test_wakers_need_an_event_with_waits():
    result = backdraft("record", "--wakers", "-o", scratch_dir() / "a.bdr", "--", "true")
    assert result.returncode and "add the event off-cpu or wall" in result.stderr


@pytest.mark.languages
@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_client_of_postgresql_leads_to_its_backend(figure, transport):
    require("pgbench")
    programs, directory = max(Path("/usr/lib/postgresql").glob("*/bin")), scratch_dir()
    nobody = {"user": "nobody", "cwd": directory}
    data, port = directory / "data", 20000 + os.getpid() % 10000
    subprocess.run([programs / "initdb", "--no-sync", "-D", data], check=True, **nobody)
    address = ("-h", directory if transport == "unix" else "127.0.0.1", "-p", str(port))
    settings = ("-c", "listen_addresses=127.0.0.1", "-c", "fsync=off", "-k", directory, "-p", port)
    pgbench = (programs / "pgbench", *address, "postgres")
    with Background(programs / "postgres", "-D", data, *settings, **nobody) as server:
        ready = [programs / "pg_isready", "-q", *address]
        wait_for(lambda: subprocess.run(ready, **nobody).returncode == 0, "PostgreSQL")
        subprocess.run([*pgbench, "-i"], check=True, **nobody)
        with Background(*pgbench, "-c", 4, "-T", 60, **nobody) as client:
            targets = f"{server.pid},{client.pid}"
            with Recorder("-e", "off-cpu", "--wakers", "-p", targets, "-d", "3s") as recorder:
                run = recorder.finish()
        server.signal(2)
        server.wait()
    waits = sleeps(run.stacks.thread("pgbench"))
    share = waits.share(
        lambda stack: any(
            link.mark == "[woken by postgres]" and "PostgresMain" in link.frames
            for link in links_of(stack)[:1]
        )
    )
    figure(f"{share:.1%} of the client's sleep leads to a backend")
    assert share > 0.9, waits
    assert all("PostgresMain" not in waiter_of(stack) for stack in waits)
