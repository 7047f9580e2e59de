"""The slower builds for the check in tests/unit/test_unwind_arm64.py."""

import pytest

from harness.arm64 import assert_every_step_is_true


@pytest.mark.parametrize(
    "command",
    [
        "gcc -mbranch-protection=standard -Wl,-z,lazy",
        # Before release 15, its tables leave out prologues and epilogues.
        "clang -static -fno-omit-frame-pointer",
    ],
)
def test_no_instruction_gets_a_wrong_caller(command, figure):
    figure(f"{assert_every_step_is_true(command)} instructions")
