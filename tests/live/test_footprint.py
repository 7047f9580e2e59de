"""What backdraft leaves undone, so as to be cheap. The costs themselves are for `make bench`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, Cgroup, record, require, scratch_dir
from harness.agent import Agent
from harness.receiver import Receiver


def test_libcurl_is_loaded_only_to_push():
    with Cgroup() as cgroup, Receiver("otlp") as receiver:
        for options in (), ("--push", receiver.url):
            with Agent("--cgroup", cgroup.path, *options) as agent:
                assert ("libcurl" in Path(f"/proc/{agent.pid}/maps").read_text()) == bool(options)


@pytest.mark.unsanitized
def test_libbpf_reads_the_reduced_btf():
    require("strace")
    log = scratch_dir() / "log"
    record("--", "/bin/true", prefix=["strace", "-D", "-y", "-o", log, "--trace=read"])
    assert "memfd:backdraft-types" in log.read_text()


@pytest.mark.unsanitized
def test_the_benchmark_still_runs():
    require("perf", "time")
    command = (sys.executable, "-B", ROOT / "tests/bench/compare.py", "--quick", "start")
    printed = subprocess.check_output(command, text=True)
    assert len(re.findall(r"^  backdraft +[\d,.]+ ms", printed, re.M)) == 2, printed
    assert len(re.findall(r"^  perf dwarf +[\d,.]+ ms .*×", printed, re.M)) == 2, printed
