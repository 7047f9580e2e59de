"""The library is static, so a function of ours would replace a linked library's of that name."""

import re

from harness import BACKDRAFT, BUILD
from harness.readers import run_reader


def functions(*args):
    return set(re.findall(r"(?m)^\w+ [TWi] (\w+)", run_reader("nm", *args, quiet=False)))


def test_no_function_has_the_name_of_one_in_a_linked_library():
    ours = functions("--extern-only", BUILD / "libbackdraft.a")
    theirs = functions("--dynamic", *re.findall(r"=> (/\S+)", run_reader("ldd", BACKDRAFT)))
    assert "bd_profile_write" in ours and "json_string" in theirs
    assert not ours & theirs
