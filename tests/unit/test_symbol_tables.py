"""Names from symbol tables, PLT stubs and the vDSO."""

import ctypes
import re
from pathlib import Path

import pytest
from harness import compile_library, scratch_dir
from harness.binaries import (
    LINKERS,
    copy,
    disassembly,
    layers,
    sections,
    stripped,
    with_mini_debug_info,
    without_section_headers,
)
from harness.symbols import functions, run, symbolize

OWN = {"exported", "leaf", "outer", "discarded", "main"}


def names_at(addresses, program):
    answers, warnings = symbolize(addresses, program)
    assert warnings == []
    return [lines[-1].name if lines else None for lines in answers]


def names_of_functions(program, original):
    """What the first and last byte of each of the workload's functions are called."""
    symbols = [symbol for symbol in functions(original) if symbol.name in OWN]
    first = names_at([symbol.start for symbol in symbols], program)
    assert first == names_at([symbol.start + symbol.size - 1 for symbol in symbols], program)
    return dict(zip((symbol.name for symbol in symbols), first))


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static", "-static-pie"])
@pytest.mark.parametrize("linker", LINKERS)
def test_every_linker_and_kind_of_program(linker, kind):
    if (linker, kind) == ("gold", "-static-pie"):
        pytest.skip("gold cannot link a static PIE")
    program = layers(kind, linker=linker)
    assert names_of_functions(program, program) == {name: name for name in OWN}


@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_musl(kind):
    program = layers(kind, cc="musl-gcc")
    assert names_of_functions(program, program) == {name: name for name in OWN}


@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
def test_a_stripped_function_does_not_take_its_neighbours_name(hashes):
    program = layers(f"-Wl,--hash-style={hashes}")
    expected = {**{name: name for name in OWN}, "leaf": None}
    assert names_of_functions(stripped(program), program) == expected
    assert names_of_functions(without_section_headers(program), program) == expected


def test_mini_debug_info_adds_to_the_exported_names():
    program = layers("-g")
    names = names_of_functions(with_mini_debug_info(program), program)
    assert names == {name: name for name in OWN}


def runs_of_names(library, original):
    """The names in sizeless.s, in steps of four bytes."""
    start = int(re.search(r"(\w+) T described", run("nm", original))[1], 16)
    return " ".join(name or "-" for name in names_at(range(start, start + 144, 4), library))


def test_sizes_labels_aliases_and_jumps():
    library = compile_library("symbols/sizeless.s", flags=["-nostdlib"])
    end = "- " * 4 + "__vdso_jump - - - " + "__vdso_jump " * 4 + "- - - -"
    assert runs_of_names(library, library) == (
        "described " * 4 + "private " * 4 + "bare " * 4 + "neighbour " * 4
    ) + ("sized sized nested sized " + end)

    without_locals = copy(library)
    run("strip", "--discard-all", without_locals)
    for partial in (stripped(library), without_locals):
        assert runs_of_names(partial, library) == (
            "described " * 4 + "- " * 4 + "bare " + "- " * 7 + "sized " * 4 + end
        )


def test_a_table_that_is_large_enough_to_be_compressed():
    """An export that the full table lacks is still found."""
    names = [f"f{number}_{'x' * (number * 37 % 2000)}" for number in range(1500)]
    source = scratch_dir() / "large.s"
    source.write_text(
        "".join(f".globl {it}\n.type {it},%function\n{it}: nop\n.size {it},1\n" for it in names)
    )
    library, lacking = source.with_suffix(".so"), source.with_name("lacking.so")
    run("gcc", "-shared", "-nostdlib", "-Wl,-z,noexecstack", "-o", library, source)
    run("objcopy", "--strip-symbol", names[700], library, lacking)
    starts = {symbol.name: symbol.start for symbol in functions(library)}
    order = names[::2] + names[::-2]
    for file in library, lacking, stripped(library):
        assert names_at([starts[name] for name in order], file) == order


def test_a_32_bit_file():
    library = compile_library("symbols/sizeless.s", flags=["-nostdlib", "-m32"])
    symbols = [symbol for symbol in functions(library) if symbol.name in ("private", "sized")]
    assert names_at([symbol.start for symbol in symbols], library) == ["private", "sized"]


def test_the_c_librarys_aliases():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").strip())
    wanted = ["malloc", "free", "read", "fopen", "pthread_mutex_lock", "__libc_start_main"]
    exports = run("nm", "-D", libc)
    starts = [int(re.search(rf"(\w+) \w {name}@@", exports)[1], 16) for name in wanted]
    assert names_at(starts, libc) == wanted


PLT_KINDS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now"],
    "fixed": ["-no-pie"],
    "guarded": ["-fcf-protection", "-Wl,-z,ibtplt"],
}


@pytest.mark.parametrize("kind", PLT_KINDS)
@pytest.mark.parametrize("linker", LINKERS)
def test_plt_stubs(linker, kind):
    flags = PLT_KINDS[kind]
    if kind == "guarded" and linker == "gold":
        pytest.skip("gold has no stubs for indirect branch tracking")
    if kind == "guarded" and linker == "lld":
        flags = ["-fcf-protection", "-Wl,-z,force-ibt"]
    program = layers(*flags, linker=linker)
    # Not by objdump's own names for stubs: it knows only some linkers'.
    calls = re.findall(r"call +(\w+)", disassembly(program, "--disassemble=main"))
    for offset in (0, 5, 7):
        names = names_at([int(target, 16) + offset for target in calls], stripped(program))
        assert names[::2] == ["strtol@plt", "strlen@plt"]


def test_both_halves_of_a_guarded_stub_but_not_the_header():
    program = layers(*PLT_KINDS["guarded"])
    lazy, guarded = (sections(program)[name] for name in (".plt", ".plt.sec"))
    halves = names_at(range(guarded[0], guarded[0] + guarded[2], 16), program)
    assert names_at(range(lazy[0], lazy[0] + lazy[2], 16), program) == [None, *halves]
    short = layers()
    assert names_at([sections(short)[".plt.got"][0]], short) == ["__cxa_finalize@plt"]


@pytest.mark.parametrize("linker", LINKERS)
def test_stubs_of_indirect_functions_in_a_static_program(linker):
    program = layers("-static", linker=linker)
    calls = re.findall(r"call +(\w+)", disassembly(program, "--disassemble=main"))
    assert names_at([int(calls[2], 16)], program) == ["strlen@plt"]


def test_the_vdso():
    mapping = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text())
    start, end = (int(address, 16) for address in mapping.groups())
    vdso = scratch_dir() / "vdso"
    vdso.write_bytes(ctypes.string_at(start, end - start))
    address = re.search(r"(\w+) T __vdso_clock_gettime\b", run("nm", "-D", vdso))[1]
    assert names_at([int(address, 16)], vdso) == ["__vdso_clock_gettime"]
