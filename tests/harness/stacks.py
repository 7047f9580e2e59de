"""Folded stacks, and the questions that tests ask of them."""

import re
from dataclasses import dataclass

from .faults import require_invariant


class Frames:
    """In a pattern: one or more frames, each of which matches a regular expression."""

    def __init__(self, expression):
        self.expression = expression

    def __repr__(self):
        return "<frames>"


def _libc(*functions):
    unnamed = r"\[(?:libc[.-]|ld-musl)[^;]*\+0x[0-9a-f]+\]"
    return Frames(rf"(?:_*(?:GI_+)?(?:{'|'.join(functions)})(?:_\[i\])?|{unnamed})")


# How many frames libc has, and which of them have names, depends on its debug package.
MAIN = ("_start", _libc(r"libc_start_(?:call_)?main\w*"), "main")
THREAD = (_libc("clone3?", "start_thread", "thread_start", "start"),)


def _compile(pattern):
    def element(item):
        if item is ...:
            return "(?:[^;]*;)*"
        if isinstance(item, Frames):
            return f"(?:(?:{item.expression});)+"
        return re.escape(item) + ";"

    return re.compile("".join(map(element, pattern)))


@dataclass(frozen=True)
class Stack:
    """One folded line. `frames` go from outermost to innermost, without `[truncated]`."""

    thread: str
    whole: bool
    frames: tuple
    count: int

    @classmethod
    def parse(cls, line):
        text, count = line.rsplit(" ", 1)
        thread, *frames = text.split(";")
        whole = frames[:1] != ["[truncated]"]
        return cls(thread, whole, tuple(frames if whole else frames[1:]), int(count))

    @property
    def user(self):
        return tuple(frame for frame in self.frames if not frame.endswith("_[k]"))

    @property
    def kernel(self):
        return tuple(frame for frame in self.frames if frame.endswith("_[k]"))

    def matches(self, *pattern):
        return bool(_compile(pattern).fullmatch("".join(frame + ";" for frame in self.user)))

    def __str__(self):
        mark = [] if self.whole else ["[truncated]"]
        return f"{';'.join([self.thread, *mark, *self.frames])} {self.count}"


class Stacks:
    """A set of weighted stacks. A share of no samples fails the test, so none passes idly."""

    def __init__(self, stacks):
        self.stacks = sorted(stacks, key=lambda stack: -stack.count)
        self.total = sum(stack.count for stack in self.stacks)

    @classmethod
    def parse(cls, text):
        return cls(Stack.parse(line) for line in text.split("\n") if line)

    def __iter__(self):
        return iter(self.stacks)

    def __len__(self):
        return len(self.stacks)

    def __repr__(self):
        lines = [str(stack)[-400:] for stack in self.stacks[:15]]
        return "\n".join([f"{self.total} samples in {len(self)} stacks", *lines])

    def where(self, predicate):
        return Stacks(filter(predicate, self.stacks))

    def thread(self, name):
        return self.where(lambda stack: stack.thread == name)

    def within(self, function):
        """The samples taken in `function`, or in anything that it called."""
        return self.where(lambda stack: function in stack.frames)

    def names(self):
        return {frame for stack in self.stacks for frame in stack.frames}

    def share(self, predicate):
        assert self.total, "no samples"
        return self.where(predicate).total / self.total

    def share_whole(self):
        return self.share(lambda stack: stack.whole)

    def share_exactly(self, *pattern):
        """The share of samples that are whole, and whose user frames are just these."""
        return self.share(lambda stack: stack.whole and stack.matches(*pattern))

    def share_ending(self, *pattern):
        return self.share(lambda stack: stack.matches(..., *pattern))

    def assert_never_named(self, *functions):
        """No luck explains a wrong name, so it costs the test its second try."""
        wrong = self.where(lambda stack: set(functions) & set(stack.frames))
        require_invariant(not wrong.total, f"misnamed: {wrong}")

    def assert_true_stack(self, *pattern, share=0.99, samples=20):
        """Of at least `samples` within the pattern's last function, `share` must be just these."""
        inside = self.within(pattern[-1])
        assert inside.total >= samples, f"{inside.total} samples in {pattern[-1]}, of {self}"
        others = inside.where(lambda stack: not (stack.whole and stack.matches(*pattern)))
        assert others.total <= (1 - share) * inside.total, f"of {inside.total}, untrue: {others}"
