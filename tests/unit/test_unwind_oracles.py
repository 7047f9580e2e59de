"""The unwinder against three judges: the true stack at every instruction, libdwfl and libdw."""

import platform
import subprocess

import pytest

from harness import WORKLOADS, compile_workload, lacks, require
from harness.oracles import judge

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

NO_TABLES = "-fno-asynchronous-unwind-tables"


@pytest.mark.parametrize(
    "command",
    [
        "gcc -fuse-ld=bfd -Wl,-z,lazy",
        "gcc -static",
        f"gcc -static {NO_TABLES} -fno-omit-frame-pointer",
        f"gcc -static {NO_TABLES} -g -gz -fstack-clash-protection",
        "musl-gcc",
        f"musl-gcc -static {NO_TABLES} -O0",
        f"musl-gcc -static {NO_TABLES} -Os -fcf-protection",
        f"clang -fuse-ld=lld {NO_TABLES}",
        "gcc -fuse-ld=mold",
    ],
)
def test_no_instruction_gets_a_wrong_caller(command):
    cc, *flags = command.split()
    require(*(f"ld.{flag.split('=')[1]}" for flag in flags if flag.startswith("-fuse-ld")))
    counts, differences = judge(
        "check_steps", compile_workload("unwind/tour.c", flags=flags, cc=cc)
    )
    assert counts["status"] == 0 and counts["steps"] > 10000
    assert counts["wrong"] == 0, differences
    # musl has thunks that show no sign of being a function.
    assert counts["cut"] <= (counts["steps"] / 500 if cc == "musl-gcc" else 0), differences


def test_a_table_without_rules_is_believed_only_of_code_that_leaves_the_stack_alone():
    counts, differences = judge("check_steps", compile_workload("unwind/no_rules.S"))
    assert counts["status"] == 0 and counts["steps"] > 10000
    assert counts["wrong"] == counts["cut"] == 0, differences


def test_libdwfl_agrees_at_random_instants_of_a_compiler():
    source = WORKLOADS / "unwind" / "tour.c"
    compiler = ["gcc", "-O2", "-D_GNU_SOURCE", f"-I{WORKLOADS}", "-S", "-o", "-", source]
    counts, differences = judge("check_libdw", 1, 200, *compiler)
    assert counts["frames"] > 1000
    assert counts["whole"] >= 199 and counts["same"] >= 190, differences
    assert counts["shorter"] == 0, differences


@pytest.mark.parametrize("library", ["ld-linux-x86-64.so.2", "libc.so.6", "libcrypto.so.3"])
def test_every_row_of_a_real_library_is_read_as_libdw_reads_it(library):
    found = subprocess.run(["gcc", f"-print-file-name={library}"], capture_output=True, text=True)
    if "/" not in found.stdout:
        lacks(library)
    counts, differences = judge("check_rows", 200, found.stdout.strip())
    assert counts["instructions"] > 20000
    assert counts["rejected"] == counts["different"] == 0, differences
    # With the tables hidden, the code alone gives nearly all of the same rows.
    assert counts["wrong"] <= counts["inferences"] / 100, differences
    assert counts["unknown"] <= counts["inferences"] / 10, differences
