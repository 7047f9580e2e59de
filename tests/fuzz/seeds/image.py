"""ELF files with nothing in them but their segments."""

import struct

BASE = 0x400000
LOAD, DYNAMIC, EH_FRAME = 1, 2, 0x6474E550
CODE, DATA = 5, 6
# Where the contents begin: after the header, and room for three segments.
START = 64 + 3 * 56


def image(contents, *segments, entry=START, flags=0):
    """A segment is its type, flags, offset and size. Each offset is loaded at BASE plus itself."""
    head = b"\x7fELF\2\1\1" + bytes(9)
    head += struct.pack("<HHIQQQI", 2, 62, 1, BASE + entry, 64, 0, flags)
    head += struct.pack("<6H", 64, 56, len(segments), 64, 0, 0)
    for kind, access, at, size in segments:
        head += struct.pack("<II6Q", kind, access, at, BASE + at, 0, size, size, 8)
    return head.ljust(START, b"\0") + contents
