"""Background processes that end with the test that started them."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from .faults import note_exit

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root: run `sudo make test`")


def wait_for(condition, what, timeout=30):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.005)
    return value


class Background:
    """A process in a group of its own. Leaving the `with` block kills the group.

    Keywords go to subprocess.Popen. Standard input and output are pipes unless they say otherwise.
    """

    def __init__(self, *argv, **options):
        defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            [str(arg) for arg in argv], start_new_session=True, **{**defaults, **options}
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def send(self, line=""):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def readline(self):
        return self.process.stdout.readline().rstrip("\n")

    def expect(self, line):
        got = self.readline()
        assert got == line, f"{self.process.args[0]} printed {got!r} in place of {line!r}"

    def signal(self, number):
        if self.running():
            os.kill(self.pid, number)
        if number == signal.SIGSTOP:
            wait_for(self._has_stopped, "all its threads to stop")

    def _has_stopped(self):
        """A thread stops only when it next gets a CPU, and until then the others run on."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            files = Path(f"/proc/{self.pid}/task").glob("*/stat")
            return all(file.read_text().rpartition(") ")[2][0] in "TtZ" for file in files)
        return False

    def running(self):
        return self._status(os.WNOHANG) is None

    def wait(self):
        """The exit status, or the negated number of the signal that ended the process."""
        return self._status(0)

    def _status(self, flags):
        if self.process.returncode is not None:
            return self.process.returncode
        # Left unreaped, the process keeps its id, so kill() can never reach a stranger's group.
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | flags)
        if info is None:
            return None
        return info.si_status if info.si_code == os.CLD_EXITED else -info.si_status

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), self.process:
            pass
        note_exit(self.process.args[0], self.process.returncode)
