"""What backdraft knows of each CPython version agrees with that version itself."""

import itertools
import json
import random
import re
import struct
import subprocess

import pytest

from harness import BUILD, ROOT, WORKLOADS, require, scratch_dir
from harness.arm64 import GCC
from harness.binaries import sections
from harness.pythons import CONDA, command, config, every_python, layout, minor, python, read_layout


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

    expected = {**dict.fromkeys(layout(build), 0), **{n: true[n] for n in true if n.islower()}}
    if minor(build) < 11:
        # No header has these. The live test of threads' names depends on them.
        expected.update(keys_count=32, keys_indices=40)
    assert layout(build) == expected
    sources = "".join(path.read_text() for path in (ROOT / "bpf/runtimes/python").iterdir())
    constants = dict(re.findall(r"#define (\w+) (\d+)\b", sources))
    if emulator:
        # glibc's mutexes are larger there. The conditions still lie within the size that is
        # taken, and only musl, whose sizes are the same, needs the place of the second one.
        assert true.pop("PYTHON_GIL_BYTES") >= int(constants["PYTHON_GIL_BYTES"])
        del true["PYTHON_GIL_SWITCH_CONDITION"]
    for name in filter(str.isupper, true):
        assert int(constants[name]) == true[name], name


def with_table(build, changes):
    """The layout of a copy of the build in which some words of _Py_DebugOffsets are changed."""
    contents = bytearray(python(build).read_bytes())
    table = sections(python(build))[".PyRuntime"][1]
    for word, value in changes.items():
        struct.pack_into("<Q", contents, table + 8 * word, value)
    copy = scratch_dir() / "python"
    copy.write_bytes(contents)
    return read_layout(copy)


def test_offsets_come_from_the_interpreter_s_own_table():
    thread_id = 27
    assert with_table("3.14", {thread_id: 200}) == {**layout("3.14"), "thread_id": 200}


@pytest.mark.parametrize(
    "changes",
    [{0: 0}, {1: 0x030D00F0}, {2: 2}, {27: 2**40}, {27: 9000}, {32: 9}, {39: 999, 42: 400}],
    ids="cookie version flag huge outside astride beyond_buffer".split(),
)
def test_a_crafted_table_is_refused(changes):
    assert "its table of offsets is not that of a release" in with_table("3.14", changes)


@every_python
def test_every_instruction_gets_the_line_that_cpython_gives_it(build):
    output = subprocess.check_output([*command(build), WORKLOADS / "python/line_tables.py"])
    functions = [json.loads(line) for line in output.splitlines()]
    functions = [function for function in functions if function[1]]
    assert len(functions) > 300

    found = decode([minor(build), first, table, *at] for first, table, at, _ in functions)
    assert found == [lines for *_, lines in functions]


def test_noise_for_a_table_gives_some_line_or_none():
    rng = random.Random(7)
    positions = [-(2**63), -3, -1, 0, 1, 40, 999, 2**63 - 1]
    rows = [
        [rng.randrange(8, 17), first, rng.randbytes(rng.randrange(200)).hex(), *positions]
        for first in (-(2**31), 0, 1, 2**31 - 1) * 500
    ]
    for lines in decode(rows):
        assert lines[:2] == [0, 0] and all(0 <= line < 2**31 for line in lines)
