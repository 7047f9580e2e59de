"""Mount namespaces that end with their test."""

import contextlib
import shlex
import subprocess

from .process import Background

# The sources of mappings that a running profiler has, as prefixes for its command line.
SOURCES = {"default": [], "perf": ["env", "BACKDRAFT_MAPPINGS=perf"]}


class Namespace:
    """`enter` is a prefix for commands that are to run in it."""

    def __init__(self, pid):
        self.enter = ["nsenter", "--mount", "--target", str(pid)]

    def run(self, script):
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)


@contextlib.contextmanager
def mount_namespace():
    with Background("unshare", "--mount", "sh", "-c", "echo ready; exec cat") as holder:
        holder.expect("ready")
        yield Namespace(holder.pid)


def shell(*commands):
    """A command line that runs each of `commands`, a string or a list, and stops at a failure."""
    lines = (it if isinstance(it, str) else shlex.join(map(str, it)) for it in commands)
    return ["sh", "-ec", "\n".join(lines)]
