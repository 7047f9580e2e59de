"""A Go program of a kilobyte or two. The smallest that Go itself links has over a megabyte."""

import struct

from harness.bdr import _deltas, _encode

from .image import BASE, CODE, DATA, DYNAMIC, LOAD, START, image

FUNCTION_BYTES = 32
# The unwinder knows the runtime's by name.
FUNCTIONS = ["main.outer", "main.Sum[go.shape.int]"] + [
    f"runtime.{name}"
    for name in "goexit systemstack mcall morestack asmcgocall cgocallback sigtramp".split()
]
TOP_FRAME, SP_WRITE, ASSEMBLY = 1, 2, 4


def _by_pc(*runs):
    """From (value, length) pairs."""
    changes = _deltas([value + 1 for value, _ in runs])
    return (
        _encode(n for change, (_, length) in zip(changes, runs) for n in (change, length)) + b"\0"
    )


def _padded(part):
    return part + bytes(-len(part) % 8)


def _function_table(start_lines):
    """The table, and the inline tree that its first function has."""
    names = _encode([*FUNCTIONS, "main.inner"])
    tables = [[(0, 4), (24, 28)], [(0, 32)], [(10, 8), (20, 24)], [(-1, 8), (0, 24)]]
    values, at = b"\0", []
    for runs in tables:
        at.append(len(values))
        values += _by_pc(*runs)
    index, records = b"", b""
    for number, name in enumerate(FUNCTIONS):
        entry, special = number * FUNCTION_BYTES, name.startswith("runtime.")
        flags = special * (ASSEMBLY | (TOP_FRAME if "goexit" in name else SP_WRITE))
        index += struct.pack("<II", entry, 8 * len(FUNCTIONS) + 8 + len(records))
        records += struct.pack("<II8x5I", entry, names.index(name.encode()), *at[:3], 3, 0)
        records += struct.pack("<I", 9) * start_lines + bytes([number * special, flags, 0, 4])
        inlined = (at[3], 0) if number == 0 else (0, 2**32 - 1)
        records += struct.pack("<8xI12xI", *inlined)
    index += struct.pack("<II", len(FUNCTIONS) * FUNCTION_BYTES, 0)
    parts = [_padded(part) for part in (names, bytes(4), b"/src/main.go\0", values)]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(5)]
    magic = 0xFFFFFFF0 + start_lines
    header = struct.pack("<IHBB8Q", magic, 0, 1, 8, len(FUNCTIONS), 1, 0, *offsets)
    call = struct.pack("<II", names.index(b"main.inner"), 4)
    tree = bytes(4) + call + bytes(4) if start_lines else bytes(12) + call
    return _padded(header + b"".join(parts) + index + records), _padded(tree)


def _program(start_lines, relocated):
    table, tree = _function_table(start_lines)
    # push %rbp; mov %rsp, %rbp; sub $16, %rsp; calls; add $16, %rsp; pop %rbp; ret
    body = bytes.fromhex("55 4889e5 4883ec10" + "e800000000" * 3 + "4883c410 5d c3 cccccc")
    text = body * len(FUNCTIONS)
    text_at = START
    table_at = text_at + len(text)
    tree_at = table_at + len(table)
    module_at = tree_at + len(tree)
    pointers = {0: table_at, 1: table_at + 72, 22: text_at, 40: tree_at}
    words = [BASE + pointers[n] if n in pointers and not relocated else 0 for n in range(48)]
    relocations = b"".join(
        struct.pack("<3Q", BASE + module_at + 8 * word, 8, BASE + to)
        for word, to in pointers.items()
    )
    relocations_at = module_at + 8 * len(words)
    dynamic = struct.pack("<6Q", 7, BASE + relocations_at, 8, len(relocations), 0, 0)
    data = table + tree + struct.pack("<48Q", *words) + (relocations + dynamic) * relocated
    dynamic_at = table_at + len(data) - len(dynamic)
    segments = [(LOAD, CODE, text_at, len(text)), (LOAD, DATA, table_at, len(data))]
    return image(text + data, *segments, *[(DYNAMIC, DATA, dynamic_at, len(dynamic))] * relocated)


def go_table():
    for start_lines, relocated in ((True, False), (False, False), (True, True)):
        yield _program(start_lines, relocated)
