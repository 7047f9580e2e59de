"""Records of both backends, framed as targets/records.c expects."""

import struct

LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, SAMPLE, MMAP2 = 2, 3, 4, 5, 6, 7, 9, 10
LOST_SAMPLES, KSYMBOL, CGROUP = 13, 17, 19
USER, EXEC = 2, 1 << 13
STACK = 0x7FFC00000000
SEPARATOR = b"\xfe\n"


def _words(*words):
    return struct.pack(f"<{len(words)}Q", *words)


def _padded(text):
    return text + bytes(8 - len(text) % 8)


def _side_band(pid=7):
    """The type, `misc` and body of each record that is no sample."""
    ids, task = struct.pack("<II", pid, pid), struct.pack("<4IQ", pid + 1, pid, pid + 1, pid, 0)
    for time, (kind, misc, body) in enumerate(
        [
            (COMM, EXEC, ids + _padded(b"app")),
            (MMAP2, 0, ids + _words(4096, 4096, 0, 8, 12, 1, 5) + _padded(b"/bin/app (deleted)")),
            (MMAP2, 0, ids + _words(8192, 4096, 0, 0, 0, 0, 5) + _padded(b"[vdso]")),
            (FORK, 0, task),
            (COMM, 0, ids + _padded(b"renamed")),
            (EXIT, 0, task),
            (CGROUP, 0, _words(9) + _padded(b"/web")),
            (KSYMBOL, 0, struct.pack("<QIHH", 2**64 - 4096, 64, 1, 0) + _padded(b"bpf_prog")),
            (LOST, 0, _words(1, 3)),
            (LOST_SAMPLES, 0, _words(3)),
            (THROTTLE, 0, _words(0, 1, 1)),
            (UNTHROTTLE, 0, _words(0, 1, 1)),
        ],
        start=1,
    ):
        yield kind, misc, body + ids + _words(time, 1)


def _perf(parts, *records):
    framed = (struct.pack("<BH", kind, misc) + body for kind, misc, body in records)
    return b"p" + bytes([parts]) + SEPARATOR.join(framed)


def _perf_sample():
    # What exec leaves: argc, argv, the environment and the auxiliary vector.
    stack = _words(1, STACK + 4096, 0, 0, 3, 64, 6, 4096, 9, 4096, 25, STACK, 0, 0)
    body = _words(1, 7 << 32 | 7, 20, 1, 2**64 - 512) + struct.pack("<I", 4) + b"data"
    body += _words(2, *[STACK] * 17, len(stack)) + stack + _words(len(stack), 9)
    return SAMPLE, USER, body


def _metadata(kind, body=b"", flags=0):
    return b"m" + struct.pack("<BBHIQIIQQ16s", kind, flags, 0, 0, 1, 7, 7, 1, 1, b"app") + body


def _ring_record(is_chunk, chunks, *sections):
    head = b"s" + struct.pack("<BBHIIQQ", is_chunk, 0, chunks, 1, 1, 0, 5)
    return head + b"".join(struct.pack("<IIQ", kind, len(b), at) + b for kind, at, b in sections)


def _python(version, lines):
    name, file = b"w\0o\0r\0k\0", b"/usr/lib/python3/site-packages/app/__init__.py"
    sizes = (len(name), len(file), len(lines))
    described = struct.pack("<3QIIi3HBBI", 5, 0, 0, 0, version, 10, *sizes, 2, 0, 0)
    stack = struct.pack("<4QHHI", 16, 48, 20, 28, 0, 2, 2) + _words(5, 16, 4, 6, 24, 0)
    return _metadata(10, described + name + file + lines), _ring_record(False, 0, (4, 0, stack))


def perf_records():
    side_band = list(_side_band())
    yield _perf(0, *side_band)
    yield _perf(15, *side_band[:2], _perf_sample())
    ring = b"".join(struct.pack("<IHH", k, m, 8 + len(body)) + body for k, m, body in side_band)
    yield b"r" + bytes([len(ring) // 8]) + ring
    path = b"app\0bin\0\0"
    mapping = _words(4096, 8192, 0, 12, 9000, 1) + struct.pack("<4I", 8, 1, len(path), len(path))
    metadata = [_metadata(kind, _words(1, 2) + path.ljust(40)) for kind in (0, 1, 2, 4, 6, 7, 9)]
    for records in (
        [*metadata, _metadata(3, mapping + 2 * path, flags=2)],
        [
            _ring_record(True, 0, (0, STACK, bytes(16))),
            _ring_record(False, 1, (0, STACK + 16, bytes(8)), (1, 0, _words(2**63))),
            _ring_record(False, 0, (2, 0, bytes(8)), (3, 0, bytes(40))),
        ],
        _python(0x0309, bytes([2, 1, 4, 255])),
        _python(0x030A, bytes([2, 1, 4, 128, 4, 3])),
        _python(0x030C, bytes.fromhex("8000 d80104 e902 f1020001 01 f8")),
    ):
        yield b"b" + SEPARATOR.join(records)


def spe():
    pc, data = b"\xb0" + _words(0x401000), b"\xb2" + _words(STACK)
    load = pc + data + bytes.fromhex("49 00 52 0c 02 98 20 00 43 05")
    branch = b"\xb0" + _words(5 << 61 | 0x1000) + b"\xb1" + _words(0x402000) + b"\x4a\x01"
    extended = pc + bytes.fromhex("20 99 07 00 21 b3") + _words(0) + b"\x01"
    timed = [
        body + struct.pack("<BIBQ", 0x64, tid, 0x71, ticks)
        for body, tid, ticks in ((load, 1, 0x11000), (branch, 1, 0x12000), (load, 2, 0x28000))
    ]
    yield b"\x02" + b"".join(timed) + bytes(5) + extended
    yield b"\x04" + timed[0][3:] + 4 * b"".join(timed) + b"\xff" + 2 * extended
    yield b"\x09" + extended
