"""Control groups of a test's own."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import pytest

from .process import wait_for


def _own_directory(version, controller):
    """Where this process's cgroup is mounted, so that limits set on the test run still hold."""
    wanted = controller if version == 1 else ""
    memberships = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().split())
    own = next((path for _, names, path in memberships if wanted in names.split(",")), None)
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options = line.split()[:4]
        if version == 1:
            matches = kind == "cgroup" and controller in options.split(",")
        else:
            matches = kind == "cgroup2"
        if matches and own and os.access(point + own, os.W_OK):
            return point + own
    hierarchy = f"v1 {controller}" if version == 1 else "v2"
    pytest.skip(f"needs a writable cgroup {hierarchy} hierarchy")


class Cgroup:
    """A new cgroup. Leaving the `with` block kills its processes and removes it.

    Skips the test where the hierarchy is absent. `parent` is another Cgroup.
    """

    def __init__(self, version=2, controller="cpu", parent=None):
        base = parent.path if parent else _own_directory(version, controller)
        self.path = Path(tempfile.mkdtemp(prefix="backdraft-test-", dir=base))
        self.path.chmod(0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        wait_for(self._remove, f"{self.path} to empty")

    def add(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def wrap(self, *argv):
        """A command line that joins the cgroup and then becomes `argv`."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path, *argv]

    def _remove(self):
        for directory, _, _ in os.walk(self.path, topdown=False):
            for pid in map(int, Path(directory, "cgroup.procs").read_text().split()):
                # A member from another pid namespace is listed as 0, which kill() takes as "us".
                if pid > 0:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.rmdir(directory)
        return not self.path.exists()


@contextlib.contextmanager
def limited(controller, v1, v2):
    """A cgroup with these settings, in the hierarchy that has the controller."""
    with open("/proc/self/cgroup") as file:
        is_v1 = any(controller in line.split(":")[1].split(",") for line in file)
    with Cgroup(1 if is_v1 else 2, controller) as cgroup:
        settings = list((v1 if is_v1 else v2).items())
        if not (cgroup.path / settings[0][0]).exists():
            pytest.skip(f"needs the {controller} controller in the cgroups below ours")
        for name, value in settings:
            if (cgroup.path / name).exists():
                (cgroup.path / name).write_text(value)
        yield cgroup


def small_memory():
    v1 = {"memory.limit_in_bytes": "32M", "memory.swappiness": "0"}
    return limited("memory", v1, {"memory.max": "32M", "memory.swap.max": "0"})
