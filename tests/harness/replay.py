"""Runs tests/bench/replay, which plays a made-up host through the real collector."""

import json
import subprocess
from types import SimpleNamespace

from .build import BUILD

USUAL = {
    "cpus": 2,
    "rate": 997,
    "samples_per_cpu": 100,
    "stacks": 10_000,
    "processes": 40,
    "threads": 400,
    "mappings": 30,
    "buffer_size": 0,
    "sample_limit": 0,
}


def replay(recording, **settings):
    """Its settings and what it measured, as attributes."""
    settings = {**USUAL, **settings}
    command = [BUILD / "tests/bench/replay/replay", *map(str, settings.values()), recording]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return SimpleNamespace(**settings, **json.loads(printed))
