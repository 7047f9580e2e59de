"""Every shape of stack comes out true, through the whole of `backdraft record`."""

import platform

import pytest

from harness import MAIN, compile_workload, record, require
from harness.shapes import FLAGS, NO_TABLES, ONE_FRAME, SOURCES, TRUE_STACKS, assert_all_lead_to

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")


def profile(shape, *options, flags=(), extra=(), cc="gcc"):
    program = compile_workload(*SOURCES, *extra, flags=(*FLAGS, *flags), cc=cc)
    return record("--no-inline", *options, "--", program, shape)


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


@pytest.mark.statistical
@pytest.mark.parametrize("cc", ["gcc", "musl-gcc"])
def test_vdso(cc):
    stacks = profile("vdso", cc=cc).stacks
    assert_all_lead_to(stacks, "vdso")
    assert stacks.share_exactly(*MAIN, "vdso", ONE_FRAME, ONE_FRAME) > 0.3, stacks


@pytest.mark.statistical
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
