"""Recordings, whole and with separators in place of their framing, and the other formats."""

import gzip
import io
import struct
import subprocess

from harness import BUILD, scratch_dir
from harness import foreign
from harness.bdr import SAMPLES, STACKS, START, STRINGS, TASKS, Burst, _encode, write_recording

TRACE, CHUNKS, TRACED_MAPPINGS = 12, 13, 14


def _number(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def _separated(kind, first, rows, *columns):
    return bytes([kind, 0]) + _encode([first, rows]) + b"\xfe|".join(columns)


def _unframed_blocks(recording):
    file = io.BytesIO(recording[16:])
    while header := file.read(20):
        _, kind, _, _, size, _, _ = struct.unpack("<HBBIIII", header)
        payload, columns = io.BytesIO(file.read(size) or b"\0\0"), []
        first, rows = _number(payload), _number(payload)
        while payload.tell() < size:
            columns.append(payload.read(_number(payload)))
        yield _separated(kind, first, rows, *columns)


def _trace_blocks():
    """One chunk of SPE packets, and one mapping."""
    packets = b"\xb0" + struct.pack("<QBQ", 0x401000, 0x71, 500) + b"\x01"
    description = [0, 1, 8, 1, 0, 0, 0, 0, 0, 100, START, 2**32]
    chunk = ([2 * START + 2000], [900], [1], [0], [0], [len(packets)])
    mapping = ([2 * START], [100], [0x400000], [0x2000], [0], [1], [2])
    return [
        _separated(TRACE, 0, 0, _encode(description), _encode([len(packets)] * 2 + [0] * 9)),
        _separated(CHUNKS, 0, 1, *map(_encode, chunk), packets),
        _separated(TRACED_MAPPINGS, 0, 1, *map(_encode, mapping)),
    ]


def _labelled_blocks():
    """A sample of a task that has the host's labels. Rows are numbered past any others."""
    sample = ([2 * START], [1], [1], [51], [0], [0])
    return [
        _separated(STRINGS, 50, 1, b"tenant=shop,tier=2\0"),
        _separated(TASKS, 50, 1, *map(_encode, [[2], *[[0]] * 8, [50]])),
        _separated(SAMPLES, 50, 1, *map(_encode, sample)),
    ]


def _written(format, samples):
    argv = [BUILD / "tests/tools/write_profile", format, "random", "1", str(samples), "3", "3", "1"]
    return subprocess.run(argv, check=True, capture_output=True).stdout


def recording():
    plain = [Burst("main;work", 2), Burst("main;0x1a40", 1, at=0.5)]
    mixed = [*plain, Burst("main;wait", 2, 1, 7, "db", "web", "shop/cart", event=1, weight=900)]
    # Two stacks that take their outer frames from earlier ones.
    sharing = _separated(STACKS, 2, 2, *map(_encode, ([0, 1], [1, 2], [0, 2], [1, 1], [2, 3])))
    for bursts, options in ((plain, {}), (mixed, {"events": ("cpu-clock", "off-cpu"), "lost": 2})):
        whole = write_recording(scratch_dir() / "seed.bdr", *bursts, **options).read_bytes()
        blocks = list(_unframed_blocks(whole))
        if not options:
            blocks.insert(-3, sharing)
        yield b"B" + b"\xfe\n".join(blocks)
    for more in (_trace_blocks(), _labelled_blocks()):
        yield b"B" + b"\xfe\n".join(blocks[:-1] + more + blocks[-1:])
    yield whole
    yield gzip.compress(whole, mtime=0)
    yield _written("bdr", 4)


def folded():
    text = "app;main;inner_[i];work 12\napp;[truncated];[libm.so+0x1a40];read_[k] 3\n"
    yield text.encode()
    yield b'\xef\xbb\xbf# title\r\n"cpu-clock;a\\x20b;f_[j];[unknown] 1.5e2"\r\nwall;\\x23;g .25\r'
    yield (text + "\U0001f600;x 1").encode("utf-16")
    yield f"\ufeff{text}".encode("utf-16-be")
    yield gzip.compress(text.encode(), mtime=0)


def pprof():
    ours = _written("pprof", 4)
    yield ours
    yield gzip.decompress(ours)
    yield foreign.pprof(
        [("samples", "count"), ("cpu", "nanoseconds")], {"a;b": [2, 20], "": [1, 10]}
    )
    yield foreign.pprof([("inuse_space", "kilobytes"), ("wall", "nanoseconds")], {"a": [3, 7000]})


def perf_script():
    yield foreign.PERF_SCRIPT.encode()
    yield gzip.compress(foreign.PERF_SCRIPT.encode("utf-16"), mtime=0)
    yield b"  sh 7 1.5: 3 cycles:u: 40 f+0x1 (/sh)\n  sh 7 1.25: 9 cycles:u: 44 [unknown] (/sh)\n"
