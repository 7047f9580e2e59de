"""The check that includes between folders point one way."""

import subprocess
import sys

import pytest

from harness import ROOT

TREE = {
    "layers.txt": "# From the bottom up.\nuser/low\nuser/high user/high/twin\n",
    "user/low/low.h": "#include <stdio.h>\n",
    "user/high/high.h": '#include "low/low.h"\n#include "high/twin/twin.h"\n',
    "user/high/twin/twin.h": '#include "high/high.h"\n#include "generated.h"\n',
}


def check(directory, changes):
    for name, text in {**TREE, **changes}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    script = ROOT / "scripts/check_layers.py"
    done = subprocess.run([sys.executable, script], cwd=directory, capture_output=True, text=True)
    return done.returncode, done.stderr


def test_includes_of_earlier_lines_and_of_the_same_line_pass(tmp_path):
    assert check(tmp_path, {}) == (0, "")


@pytest.mark.parametrize("header", ['"high/high.h"', '"../high/high.h"', "<high/high.h>"])
def test_an_include_against_the_order_fails(tmp_path, header):
    assert check(tmp_path, {"user/low/low.c": f'#include "low.h"\n#include {header}\n'}) == (
        1,
        "user/low/low.c:2: includes user/high/high.h, whose folder comes later in layers.txt\n",
    )


def test_a_folder_that_is_not_listed_fails(tmp_path):
    assert check(tmp_path, {"user/low/new/new.c": '#include "low/low.h"\n'}) == (
        1,
        "user/low/new: this folder is not listed in layers.txt\n",
    )


def test_a_listed_folder_that_is_gone_fails(tmp_path):
    assert check(tmp_path, {"layers.txt": TREE["layers.txt"] + "user/gone\n"}) == (
        1,
        "layers.txt: user/gone has no sources\n",
    )
