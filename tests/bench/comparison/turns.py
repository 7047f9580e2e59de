"""Taking turns, and printing what came of it."""

import math
import statistics

from .tools import ToolFailed


def take_turns(tools, rounds, measure):
    """Lists of `measure(tool)` by the tools' names. Each round starts with another tool.

    A peer that fails is reported and left out. The first tool is the one that ratios refer to.
    """
    tools, results = list(tools), {tool.name: [] for tool in tools}
    for turn in range(rounds):
        first = turn % len(tools)
        for tool in tools[first:] + tools[:first]:
            try:
                if tool.name in results:
                    results[tool.name].append(measure(tool))
            except ToolFailed as failure:
                if tool is tools[0] or tool.name.startswith("backdraft"):
                    raise
                print(f"left out: {failure}", flush=True)
                del results[tool.name]
    return results


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def bounds(values):
    """Where the true median lies, with a confidence of 95%. Of fewer than nine, it is the range."""
    ordered, count, outside = sorted(values), len(values), 0
    while sum(math.comb(count, k) for k in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


def spread(values, unit, show=number):
    least, most = map(show, bounds(values))
    return show(statistics.median(values)) + unit + (f" ({least} to {most})" if values[1:] else "")


def report(title, results, unit, value=lambda result: result, target="", ratios=True):
    """Prints the medians and their bounds, and those of each round's ratio to the first tool."""
    values = {name: [value(result) for result in runs] for name, runs in results.items()}
    reference = next(iter(values.values()))
    print(f"\n{title}" + (f"; the target is {target}" if target else ""))
    for name, own in values.items():
        line = f"  {name:24} {spread(own, unit):38}"
        if ratios and own is not reference and all(reference):
            shares = [a / b for a, b in zip(own, reference)]
            line += spread(shares, "×", lambda x: f"{x:.2f}" if x < 10 else number(x))
        print(line.rstrip(), flush=True)
