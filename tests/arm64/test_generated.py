"""Generated code, which mprotect makes known, and whose frame's size nothing tells."""

import pytest

from harness import MAIN, Frames
from harness.arm64 import cross_compile, run_each

GENERATED = Frames(r"\[[^;]*")
PLACES = ["top", "bottom"]


@pytest.fixture(scope="module")
def recorded(guest):
    source = "unwind/generated_arm64.c"
    # A runtime is known by its file's name.
    kept = cross_compile(source, command="gcc -fno-omit-frame-pointer", name="node")
    commands = {place: (kept, place) for place in PLACES}
    return run_each(guest, {**commands, "omitted": (cross_compile(source), "bottom")})


@pytest.mark.parametrize("place", PLACES)
def test_its_callers_are_true_wherever_its_frame_record_lies(recorded, place):
    recorded[0][place].assert_true_stack(*MAIN, "enter", GENERATED, "burn")


def test_a_caller_without_a_frame_pointer_ends_the_stack(recorded):
    # On the kernel's way back to user space, a cut stack keeps only its innermost frame.
    burning = recorded[0]["omitted"].within("burn").where(lambda it: not it.kernel)
    assert burning.share(lambda it: not it.whole and it.matches("enter", GENERATED, "burn")) == 1
