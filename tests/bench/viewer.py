"""Times the viewer in Chromium on a million samples over 100,000 distinct stacks.

    make c-tests && PYTHONPATH=tests /usr/bin/python3 tests/bench/viewer.py [PAGE.html [RUNS]]

The page cannot answer input during a task of its main thread, so the longest one is what counts. It
comes from the browser's own trace, and includes layout and painting. CPU time, unlike the wall
clock, holds on a busy machine. The whole action's is that of the page's process.
"""

import collections
import os
import statistics
import sys
import time
from pathlib import Path

from harness.browser import Browser
from harness.viewer import instant, written_by


def cpu_ms(page):
    metrics = page.call("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def trace_of(browser):
    """Ends the trace, and returns its events."""
    since = len(browser.events)
    browser.call("Tracing.end")
    browser.wait_for_event("Tracing.tracingComplete", None, since)
    parts = [it for it in browser.events[since:] if it["method"] == "Tracing.dataCollected"]
    return [event for part in parts for event in part["params"]["value"]]


def longest_task(trace, name):
    """By the clock and in CPU time, between the two marks that an action left."""
    begin, end = sorted((it for it in trace if it["name"] == name), key=lambda it: it["ts"])
    tasks = [
        it
        for it in trace
        if (it["name"], it["pid"], it["tid"]) == ("RunTask", begin["pid"], begin["tid"])
        and begin["ts"] <= it["ts"] <= end["ts"]
    ]
    return [max(task.get(clock, 0) for task in tasks) / 1000 for clock in ("dur", "tdur")]


def actions(page):
    graph, track = page.box("#graph"), page.box("#track-bars")["y"] + 8
    yield "zoom in", lambda: page.click((graph["x"] + 20, graph["bottom"] - 140))
    yield "zoom out", lambda: page.press("Escape")
    yield "select a span", lambda: page.drag(instant(page, 0.2), instant(page, 0.7))
    yield "clear the span", lambda: page.press("Escape")
    yield "drag on a track", lambda: page.drag(*[(instant(page, x)[0], track) for x in (0.2, 0.7)])
    page.back()
    yield "group", lambda: page.choose("#group", "process.thread")
    page.back()
    yield "invert", lambda: page.press("i")
    page.press("i")
    yield "recursion", lambda: page.press("r")
    page.press("r", "/")
    yield "search", lambda: page.type("1.*7")
    yield "next match", lambda: page.press("Enter")
    page.press("Escape", "Escape")
    page.click("th.total")
    yield "choose a row", lambda: page.click("#function-rows tr:nth-child(2)")
    yield "hide", lambda: page.press("h")


def run(browser, path, results):
    start = time.monotonic()
    with browser.open(path, size=(1400, 900), motion=True) as page:
        wall = 1000 * (time.monotonic() - start)
        page.call("Performance.enable")
        results["open"].append((wall, cpu_ms(page)))
        categories = ["disabled-by-default-devtools.timeline", "blink.user_timing"]
        browser.call("Tracing.start", traceConfig={"includedCategories": categories})
        spent = {}
        for name, action in actions(page):
            page.evaluate(f"void performance.mark('{name}')")
            cpu, start = cpu_ms(page), time.monotonic()
            action()
            spent[name] = 1000 * (time.monotonic() - start), cpu_ms(page) - cpu
            page.evaluate(f"void performance.mark('{name}')")
        trace = trace_of(browser)
    for name, whole in spent.items():
        results[name].append((*whole, *longest_task(trace, name)))


def main():
    if len(sys.argv) > 1:
        path = Path(sys.argv[1]).resolve()
    else:
        path = written_by("write_profile", "html", "random", 1, 1_000_000, 100_000, 1, 0)
    results = collections.defaultdict(list)
    with Browser() as browser:
        # The first page also pays for starting the browser.
        with browser.open(path):
            pass
        for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 5):
            run(browser, path, results)

    print(f"{path.stat().st_size / 1e6:.1f} MB; load {os.getloadavg()[0]:.1f}; medians, in ms")
    print(f"{'':16}{'wall':>15}{'CPU':>15}{'longest task':>15}{'its CPU':>15}")
    for name, figures in results.items():
        print(f"{name:16}" + "".join(f"{statistics.median(c):15.0f}" for c in zip(*figures)))


if __name__ == "__main__":
    main()
