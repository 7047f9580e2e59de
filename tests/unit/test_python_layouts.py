"""What backdraft knows of each CPython version agrees with that version itself."""

import itertools
import json
import random
import re
import subprocess

import pytest

from harness import BUILD, ROOT, WORKLOADS, require, scratch_dir
from harness.arm64 import GCC
from harness.pythons import CONDA, config, every_python, layout, minor, python


def decode(rows):
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    output = subprocess.check_output(BUILD / "tests/tools/python_lines", input=text, text=True)
    return [[int(word) for word in line.split()] for line in output.splitlines()]


# Debian's headers of Python are for one architecture.
@pytest.mark.parametrize(
    ("build", "machine"), [("system", "native"), *itertools.product(CONDA, ["native", "arm64"])]
)
def test_offsets_are_those_of_the_headers(build, machine):
    compiler, emulator = (
        ([GCC, "-static"], ["qemu-aarch64"]) if machine == "arm64" else (["gcc"], [])
    )
    require(compiler[0], *emulator)
    program = scratch_dir() / "layout"
    source = WORKLOADS / "python/layout.c.in"
    include = config(build, "INCLUDEPY")
    subprocess.run([*compiler, "-w", "-I", include, "-x", "c", source, "-o", program], check=True)
    lines = subprocess.check_output([*emulator, program], text=True).splitlines()
    true = {name: int(value) for name, value in map(str.split, lines)}

    assert layout(build) == {name: true[name] for name in true if name.islower()}
    constants = dict(
        re.findall(r"#define (\w+) (\d+)\n", (ROOT / "bpf/runtimes/python/walk.h").read_text())
    )
    if emulator:
        # Only larger mutexes lie at the GIL's end, and its waiters are on a condition before them.
        assert true.pop("PYTHON_GIL_BYTES") >= int(constants["PYTHON_GIL_BYTES"])
    for name in filter(str.isupper, true):
        assert int(constants[name]) == true[name], name


@every_python
def test_every_instruction_gets_the_line_that_cpython_gives_it(build):
    output = subprocess.check_output([python(build), WORKLOADS / "python/line_tables.py"])
    functions = [json.loads(line) for line in output.splitlines()]
    functions = [function for function in functions if function[1]]
    assert len(functions) > 300

    found = decode([minor(build), first, table, *at] for first, table, at, _ in functions)
    assert found == [lines for *_, lines in functions]


def test_noise_for_a_table_gives_some_line_or_none():
    rng = random.Random(7)
    positions = [-(2**63), -3, -1, 0, 1, 40, 999, 2**63 - 1]
    rows = [
        [rng.randrange(8, 16), first, rng.randbytes(rng.randrange(200)).hex(), *positions]
        for first in (-(2**31), 0, 1, 2**31 - 1) * 500
    ]
    for lines in decode(rows):
        assert lines[:2] == [0, 0] and all(0 <= line < 2**31 for line in lines)
