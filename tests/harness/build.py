"""Finds the build under test, and compiles workloads."""

import atexit
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BACKDRAFT_BUILD", "build")
BACKDRAFT = BUILD / "backdraft"
WORKLOADS = ROOT / "tests" / "workloads"
SANITIZED = BACKDRAFT.exists() and bool(re.search(rb"__[at]san_init", BACKDRAFT.read_bytes()))
# In a guest, this variable names the serial port that leads to harness.guest.
HOST_PORT = "BACKDRAFT_TEST_HOST"
# scripts/run-tests sets this to a directory that lasts through all of its stages.
CACHE = "BACKDRAFT_TEST_CACHE"


def lacks(tool):
    """Skips the running test for something that could be installed. In CI that fails it."""
    pytest.skip(f"needs {tool}: see `make test-deps` in docs/testing.md")


def require(*programs):
    """Skips the running test unless every program is on PATH."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        lacks(", ".join(missing))


@functools.cache
def run_dir():
    """It holds every scratch_dir(). pytest's own directories are closed to other users."""
    path = Path(tempfile.mkdtemp(prefix="backdraft-test-"))
    path.chmod(0o755)
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def scratch_dir():
    """A new directory that any user can write to. It lasts until the run ends."""
    path = Path(tempfile.mkdtemp(dir=run_dir()))
    path.chmod(0o777)
    return path


def cache_dir(name):
    """A directory for a compiler's cache, which this user's workers and stages of a run share."""
    path = Path(os.environ.get(CACHE) or run_dir()) / f"{name}-{os.geteuid()}"
    path.mkdir(exist_ok=True)
    return path


def _compile_on_host(**request):
    """An emulated compiler is very slow. None outside a guest, and for the guest's own files."""
    line = json.dumps(request, default=str)
    if HOST_PORT not in os.environ or str(run_dir()) in line:
        return None
    with open(os.open(os.environ[HOST_PORT], os.O_RDWR | os.O_NOCTTY), "r+b", 0) as port:
        port.write(f"{line}\n".encode())
        return port.readline().decode().strip()


@functools.cache
def _compile(cc, sources, flags, libs, name):
    require(cc)
    if built := _compile_on_host(cc=cc, sources=sources, flags=flags, libs=libs, name=name):
        return Path(built)
    output = scratch_dir() / name
    command = [cc, "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread", f"-I{WORKLOADS}"]
    command += [*flags, *(WORKLOADS / source for source in sources), *libs, "-o", output]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{' '.join(map(str, command))}\n{result.stderr}"
    output.chmod(0o755)
    return output


def compile_workload(*sources, flags=(), cc="gcc", libs=(), name=None):
    """The path of a program built from `sources`, and named after the first unless `name` says.

    `flags` come after the defaults, so they override them. Tests share the file: copy it before
    changing or deleting it.
    """
    return _compile(cc, sources, tuple(flags), tuple(libs), name or Path(sources[0]).stem)


def compile_library(*sources, flags=(), name=None, **options):
    name = name or f"lib{Path(sources[0]).stem}.so"
    return compile_workload(*sources, flags=("-shared", "-fPIC", *flags), name=name, **options)
