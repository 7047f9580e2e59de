#!/usr/bin/env python3
"""What the agent's history costs: `make bench-history`, as root. See docs/measurements.md.

`day` generates a day through the agent's own store, and reads it with the agent and with `report`.
`cost` runs two agents on one load, with and without a history.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import BACKDRAFT, Background, compile_workload, scratch_dir  # noqa: E402
from harness.agent import Agent  # noqa: E402
from harness.browser import Browser, Page  # noqa: E402
from harness.history import (  # noqa: E402
    by_container,
    containers_of,
    date,
    files_of,
    step_of,
    write_history,
)

# A fifth of the default limit, so that the newest 90 minutes are enough to make the store merge.
LIMIT = 200 << 20
MACHINE = {"cpus": 64, "services": 16, "threads": 16, "paths": 250, "limit": LIMIT}
LOADS = {
    "spinners": lambda: [compile_workload("split.c"), 600_000],
    "compilers": lambda: [
        "sh",
        "-c",
        "while :; do echo 'int main(){}' | cc -O2 -xc -S -o- -; done",
    ],
}


def cpu_seconds(agent):
    return sum(agent.cpu_by_thread().values()) / 1e9


def generate(directory, start, hours, summed_hours):
    """Longer slices only save time. The newest 20 minutes have the agent's."""
    older, summed = hours * 3600 - 1200, round(summed_hours * 3600)
    truth = write_history(directory, start=start, seconds=older, summed=summed, slice=60, **MACHINE)
    truth += write_history(directory, start=start + older, seconds=1200, spike=400, **MACHINE)
    spent = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"generated in {spent.ru_utime + spent.ru_stime:.0f} s of CPU time, at most", end=" ")
    print(f"{spent.ru_maxrss >> 10} MiB; {truth['expired']} samples expired")
    return containers_of(truth)


def report(*args):
    began = time.monotonic()
    with subprocess.Popen([BACKDRAFT, "report", *args], stdout=subprocess.PIPE, text=True) as run:
        output = run.stdout.read()
        _, status, spent = os.wait4(run.pid, 0)
    assert status == 0
    print(f"report {' '.join(args[1:])}: {spent.ru_utime + spent.ru_stime:.2f} s of CPU,", end=" ")
    print(f"{time.monotonic() - began:.2f} s in all, {spent.ru_maxrss >> 10} MiB")
    return output


def ask(agent, path):
    began, before = time.monotonic(), cpu_seconds(agent)
    answer = agent.ask(path)
    assert answer.status == 200, answer
    print(f"{path}: {cpu_seconds(agent) - before:.2f} s of CPU,", end=" ")
    print(f"{time.monotonic() - began:.2f} s in all, {len(answer.body) >> 10} KiB,", end=" ")
    print(f"step {answer.headers['Backdraft-Step-Seconds']}")
    return answer.body


def draw(browser, agent, path):
    with Page(browser, may_ask=[agent.url]) as page:
        page.call("Performance.enable", timeDomain="threadTicks")
        page.load(lambda: page.call("Page.navigate", url=agent.url + path))
        metrics = {it["name"]: it["value"] for it in page.call("Performance.getMetrics")["metrics"]}
    print(f"{path}: {metrics['ThreadTime']:.2f} s of CPU in the browser's main thread")


def day(options):
    directory = options.keep or scratch_dir()
    known = directory / "truth.json"
    if not known.exists():
        start = (int(time.time()) - options.hours * 3600) // 600 * 600
        truth = generate(directory, start, options.hours, options.summed_hours)
        known.write_text(json.dumps([start, truth]))
    start, truth = json.loads(known.read_text())
    sizes = Counter()
    for path in files_of(directory):
        sizes[step_of(path)] += path.stat().st_size
    print(f"{sum(truth.values()):,} samples in {sum(sizes.values()) / 1e6:.0f} MB;", dict(sizes))
    length = options.hours * 3600
    spans = [(date(start + at), date(start + at + 300)) for at in (3600, length - 4800)]
    spans.append((date(start + length - 900), date(start + length - 600)))
    with Background("cat") as idle, Agent("-p", idle.pid, "--snapshot-dir", directory) as agent:
        ask(agent, "/overview")
        for first, last in spans:
            ask(agent, f"/?from={first}&to={last}")
        print(f"the agent's peak: {agent.memory()['peak RSS'] >> 20} MiB")
        with Browser(loopback=True) as browser:
            for path in "/", *(f"/?from={first}&to={last}" for first, last in spans):
                draw(browser, agent, path)
    for first, last in spans[0], spans[-1]:
        report(str(directory), "--from", first, "--to", last)
    text = report(
        str(directory), "--timeline", "--group-by", "container", "-o", f"{directory}/all.folded"
    )
    assert by_container((directory / "all.folded").read_text()) == truth
    assert "--container batch" in text
    print(text.splitlines()[-1])


def side_by_side(target, limits, seconds):
    """The CPU time of each thread of two agents, by their history's limit."""
    with Agent(*target, "--history-limit", limits[0]) as first:
        with Agent(*target, "--history-limit", limits[1]) as second:
            time.sleep(5)
            before = first.cpu_by_thread(), second.cpu_by_thread()
            time.sleep(seconds)
            spent = first.cpu_by_thread() - before[0], second.cpu_by_thread() - before[1]
    return dict(zip(limits, spent))


def cost(options):
    """One agent may warm the caches for the other, so each is started first once."""
    for name, command in LOADS.items():
        with Background(*command(), stdout=subprocess.DEVNULL) as load:
            with Background(*command(), stdout=subprocess.DEVNULL) as other:
                target = "-p", f"{load.pid},{other.pid}"
                orders = ("1G", "0"), ("0", "1G")
                runs = [side_by_side(target, order, options.seconds / 2) for order in orders]
        spent = [runs[0][limit] + runs[1][limit] for limit in ("1G", "0")]
        for threads in spent:
            print({thread: round(ns / 1e6, 1) for thread, ns in sorted(threads.items())})
        with_history, without = (threads.total() / 1e6 for threads in spent)
        print(f"{name}: {without:.0f} ms without, {with_history:.0f} ms with:", end=" ")
        print(f"{with_history / without - 1:+.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["day", "cost"])
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--summed-hours", type=float, default=22.5, help="see historian.c")
    parser.add_argument("--keep", type=Path, help="keeps the day there, for the next run")
    parser.add_argument("--seconds", type=int, default=60, help="for each load")
    options = parser.parse_args()
    for part in options.parts:
        {"day": day, "cost": cost}[part](options)


if __name__ == "__main__":
    main()
