"""Runs the backdraft command, and reads what it wrote."""

import json
import signal
import subprocess
import time
from dataclasses import dataclass, field

from .build import BACKDRAFT, scratch_dir
from .faults import note_exit, require_invariant, require_no_sanitizer_report
from .process import Background, wait_for
from .stacks import Stacks


def backdraft(*args, **options):
    """Runs any subcommand to its end. Keywords go to subprocess.run."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    result = subprocess.run([BACKDRAFT, *map(str, args)], **{**defaults, **options})
    note_exit(BACKDRAFT, result.returncode)
    if isinstance(result.stderr, str):
        require_no_sanitizer_report(result.stderr)
    return result


@dataclass
class Recording:
    """What `record` left. `stacks` and `stats` are None where the file was not written."""

    status: int
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    stacks: Stacks = field(repr=False)
    stats: dict = field(repr=False)

    @classmethod
    def parse(cls, status, stdout, stderr, folded, stats):
        require_no_sanitizer_report(stderr)
        stacks = None if folded is None else Stacks.parse(folded.decode())
        return cls(status, stdout, stderr, stacks, json.loads(stats) if stats else None)

    def check(self):
        """Fails unless the run succeeded, and its ledger closes."""
        require_invariant(self.status == 0, f"exit status {self.status}\n{self.stderr}")
        # The fallback to perf must not hide a program that the verifier refuses.
        fell_back = "; `backdraft doctor` tells what this kernel lacks" in self.stderr
        require_invariant(not fell_back, self.stderr)
        ledger = self.stats["samples"]
        if ledger["taken"] is None:
            assert self.stats["collector"]["backend"] == "perf"
            assert ledger["overwritten"] is None and ledger["overwritten_estimate"] > 0, ledger
            return self
        accounted = ledger["delivered"] + ledger["overwritten"] + ledger["dropped"]
        require_invariant(ledger["taken"] == accounted, f"the ledger does not close: {ledger}")
        return self


class Recorder(Background):
    """`backdraft record` in the background, in a scratch directory of its own.

    `prefix` is a command that runs backdraft, such as ["taskset", "1"]. Other keywords go to
    subprocess.Popen. send() reaches the profiled command's standard input.
    """

    def __init__(self, *args, prefix=(), **options):
        self.directory = scratch_dir()
        self._folded = self.directory / "out.folded"
        self._stats = self.directory / "stats.json"
        argv = [*prefix, BACKDRAFT, "record", "-o", self._folded, "--stats", self._stats, *args]
        with open(self.directory / "stdout", "w") as stdout:
            with open(self.directory / "stderr", "w") as stderr:
                defaults = {"stdout": stdout, "stderr": stderr, "cwd": self.directory}
                super().__init__(*argv, **{**defaults, **options})

    def output(self, stream="stdout"):
        """What has been written so far."""
        return (self.directory / stream).read_text(errors="replace")

    def wait_for_output(self, text, stream="stdout", timeout=30):
        wait_for(lambda: text in self.output(stream) or not self.running(), repr(text), timeout)
        assert text in self.output(stream), self.output("stderr")

    def wait_until_sampling(self):
        """Of a recording with no command. It opens the files of running processes just after."""
        self.wait_for_output("Recording ", "stderr", timeout=60)
        time.sleep(0.2)

    def finish(self, check=True):
        """Closes the command's standard input, and waits for the end."""
        if self.process.stdin:
            self.process.stdin.close()
        status = self.wait()
        files = (
            path.read_bytes() if path.exists() else None for path in (self._folded, self._stats)
        )
        recording = Recording.parse(status, self.output(), self.output("stderr"), *files)
        return recording.check() if check else recording

    def stop(self, check=True):
        """Ends the recording as Ctrl-C does."""
        self.signal(signal.SIGINT)
        return self.finish(check)


def record(*args, check=True, **options):
    with Recorder(*args, **options) as recorder:
        return recorder.finish(check)
