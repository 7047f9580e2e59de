"""Times the viewer in Chromium on a million samples over 100,000 distinct stacks.

    make c-tests && PYTHONPATH=tests /usr/bin/python3 tests/bench/viewer.py [PAGE.html]

CPU time is that of the page's whole process. Unlike the wall clock, it holds on a busy machine.
"""

import collections
import os
import statistics
import sys
import time
from pathlib import Path

from harness.browser import Browser
from harness.viewer import instant, written_by

RUNS = 5
# Notes how long each animation frame's script takes.
WATCH_FRAMES = """{
  const request = requestAnimationFrame;
  window.frameTimes = [];
  window.requestAnimationFrame = (work) => request((time) => {
    const start = performance.now();
    work(time);
    frameTimes.push(performance.now() - start);
  });
}"""


def cpu_ms(page):
    metrics = page.call("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def run(browser, path, results):
    start = time.monotonic()
    with browser.open(path, prelude=WATCH_FRAMES, size=(1400, 900), motion=True) as page:
        wall = 1000 * (time.monotonic() - start)
        page.call("Performance.enable")

        def measure(name, action):
            page.evaluate("frameTimes.length = 0")
            cpu, start = cpu_ms(page), time.monotonic()
            action()
            spent = 1000 * (time.monotonic() - start), cpu_ms(page) - cpu
            results[name].append((*spent, page.evaluate("Math.max(...frameTimes)")))

        results["open"].append((wall, cpu_ms(page)))
        graph = page.box("#graph")
        measure("zoom in", lambda: page.click((graph["x"] + 20, graph["bottom"] - 140)))
        measure("zoom out", lambda: page.press("Escape"))
        measure("select a span", lambda: page.drag(instant(page, 0.2), instant(page, 0.7)))
        page.click(instant(page, 0.9))
        measure("invert", lambda: page.press("i"))
        page.press("i", "/")
        measure("search", lambda: page.type("1.*7"))


def main():
    if len(sys.argv) > 1:
        path = Path(sys.argv[1]).resolve()
    else:
        path = written_by("write_profile", "html", "random", 1, 1_000_000, 100_000, 1, 0)
    results = collections.defaultdict(list)
    with Browser() as browser:
        # The first page also pays for starting the browser.
        run(browser, path, collections.defaultdict(list))
        for _ in range(RUNS):
            run(browser, path, results)

    print(f"{path.stat().st_size / 1e6:.1f} MB; load {os.getloadavg()[0]:.1f}; medians, in ms")
    print(f"{'':14}{'wall':>15}{'CPU':>15}{'longest frame':>15}")
    for name, figures in results.items():
        print(f"{name:14}" + "".join(f"{statistics.median(c):15.0f}" for c in zip(*figures)))


if __name__ == "__main__":
    main()
