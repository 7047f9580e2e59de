"""Prefixes that run backdraft with less than root has."""

import functools
import shutil
from pathlib import Path

import pytest

from .build import BACKDRAFT, compile_workload, require, scratch_dir


def require_unprivileged_perf():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid to be 2")


@functools.cache
def _open_copy():
    return shutil.copy(BACKDRAFT, scratch_dir())


def as_nobody():
    """Runs a copy of the command in its place, since the checkout may be closed to nobody."""
    require_unprivileged_perf()
    require("setpriv")
    drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return [*drop, "sh", "-c", 'shift && exec "$0" "$@"', _open_copy()]


def no_perf():
    """A program that runs its arguments with perf_event_open() refused."""
    return compile_workload("cli/no_perf.c")
