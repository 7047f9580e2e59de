"""Uses the agent's page in a Browser(loopback=True)."""

import contextlib
import json

from .browser import Page
from .viewer import WATCH_CANVASES


@contextlib.contextmanager
def visit(browser, agent, path, **window):
    """The agent's token, if it has one, goes into the address as people give it."""
    token = agent.headers.get("Authorization", "").removeprefix("Bearer ")
    base = f"http://me:{token}@{agent.address}" if token else agent.url
    with Page(browser, may_ask=(f"{agent.url}/", f"{base}/"), **window) as page:
        page.call("Page.addScriptToEvaluateOnNewDocument", source=WATCH_CANVASES)
        page.load(lambda: page.call("Page.navigate", url=base + path))
        yield page


def follow(page, start, end=None, **keys):
    """Clicks, or drags to `end`, and waits for the page that this loads."""
    if end:
        page.load(lambda: page.drag(start, end, settle=False, **keys))
    else:
        page.load(lambda: page.click(start, settle=False))


def back(page):
    steps = page.call("Page.getNavigationHistory")
    entry = steps["entries"][steps["currentIndex"] - 1]["id"]
    page.load(lambda: page.call("Page.navigateToHistoryEntry", entryId=entry))


def lane_names(page):
    return page.each("#lane-names .name", "e.firstChild.data")


def lane_point(page, agent, lane, time):
    """Where the overview of the whole history has a time, in seconds since 1970."""
    chart = page.box("#lane-chart")
    shown = json.loads(agent.get(f"/overview?points={int(chart['width']) // 2}"))
    asked = "performance.timeOrigin + performance.getEntriesByType('resource')[0].startTime"
    end = page.evaluate(asked) / 1000
    share = min(max((time - shown["from"]) / (end - shown["from"]), 0.001), 0.999)
    return chart["x"] + share * chart["width"], chart["y"] + 24 * lane + 12


def functions(page):
    """As the table lists them."""
    return page.each("#function-rows .function", "e.textContent")
