"""The builds of Ruby that tests run, and the layouts that backdraft has for them."""

import functools
import re
import subprocess
from pathlib import Path

from .build import ROOT, lacks
from .languages import installed

CONDA = ["3.1", "3.2", "3.3", "3.4", "4.0"]


def ruby(build):
    """The command for a build, such as "3.4" or "3.4 --yjit". "system" is Debian's stripped one."""
    name, *options = build.split()
    path = Path("/usr/bin/ruby") if name == "system" else installed(f"ruby{name}", "bin/ruby")
    if not path.exists():
        lacks("ruby")
    return [path, *options]


@functools.cache
def evaluate(build, expression):
    code = f"require 'rbconfig'; print({expression})"
    return subprocess.check_output([*ruby(build), "--disable-gems", "-e", code], text=True)


def config(build, name):
    return evaluate(build, f"RbConfig::CONFIG['{name}']")


def library(build):
    return Path(config(build, "libdir"), config(build, "LIBRUBY_SO"))


def release(build):
    return tuple(map(int, evaluate(build, "RUBY_VERSION").split(".")))


def layout(build):
    """The build's column in the table of user/runtime/ruby/ruby.c."""
    source = (ROOT / "user/runtime/ruby/ruby.c").read_text()
    firsts = [tuple(map(int, found)) for found in re.findall(r"\{(\d), (\d), (\d+)\}", source)]
    index = max(i for i, first in enumerate(firsts) if first <= release(build))
    rows = re.findall(r"\.(\w+) += BY_RELEASE\((.*)\)", source)
    column = {name: cells.split(",")[index].strip() for name, cells in rows}
    return {name: int(value) for name, value in column.items() if value != "NONE"}


def constants():
    """The numbers that the walk takes to be the same in all versions."""
    source = "".join(path.read_text() for path in (ROOT / "bpf/runtimes/ruby").glob("*.h"))
    found = re.findall(r"#define (RUBY_\w+) (0x[0-9a-f]+|\d+)\b", source)
    return {name: int(value, 0) for name, value in found}
