"""Each seed's first byte chooses the runtime, and where the first reading ends."""

import struct

MAPS = [
    b"1000 40 py::work:/src/app.py\n0x1040 0x20 stub\n1000 80 later\n",
    b"3ef4 20 JS:*work /src/app.js:10:3\n4000 80 LazyCompile:~ node:fs:1:2\n5000 8 RegExp:a+\n"
    b"6000 10 Builtin:ArrayMap\n7000 10 JS:^get x file:///src/app.mjs:4:1\n",
    b"0x00007f0000001000 0x0000000000000100 int shop.Cart.total(java.lang.String[], long)\n"
    b"0x00007f0000002000 0x40 Interpreter\n0x7f0000003000 0x40 void a.B$$Lambda$1/0x08.run()\n",
]


def perf_map():
    for runtime, text in enumerate(MAPS):
        yield bytes([120 + runtime]) + text
    yield b"\xff1000 10 " + b"n" * 4090 + b"\n"


def _record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def _load(time, start, name):
    return _record(0, time, struct.pack("<II4Q", 1, 1, start, start, 4, 1) + name + b"\0\xc3...")


def jitdump():
    move = _record(1, 300, struct.pack("<II5Q", 1, 1, 0x9000, 0x1000, 0x9000, 4, 1))
    records = _load(100, 0x1000, b"JS:*work /src/app.js:1:2") + _record(2, 150, bytes(16))
    records += _load(200, 0x2000, b"int a.B.c(long)") + move + _load(400, 0x1000, b"again")
    for runtime in range(3):
        header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 50, runtime == 2)
        yield bytes([120 + runtime]) + header + records + _record(3, 500, b"")
