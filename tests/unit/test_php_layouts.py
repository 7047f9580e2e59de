"""What backdraft knows of each PHP version agrees with that version's own headers."""

import re
import subprocess

import pytest

from harness import ROOT, WORKLOADS, require
from harness.languages import versions
from harness.phps import OTHERS, QUICK, include_flags, layout


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("build", versions(QUICK, OTHERS))
def test_offsets_are_those_of_the_headers(build, compiler):
    require(compiler)
    command = [compiler, "-w", "-D_GNU_SOURCE", "-S", "-o", "-", *include_flags(build), "-xc"]
    assembly = subprocess.check_output([*command, WORKLOADS / "php/layout.c.in"], text=True)
    true = {name: int(value) for name, value in re.findall(r'"@(\w+) (\d+)"', assembly)}
    walk = (ROOT / "bpf/runtimes/php/walk.h").read_text()
    constants = {name: int(value, 0) for name, value in re.findall(r"#define (\w+) (\d\w*)", walk)}

    assert true.pop("internal_function_bytes") >= constants.pop("PHP_INTERNAL_FUNCTION_BYTES")
    read = constants.pop("PHP_USER_FUNCTION_BYTES")
    assert true.pop("user_function_bytes") >= read >= true["function_first_line"] + 4
    assert layout(build) == {name: true[name] for name in true if name.islower()}
    for name in filter(str.isupper, true):
        assert constants.pop(name) == true[name], name
    assert set(constants) <= {"PHP_REGISTER_FRAME", "PHP_REGISTER_OPLINE", "PHP_FRAMELESS_OPCODES"}
