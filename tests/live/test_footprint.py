"""What backdraft leaves undone, so as to be cheap. The costs themselves are for `make bench`."""

from pathlib import Path

from harness import Cgroup
from harness.agent import Agent
from harness.receiver import Receiver


def test_libcurl_is_loaded_only_to_push():
    with Cgroup() as cgroup, Receiver("otlp") as receiver:
        for options in (), ("--push", receiver.url):
            with Agent("--cgroup", cgroup.path, *options) as agent:
                assert ("libcurl" in Path(f"/proc/{agent.pid}/maps").read_text()) == bool(options)
