"""What a generated profile's figures must be, worked out from docs/report.md alone."""

from collections import Counter

from .profiles import JIT, KERNEL, UNKNOWN, is_wait


def _labels(frame, inlined=True):
    """Each of a frame's functions as `report` spells it, with its line. The outermost is first."""
    if frame.kind == UNKNOWN:
        return [("[unknown]", None)]
    if not frame.lines:
        return [(f"[{frame.module.rpartition('/')[2]}+{frame.start:#x}]", None)]
    own = {KERNEL: "_[k]", JIT: "_[j]"}.get(frame.kind, "")
    suffixes = [own] + [own or "_[i]"] * inlined * (len(frame.lines) - 1)
    return [(line.name + suffix, line) for line, suffix in zip(frame.lines, suffixes)]


def weight_within(event, sample, start, end):
    """Of the span from `start` to `end`, in microseconds."""
    time = sample.time // 1000
    if event.in_microseconds:
        return max(0, min(time, end) - max(time - sample.weight, start))
    return sample.weight * (start <= time < end)


class Figures:
    """Of one event. A path runs from the thread's name to the innermost function."""

    def __init__(self, profile, index, span=None, pid=None, inlined=True):
        self.event = event = profile.events[index]
        self.past_kernel = event.in_microseconds or ":" in event.name
        self.weight, self.samples = 0, 0
        self.own, self.total, self.nodes, self.cuts, self.frames = (Counter() for _ in range(5))
        self._paths = []
        for sample in profile.samples:
            if sample.event == index and pid in (None, sample.task.pid):
                weight = weight_within(event, sample, *span) if span else sample.weight
                if weight:
                    self._add(sample, weight, inlined)

    def _add(self, sample, weight, inlined):
        frames, cut = sample.stack
        steps = [(sample.task.comm, None), *[("[truncated]", None)] * bool(cut)]
        in_program = in_own_code = None
        for frame in frames:
            steps += _labels(frame, inlined)
            in_program = in_program if frame.kind == KERNEL else len(steps) - 1
            in_own_code = in_own_code if frame.kind in (KERNEL, UNKNOWN) else len(steps) - 1
            self.frames[bool(frame.lines)] += weight
        in_program = is_wait(sample.stack) and in_own_code or in_program
        owner = in_program if self.past_kernel and in_program else len(steps) - 1
        path = tuple(name for name, _ in steps)
        self._paths.append((path, [line for _, line in steps], owner, weight))
        self.weight += weight
        self.samples += 1
        self.cuts[cut] += weight
        self.own[path[owner]] += weight
        self.total.update(dict.fromkeys(path, weight))
        self.nodes.update({path[: depth + 1]: weight for depth in range(len(path))})

    def _calls(self, name):
        for path, lines, owner, weight in self._paths:
            if name in path:
                yield path, lines, owner, weight, len(path) - 1 - path[::-1].index(name)

    def paths_to(self, name):
        """The paths up from a function's innermost call, without direct recursion."""
        found = Counter()
        for path, _, _, weight, at in self._calls(name):
            upward = ()
            for step in path[at::-1]:
                if upward[-1:] != (step,):
                    upward += (step,)
                    found[upward] += weight
        return found

    def callees(self, name):
        found = Counter()
        for path, _, _, weight, at in self._calls(name):
            found.update(dict.fromkeys(path[at + 1 : at + 2], weight))
        return found

    def lines(self, name):
        """The self and the total weight of each line of a function."""
        own, total = Counter(), Counter()
        for _, lines, owner, weight, at in self._calls(name):
            if lines[at] and lines[at].file:
                place = f"{lines[at].file}:{lines[at].number}"
                total[place] += weight
                own[place] += weight * (at == owner)
        return own, total
