"""A 32-bit process gets its leaf and its kernel frames, and is marked as cut."""

import platform
import subprocess

import pytest

from harness import record
from harness.narrow import assert_leaves_and_kernel_frames, narrow_program

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="an i386 program")


@pytest.mark.parametrize("backend", ["bpf", "perf"])
def test_i386(backend):
    program = narrow_program("i386-linux-gnu")
    try:
        subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this kernel runs no 32-bit programs")
    assert_leaves_and_kernel_frames(record("--backend", backend, "--", program))
