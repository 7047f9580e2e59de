"""Failures that no chance explains: crashes, sanitizers' reports and broken invariants.

A test that met one is never tried again, whatever else it asserted.
"""

import re
import signal

CRASH_SIGNALS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# What the running test has met so far. tests/retry_plugin.py empties it before each test.
seen = []


def require_invariant(condition, message):
    """Asserts something that must hold in every run, however its samples fell."""
    if not condition:
        seen.append(message)
    assert condition, message


def require_no_sanitizer_report(stderr):
    require_invariant(not SANITIZER_REPORT.search(stderr), stderr)


def note_exit(program, status):
    """`status` is as subprocess gives it. A shell or sudo turns a signal into 128 + its number."""
    if status is not None and (-status in CRASH_SIGNALS or status - 128 in CRASH_SIGNALS):
        seen.append(f"{program} crashed with status {status}")
