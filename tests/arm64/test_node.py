"""Node's frames, with Debian's build, which has V8 in libnode."""

import pytest

from harness.languages import assert_quality, assert_split
from harness.nodejs import SCENES, js, under_main


@pytest.mark.parametrize("flags", [[], ["--jitless"]], ids=["default", "jitless"])
def test_time_is_split_60_30_10_and_stacks_are_whole_from_the_start(guest, flags, figure):
    stacks = guest.record("--", "env", "SCALE=4", "node", *flags, SCENES, "split").stacks
    figure(str(assert_split(stacks, lambda name: (*under_main("split", "round", name), ...), js)))
    figure(str(assert_quality(stacks, whole=0.995)))
