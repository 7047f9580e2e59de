"""The profilers, each behind `run(command, rate)`. Each samples only what the benchmark started."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BACKDRAFT, BUILD, Background, Cgroup, compile_workload, scratch_dir, wait_for

CPUS = len(os.sched_getaffinity(0))
# Nothing is downloaded, and a small environment keeps the workloads' stacks as small as they say.
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin", "LC_ALL": "C"}
# In place of a rate: a sample at each page fault.
EACH_FAULT = 0


class ToolFailed(Exception):
    pass


def program(source, *flags, libs=()):
    return compile_workload(Path(__file__).parent / source, flags=flags, libs=libs)


def pinned(*command):
    """Always on the same CPU, which leaves the others to the tool."""
    return ("taskset", "-c", max(os.sched_getaffinity(0)), *command)


def words(command):
    return [str(word) for word in command]


@dataclass
class Run:
    """The tool's own costs leave the command's out. Times are in seconds."""

    output: str = ""  # the command's
    began: float = 0  # by time.monotonic()
    ended: float = 0
    cpu: float = 0
    peak_bytes: int = 0
    stored_bytes: int = 0
    samples: int = 0
    lost: int = 0
    folded: bytes = b""  # backdraft's


class Tool:
    """As it stands, this is no profiler at all."""

    name = "no profiler"

    def wrap(self, command, rate, directory):
        return command

    def name_stacks(self, run, directory):
        """What it takes, after the command has ended, to come to named stacks."""

    def count(self, run, directory):
        """Fills in the samples and the bytes. This is not timed."""

    @contextlib.contextmanager
    def aimed(self, command):
        yield command

    def run(self, command, rate, named=False, apart=True):
        """With `apart` the command is orphaned, so that wait4() counts the tool alone."""
        directory, run = scratch_dir(), Run()
        try:
            with self.aimed(command) if apart else contextlib.nullcontext(command) as command:
                if apart:
                    job = f"({shlex.join(words(command))} 3>&1 >output || touch failed) &"
                    (directory / "job").write_text(f"({job}) | cat\n")
                    command = ("/bin/sh", "job")
                run.began = time.monotonic()
                self.spend(run, self.wrap(command, rate, directory), directory, "printed")
            if named:
                self.name_stacks(run, directory)
            run.ended = time.monotonic()
            if (directory / "failed").exists():
                raise ToolFailed(f"the command failed: {(directory / 'log').read_text()}")
            run.output = (directory / "output").read_text() if apart else ""
            self.count(run, directory)
            return run
        finally:
            shutil.rmtree(directory)

    def spend(self, run, command, directory, output=os.devnull):
        # A child's peak memory starts at its parent's, so a small program stands between.
        command = words(("time", "-f", "%M", "-o", "peak", *command))
        with open(directory / output, "w") as stdout, open(directory / "log", "w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": log}
            process = subprocess.Popen(command, cwd=directory, env=ENVIRONMENT, **streams)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise ToolFailed(f"{self.name}: {(directory / 'log').read_text().strip()}")
        run.cpu += usage.ru_utime + usage.ru_stime
        run.peak_bytes = max(run.peak_bytes, 1024 * int((directory / "peak").read_text()))


class Backdraft(Tool):
    name = "backdraft"

    def __init__(self, outputs=("profile.bdr", "profile.folded")):
        self.options = [f"--output={name}" for name in outputs]

    def wrap(self, command, rate, directory):
        event = ("-F", rate) if rate else ("-e", "page-faults", "-c", 1, "--buffer-size=8M")
        options = ("-q", "--backend=bpf", "--stats=stats", *event, *self.options)
        return (BACKDRAFT, "record", *options, "--", *command)

    def count(self, run, directory):
        ledger = json.loads((directory / "stats").read_text())["samples"]
        run.samples, run.lost = ledger["delivered"], ledger["overwritten"] + ledger["dropped"]
        run.stored_bytes = (directory / "profile.bdr").stat().st_size
        with contextlib.suppress(FileNotFoundError):
            run.folded = (directory / "profile.folded").read_bytes()


class Perf(Tool):
    """It is spared build ids and inlined functions, and has as much ring as backdraft has."""

    def __init__(self, name="perf", *options):
        self.name, self.options = name, options

    def record(self, rate):
        ring = "1M" if 0 < rate <= 250 else "8M" if 0 < rate <= 2500 else "16M"
        event = ("-e", "cpu-clock", "-F", rate) if rate else ("-e", "page-faults", "-c", 1)
        options = ("-q", "-N", "-B", "--no-bpf-event", *event, "-m", ring)
        return ("perf", "record", *options, *self.options)

    def wrap(self, command, rate, directory):
        return (*self.record(rate), "-o", "perf.data", "--", *command)

    def name_stacks(self, run, directory):
        self.spend(run, ("perf", "script", "--no-inline", "-i", "perf.data"), directory)

    def count(self, run, directory):
        command = ("perf", "report", "--stats", "-i", directory / "perf.data")
        text = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT).stdout
        counts = {kind: int(count) for kind, count in re.findall(r"(\w+) events: +(\d+)", text)}
        run.samples = counts.get("SAMPLE", 0)
        # Newer kernels add the periods that the timer skipped, even if no ring ever filled.
        run.lost = counts.get("LOST_SAMPLES", 0) if "LOST" in counts else 0
        run.stored_bytes = (directory / "perf.data").stat().st_size


def perf_copying(size):
    return Perf("perf dwarf", f"--call-graph=dwarf,{size}")


class Bpftrace(Tool):
    """Counts stacks in the kernel, by frame pointers."""

    name = "bpftrace"
    cgroup = None

    @staticmethod
    def script(rate, condition):
        return f"profile:hz:{rate} /{condition}/ {{ @[comm, kstack, ustack] = count(); }}"

    @contextlib.contextmanager
    def aimed(self, command):
        with Cgroup() as self.cgroup:
            yield self.cgroup.wrap(*command)
        self.cgroup = None

    def wrap(self, command, rate, directory):
        target = f"cgroup == {self.cgroup.path.stat().st_ino}" if self.cgroup else "pid == cpid"
        return ("bpftrace", "-e", self.script(rate, target), "-c", " ".join(words(command)))

    def count(self, run, directory):
        text = (directory / "printed").read_text(errors="replace")
        run.samples = sum(map(int, re.findall(r"\]: (\d+)$", text, re.M)))
        run.stored_bytes = len(text)


class Bcc(Tool):
    """BCC's `profile`, in its libbpf form. It follows one process, and so serves few rows."""

    name = "BCC profile"
    ROOT = BUILD / "peers" / "bcc"

    def run(self, command, rate, named=False, apart=True):
        loader = next(self.ROOT.glob("usr/lib/*-linux-gnu/ld-linux*"), None)
        if not loader:
            raise ToolFailed(f"{self.name}: not in {self.ROOT}")
        tool = (loader, "--library-path", loader.parent, self.ROOT / "usr/sbin/profile-libbpf")
        with Background("sh", "-c", 'read _; exec "$@"', "sh", *command, env=ENVIRONMENT) as job:
            options = ("-f", "-F", rate, "-p", job.pid)
            with Background(*tool, *options, stderr=subprocess.STDOUT) as profile:
                wait_for(lambda: not profile.running() or self.attached(profile), "BCC to attach")
                job.send()
                output = job.process.stdout.read()
                profile.signal(signal.SIGINT)
                printed = profile.process.stdout.read()
                if profile.wait():
                    raise ToolFailed(f"{self.name}: {printed.strip()}")
        return Run(output, samples=sum(map(int, re.findall(r" (\d+)$", printed, re.M))))

    @staticmethod
    def attached(profile):
        with contextlib.suppress(OSError):
            links = [os.readlink(fd) for fd in Path(f"/proc/{profile.pid}/fd").iterdir()]
            return links.count("anon_inode:[perf_event]") >= os.cpu_count()
        return False


ALONE, OURS, BPFTRACE, BCC = Tool(), Backdraft(), Bpftrace(), Bcc()
PERF_BARE, PERF_G, PERF_DWARF = Perf("perf, no stack"), Perf("perf -g", "-g"), perf_copying(8192)
