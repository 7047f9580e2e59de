"""What is read from .NET's files and memory, against the runtime's descriptor and its jitdump."""

import functools
import json
import re

import pytest
from harness.dotnets import VERSIONS, framework, read_process, stopped_at_end

# These moved between versions, and the names that they lead to are checked instead.
MOVED = {"Module", "PEImage", "DynamicMethodDesc", "DynamicMetadata", "ReadyToRunInfo"}


def described(version):
    library = (framework(version) / "libcoreclr.so").read_bytes()
    text = re.search(rb'\{"version":0,"baseline":[^\0]*', library)
    return {
        (name, field): value[0] if isinstance(value, list) else value
        for name, fields in (json.loads(text[0])["types"] if text else {}).items()
        for field, value in fields.items()
    }


def without_brackets(text):
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return text


def plain_name(line):
    """A jitdump file has "void [Assembly] Type`1[Argument]::Method(int32)[Tier]"."""
    owner, method = re.search(r" \[[\w. ]+\] (.*?)::(.*?)\(", line).groups()
    return (
        method
        if owner.startswith(("ILStubClass", "dynamicClass"))
        else f"{without_brackets(owner)}.{method}"
    )


@functools.cache
def examine(version):
    with stopped_at_end(version) as (process, lines):
        methods = [
            (start + size // 2, text)
            for start, size, text in lines
            if re.search(r"\)\[\w+\]$", text)
        ]
        return [text for _, text in methods], read_process(process.pid, [at for at, _ in methods])


@pytest.mark.parametrize("version", VERSIONS)
def test_offsets_are_those_of_the_runtime_s_descriptor(version):
    offsets, own = examine(version)[1].offsets, described(version)
    wanted = {key: value for key, value in described("10").items() if key[0] not in MOVED} | own
    compared = offsets.keys() & wanted.keys()
    assert {key: offsets[key] for key in compared} == {key: wanted[key] for key in compared}
    assert len(compared) >= 24 and (version != "10" or compared == offsets.keys())


@pytest.mark.parametrize("version", VERSIONS)
def test_every_method_has_the_name_that_the_runtime_gives_it(version):
    lines, found = examine(version)
    precompiled = 0
    for line, from_file, from_memory in zip(lines, found.from_file, found.from_memory, strict=True):
        assert from_memory == plain_name(line), line
        if line.endswith("[PreJIT]"):
            assert from_file == from_memory, line
            precompiled += 1
    assert precompiled >= 500 and len(lines) - precompiled >= 50
