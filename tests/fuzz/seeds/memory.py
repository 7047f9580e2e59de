"""Images of processes' memory, in the form that tests/support/memory_image.h describes."""

import struct

from harness.languages import capture_walk

NOTES = 0xFFFF_8000_0000_0000
# For each walk, a command whose main thread sends itself SIGUSR1 from within a few calls.
WALKED = [
    ["/usr/bin/python3", "-S", "-c", "import os; (lambda: os.kill(os.getpid(), 10))()"],
]


def image(runs):
    """From a mapping of addresses to the bytes that lie there."""
    return b"".join(struct.pack("<QI", at, len(data)) + data for at, data in runs.items())


def walks():
    for command in WALKED:
        yield capture_walk(*command).image.read_bytes()
