"""The walk of V8's frames loads and runs on each kernel."""

import os

import pytest

from harness.nodejs import SCENES, js, nodejs, under_main


@pytest.mark.statistical
@pytest.mark.skipif(
    not os.environ.get("BACKDRAFT_THOROUGH"), reason="Node starts slowly here: run `make test-vm`"
)
def test_running_and_waiting_have_javascript_frames(guest):
    script = 'SCALE=5 "$@" brief; "$@" asleep'
    command = ("sh", "-c", script, "sh", *nodejs("system"), SCENES)
    stacks = guest.record("-e", "wall", "-F", 199, "--", *command).stacks
    for names in ("brief", "busy", "spin"), ("asleep",):
        within = stacks.within(js(names[-1]))
        assert within.share_exactly(*under_main(*names), ...) > 0.95, within
