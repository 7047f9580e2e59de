"""Lines and inlined frames, from DWARF and from Go's own table, with LLVM's as the oracle."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, compile_workload, lacks, scratch_dir
from harness.binaries import (
    GO,
    LINKERS,
    SOURCES,
    build_id_path,
    call_site,
    copy,
    cxx_shop,
    go_shop,
    layers,
    rust_shop,
    stripped,
    through_dwz,
    without_section_headers,
)
from harness.symbols import compare_with_llvm, functions, run, sample_addresses, symbolize

TOP_FRAME, ASSEMBLY = 1, 4


def assert_agrees_with_llvm(program, reference=None, count=1500):
    reference = reference or program
    addresses = sample_addresses(reference, count)
    answers, warnings = symbolize(addresses, program)
    assert warnings == []
    assert compare_with_llvm(addresses, answers, reference) == {}
    assert any(len(lines) > 1 and lines[0].line for lines in answers)


def names_at_call(program, callee, *options):
    (lines,), _ = symbolize([call_site(program, callee)], *options, program)
    return [line.name for line in lines]


def assert_true_lines(program, original=None):
    source = SOURCES / "layers.c"
    text = source.read_text().splitlines()
    (lines,), warnings = symbolize([call_site(original or program, "leaf")], program)
    assert warnings == []
    assert [(line.name, line.file, text[line.line - 1].split("/* ")[-1]) for line in lines] == [
        ("inner", str(source), "calls leaf */"),
        ("middle", str(source), "calls inner */"),
        ("outer", str(source), "calls middle */"),
    ]


@pytest.mark.parametrize("flag", ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-flto"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_lines_and_inlined_frames_are_the_sources(cc, flag):
    assert_true_lines(layers("-g", flag, cc=cc, linker="lld" if cc == "clang" else "bfd"))


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-g -ffunction-sections -O3"])
@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_cxx_agrees_with_llvm(cc, flags):
    assert_agrees_with_llvm(cxx_shop(*flags.split(), cc=cc))


@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust_agrees_with_llvm(mangling):
    assert_agrees_with_llvm(rust_shop(mangling))


def test_the_c_library_agrees_with_llvm():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").strip())
    debug = build_id_path(Path("/usr/lib/debug"), libc)
    if not debug.exists():
        lacks("the C library's debug package")
    assert_agrees_with_llvm(libc, debug)


def test_the_oracle_sees_a_difference():
    program = layers("-g")
    address = call_site(program, "leaf")
    ((inner, middle, outer),), _ = symbolize([address], program)
    faults = {
        "unnamed": [],
        "depth": [inner, outer],
        "function": [inner, middle, outer._replace(system_name="main")],
        "inlined name": [inner._replace(name="winner", system_name="winner"), middle, outer],
        "line": [inner, middle._replace(line=1), outer],
        "file": [inner._replace(file="other.c"), middle, outer],
    }
    for kind, lines in faults.items():
        assert list(compare_with_llvm([address], [lines], program)) == [kind]


def test_what_gcc_leaves_unmangled_still_has_its_scopes():
    program = cxx_shop("-gdwarf-5")
    names = names_at_call(program, r"_ZN12_GLOBAL__N_1\w+")
    assert names[0] == "(anonymous namespace)::Till::ring"
    assert names[1].startswith("shop::Cart::total::{lambda") and names[1].endswith("::operator()")
    assert names[2:] == ["shop::Cart::total"]


def test_without_dwarf_there_are_only_real_functions():
    assert names_at_call(layers("-g"), "leaf", "--no-dwarf") == ["outer"]


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("linker", LINKERS)
def test_discarded_code_names_nothing(linker, version):
    flags = ["-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}", version]
    layers(linker=linker)  # skips without the linker
    program = compile_workload("symbols/layers.c", flags=flags)
    symbols = {symbol.name: symbol for symbol in functions(program)}
    assert "discarded" not in symbols
    assert_true_lines(program)
    answers, _ = symbolize(range(0x8000), program)
    assert "discarded" not in {line.name for lines in answers for line in lines}
    assert [line.line for line in answers[symbols["_start"].start + 4]] == [0]


def test_units_that_the_index_leaves_out():
    indexed = compile_workload("split.c", flags=["-g", "-c", "-Dmain=other"], name="split.o")
    program = layers("-g", str(indexed), cc="clang")
    assert_true_lines(program)
    assert_agrees_with_llvm(program)


@pytest.mark.parametrize("method", ["zlib-gabi", "zlib-gnu", "zstd"])
def test_compressed_sections(method):
    original = cxx_shop("-gdwarf-5")
    program = copy(original)
    run("objcopy", f"--compress-debug-sections={method}", program)
    assert program.stat().st_size < original.stat().st_size
    assert_agrees_with_llvm(program, original)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_dwz(version):
    original = cxx_shop(version)
    program = through_dwz(original, scratch_dir(), "common.debug")
    addresses = sample_addresses(original, 1500)
    assert symbolize(addresses, program) == symbolize(addresses, original)

    (program.parent / "common.debug").unlink()
    answers, warnings = symbolize(addresses, program)
    assert len(warnings) == 1 and "common.debug" in warnings[0]
    for lines, whole in zip(answers, symbolize(addresses, original)[0]):
        assert lines[-1].name == whole[-1].name
        assert [line.line for line in lines] == [line.line for line in whole[-len(lines) :]]


def test_split_dwarf_gives_lines_and_opens_nothing():
    program = compile_workload("symbols/layers.c", flags=["-g", "-gsplit-dwarf"])
    (unit,) = program.parent.glob("*.dwo")
    unit.unlink()
    os.mkfifo(unit)
    ((line,),), warnings = symbolize([call_site(program, "leaf")], program)
    assert (line.name, line.file, warnings) == ("outer", str(SOURCES / "layers.c"), [])


def go_addresses(program):
    go_only = [symbol for symbol in functions(program) if symbol.name.startswith("runtime.")]
    return [symbol.start + symbol.size * part // 5 for symbol in go_only for part in (1, 3)]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "mode, linker", [("exe", None), ("pie", None), ("exe", "bfd"), ("pie", "bfd"), ("pie", "lld")]
)
@pytest.mark.parametrize("release", GO)
def test_stripped_go_agrees_with_its_dwarf(release, mode, linker):
    original = go_shop(release, mode, linker)
    program = stripped(original)
    addresses = go_addresses(original)
    answers, warnings = symbolize(addresses, program)
    assert warnings == []
    assert symbolize(addresses, without_section_headers(program)) == (answers, [])
    # Go's DWARF leaves out the inlining, and some lines, of the wrappers that its compiler writes.
    written = [pair for pair in zip(addresses, answers) if pair[1][-1].file != "<autogenerated>"]
    assert len(written) > 0.9 * len(addresses)
    assert compare_with_llvm(*zip(*written), original) == {}

    (lines,), _ = symbolize([call_site(original, "main.count")], program)
    assert [line.name for line in lines] == ["main.ring", "main.(*cart[...]).total"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("release", GO)
def test_go_frame_sizes_agree_with_its_unwind_tables(release):
    original = go_shop(release)
    symbols = {symbol.name.removesuffix(".abi0"): symbol for symbol in functions(original)}
    table = run("readelf", "--debug-dump=frames-interp", original)
    sizes = {int(pc, 16): int(cfa) - 8 for pc, cfa in re.findall(r"\n(\w{16}) rsp\+(\d+)", table)}
    text = "".join(f"{pc:x}\n" for pc in sizes)
    output = run(BUILD / "tests/tools/go_functions", stripped(original), input=text)
    rows = {int(pc): tuple(map(int, rest)) for pc, *rest in map(str.split, output.splitlines())}
    # The unwind tables have one more row, at each function's end.
    ends = {symbol.start + symbol.size for symbol in symbols.values()}
    assert len(rows) > 2000 and set(sizes) - set(rows) <= {0, *ends}
    assert all(size == sizes[pc] for pc, (*_, size) in rows.items())

    def flags_and_whether_special(name):
        entry, flags, number, _ = rows[symbols[name].start]
        assert entry == symbols[name].start
        return flags, bool(number)

    assert flags_and_whether_special("main.count") == (0, False)
    assert flags_and_whether_special("runtime.goexit") == (TOP_FRAME | ASSEMBLY, True)
