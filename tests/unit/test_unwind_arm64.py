"""The arm64 unwinder, built for this machine, against the true stack and against gcc's tables."""

import pytest

from harness import require
from harness.arm64 import CPU, LIBRARIES, cross_compile
from harness.oracles import judge

BARE = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@pytest.mark.parametrize(
    "command",
    [
        "gcc -mbranch-protection=standard -Wl,-z,lazy",
        f"gcc -static {BARE} -mbranch-protection=pac-ret+leaf",
        # Before release 15, its tables leave out prologues and epilogues.
        "clang -static -fno-omit-frame-pointer",
    ],
)
def test_no_instruction_gets_a_wrong_caller(command):
    require("qemu-aarch64")
    # The emulator's own signal trampoline lies in no file, unlike the kernel's: raise nothing.
    program = cross_compile("unwind/tour.c", command=f"{command} -Draise=abs")
    emulator = ["qemu-aarch64", "-cpu", CPU, "-L", LIBRARIES.parent]
    counts, differences = judge("arm64/check_steps", *emulator, program)
    assert counts["status"] == 0 and counts["steps"] > 10000
    assert counts["wrong"] == counts["cut"] == 0, differences


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6"])
def test_the_code_alone_gives_the_rows_of_a_real_library(library):
    if not (LIBRARIES / library).exists():
        pytest.skip(f"needs {LIBRARIES / library}: run `sudo make test-deps`")
    counts, differences = judge("arm64/check_rows", 10, LIBRARIES / library)
    assert counts["instructions"] > 100000 and counts["inferences"] > 10000
    assert counts["rejected"] == counts["wrong"] == counts["spoiled"] == 0, differences
    assert counts["unknown"] <= counts["inferences"] / 10
