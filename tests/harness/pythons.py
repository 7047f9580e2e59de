"""The CPython builds that tests run, and the layouts that backdraft has for them.

A build is "system", a version from conda-forge ("3.14t" is free-threaded), one of DEBIAN, or
"other" for the program that BACKDRAFT_TEST_PYTHON names. A mode from MODES may follow a plus sign.
"""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from .build import BUILD, ROOT, scratch_dir
from .command import record
from .languages import versions
from .stacks import MAIN

CONDA = [*(f"3.{minor}" for minor in range(9, 16)), "3.13t", "3.14t"]
# Debian unstable's have the tail-calling interpreter.
DEBIAN = ["debian3.14", "debian3.15"]
MODES = {
    "": ([], []),
    "jit": (["PYTHON_JIT=1"], []),
    "perf": ([], ["-X", "perf"]),
    "perf_jit": ([], ["-X", "perf_jit"]),
}


def builds(quick, more=()):
    """Runs a test with each build. Only `make test-languages` runs it with those in `more`."""
    others = dict.fromkeys(build for build in more if build not in quick)
    return pytest.mark.parametrize("build", versions(quick, others))


RARER = ["3.13t", *DEBIAN, "other"]
USUAL = ["system", *(build for build in CONDA if build not in RARER)]
every_python = builds(USUAL, RARER)

JITS = ["3.13+jit", "3.14+jit", "3.15+jit"]
DEBIAN_JITS = [f"{build}+jit" for build in DEBIAN]
WITH_JITDUMP = ["3.13", "3.14", "3.15", "3.14t", *RARER]
IN_MODES = [
    *JITS,
    *DEBIAN_JITS,
    *(f"{build}+perf" for build in ("3.12", *WITH_JITDUMP)),
    *(f"{build}+perf_jit" for build in WITH_JITDUMP),
]


def python(build):
    """The path of the build's program. Skips if it is missing."""
    name = build.partition("+")[0]
    path, remedy = ROOT / f".tools/python{name}/bin/python3", "`make test-deps` installs it"
    if name == "system":
        path = Path("/usr/bin/python3")
    elif name in DEBIAN:
        path = BUILD / "debian-python/usr/bin" / name.replace("debian", "python")
        remedy = "`make test-languages` unpacks it"
    elif name == "other":
        path = Path(os.environ.get("BACKDRAFT_TEST_PYTHON", "/nonexistent"))
        remedy = "BACKDRAFT_TEST_PYTHON names it, such as one for musl"
    if not path.exists():
        pytest.skip(f"needs Python {name}: {remedy}")
    return path


def command(build):
    """The words that start the build in its mode."""
    name, _, mode = build.partition("+")
    variables, flags = MODES[mode]
    loader = []
    if name in DEBIAN:
        libraries = next(python(build).parents[1].glob("lib/*-linux-gnu"))
        loader = [next(libraries.glob("ld-linux*")), "--library-path", libraries]
    return [*(["env", *variables] if variables else []), *loader, python(build), *flags]


def record_python(build, *arguments, options=()):
    """Records the build. It removes the files that the modes for perf leave in /tmp."""
    if "+perf" not in build:
        return record(*options, "--", *command(build), *arguments)
    pid_file = scratch_dir() / "pid"
    telling_pid = ("sh", "-c", 'echo $$ >"$0"; exec "$@"', pid_file)
    run = record(*options, "--", *telling_pid, *command(build), *arguments)
    for name in ("perf-{}.map", "jit-{}.dump"):
        Path("/tmp", name.format(int(pid_file.read_text()))).unlink(missing_ok=True)
    return run


@functools.cache
def config(build, name):
    """A variable of the build's sysconfig."""
    code = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return subprocess.check_output([*command(build), "-c", code], text=True).strip()


def minor(build):
    return int(config(build, "py_version_short").split(".")[1])


def read_layout(path):
    """The fields of struct python_layout for the interpreter in a file, or why it has none."""
    tool = subprocess.run([BUILD / "tests/tools/python_layout", path], stdout=subprocess.PIPE)
    if tool.returncode:
        return tool.stdout.decode()
    header = (ROOT / "bpf/runtimes/python/layout.h").read_text()
    fields = re.findall(r"__u16 (.*);", re.search(r"python_layout {.*?};", header, re.S)[0])
    return dict(zip(", ".join(fields).split(", "), map(int, tool.stdout.split()), strict=True))


@functools.cache
def is_library(build):
    """Whether the interpreter is in libpython, and not in the program."""
    return isinstance(read_layout(python(build)), str)


def start(build):
    """The frames outside the main thread's Python ones. The interpreter's own are left out."""
    return MAIN if is_library(build) else MAIN[:-1]


@functools.cache
def layout(build):
    library = Path(config(build, "LIBDIR"), config(build, "INSTSONAME"))
    return read_layout(library if is_library(build) else python(build))
