"""Being profiled keeps no mount busy, and no deleted file's space."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import MAIN, Recorder, compile_workload, record, scratch_dir, wait_for
from harness.binaries import layers, split
from harness.mounts import SOURCES, mount_namespace, shell
from harness.puppet import SPIN, assert_true, plugin, program, puppet

INLINED = ("outer", "middle_[i]", "inner_[i]", "leaf")


def run_and_unmount(top, files, *argv, source="default", options=(), apart=False):
    """`files` go on a new mount. With `apart`, the profiler is in another mount namespace."""
    with mount_namespace() as namespace:
        namespace.run(f"mount -t tmpfs none {top}; cp {' '.join(map(str, files))} {top}")
        ours, theirs = ([], namespace.enter) if apart else (namespace.enter, [])
        script = shell(argv, ["umount", top])
        return record(*options, "--", *theirs, *script, prefix=[*ours, *SOURCES[source]])


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("source", SOURCES)
def test_a_program(source, apart):
    top, original = scratch_dir(), program("gamma")
    argv = top / original.name, "spin", 400
    run = run_and_unmount(top, [original], *argv, source=source, apart=apart)
    assert_true(run.stacks, "gamma", *SPIN)


def test_a_library():
    top = scratch_dir()
    run = run_and_unmount(top, [plugin("gamma")], *puppet(f"load {top}/libgamma.so spin 400"))
    assert_true(run.stacks, "gamma", *SPIN)


def test_a_program_that_is_too_large_to_be_copied_unasked():
    top, large = scratch_dir(), Path(shutil.copy(program("gamma"), scratch_dir()))
    filler = scratch_dir() / "filler"
    filler.write_bytes(bytes(40 << 20))
    subprocess.run(["objcopy", f"--add-section=.filler={filler}", large], check=True)
    run = run_and_unmount(top, [large], top / large.name, "spin", 800)
    assert_true(run.stacks, "gamma", *SPIN)


@pytest.mark.parametrize("chroot", [False, True])
def test_a_debug_file_and_a_root_directory(chroot):
    top = scratch_dir()
    stripped, debug = split(layers("-g", "-static"), link=True)
    argv = ["chroot", top, f"/{stripped.name}"] if chroot else [top / stripped.name]
    run = run_and_unmount(top, [stripped, debug], *argv, 600)
    run.stacks.assert_true_stack(*MAIN, *INLINED, samples=100)


def test_a_deleted_program_is_let_go_when_it_has_ended():
    path = shutil.copy(compile_workload("files/touchy.c"), scratch_dir())

    def is_held(pid):
        links = []
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(fd))
        return any(link.startswith(path) for link in links)

    with Recorder("--", *shell([path, "unlink", "late"], "echo ended; cat")) as recorder:
        recorder.wait_for_output("ended")
        # An idle file that does no harm is kept for twice as long.
        wait_for(lambda: not is_held(recorder.pid), "the file to be closed", 10)
        recorder.finish().stacks.assert_true_stack(*MAIN, "later", samples=100)


def test_a_program_with_a_uprobe():
    top, original = scratch_dir(), program("gamma")
    path = top / original.name
    options = "-e", f"uprobe:{path}:gamma"
    run = run_and_unmount(top, [original], path, "spin", 1, "spin", 400, options=options)
    assert_true(run.stacks, "gamma", *SPIN, samples=2)


def test_a_root_directory_with_samples_in_the_vdso():
    top, source = scratch_dir(), scratch_dir() / "clocked.c"
    source.write_text(
        "#include <time.h>\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 2) time(0); return 0; }\n"
    )
    clocked = compile_workload(source, flags=["-static"])
    run = run_and_unmount(top, [clocked], "chroot", top, f"/{clocked.name}")
    assert any("vdso" in name for name in run.stacks.names()), run.stacks
