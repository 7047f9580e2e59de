"""Stacks of Ruby, in the form that tests/fuzz/targets/ruby.c describes."""

import struct

STACK_START, FRAME_BYTES = 0x100, 64
ENTRY, NIL, UNDEFINED = 1, 4, 0x24
VM_EXEC, EACH, EXTENSION = 0x1000, 0x3000, 0x9000


def ruby_anchors():
    """A script calls an extension, which calls Array#each, which calls a block."""
    natives = [0x2000, VM_EXEC + 9, EACH + 9, 0x2000, EXTENSION + 9, 0x2000, VM_EXEC + 9, 0xA000]
    frames = [0, ENTRY, EACH, EXTENSION, 0, ENTRY]
    inner, outer = (STACK_START + FRAME_BYTES * i for i in (1, 6))
    stack = bytearray(FRAME_BYTES * len(natives))
    for tag, previous in ((inner, outer), (outer, 0)):
        words = (UNDEFINED, NIL, 0, VM_EXEC, 0, 0, 0, previous)
        struct.pack_into("<8Q", stack, tag - STACK_START, *words)
    for options, flags in ((1, 0), (3, 0), (0, 0), (1, 1)):
        head = struct.pack("<4B4H", options, flags, len(frames), len(natives), inner, NIL, 0, 0)
        yield b"".join(
            [
                head,
                *(struct.pack("<HB", address, FRAME_BYTES) for address in natives),
                struct.pack(f"<{len(frames)}H", *frames),
                stack,
            ]
        )
