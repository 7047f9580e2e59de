"""CPython's frames, with Debian's build."""

import pytest

from harness import MAIN, THREAD
from live.test_python import GIL, NATIVE, SCENES, py

PYTHON = ("python3.11", "-S", SCENES)


def test_time_is_split_60_30_10(guest):
    stacks = guest.record("--", *PYTHON, "split").stacks.within(py("split"))
    for name, share in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
        true = (*MAIN[:-1], py("<module>"), py("split"), py(name), py("spin"), ...)
        assert stacks.share_exactly(*true) == pytest.approx(share, abs=0.03), stacks


def test_threads_have_their_own_frames_and_wait_for_the_gil(guest):
    stacks = guest.record("-e", "off-cpu", "--", *PYTHON, "contend").stacks.within("[sleep]_[k]")
    for name in ("with_gil", "rival"):
        waits = stacks.within(py(name))
        assert waits.share_exactly(*THREAD, ..., py(name), py("spin"), GIL, NATIVE) > 0.95, waits
