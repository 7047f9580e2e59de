"""Hardware trace from the PMUs of tests/vm/pmu/, whose packets say which thread made them."""

import functools
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .build import ROOT, require, scratch_dir
from .command import Recording, backdraft
from .faults import require_invariant
from .guest import fetch, fetch_kernel

WRITTEN = "/sys/module/test_pmu/parameters/written"
FULL = "/sys/module/test_pmu/parameters/full"

# The module's packets, spelled out here so that no test relies on backdraft's decoder.
SPE = re.compile(
    rb"\xb0.{8}(?:\x65.{4})?[\x49\x4a].\x52..\x99..\x98..\xb2(.{8})(?:\xb1.{8})?(?:\x71.{8}|\x01)",
    re.S,
)
PT = re.compile(rb"(?:\x02\x82){8}\x19.{7}\x99\x01\x02\x43(.{6})\x02\x23\xd1.{8}\xdd.{8}\x01", re.S)
SMALLEST_PACKET = 30


@functools.cache
def build_module(kernel):
    """The path of test_pmu.ko for a guest's kernel. It is never loaded anywhere else."""
    require("make", "gcc-12")
    directory = fetch_kernel(kernel)
    fetch("fetch-headers", directory)

    headers = Path(f"{directory.resolve()}.headers")
    source = shutil.copytree(ROOT / "tests/vm/pmu", scratch_dir() / "pmu")
    make = ["make", "-C", headers / "common", f"O={headers / 'build'}", f"M={source}"]
    make += ["CC=gcc-12", "KCFLAGS=-Werror", "PAHOLE=true", "cmd_btf_ko=", "modules"]
    # The variables of the make that runs the tests mean something else to the kernel's.
    result = subprocess.run(make, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    assert result.returncode == 0, result.stdout + result.stderr
    return source / "test_pmu.ko"


def makers(stream):
    """The tid in each whole packet of some bytes."""
    spe = [int.from_bytes(field, "little") >> 32 for field in SPE.findall(stream)]
    return spe + [int.from_bytes(field, "little") >> 26 for field in PT.findall(stream)]


def is_all_packets(stream):
    return not PT.sub(b"", SPE.sub(b"", stream))


@dataclass
class Thread:
    name: str
    size: int
    chunks: int


@dataclass
class Trace:
    run: Recording
    path: Path
    made: int  # the bytes of packets, as the module counted them

    @classmethod
    def record(cls, guest, *args, backend="perf", prefix=()):
        """As guest.record(). It fails unless the ledger of bytes closes.

        Trace is taken in the same way beside either backend, and perf's starts sooner in a guest.
        """
        path = scratch_dir() / "trace.bdr"
        options = ("-o", path, "--no-dwarf", "--backend", backend)
        run = guest.record(*options, *args, before=f"echo 0 >{WRITTEN}", prefix=prefix)
        trace = cls(run, path, sum(map(int, guest.shell(f"cat {WRITTEN}").stdout.split())))
        parts = ("attributed", "unattributed", "padding", "overwritten")
        print(f"{args}\n{trace.made} bytes made, {trace.ledger}\n{run.stderr}")
        accounted = sum(trace.ledger[part] for part in parts)
        require_invariant(trace.ledger["written"] == accounted, trace.ledger)
        return trace

    @property
    def ledger(self):
        return self.run.stats["aux"]

    def report(self, *args, **options):
        result = backdraft("report", self.path, *args, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def export(self):
        path = scratch_dir() / "perf.data"
        self.report("-o", path)
        return path

    def threads(self, *filters):
        """What `report --aux` lists, by tid; None is what has no thread."""
        row = r"(?m)^ *([\d,]+) +\S+% +([\d,]+) +(?:\d+|-) +(\d+|-)  (.*)$"
        return {
            None if tid == "-" else int(tid): Thread(name, _number(size), _number(chunks))
            for size, chunks, tid, name in re.findall(row, self.report("--aux", *filters))
        }

    def stream(self, tid):
        return self.report("--aux-extract", "unattributed" if tid is None else tid, text=False)

    def judge(self):
        """How many packets went to their thread, and (at most) to none. None went to another."""
        right = unattributed = 0
        for tid, thread in self.threads().items():
            stream = self.stream(tid)
            require_invariant(len(stream) == thread.size, thread)
            if tid is None:
                unattributed = -(-len(stream) // SMALLEST_PACKET)
                continue
            tids = makers(stream)
            require_invariant(set(tids) <= {tid}, f"{tid} has the packets of {set(tids)}")
            right += len(tids)
        return right, unattributed


def _number(text):
    return int(text.replace(",", ""))
