"""Reads the stacks of waits that have wakers, and the ranking that `report --wakers` prints."""

import re
from typing import NamedTuple

from .command import backdraft

SLEEP = "[sleep]_[k]"
TIMER = "[woken by a timer]"


class Link(NamedTuple):
    mark: str
    frames: tuple


def waiter_of(stack):
    return stack.frames[: stack.frames.index(SLEEP)]


def links_of(stack):
    """The waker, and then the holder if there is one."""
    starts = [at for at, frame in enumerate(stack.frames) if frame.startswith("[woken ")]
    ends = [*starts[1:], None]
    return [Link(stack.frames[at], stack.frames[at + 1 : end]) for at, end in zip(starts, ends)]


def sleeps(stacks, *words):
    """The sleeps in which each word is part of one of the waiter's frames."""
    return stacks.within(SLEEP).where(
        lambda stack: all(word in ";".join(waiter_of(stack)) for word in words)
    )


def share_caused(stacks, function):
    """The share whose last waker was in `function`."""
    return stacks.share(lambda stack: any(function in link.frames for link in links_of(stack)[-1:]))


def ranking(path, *options):
    """The functions that made others wait, in order."""
    result = backdraft("report", path, "--wakers", *options)
    assert result.returncode == 0, result.stderr
    table = result.stdout.split("Made others wait\n")[1]
    return re.findall(r"(?m)^ *[<\d.]+% +[\d.,]+(?: \S+)*  (.+?)(?:  \[woken .*)?$", table)
