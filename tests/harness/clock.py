"""A clock that a test advances, in place of sleeping.

    clock = Clock(EVENT_LOOP)
    with Agent("-p", pid, prefix=clock.prefix) as agent:
        clock.advance(60)

A thread that sleeps sees the new time when it next wakes. The kernel's timestamps do not move, so
once ALL clocks have been advanced, new samples seem old.
"""

import ctypes
import mmap
import os
import time

from .build import compile_library, scratch_dir

# libevent alone reads CLOCK_MONOTONIC_COARSE, for the agent's deadlines.
EVENT_LOOP = (6,)
ALL = (*EVENT_LOOP, time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME)


class Clock:
    """`prefix` goes before a command. With `stopped`, no time passes but by advance()."""

    def __init__(self, clocks=ALL, stopped=False):
        path = scratch_dir() / "clock"
        path.write_bytes(bytes(24))
        with open(path, "r+b") as file:
            self._setting = (ctypes.c_int64 * 3).from_buffer(mmap.mmap(file.fileno(), 0))
        self._setting[:2] = sum(1 << clock for clock in clocks), stopped * time.monotonic_ns()
        library = compile_library("test_clock.c", flags=("-pthread",))
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.prefix = ("env", f"LD_PRELOAD={library}", f"TEST_CLOCK={path}")
        self.prefix += (f"ASAN_OPTIONS={sanitizer}",)

    def advance(self, seconds):
        self._setting[2] += round(seconds * 10**9)
