"""What backdraft leaves undone, so as to be cheap. The costs themselves are for `make bench`."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import ROOT, Background, Cgroup, compile_workload, record, require, scratch_dir
from harness.agent import Agent
from harness.fallbacks import needs_mapping_hook
from harness.nodejs import nodejs
from harness.receiver import Receiver


def test_libcurl_is_loaded_only_to_push():
    with Cgroup() as cgroup, Receiver("otlp") as receiver:
        for options in (), ("--push", receiver.url):
            with Agent("--cgroup", cgroup.path, *options) as agent:
                assert ("libcurl" in Path(f"/proc/{agent.pid}/maps").read_text()) == bool(options)


def drains_a_second(*command):
    with Background(*command) as program, Agent("-p", program.pid) as agent:
        agent.wait_for_metric("backdraft_samples_delivered_total", 50)
        tasks = Path(f"/proc/{agent.pid}/task").iterdir()
        (status,) = (t / "status" for t in tasks if (t / "comm").read_text() == "bd-capture\n")

        def sleeps():
            return int(re.search(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", status.read_text())[1])

        began, before = time.monotonic(), sleeps()
        time.sleep(3)
        return (sleeps() - before) / (time.monotonic() - began)


@pytest.mark.statistical
@needs_mapping_hook
def test_the_agent_rests_unless_a_runtime_must_be_read_while_it_runs():
    assert drains_a_second(compile_workload("split.c"), 10**9) < 7
    assert drains_a_second(*nodejs("system"), "-e", "for (;;);") > 7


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
