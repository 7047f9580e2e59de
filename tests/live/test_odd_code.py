"""Code that is not where a plain ELF mapping would put it."""

import os
import subprocess

import pytest

from harness import (
    MAIN,
    Background,
    Recorder,
    compile_library,
    compile_workload,
    record,
    scratch_dir,
)
from harness.mounts import SOURCES
from harness.puppet import SPIN, assert_true, plugin, program
from harness.slow_files import require_fuse
from harness.pythons import python

each_source = pytest.mark.parametrize("source", SOURCES)


def odd_code(*flags):
    return compile_workload("files/odd_code.c", flags=["-fno-omit-frame-pointer", *flags])


def assert_most(stacks, *pattern, share=0.9):
    assert stacks.share_exactly(*pattern) >= share, stacks


@pytest.mark.statistical
@each_source
@pytest.mark.parametrize("backing", ["memfd", "file"])
def test_code_that_is_written_through_a_second_mapping(backing, source):
    place = backing if backing == "memfd" else scratch_dir() / "code"
    run = record("--", odd_code(), "jit", place, prefix=SOURCES[source])
    os.unlink(run.stdout.strip())
    for number in range(8):
        assert_most(run.stacks, *MAIN, ..., "call_generated", f"method_{number}_[j]", share=0.08)
    assert "warning" not in run.stderr


@pytest.mark.statistical
@each_source
@pytest.mark.parametrize("backing", ["anonymous", "memfd"])
def test_moved_text(backing, source):
    run = record("--", odd_code(), "moved", backing, prefix=SOURCES[source])
    assert_most(run.stacks, *MAIN, "after_the_move")


@pytest.mark.statistical
@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-fuse-ld=lld"])
def test_text_that_was_moved_before_attaching(flag):
    with Background(odd_code(flag), "moved", "anonymous", "wait") as target:
        target.expect("moved")
        with Recorder("-p", target.pid) as recorder:
            recorder.wait_until_sampling()
            target.send()
            assert_most(recorder.finish().stacks, *MAIN, "after_the_move")


def test_other_code_in_the_place_of_text_does_not_get_its_names():
    stacks = record("--", odd_code(), "impostor", plugin("gamma")).stacks
    assert not {"spin", "gamma"} & set(stacks.names()), stacks
    assert stacks.within("call_generated").total >= 0.9 * stacks.total, stacks


@pytest.mark.statistical
def test_text_that_was_first_seen_half_copied():
    stacks = record("--", odd_code(), "mended", plugin("gamma")).stacks
    assert_true(stacks, "gamma", *MAIN, ..., share=0.9)


@pytest.mark.statistical
@each_source
@pytest.mark.parametrize("outer", ["archive", "program"])
def test_libraries_within_another_file(outer, source):
    contents = b"PK\3\4" if outer == "archive" else program().read_bytes()
    offsets = []
    for name in "gamma", "omega":
        flags = f"-DNAME={name}", "-nostdlib", "-fno-stack-protector", "-Wl,-e,enter"
        contents += bytes(-len(contents) % 65536)
        offsets.append(len(contents))
        contents += compile_library("files/embedded.c", flags=flags).read_bytes()
    bundle = scratch_dir() / "bundle"
    bundle.write_bytes(contents)
    run = record("--", odd_code(), "embedded", bundle, *offsets, prefix=SOURCES[source])
    for name in "gamma", "omega":
        assert_most(run.stacks, *MAIN, "call_embedded", "enter", name, share=0.4)
    assert "warning" not in run.stderr


def record_from_fuse(original, *arguments, source="default", launcher=()):
    require_fuse()
    server_program = compile_workload("files/own_fs.c", libs=["-lfuse3"])
    top = scratch_dir()
    with Background("unshare", "--mount", server_program, original, top, 65534) as server:
        server.expect("mounted")
        enter = ["nsenter", "--mount", "--target", str(server.pid)]
        assert subprocess.run([*enter, "cat", top / "app"], capture_output=True).returncode
        as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        command = [*as_user, *launcher, top / "app", *arguments]
        return record("--", *command, prefix=[*enter, *SOURCES[source]])


@each_source
def test_a_program_on_a_users_own_fuse_mount(source):
    run = record_from_fuse(program("gamma"), "spin", 500, source=source)
    assert_true(run.stacks, "gamma", *SPIN)


def test_a_python_on_a_users_own_fuse_mount():
    script = "import time\ndef burn():\n    while time.process_time() < 0.8: pass\nburn()"
    # Python looks for its library beside the name that it was started by.
    launcher = ["bash", "-c", 'exec -a "$0" "$@"', python("system")]
    run = record_from_fuse(python("system"), "-IS", "-c", script, launcher=launcher)
    assert_most(run.stacks, "_start", ..., "burn (<string>)_[j]", ..., share=0.5)
