"""Files that the profiler cannot read in time."""

import contextlib
import os
from pathlib import Path

import pytest

from .build import compile_workload, lacks, scratch_dir
from .command import Recorder
from .process import Background
from .puppet import plugin, program, puppet


def require_fuse():
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this machine offers no /dev/fuse")
    if not Path("/usr/include/fuse3").exists():
        lacks("libfuse 3")


@contextlib.contextmanager
def slow_file_system():
    """The server, its directory, and a prefix for commands that are to be served at once.

    It is mounted in a namespace that ends with it, and ending it releases whoever waits on it.
    """
    require_fuse()
    server_program = compile_workload("puppet/slow_fs.c", libs=["-lfuse3"])
    directory = scratch_dir()
    with Background("unshare", "--mount", server_program, plugin("gamma"), directory) as server:
        server.expect("mounted")
        as_other = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        yield server, directory, ["nsenter", "--mount", "--target", server.pid, *as_other]


@contextlib.contextmanager
def stalled_recording(files, options=("--buffer-size", "1M"), milliseconds=300):
    """A recording that has met slow files, and then more samples than its rings hold."""
    with slow_file_system() as (server, directory, enter):
        each = milliseconds / files
        slow = " ".join(f"load {directory}/{number} spin {each}" for number in range(files))
        healthy = f"fork [ exec [ {program('omega')} spin 2500 ] ] join"
        argv = puppet(f"{slow} {healthy} say spun listen")
        with Recorder(*options, "--", *enter, *argv) as recorder:
            try:
                recorder.wait_for_output("spun")
                server.expect("stalled")
                yield server, recorder
            finally:
                server.kill()
