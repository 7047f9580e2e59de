"""A JVM whose tables cannot be read is named by its perf map, and unwound by frame pointers."""

import os
from pathlib import Path

import pytest

from harness import Background, record, scratch_dir
from harness.java import classes, j, java, unknown_java
from harness.languages import assert_split

pytestmark = [pytest.mark.timeout(300), pytest.mark.statistical]

NAMES = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
KEEP, OMIT = "-XX:+PreserveFramePointer", "-XX:-PreserveFramePointer"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def unknown(*flags, main, release=17):
    fixed = ("-Xbatch", "-XX:-UsePerfData", "-XX:CompileCommand=quiet")
    fixed += (f"-XX:CompileCommand=dontinline,{main}::*", "-cp", classes())
    return (unknown_java(release), *flags, *fixed, main)


def profile(*command):
    """Also removes the perf map."""
    run = record("-F", 1999, "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *command)
    Path(f"/tmp/perf-{run.stdout.split()[0]}.map").unlink(missing_ok=True)
    return run


def said(run):
    return " ".join(run.stderr.split())


def assert_rounds(stacks):
    def frame(name):
        return f"Split.{name}_[j]"

    assert_split(stacks, lambda name: (..., "JavaMain", ..., frame("round"), frame(name)), frame)


def chain(*flags, release=17, arguments=()):
    run = profile(*unknown(*NAMES, *flags, main="Chain", release=release), *arguments)
    spinning = run.stacks.within(*j("Chain.spin"))
    assert spinning.total >= 100, run.stacks
    return spinning, run


def depth(stack):
    """The frames of Chain's methods, compiled or not."""
    return sum(frame.startswith(("Chain.", "Interpreter")) for frame in stack.frames)


def test_a_map_at_exit_gives_names_after_one_notice():
    run = profile(*unknown(*NAMES, KEEP, main="Split"), 1000)
    assert_rounds(run.stacks)
    assert said(run).count("does not describe PcDesc::_scope_decode_offset") == 1
    assert "start it with" not in said(run)


def test_without_flags_the_notice_names_them():
    assert " ".join(NAMES) in said(profile(*unknown(main="Split"), 100))


@pytest.mark.parametrize("flags", [(), (KEEP, OMIT)], ids=["default", "undone"])
def test_without_frame_pointers_it_is_cut_and_told_so(flags):
    spinning, run = chain(*flags)
    assert spinning.share(lambda it: it.whole and depth(it) < 9) == 0, spinning
    assert KEEP in said(run) and "-fasynchronous-unwind-tables" not in said(run)


def test_with_frame_pointers_it_is_whole():
    spinning, _ = chain(OMIT, KEEP)
    assert spinning.share(lambda it: it.whole and depth(it) == 9) >= 0.99, spinning


def test_a_virtual_thread_with_frames_on_the_heap_is_cut():
    spinning, run = chain(KEEP, release=25, arguments=["virtual"])
    # Once it has yielded, its stack holds only the innermost methods.
    assert spinning.share_whole() < 0.1, spinning
    assert "virtual thread" in said(run)


def test_only_a_targeted_jvm_is_asked_and_only_with_the_flag():
    command = unknown(KEEP, main="Split")
    options = {"cwd": scratch_dir(), **NOBODY}
    with Background(*command, **options) as jvm, Background(*command, **options) as bystander:
        files = [Path(f"/tmp/perf-{jvm.pid}.map"), Path(f"/tmp/.java_pid{jvm.pid}")]
        try:
            jvm.expect("ready")
            bystander.expect("ready")
            run = record("-d", "0.5s", "-p", jvm.pid)
            assert "--jvm-attach" in run.stderr and not any(map(os.path.exists, files))

            assert_rounds(record("--jvm-attach", "-F", 9999, "-d", "2s", "-p", jvm.pid).stacks)
            assert files[0].stat().st_uid == 65534 and jvm.running()
            assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()
            assert not Path(f"/tmp/.java_pid{bystander.pid}").exists()
        finally:
            for path in files:
                path.unlink(missing_ok=True)


def test_a_jvm_that_is_read_directly_is_not_asked_and_its_map_is_not_read():
    with Background(*java(17, "Split", flags=(*NAMES, KEEP))) as jvm:
        jvm.expect("ready")
        forged = Path(f"/tmp/perf-{jvm.pid}.map")
        try:
            forged.write_text("1000 7fffffff0000 forged\n")
            run = record("--jvm-attach", "-F", 999, "-d", "0.5s", "-p", jvm.pid)
        finally:
            forged.unlink()
        assert not Path(f"/tmp/.java_pid{jvm.pid}").exists()
    run.stacks.assert_never_named("forged_[j]")
    assert run.stacks.within(*j("Split.round")).total >= 20, run.stacks
