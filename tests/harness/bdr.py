"""Writes recordings from docs/formats.md alone, for tests that run without privileges."""

import struct
import zlib
from dataclasses import dataclass

START = 10**12
WALL_START = 1_700_000_000 * 10**9  # 2023-11-14T22:13:20Z
END, DESCRIPTION, STATUS, STRINGS, MODULES, FRAMES, NAMES, STACKS, TASKS, SAMPLES, LOSSES = range(
    1, 12
)


@dataclass
class Burst:
    """`count` samples a period apart from `at` seconds. A frame such as 0x1a40 has no name."""

    stack: str
    count: int
    at: float = 0
    pid: int = 100
    comm: str = "app"
    container: str = ""
    pod: str = ""
    event: int = 0
    weight: int = 1


def _encode(values):
    out = bytearray()
    for value in values:
        if isinstance(value, str):
            out += value.encode(errors="surrogateescape") + b"\0"
            continue
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def _table(first, rows, *columns):
    encoded = map(_encode, columns)
    return _encode([first, rows]) + b"".join(_encode([len(each)]) + each for each in encoded)


def _deltas(values):
    steps = [value - last for last, value in zip([0, *values], values)]
    return [2 * step if step >= 0 else -2 * step - 1 for step in steps]


def _checksummed(header):
    return header + struct.pack("<I", zlib.crc32(header))


def _row(table, key):
    return table.setdefault(key, len(table))


def _tables(bursts, period):
    strings, frames, stacks, tasks, samples = {"": 0}, {None: 0}, {}, {}, []
    module = [_row(strings, "/srv/app"), _row(strings, "ab" * 20)]
    for burst in bursts:
        names = reversed(burst.stack.split(";"))
        stack = _row(stacks, tuple(_row(frames, name) for name in names))
        namespace, _, pod = burst.pod.rpartition("/")
        labels = (burst.comm, burst.comm, "", burst.container.encode().hex(), burst.container)
        labels = (_row(strings, label) for label in (*labels, pod, namespace))
        task = _row(tasks, (burst.pid, 0, *labels))
        for index in range(burst.count):
            time = START + round(burst.at * 1e9) + index * period
            samples.append((time, burst.weight, stack + 1, task + 1, burst.event, 0))

    named = [(row, name) for name, row in frames.items() if name and not name.startswith("0x")]
    ids = [_row(strings, name) + 1 for _, name in named]
    spots = [int(n, 16) if n.startswith("0x") else 1 << 20 | frames[n] for n in frames if n]
    ones, zeros = [1] * len(spots), [0] * len(spots)
    blanks, none = [0] * len(named), [0] * len(stacks)
    pids, *labels = zip(*tasks)
    times, *rest = zip(*samples)
    rows = _deltas([row for row, _ in named])
    listed = [frame + 1 for stack in stacks for frame in stack]
    return samples, [
        (STRINGS, _table(1, len(strings) - 1, list(strings)[1:])),
        (MODULES, _table(1, 1, [1], [0], [0], [1 << 24], module[:1], module[1:])),
        (FRAMES, _table(1, len(spots), ones, ones, _deltas(spots), zeros)),
        (NAMES, _table(0, len(named), rows, [1] * len(named), ids, blanks, blanks, blanks)),
        (STACKS, _table(0, len(stacks), none, none, [], map(len, stacks), listed)),
        (TASKS, _table(0, len(tasks), _deltas(pids), *labels)),
        (SAMPLES, _table(0, len(samples), _deltas(times), *rest)),
    ]


def write_recording(path, *bursts, hz=1000, events=("cpu-clock",), lost=0, finished=True):
    """`lost` samples of the first event were overwritten in the first millisecond."""
    period = 10**9 // hz
    samples, tables = _tables(bursts, period)
    waits = [int(event == "off-cpu") for event in events]
    run = [START, WALL_START, 4, "testhost", "6.1.0", "x86_64"]
    timed = [1 - wait for wait in waits]
    ledgers = []
    for index in range(len(events)):
        delivered, missing = sum(each[4] == index for each in samples), 0 if index else lost
        ledgers += [delivered + missing, delivered, missing, 0, 0, 0, 0]
    periods = [period * each for each in timed]
    blocks = [
        (DESCRIPTION, _table(0, len(events), run, events, waits, timed, periods)),
        (STATUS, _table(0, len(events), [max(samples)[0] + period, 0, 0, 0, 0], ledgers)),
        *tables,
        (LOSSES, _table(0, int(lost > 0), [0], [0], _deltas([START]), [10**6], [lost])),
        *[(END, b"")] * finished,
    ]
    return write_blocks(path, blocks)


def write_blocks(path, blocks):
    """Each block is a kind and a payload."""
    with open(path, "wb") as file:
        file.write(_checksummed(b"\x89BDR\r\n\x1a\n" + struct.pack("<I", 1)))
        for number, (kind, payload) in enumerate(blocks):
            fields = (0xB1BD, kind, 0, number, len(payload), zlib.crc32(payload))
            file.write(_checksummed(struct.pack("<HBBIII", *fields)) + payload)
    return path
