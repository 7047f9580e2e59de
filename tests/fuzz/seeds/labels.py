"""Threads with labels: OpenTelemetry's context, and a goroutine's slice and map."""

import platform
import struct

from .memory import NOTES, image

RUNTIME_LABELS, FIXED_LOCALS, GO_LABELS_AT = 4, 1, 352
THREAD, RECORD, G, G0, M, LABELS, LIST, BUCKET, TEXT = range(0x10100, 0x11300, 0x200)
CONTEXT, STACK = 0x20000, 0x30000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def start(model=0, go_labels_at=0):
    """A struct walk_start, with a struct label_source. Every register but sp leads to the G."""
    source = struct.pack("<QiIHHIII", 0, 0, 8, model, 0, 0, 0, go_labels_at).ljust(192, b"\0")
    registers = [G] * 33
    registers[31 if platform.machine() == "aarch64" else 7] = STACK
    return bytes(64) + struct.pack("<II", RUNTIME_LABELS, 0) + source + words(THREAD, *registers)


def field(number, contents):
    return bytes([number << 3 | 2, len(contents)]) + contents


def thread_context():
    keys = field(5, field(1, field(1, b"route")) + field(1, field(1, b"user")))
    payload = field(2, field(1, b"threadlocal.attribute_key_map") + field(2, keys))
    header = b"OTEL_CTX" + struct.pack("<IIQQ", 2, len(payload), 1, CONTEXT + 32)
    attributes = b"\0\2/a" + b"\1\3a,b" + b"\0\2/b" + b"\7\1?"
    record = bytes(range(1, 25)) + struct.pack("<BBH", 1, 1, len(attributes)) + attributes
    runs = {THREAD: words(RECORD), RECORD: record, CONTEXT: header + payload}
    return image({NOTES: start(FIXED_LOCALS), **runs})


def goroutine(labels):
    runs = {
        NOTES: start(go_labels_at=GO_LABELS_AT),
        G: words(STACK - 64, STACK + 64, 0, 0, 0, 0, M),
        G + GO_LABELS_AT: words(LABELS),
        G0: words(1, 2, 0, 0, 0, 0, M),
        M: words(G0),
        M + 184: words(G),
        TEXT: b"tenant100%=",
    }
    return image({**runs, **labels})


def labels():
    key, value, absent = words(TEXT, 6), words(TEXT + 6, 5), words(0x5000, 4)
    yield thread_context()
    yield goroutine({LABELS: words(LIST, 2, 2), LIST: key + value + value + absent})
    bucket = b"\x09".ljust(8, b"\0") + key.ljust(128, b"\0") + value
    yield goroutine({LABELS: words(LIST), LIST: words(1, 0, BUCKET, 0), BUCKET: bucket})
