"""A function's name is joined only to its own inlined calls, however its code was folded."""

import pytest

from harness import compile_workload, require
from harness.symbols import functions, symbolize

TWINS = ("verify_all", "draw", "far")
BUILDS = {
    "lld": ("clang", "lld", "-Wl,--icf=all"),
    "gold": ("gcc", "gold", "-fno-ipa-icf", "-Wl,--icf=all"),
    "mold": ("gcc", "mold", "-fno-ipa-icf", "-Wl,--icf=all"),
    "lld-c++": ("clang++", "lld", "-Wl,--icf=all"),
    "gcc-lto": ("gcc", "bfd", "-flto", "-fipa-icf", "-fwhole-program", "-fno-ipa-cp"),
}


def chains(program, *names):
    """The names at each address of these functions, outermost first."""
    symbols = [symbol for symbol in functions(program) if any(n in symbol.name for n in names)]
    addresses = sorted({it.start + offset for it in symbols for offset in range(it.size)})
    answers, _ = symbolize(addresses, program)
    return {tuple(line.name for line in reversed(answer)) for answer in answers}


def build(cc, linker, *flags):
    require(f"ld.{linker}")
    source = "symbols/twins.c"
    common = ("-g", "-ffunction-sections", *(f for f in flags if not f.startswith("-Wl")))
    if cc == "clang++":
        common += ("-D__fill=_fill_impl", "-Dalias(name)=weak")
    second = compile_workload(source, cc=cc, flags=(*common, "-c", "-DSECOND_UNIT"), name="far.o")
    return compile_workload(source, second, cc=cc, flags=(*common, f"-fuse-ld={linker}", *flags))


@pytest.mark.parametrize("kind", BUILDS)
def test_folded_functions_keep_their_own_inlined_calls(kind):
    program = build(*BUILDS[kind])
    starts = {it.start for it in functions(program) if any(name in it.name for name in TWINS)}
    assert len(starts) < len(TWINS), "nothing was folded"
    found = chains(program, *TWINS)
    assert found <= {(name,) for name in TWINS} | {(name, f"{name}_step") for name in TWINS}
    assert any(len(chain) == 2 for chain in found)
    assert len({chain[0] for chain in found}) == len(starts)


def test_a_public_alias_keeps_its_name_and_the_inlined_calls():
    assert ("fill", "__fill_step") in chains(build("gcc", "bfd"), "fill")
