"""Every shape of stack comes out true, through the whole of `backdraft record`."""

import platform

import pytest

from harness import MAIN, THREAD, Frames, compile_workload, record, require

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")

ONE_FRAME = Frames("[^;]*")
TRAMPOLINE = Frames(r"__restore_rt|\[(?:libc\.so|ld-musl)[^;]*\]")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
DEEP = ("deep", *["recurse"] * 400, "burn")

TRUE_STACKS = {
    "deep": (*MAIN, *DEEP),
    "large": (*MAIN, "large", "burn"),
    "untouched": (*MAIN, "untouched", "burn"),
    "on_signal": (*MAIN, "on_signal", "interrupted", TRAMPOLINE, "handler", "burn"),
    "on_alternate_stack": (
        *(*MAIN, "on_alternate_stack", "interrupted"),
        *(TRAMPOLINE, "handler", "burn"),
    ),
    "coroutine": (Frames(r"__start_context|\[libc[^;]*\]"), "coroutine_body", "burn"),
    "thread": (*THREAD, "thread_body", "burn"),
    "prologues": (*MAIN, "prologues", "brief"),
    "realigned": (*MAIN, "realigned", "realign", "brief"),
    "assembly": (
        *(*MAIN, "assembly", "frame_in_rbx", "first_by_hand", "frame_by_expression"),
        *("second_by_hand", "return_in_register", "burn"),
    ),
}


def profile(shape, *options, flags=(), extra=(), cc="gcc"):
    sources = ("unwind/shapes.c", "unwind/by_hand.S", *extra)
    flags = ("-fno-builtin", "-fno-stack-clash-protection", *flags)
    program = compile_workload(*sources, flags=flags, cc=cc)
    return record("--no-inline", *options, "--", program, shape)


def assert_all_lead_to(stacks, function):
    """For samples that fall anywhere under `function`, which main calls."""
    spinning = stacks.where(lambda stack: "main" in stack.frames or not stack.whole)
    assert spinning.total >= 100, stacks
    true = spinning.share_exactly(*MAIN, function, ...)
    assert true >= 0.99, stacks


@pytest.mark.parametrize("shape", TRUE_STACKS)
def test_true_stack(shape):
    profile(shape).stacks.assert_true_stack(*TRUE_STACKS[shape])


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["shared", "static"])
@pytest.mark.parametrize("shape", ["deep", "on_signal", "on_alternate_stack", "thread"])
def test_true_stack_over_musl_which_has_no_tables(shape, linking):
    profile(shape, flags=linking, cc="musl-gcc").stacks.assert_true_stack(*TRUE_STACKS[shape])


@pytest.mark.parametrize("shape", ["deep", "prologues"])
@pytest.mark.parametrize(
    "flags",
    [
        (*NO_TABLES, "-g"),
        (*NO_TABLES, "-g", "-gz"),
        (*NO_TABLES, "-fno-omit-frame-pointer"),
        NO_TABLES,
        ("-static",),
    ],
    ids=["debug_frame", "compressed_debug_frame", "frame_pointers", "nothing", "static"],
)
def test_true_stack_whatever_the_tables(shape, flags):
    profile(shape, flags=flags).stacks.assert_true_stack(*TRUE_STACKS[shape])


def test_realigned_frame_is_true_in_its_prologue_and_epilogue_too():
    assert_all_lead_to(profile("realigned").stacks, "realigned")


def test_three_million_rows():
    stacks = profile("deep", extra=("unwind/many_rows.S",)).stacks
    stacks.assert_true_stack(*TRUE_STACKS["deep"])


@pytest.mark.parametrize("cc", ["gcc", "musl-gcc"])
def test_vdso(cc):
    stacks = profile("vdso", cc=cc).stacks
    assert_all_lead_to(stacks, "vdso")
    assert stacks.share_exactly(*MAIN, "vdso", ONE_FRAME, ONE_FRAME) > 0.3, stacks


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_plt(linker):
    require(f"ld.{linker}")
    stacks = profile("plt", "-F", 4999, flags=(f"-fuse-ld={linker}",)).stacks
    assert_all_lead_to(stacks, "plt")
    assert stacks.within("labs@plt").total >= 5, stacks


def test_a_stack_past_the_limit_is_marked_counted_and_true_as_far_as_it_goes():
    recording = profile("large", "--stack-limit", "64K")
    burning = recording.stacks.within("burn")
    assert burning.total >= 100
    assert all(not stack.whole and stack.user == ("large", "burn") for stack in burning), burning
    assert recording.stats["stacks"]["truncated"] >= burning.total
    assert "stack limit" in recording.stderr


def test_an_entry_point_without_tables_still_ends_a_whole_stack():
    run = profile("deep", flags=["-nostartfiles"], extra=["unwind/bare_start.S"])
    run.stacks.assert_true_stack(*TRUE_STACKS["deep"])
