"""Files that are cut, corrupt, huge or rewritten cost names, and nothing else."""

import lzma
import os
import random
import string
import struct

import pytest
from harness import compile_workload, scratch_dir
from harness.binaries import (
    call_site,
    copy,
    cxx_shop,
    go_shop,
    layers,
    sections,
    stripped,
    through_dwz,
    with_mini_debug_info,
    without_section_headers,
)
from harness.symbols import functions, run, sample_addresses, symbolize

# More for a long run: BACKDRAFT_MUTANTS=20000.
MUTANTS = int(os.environ.get("BACKDRAFT_MUTANTS", 200))
BATCH = 50
AWKWARD = [0, 1, 0x7F, 0x80, 0xFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


def compressed(program):
    result = copy(program)
    run("objcopy", "--compress-debug-sections=zstd", result)
    return result


# Each gives the file to damage, and the one that tells where its functions are.
SUBJECTS = {
    "gcc-5": lambda: (layers("-g"),) * 2,
    "gcc-4": lambda: (layers("-gdwarf-4"),) * 2,
    "clang": lambda: (cxx_shop("-gdwarf-5", cc="clang++"),) * 2,
    "dwz": lambda: (through_dwz(layers("-g"), scratch_dir(), "common.debug"), layers("-g")),
    "zstd": lambda: (compressed(layers("-g")), layers("-g")),
    "mini": lambda: (with_mini_debug_info(layers("-g")), layers("-g")),
    "headless": lambda: (without_section_headers(layers()), layers()),
    "go": lambda: (stripped(go_shop("system")), go_shop("system")),
}


def regions_that_are_read(program):
    size = program.stat().st_size
    unread = (".text", ".rodata", ".bss", ".noptrbss", ".debug_loc", ".debug_loclists")
    parts = [part[1:] for name, part in sections(program).items() if name not in unread]
    parts += [(0, 1024), (0, 2048), (size - 2500, 2500)]
    return [(start, length) for start, length in parts if length and start + length <= size]


def mutate(image, regions, chance):
    image = bytearray(image)
    start, length = chance.choices(regions, [length**0.5 for _, length in regions])[0]
    for _ in range(chance.choice([1, 2, 8, 1 + length // 200])):
        at, width = start + chance.randrange(length), chance.choice([1, 1, 2, 4, 8])
        number = chance.choice([chance.choice(AWKWARD), chance.getrandbits(64), image[at] + 1])
        image[at : at + width] = struct.pack("<Q", number)[:width]
    return image


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("subject", SUBJECTS)
def test_mutants_end_with_at_most_one_warning(subject):
    program, original = SUBJECTS[subject]()
    image, regions = program.read_bytes(), regions_that_are_read(program)
    addresses = sample_addresses(original, 40) + [
        part[0] + 16 for part in sections(original).values()
    ]
    addresses += [symbol.start + 1 for symbol in functions(original)[:20]]
    directory = copy(program).parent if subject != "dwz" else program.parent
    paths = [directory / f"mutant{number}" for number in range(BATCH)]
    (whole, _), changed = symbolize(addresses, program), 0
    for batch in range(MUTANTS // BATCH):
        chance = random.Random(batch)
        for path in paths:
            path.write_bytes(mutate(image, regions, chance))
        answers, warnings = symbolize(addresses, *paths)
        assert len(answers) == BATCH * len(addresses)
        assert len({warning.split(": ")[1] for warning in warnings}) == len(warnings)
        changed += answers != whole * BATCH
    assert changed, "no mutation reached anything that is read"


def test_a_file_cut_anywhere_gives_a_warning_and_no_wrong_name():
    program = layers("-g")
    image, addresses = program.read_bytes(), [symbol.start for symbol in functions(program)]
    paths = []
    for size in range(0, len(image), 499):
        paths.append(program.with_name(f"cut{size}"))
        paths[-1].write_bytes(image[:size])
    whole, _ = symbolize(addresses, program)
    answers, warnings = symbolize(addresses, *paths)
    assert len(warnings) == len(paths)
    for lines, true in zip(answers, whole * len(paths)):
        assert not lines or lines[-1].name == true[-1].name


@pytest.mark.parametrize("command", ["cp {other} {program}", "truncate -s 100 {program}"])
def test_a_file_rewritten_while_it_is_open_gives_only_its_old_names(command):
    program, other = layers("-g"), layers("-g", "-O0", "-Dinner=wrong", "-Douter=wrong2")
    os.utime(program, (1, 1))
    address = call_site(program, "leaf")
    command = command.format(program=program, other=other)
    (lines,), warnings = symbolize([address], "--then", command, program)
    assert [line.name for line in lines] in (["outer"], ["inner", "middle", "outer"])
    assert len(warnings) == 1 and "rewritten" in warnings[0]


def test_a_file_deleted_while_it_is_open_keeps_its_names():
    program = layers("-g")
    (lines,), warnings = symbolize([call_site(program, "leaf")], "--then", f"rm {program}", program)
    assert ([line.name for line in lines], warnings) == (["inner", "middle", "outer"], [])


def set_section_size(program, name, size):
    image = bytearray(program.read_bytes())
    _, offset, old_size = sections(program)[name]
    struct.pack_into("<Q", image, image.rindex(struct.pack("<QQ", offset, old_size)) + 8, size)
    program.write_bytes(image)


def names_within_memory(address, program):
    limit = ["prlimit", f"--as={60 << 20}", f"--cpu={20}"]
    (lines,), warnings = symbolize([address], program, prefix=limit)
    assert len(warnings) == 1
    return [line.name for line in lines]


@pytest.mark.unsanitized
@pytest.mark.parametrize("size", [24 * 20_000_000, 24 << 35])
@pytest.mark.parametrize("name", [".symtab", ".strtab", ".debug_info"])
def test_a_sparse_giant_takes_no_memory(name, size):
    program = layers("-g")
    address = call_site(program, "leaf")
    set_section_size(program, name, size)
    os.truncate(program, 1 << 40)
    assert names_within_memory(address, program)[-1] == "outer"


@pytest.mark.unsanitized
def test_a_compression_bomb_takes_no_memory():
    program = stripped(layers())
    bomb = program.with_name("bomb")
    bomb.write_bytes(lzma.compress(bytes(1 << 26), preset=0))
    run("objcopy", f"--add-section=.gnu_debugdata={bomb}", program)
    assert names_within_memory(call_site(layers(), "leaf"), program) == ["outer"]


def test_many_files_leak_no_descriptors():
    program = through_dwz(layers("-g"), scratch_dir(), "common.debug")
    address = call_site(program, "leaf")
    answers, warnings = symbolize([address], *[program] * 200, prefix=["prlimit", "--nofile=16"])
    assert warnings == [] and all(len(lines) == 3 for lines in answers)


def rust_name_that_doubles(times):
    digits, name, previous = (
        string.digits + string.ascii_lowercase + string.ascii_uppercase,
        "INvC1a1fTuuE",
        8,
    )
    for _ in range(times):
        reference = "B" + "".join(digits[digit] for digit in divmod(previous - 1, 62)) + "_"
        previous, name = len(name), f"{name}T{reference}{reference}E"
    return f"_R{name}E"


def test_a_file_that_makes_every_address_slow_is_given_up_on():
    (
        inlined,
        name,
    ) = "extern inline __attribute__((always_inline, gnu_inline)) void", rust_name_that_doubles(30)
    text = f'{inlined} f0(void) {{ __asm__ volatile(".skip 2000"); }}\n'
    for depth in range(1, 200):
        text += f'{inlined} f{depth}(void) __asm__("{name}.{depth}");\n'
        text += f'{inlined} f{depth}(void) {{ f{depth - 1}(); __asm__ volatile("nop"); }}\n'
    source = scratch_dir() / "slow.c"
    source.write_text(text + "int main(void) { f199(); }")
    program = compile_workload(source, flags=["-g"])
    (start,) = (symbol.start for symbol in functions(program) if symbol.name == "main")
    answers, warnings = symbolize(range(start, start + 2000), program)
    assert len(answers[0]) > 190 and [line.name for line in answers[-1]] == ["main"]
    assert len(warnings) == 1 and "too long" in warnings[0]
