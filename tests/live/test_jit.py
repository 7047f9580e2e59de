"""Generated code gets the names that held at the time, from its own process's files alone."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import MAIN, Background, Recorder, backdraft, compile_workload, record, scratch_dir
from harness.container import Node, make_image

UNNAMED = "[jit]_[j]"
LINE = "500000000 40 {}\n"


def generator():
    return compile_workload("jit/generator.c")


def names_under(stacks, caller):
    """The generated frames that `caller` called, all of which must be on true stacks."""
    inside = stacks.within(caller).where(lambda stack: stack.user[-1].endswith("_[j]"))
    assert inside.total >= 50, stacks
    assert inside.share_exactly(*MAIN, caller, ...) >= 0.99, inside
    return {stack.user[-1] for stack in inside if stack.user[-2] == caller}


@contextlib.contextmanager
def running():
    """A generator that awaits orders, and where its perf map goes."""
    with Background(generator(), cwd=scratch_dir()) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        process.expect("ready")
        try:
            yield process, path
        finally:
            path.unlink(missing_ok=True)


def follow(process, *orders, options=(), ends=False):
    with Recorder("--no-inline", *options, "-p", process.pid) as recorder:
        recorder.wait_until_sampling()
        for order in orders:
            if callable(order):
                order()
                continue
            process.send(order)
            process.expect("ready")
        if ends:
            process.process.stdin.close()
            process.wait()
        return recorder.stop()


def profile(*orders, **options):
    with running() as (process, _):
        return follow(process, *orders, **options).stacks


def test_a_map_that_is_written_after_an_exec_names_nothing_before_it():
    orders = "run:0:A", "exec", "map:0:next", "run:0:B"
    run = record("--no-inline", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", generator(), *orders)
    Path(f"/tmp/perf-{run.stdout.strip()}.map").unlink()
    assert names_under(run.stacks, "caller_a") == {UNNAMED}
    assert names_under(run.stacks, "caller_b") == {"next_[j]"}


def test_a_map_is_read_as_it_grows():
    stacks = profile("map:0:first", "run:0:A", "map:1:second", "run:1:B")
    assert names_under(stacks, "caller_a") == {"first_[j]"}
    assert names_under(stacks, "caller_b") == {"second_[j]"}


def test_a_map_that_is_written_at_exit():
    stacks = profile("run:0:A", "pause", "map:0:late", ends=True)
    assert names_under(stacks, "caller_a") == {"late_[j]"}


def test_an_address_reused_in_a_map_never_gets_the_other_name():
    orders = ("map:0:old", "run:0:A", "run:0:A", "pause", "map:0:new", "run:0:B", "run:0:B")
    stacks = profile(*orders)
    assert names_under(stacks, "caller_a") - {UNNAMED} == {"old_[j]"}
    assert names_under(stacks, "caller_b") - {UNNAMED} == {"new_[j]"}


def test_a_late_map_that_contradicts_itself_names_nothing():
    with running() as (process, path):
        both = LINE.format("one") + LINE.format("other")
        run = follow(process, "run:0:A", "pause", lambda: path.write_text(both))
    assert names_under(run.stacks, "caller_a") == {UNNAMED}


@pytest.mark.parametrize("held", [(), ("hold",)], ids=["prompt", "at-exit"])
def test_a_dump_gives_the_name_of_the_time(held):
    orders = ("load:0:old", "load:1:moved", "pause", "run:0:A", "pause", "move:0:1", "run:0:B")
    stacks = profile(*held, *orders, ends=True)
    assert names_under(stacks, "caller_a") == {"old_[j]"}
    assert names_under(stacks, "caller_b") == {"moved_[j]"}


@pytest.mark.statistical
def test_late_names_reach_frames_that_a_window_has_carried():
    """Once a window is full it is copied every two seconds, and more than that follows A."""
    orders = ("run:0:B", *["pause"] * 5, "run:0:A", *["pause"] * 6, "map:0:late")
    with running() as (process, _):
        run = follow(process, *orders, options=("--last", "4s"))
    stacks = run.stacks
    assert "caller_b" not in stacks.names() and run.stats["samples"]["delivered"] > stacks.total
    assert names_under(stacks, "caller_a") == {"late_[j]"}


def test_late_names_reach_a_recording():
    path = scratch_dir() / "out.bdr"
    profile("run:0:A", *["pause"] * 3, "map:0:late", options=("-o", path))
    assert "caller_a;late_[j]" in backdraft("report", path, "-o", "-", "--format=folded").stdout


def elsewhere():
    path = scratch_dir() / "planted"
    path.write_text(LINE.format("planted"))
    return path


def owned_by_another(path):
    path.write_text(LINE.format("planted"))
    os.chown(path, 65534, 65534)


def left_over(path):
    path.write_text(LINE.format("planted"))
    os.utime(path, (1e9, 1e9))


def huge(path):
    path.write_text(LINE.format("planted"))
    os.truncate(path, 1 << 40)


BAD_MAPS = {
    "symlink": (lambda path: path.symlink_to(elsewhere()), "it is a link"),
    "hard-link": (lambda path: os.link(elsewhere(), path), "it is a link"),
    "fifo": (os.mkfifo, "no regular file"),
    "another-user": (owned_by_another, "another user"),
    "stale": (left_over, "older than the process"),
    "huge": (huge, "too large"),
    "endless-line": (lambda path: path.write_text(LINE.format("x" * (3 << 20))), "has a line"),
    "crowded": (
        lambda path: path.write_text("".join(LINE.format(n) for n in range(50000))),
        "too much code",
    ),
    "half-written": (lambda path: path.write_text(LINE.format("planted")[:-3]), None),
    "long-name": (lambda path: path.write_text(LINE.format("x" * 5000)), None),
}


@pytest.mark.parametrize("kind", BAD_MAPS)
def test_a_bad_map_leaves_frames_unnamed(kind):
    plant, warning = BAD_MAPS[kind]
    with running() as (process, path):
        plant(path)
        run = follow(process, "run:0:A")
    assert names_under(run.stacks, "caller_a") == {UNNAMED}
    assert not warning or run.stderr.count(warning) == 1, run.stderr


def image():
    root = make_image(generator())
    (root / "tmp").mkdir()
    return root


def test_two_containers_with_pid_1_keep_their_own_names():
    """Both are gone before the report, and the second writes its map as its last act."""
    with Node() as node:
        one = node.container("one", image=image()).command("map:0:in_one", "pause", "run:0:A")
        two = node.container("two", image=image()).command("pause", "run:0:B", "map:0:in_two")
        with Recorder("--no-inline", "-F", 997, *node.target) as recorder:
            recorder.wait_until_sampling()
            with Background(*one) as first, Background(*two) as second:
                assert first.wait() == second.wait() == 0
            stacks = recorder.stop().stacks
    assert names_under(stacks, "caller_a") == {"in_one_[j]"}
    assert names_under(stacks, "caller_b") == {"in_two_[j]"}


def test_a_private_tmp_that_ends_with_its_process():
    script = 'exec 3<"$0"; mount -t tmpfs tmpfs /tmp; exec /proc/self/fd/3 "$@"'
    command = ("unshare", "--mount", "sh", "-ec", script, generator())
    run = record("--no-inline", "--", *command, "pause", "run:0:A", "map:0:private")
    assert names_under(run.stacks, "caller_a") == {"private_[j]"}
