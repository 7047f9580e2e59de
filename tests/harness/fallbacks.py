"""The fallbacks for old kernels: forcing them, and what must hold with them."""

import os
import re
from pathlib import Path

import pytest

from .build import BACKDRAFT, compile_workload
from .stacks import MAIN

# As Linux 5.10 has it. On a newer kernel, the compatible object takes its mappings from perf.
FORCED = ["env", "BACKDRAFT_BPF=compatible", "BACKDRAFT_LOOKUP=thread"]


def has_mapping_hook():
    types = Path("/sys/kernel/btf/vmlinux")
    if "BACKDRAFT_MAPPINGS" in os.environ or not types.exists():
        return False
    names = types.read_bytes()
    if b"btf_trace_ma_write" in names:
        return "BACKDRAFT_BPF" not in os.environ
    return b"__vma_link_list" in names


needs_mapping_hook = pytest.mark.skipif(
    not has_mapping_hook(), reason="needs BPF's records of mappings, and perf's are in use"
)
# What `--stats` calls the BPF backend in this run.
BPF_BACKEND = "bpf-compatible" if os.environ.get("BACKDRAFT_BPF") == "compatible" else "bpf"


def fallbacks_row(run):
    """The doctor's verdict on the fallbacks, and the cost of each. `run` takes a command line."""
    output = run(BACKDRAFT, "doctor").stdout
    assert re.search(r"^ok +self-test", output, re.M), output
    verdict, text = re.search(r"^(\w+) +fallbacks +(.*)", output, re.M).groups()
    return verdict, dict(part.partition(": ")[::2] for part in text.split("; "))


def check_deep_stack_with_the_largest_limit(record):
    """The verifier follows a turn of the copy for each record that the limit allows."""
    flags = "-fno-builtin", "-fno-stack-clash-protection"
    program = compile_workload("unwind/shapes.c", "unwind/by_hand.S", flags=flags)
    options = "--no-inline", "-F", 250, "--stack-limit", "16M", "--buffer-size", "32M"
    run = record(*options, "--", program, "large")
    assert run.stats["collector"]["backend"] == "bpf-compatible"
    run.stacks.assert_true_stack(*MAIN, "large", "burn", samples=10)
