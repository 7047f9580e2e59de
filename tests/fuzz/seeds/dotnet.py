"""A small precompiled assembly of each version of .NET, and what is read from a process of each."""

from harness import scratch_dir
from harness.dotnets import VERSIONS, framework, read_process, stopped_at_end

# One method of each kind that is found in a way of its own.
KINDS = ["Shop.Points::Finally", "+Lid", "Made.Proxy", "Shop.Points::Loaded", "[PreJIT]"]


def assembly():
    for version in VERSIONS:
        yield (framework(version) / "System.ObjectModel.dll").read_bytes()


def memory():
    for version in VERSIONS:
        image = scratch_dir() / "image"
        with stopped_at_end(version) as (process, lines):
            addresses = [next(a for a, _, text in lines if kind in text) for kind in KINDS]
            read_process(process.pid, addresses, image)
        yield image.read_bytes()
