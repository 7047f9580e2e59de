"""Histories of made-up services, written by the agent's own code. See tests/drivers/historian.c."""

import datetime
import subprocess
from collections import Counter

from .build import BUILD
from .command import backdraft

START = 1_700_000_400  # a multiple of every step


def write_history(directory, prefix=(), **settings):
    """Returns the truth: the samples of each container, and the store's counters."""
    words = [f"{name}={value}" for name, value in {"start": START, **settings}.items()]
    command = [*prefix, BUILD / "tests/drivers/historian", directory, *words]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Counter({name: int(count) for name, count in map(str.split, lines.splitlines())})


def containers_of(truth):
    return +Counter({name: count for name, count in truth.items() if name[-1].isdigit()})


def by_container(folded):
    """Of folded stacks that are grouped by container."""
    counts = Counter()
    for line in folded.splitlines():
        counts[line.split(";")[0].split("/")[-1]] += int(line.rsplit(" ", 1)[1])
    return counts


def report_containers(*args):
    result = backdraft("report", *args, "--group-by", "container", "-o", "-")
    assert result.returncode == 0, result.stderr
    return by_container(result.stdout)


def date(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%FT%T.%fZ")


def files_of(directory):
    """Oldest first."""
    return sorted((directory / "history").iterdir(), key=lambda path: numbers_of(path)[0])


def numbers_of(path):
    return [int(number) for number in path.name.split("_")[2].split("-")]


def step_of(path):
    return int(path.name.split("_")[3][:-1])
