"""A walk finds a file's thread-local variables, however its code reaches them."""

import platform
import subprocess

import pytest

from harness import BUILD, compile_library

FIXED, OFFSET, MODULE, DESCRIPTOR = range(1, 5)
CALLS, DESCRIPTORS = ("gnu", "gnu2") if platform.machine() == "x86_64" else ("trad", "desc")


def find(*library):
    output = subprocess.check_output([BUILD / "tests/tools/thread_locals", *library], text=True)
    return tuple(map(int, output.split()))


def test_in_a_program():
    assert find() == (FIXED, 0)


@pytest.mark.parametrize(
    "flags, model",
    [
        ("-ftls-model=initial-exec", OFFSET),
        (f"-mtls-dialect={CALLS}", MODULE),
        (f"-mtls-dialect={CALLS} -fvisibility=protected", MODULE),
        (f"-mtls-dialect={DESCRIPTORS}", DESCRIPTOR),
        # The loader has no room for so large a block beside the program's.
        (f"-mtls-dialect={DESCRIPTORS} -DSIZE=100000", DESCRIPTOR),
    ],
)
def test_in_a_library(flags, model):
    assert find(compile_library("thread_locals.c", flags=tuple(flags.split()))) == (model, 0)
