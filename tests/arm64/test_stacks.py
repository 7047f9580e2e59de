"""Every shape of stack comes out true. One recording holds them all, since starting is slow."""

import pytest

from harness import MAIN
from harness.arm64 import cross_compile, run_each
from harness.shapes import FLAGS, NO_TABLES, ONE_FRAME, SOURCES, TRUE_STACKS, assert_all_lead_to

BARE = " ".join(NO_TABLES)
SIGNED = "gcc -mbranch-protection=pac-ret+leaf"
CASES = [
    *(("gcc", shape) for shape in TRUE_STACKS),
    *((SIGNED, shape) for shape in ("deep", "prologues", "on_signal_in_leaf", "thread")),
    ("gcc -mbranch-protection=pac-ret+b-key+bti", "deep"),
    (f"{SIGNED} {BARE}", "deep"),
    (f"gcc {BARE} -g", "prologues"),
    (f"gcc {BARE} -fno-omit-frame-pointer", "prologues"),
    (f"gcc {BARE}", "on_signal"),
    ("gcc -static", "deep"),
    # Its code is mapped from an offset that is not 0, which the kernel counts in pages.
    ("gcc -Wl,-z,separate-code", "deep"),
    ("clang", "prologues"),
    *(("musl-gcc", shape) for shape in ("deep", "on_alternate_stack", "thread")),
    ("musl-gcc -static", "on_signal"),
]
BUSY_ANYWHERE = [
    ("gcc", "vdso"),
    ("musl-gcc", "vdso"),
    ("gcc", "plt"),
    ("clang", "plt"),
    ("gcc", "realigned"),
    ("clang", "realigned"),
]


def profile(guest, cases, *options, **settings):
    commands = {
        (command, shape): (cross_compile(*SOURCES, command=f"{command} {' '.join(FLAGS)}"), shape)
        for command, shape in cases
    }
    return run_each(guest, commands, "--no-inline", *options, **settings)


def from_entry(command, pattern):
    """musl's _start jumps to its C code, and so leaves no frame."""
    return pattern[1:] if command.startswith("musl") and pattern[0] == "_start" else pattern


@pytest.fixture(scope="module")
def stacks(guest):
    return profile(guest, CASES + BUSY_ANYWHERE)[0]


def test_the_guest_has_what_is_to_be_tested(guest, kernel):
    facts = guest.shell("cat /proc/cpuinfo /proc/self/smaps").stdout
    assert " paca " in facts
    assert facts.split("KernelPageSize:")[1].split()[0] == ("16" if "16k" in kernel else "4")


@pytest.mark.parametrize(("command", "shape"), CASES)
def test_true_stack(stacks, command, shape):
    stacks[command, shape].assert_true_stack(*from_entry(command, TRUE_STACKS[shape]))


@pytest.mark.parametrize(("command", "shape"), BUSY_ANYWHERE)
def test_samples_anywhere_lead_to_main(stacks, command, shape):
    main = from_entry(command, MAIN)
    mine = stacks[command, shape].where(lambda stack: "main" in stack.frames or not stack.whole)
    assert_all_lead_to(mine, shape, main)
    # Debian 12's musl does not find the vDSO of Linux 6.12, and makes a system call.
    if (command, shape) == ("gcc", "vdso"):
        assert mine.share_exactly(*main, "vdso", ONE_FRAME, "__kernel_clock_gettime") > 0.3, mine
    if shape == "plt":
        assert mine.within("labs@plt").total >= 5, mine


def test_starts_and_exits_are_whole_too(stacks, figure):
    total = sum(each.total for each in stacks.values())
    cut = [stack for each in stacks.values() for stack in each if not stack.whole]
    count = sum(stack.count for stack in cut)
    figure(f"{total - count} of {total} stacks are whole, in {len(stacks)} programs")
    assert count <= 0.005 * total, "\n".join(str(stack)[-300:] for stack in cut)


@pytest.mark.parametrize("backend", ["perf", "bpf-compatible"])
def test_the_fallbacks(guest, backend):
    cases = [(SIGNED, "prologues"), ("gcc", "on_signal_in_leaf"), ("gcc", "thread")]
    cases.append(("gcc -Wl,-z,separate-code", "deep"))
    found, run = profile(
        guest, cases, "--backend", backend.split("-")[0], prefix=("env", "BACKDRAFT_BPF=compatible")
    )
    assert run.stats["collector"]["backend"] == backend
    for (_, shape), stacks in found.items():
        stacks.assert_true_stack(*TRUE_STACKS[shape])
