"""A walk finds the same frames in an image as in the process that the image was captured from."""

import pytest
from fuzz.seeds.memory import WALKED
from harness.languages import capture_walk, replay_walk


@pytest.mark.parametrize("command", WALKED, ids=lambda command: str(command[0]).rpartition("/")[2])
def test_an_image_gives_the_frames_of_its_process(command):
    walk = capture_walk(*command)
    assert walk.image.stat().st_size > 0
    assert replay_walk(walk.image) == walk.frames


def test_the_frames_are_the_true_ones(tmp_path):
    script = tmp_path / "a.py"
    script.write_text("import os\ndef stop():\n    os.kill(os.getpid(), 10)\nstop()\n")
    walk = capture_walk("/usr/bin/python3", "-S", script)
    assert replay_walk(walk.image) == [("<module>", str(script), "4"), ("stop", str(script), "3")]
