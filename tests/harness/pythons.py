"""The CPython builds that tests run, and the layouts that backdraft has for them."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from .build import ROOT

CONDA = [f"3.{minor}" for minor in range(9, 15)]
every_python = pytest.mark.parametrize("build", ["system", *CONDA])


def python(build):
    """The path of the system's build, or of one of conda-forge's. Skips if it is missing."""
    path = Path("/usr/bin/python3")
    if build != "system":
        path = ROOT / ".tools" / f"python{build}" / "bin" / "python3"
    if not path.exists():
        pytest.skip(f"needs Python {build}: `make test-deps` installs it where micromamba exists")
    return path


@functools.cache
def config(build, name):
    """A variable of the build's sysconfig."""
    code = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return subprocess.check_output([python(build), "-c", code], text=True).strip()


def minor(build):
    return int(config(build, "py_version_short").split(".")[1])


def layout(build):
    """The build's column in the table of user/runtime/python/python.c."""
    source = (ROOT / "user/runtime/python/python.c").read_text()
    rows = re.findall(r"\.(\w+) += BY_VERSION\((.*)\)", source)
    column = {name: cells.split(",")[int(minor(build)) - 9].strip() for name, cells in rows}
    return {name: int(value) for name, value in column.items() if value != "NONE"}
