"""Files that the profiler cannot read in time."""

import contextlib
import os
from pathlib import Path

import pytest

from .build import compile_workload, scratch_dir
from .process import Background
from .puppet import plugin


@contextlib.contextmanager
def slow_file_system():
    """The server, its directory, and a prefix for commands that are to be served at once.

    It is mounted in a namespace that ends with it, and ending it releases whoever waits on it.
    """
    if not (os.access("/dev/fuse", os.W_OK) and Path("/usr/include/fuse3").exists()):
        pytest.skip("needs /dev/fuse and libfuse 3: run `sudo make test-deps`")
    server_program = compile_workload("puppet/slow_fs.c", libs=["-lfuse3"])
    directory = scratch_dir()
    with Background("unshare", "--mount", server_program, plugin("gamma"), directory) as server:
        server.expect("mounted")
        as_other = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        yield server, directory, ["nsenter", "--mount", "--target", server.pid, *as_other]
