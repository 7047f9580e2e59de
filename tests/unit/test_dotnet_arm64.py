""".NET's unwind information for arm64, as LLVM encodes it, against what the instructions do."""

import struct
import subprocess

import pytest
from harness import BUILD, require, scratch_dir

ORACLE = BUILD / "tests/oracles/arm64/check_xdata"
SP, FP = 31, 29
# Each step of a prologue is a directive, the bytes that it takes, and the registers that it stores
# with their place above the stack pointer. The JIT compiler makes frames of these shapes.
FRAMES = {
    "leaf": [],
    "small": [
        ("save_fplr_x 32", 32, (29, 30), 0),
        ("save_regp x19, 16", 0, (19, 20), 16),
        ("set_fp", 0, (), 0),
    ],
    "outgoing arguments": [
        ("stackalloc 96", 96, (), 0),
        ("save_fplr 16", 0, (29, 30), 16),
        ("save_regp x19, 48", 0, (19, 20), 48),
        ("save_next", 0, (21, 22), 64),
        ("save_reg x23, 80", 0, (23,), 80),
        ("add_fp 16", 0, (), 16),
    ],
    "large": [
        ("save_r19r20_x 48", 48, (19, 20), 0),
        ("save_next", 0, (21, 22), 16),
        ("save_fregp d8, 32", 0, (), 0),
        ("stackalloc 4000", 4000, (), 0),
        ("nop", 0, (), 0),
        ("stackalloc 65536", 65536, (), 0),
        ("save_fplr 0", 0, (29, 30), 0),
        ("set_fp", 0, (), 0),
    ],
    "record on top": [
        ("save_fregp_x d8, 64", 64, (), 0),
        ("save_regp x25, 32", 0, (25, 26), 32),
        ("save_fplr 48", 0, (29, 30), 48),
        ("add_fp 48", 0, (), 48),
        ("stackalloc 1024", 1024, (), 0),
    ],
    "handler": [
        ("save_reg_x x19, 16", 16, (19,), 0),
        ("save_regp_x x21, 16", 16, (21, 22), 0),
        ("save_fplr_x 48", 48, (29, 30), 0),
    ],
}


def row_after(steps):
    """The CFA's register and offset, and each saved register's place, once these steps have run."""
    depth, cfa, saved = 0, None, {}
    for directive, taken, registers, at in steps:
        depth += taken
        saved |= {number: at + 8 * i - depth for i, number in enumerate(registers)}
        if directive.startswith(("set_fp", "add_fp")):
            cfa = (FP, depth - at)
    return [*(cfa or (SP, depth)), *(each for pair in sorted(saved.items()) for each in pair)]


@pytest.mark.parametrize("epilogues", [1, 2])
@pytest.mark.parametrize("frame", FRAMES)
def test_every_instruction_has_its_true_row(frame, epilogues):
    require("clang")
    steps, folder = FRAMES[frame], scratch_dir()
    prologue = [f"nop\n.seh_{directive}" for directive, *_ in steps]
    rows = [row_after(steps[:done]) for done in range(len(steps))]
    # A function with a handler is never given the packed form.
    lines = ["f:", ".seh_proc f", ".seh_handler f, @except", *prologue, ".seh_endprologue"]
    for _ in range(epilogues):
        lines += ["nop", ".seh_startepilogue", *reversed(prologue), ".seh_endepilogue", "ret"]
        rows += [row_after(steps), *(row_after(steps[:n]) for n in range(len(steps), -1, -1))]
    (folder / "f.s").write_text("\n".join([*lines, ".seh_endproc\n"]))
    subprocess.run(["clang", "--target=aarch64-windows", "-c", "f.s"], cwd=folder, check=True)
    coff = (folder / "f.o").read_bytes()
    size, at = struct.unpack_from("<II", coff, coff.index(b".xdata\0\0") + 16)
    output = subprocess.check_output([ORACLE], input=coff[at : at + size])
    assert [list(map(int, line.split())) for line in output.splitlines()] == rows
