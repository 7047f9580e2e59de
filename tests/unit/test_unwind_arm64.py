"""The arm64 unwinder, built for this machine, against the true stack and against gcc's tables."""

import pytest

from harness.arm64 import LIBRARIES, assert_every_step_is_true
from harness.oracles import judge


@pytest.mark.timeout(900)
@pytest.mark.unsanitized
def test_no_instruction_gets_a_wrong_caller():
    """Signed return addresses and no tables, over a C library that has them."""
    flags = "-fno-asynchronous-unwind-tables -fno-unwind-tables -mbranch-protection=pac-ret+leaf"
    assert_every_step_is_true(f"gcc -static {flags}")


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6"])
def test_the_code_alone_gives_the_rows_of_a_real_library(library):
    if not (LIBRARIES / library).exists():
        pytest.skip(f"needs {LIBRARIES / library}: run `sudo make test-deps`")
    counts, differences = judge("arm64/check_rows", 10, LIBRARIES / library)
    assert counts["instructions"] > 100000 and counts["inferences"] > 10000
    assert counts["rejected"] == counts["wrong"] == counts["spoiled"] == 0, differences
    assert counts["unknown"] <= counts["inferences"] / 10
