"""V8's walk and the naming of its frames, on images of Node's memory, whole and damaged."""

import functools
import struct

import pytest
from fuzz.seeds.memory import image
from harness import scratch_dir
from harness.languages import capture_walk, replay_walk
from harness.nodejs import CONDA, WALKED, nodejs

FILE = str(WALKED[-1])
LINES = {"baseline": 21, "optimized": 17, "inlined": 13, "interpreted": 9}
TRUE = [(name, FILE, str(line)) for name, line in LINES.items()]
STRING_LENGTH, STRING_DATA = 12, 16


@functools.cache
def captured(build):
    return capture_walk(*nodejs(build), *WALKED)


class Memory:
    """A copy of an image, to be damaged."""

    def __init__(self, path):
        data, at, self.runs = path.read_bytes(), 0, {}
        while at < len(data):
            address, size = struct.unpack_from("<QI", data, at)
            self.runs[address] = bytearray(data[at + 12 : at + 12 + size])
            at += 12 + size

    def string(self, text):
        """The address of the flat string that has this text."""
        for start, run in self.runs.items():
            # A run ends with its page, and leaves out the zeros at either end.
            for zeros in range(4):
                if rest := self.runs.get(start + len(run) + zeros):
                    run = run + bytes(zeros) + rest
                    break
            if (at := run.find(struct.pack("<I", len(text)) + text.encode())) >= 0:
                return start + at - STRING_LENGTH
        raise LookupError(text)

    def replay(self, writes):
        path = scratch_dir() / "image"
        path.write_bytes(image(self.runs) + image(writes))
        return replay_walk(path)


@pytest.mark.parametrize("build", CONDA)
def test_each_tier_has_its_name_and_line_in_the_process_and_in_its_image(build):
    walk = captured(build)
    assert walk.frames == TRUE
    assert replay_walk(walk.image) == TRUE


@pytest.mark.parametrize("build", ["18", "26"])
def test_a_name_that_contains_itself_leaves_just_that_frame_unnamed(build):
    memory = Memory(captured(build).image)
    name, cons_map = memory.string("baseline"), 0x10000
    one_byte_cons = struct.pack("<H", 9)
    halves = struct.pack("<QQ", name + 1, name + 1)
    writes = {name: struct.pack("<Q", cons_map + 1), cons_map + 12: one_byte_cons}
    assert memory.replay({**writes, name + STRING_DATA: halves}) == TRUE[1:]


@pytest.mark.parametrize("build", ["18", "26"])
def test_a_name_of_a_billion_characters_is_cut_short(build):
    memory = Memory(captured(build).image)
    text = struct.pack("<I", 10**9) + b"x" * 8
    frames = memory.replay({memory.string("baseline") + STRING_LENGTH: text})
    assert frames[0][0].startswith("x" * 8) and len(frames[0][0]) <= 3 * 512
    assert frames[-3:] == TRUE[1:]
