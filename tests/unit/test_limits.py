"""Files past the limits in docs/limits.md are refused within a cap on memory and CPU time."""

import gzip
import re
import struct
import subprocess
import zlib

import pytest
from fuzz.seeds.image import BASE, CODE, DATA, EH_FRAME, LOAD, START, image
from harness import BACKDRAFT, BUILD, SANITIZED, scratch_dir
from harness.bdr import (
    FRAMES,
    NAMES,
    SAMPLES,
    STACKS,
    STRINGS,
    TASKS,
    _checksummed,
    _encode,
    _table,
)
from harness.binaries import call_site, layers, sections
from harness.symbols import run, symbolize

MIB = 1 << 20
# The sanitizers reserve terabytes, and are several times slower.
CAP = ["prlimit", "--cpu=60"] if SANITIZED else ["prlimit", "--cpu=10", f"--as={256 * MIB}"]


def capped(*argv):
    return subprocess.run([*CAP, *argv], capture_output=True, text=True, errors="replace")


def stored(contents):
    path = scratch_dir() / "input"
    path.write_bytes(contents)
    return path


def report(contents):
    return capped(BACKDRAFT, "report", stored(contents), "--no-debuginfod")


def assert_refused(result, words):
    assert result.returncode in (1, 2) and words in result.stderr, result.stderr


def recording(*blocks):
    file = _checksummed(b"\x89BDR\r\n\x1a\n" + struct.pack("<I", 1))
    for number, (kind, payload) in enumerate(blocks):
        fields = (0xB1BD, kind, 0, number, len(payload), zlib.crc32(payload))
        file += _checksummed(struct.pack("<HBBIII", *fields)) + payload
    return file


@pytest.mark.parametrize("start", [b"main;work 1\n", recording()], ids=["folded", "recording"])
def test_gzip_that_expands_a_thousandfold(start):
    filler = gzip.compress((b"#" * 1023 + b"\n") * 1024 * 16)
    assert_refused(report(gzip.compress(start) + filler * 200), "expands to more than")


def deep_lines(count, depth):
    return b"".join(gzip.compress(b"f;" * depth + b"g%d 1\n" % number) for number in range(count))


def test_gzipped_folded_stacks_with_too_many_frames():
    assert_refused(report(deep_lines(200, 500_000)), "expands to more than")


def test_gzipped_folded_stacks_of_deep_recursion_are_read():
    result = report(deep_lines(200, 16_384))
    assert (result.returncode, result.stderr) == (0, "") and re.search(r"Total +200", result.stdout)


def test_a_folded_line_without_end():
    assert_refused(report(b"main;" * MIB), "longer than 2 MiB")


def test_plain_blocks_that_gzip_has_made_small():
    rows = 2_000_000
    samples = _encode([0, rows]) + (_encode([rows]) + bytes(rows)) * 6
    result = report(gzip.compress(recording(*[(SAMPLES, samples)] * 4), 1))
    assert_refused(result, "expands to more than")


def test_a_long_name_that_a_stack_repeats():
    depth, inlined = 6000, 6000
    names = _table(0, 1, [2], [inlined], [2] * inlined, *[[0] * inlined] * 3)
    tables = [
        (STRINGS, _table(1, 1, ["n" * 4000])),
        (FRAMES, _table(1, 1, [1], [0], [2], [0])),
        (NAMES, names),
        (STACKS, _table(0, 1, [0], [0], [], [depth], [2] * depth)),
        (TASKS, _table(0, 1, *[[0]] * 9)),
        (SAMPLES, _table(0, 1, [2], [1], [1], [1], [0], [0])),
    ]
    assert_refused(report(recording(*tables)), "its stacks expand")


def test_a_file_of_settings_without_end():
    assert_refused(capped(BACKDRAFT, "agent", "--check", "--config", "/dev/zero"), "too large")


@pytest.mark.parametrize("count_at", [0x38, 0x3C], ids=["segments", "sections"])
def test_an_elf_file_with_too_many_headers(count_at):
    contents = bytearray(layers().read_bytes())
    struct.pack_into("<H", contents, count_at, 0xFEFF)
    answers, warnings = symbolize([0x1000], stored(contents), prefix=CAP)
    assert answers == [[]] and "too many headers" in warnings[0]


@pytest.mark.unsanitized
def test_a_debug_section_reserves_no_more_than_its_file_justifies():
    program = layers("-g")
    address, status = call_site(program, "leaf"), program.with_name("status")
    run("objcopy", "--compress-debug-sections=zlib", program)
    contents = bytearray(program.read_bytes())
    struct.pack_into("<Q", contents, sections(program)[".debug_info"][1] + 8, 2048 * MIB)
    (lines,), _ = symbolize(
        [address], "--then", f"cat /proc/$PPID/status >{status}", stored(contents)
    )
    assert lines[-1].name == "outer"
    assert int(re.search(r"VmPeak:\s*(\d+)", status.read_text())[1]) * 1024 < 128 * MIB


def addresses_unwound(table_size):
    """Of 24, in a file whose one function has a table of that size. Most of it is a hole."""
    code_size, header_at = 1024, START + 1024
    header = struct.pack("<4BQ", 1, 4, 0xFF, 0xFF, BASE + header_at + 12)
    # The frame is 16 bytes above register 7, and the return address is just under it.
    cie = struct.pack("<II", 16, 0) + bytes.fromhex("01 00 01 78 10 0c 07 10 90 01 00 00")
    fde = struct.pack("<IIQQ", 20 + table_size, len(cie) + 4, BASE + START, code_size)
    tables = header + cie + fde
    segments = [(LOAD, CODE, START, code_size), (EH_FRAME, DATA, header_at, len(header))]
    segments.append((LOAD, DATA, header_at, len(tables) + table_size))
    path = stored(image(bytes(code_size) + tables, *segments))
    with open(path, "ab") as file:
        file.truncate(path.stat().st_size + table_size)
    result = capped(BUILD / "tests/fuzz/replay", "eh_frame", "0", path)
    assert result.returncode == 0, result.stderr
    return int(result.stdout.split("\t")[1])


@pytest.mark.unsanitized
def test_an_unwind_table_that_makes_every_address_slow_is_given_up_on():
    assert addresses_unwound(MIB) == 24
    assert addresses_unwound(30 * MIB) == 8
    assert addresses_unwound(33 * MIB) == 0
