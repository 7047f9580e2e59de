"""The checks of tests/live/test_go_stacks.py, on one recording of each build."""

import functools
import re

import pytest

from harness import WORKLOADS, Stacks
from harness.arm64 import run_each
from harness.binaries import go_shop
from live import test_go_stacks as checks

REWRITERS = "do_notify_resume|do_signal|restore_sigframe|__arm64_sys_rt_sigreturn"
PURE, CGO = ("exe", None), ("pie", "bfd")
SHAPES = "deep clock growth allocation yielding signals fault preemption".split()
CGO_SHAPES = ["foreign", "callback", "crossings"]
CHECKS = [name for name in vars(checks) if name.startswith("test_")]
BUILDS = {"current-pure": ("current", PURE), "current-cgo": ("current", CGO)}
BUILDS["system-pure"] = "system", PURE


@functools.cache
def recorded(guest, release, build):
    program = go_shop(release, *build, WORKLOADS / "go", arm64=True)
    shapes = SHAPES + (CGO_SHAPES if build == CGO else [])
    # Little of their time is in the vDSO and in the handler, so these shapes run several times.
    commands = dict(enumerate((program, shape) for shape in shapes + ["clock", "signals"] * 4))
    found, _ = run_each(guest, commands, "--no-inline")
    return {
        shape: Stacks(stack for key in found if commands[key][1] == shape for stack in found[key])
        for shape in shapes
    }


def is_rewriting_registers(stack):
    """For a signal. Such a sample may be cut: see the gaps on arm64 in docs/platforms.md."""
    return stack.kernel[-1:] and re.match(REWRITERS, stack.kernel[-1])


def takes_any_build(check):
    return "build" in getattr(checks, check).__code__.co_varnames


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("variant", "check"),
    [
        (name, check)
        for name in BUILDS
        for check in CHECKS
        if "cgo" in name or takes_any_build(check)
    ],
)
def test_go(guest, kernel, monkeypatch, variant, check):
    release, build = BUILDS[variant]
    if "vdso" in check and release == "system" and kernel != "6.1":
        pytest.skip("Go 1.19 does not use this kernel's vDSO, and makes a system call")

    def profile(shape, *_, **__):
        stacks = recorded(guest, release, build)[shape]
        assert stacks.share_whole() >= 0.99, stacks.where(lambda stack: not stack.whole)
        torn = stacks.where(lambda stack: not stack.whole and is_rewriting_registers(stack))
        assert all(len(stack.user) <= 1 for stack in torn), torn
        return stacks.where(lambda stack: stack.whole or not is_rewriting_registers(stack))

    monkeypatch.setattr(checks, "profile", profile)
    function = getattr(checks, check)
    function(*(release, build)[: function.__code__.co_argcount])
