"""Writes flame graphs for tests, and reads what the viewer has drawn on its canvas."""

import json
import subprocess

from .build import BUILD, scratch_dir
from .command import backdraft

# Notes each piece of text as it is drawn, until its canvas is cleared.
WATCH_CANVASES = """{
  const context = CanvasRenderingContext2D.prototype, { fillText, clearRect } = context;
  context.clearRect = function (...area) {
    this.canvas.drawn = [];
    clearRect.apply(this, area);
  };
  context.fillText = function (text, x, y) {
    if (this.textAlign !== "right") this.canvas.drawn.push({ text, x, y });
    fillText.call(this, text, x, y);
  };
}"""


def written_by(tool, ending, *args):
    """The path of a file that a program in tests/tools wrote."""
    path = scratch_dir() / f"profile.{ending}"
    with open(path, "wb") as output:
        command = [BUILD / "tests" / "tools" / tool, ending, *map(str, args)]
        subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=True)
    return path


def shown_by(path, *view):
    """What tests/tools/show_view.c prints of a recording."""
    with open(path, "rb") as recording:
        command = [BUILD / "tests" / "tools" / "show_view", *map(str, view)]
        result = subprocess.run(command, stdin=recording, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def from_folded(command, ending, *texts):
    """The path of what `backdraft report` or `diff` draws from folded stacks."""
    directory = scratch_dir()
    inputs = [directory / f"{number}.folded" for number in range(len(texts))]
    for path, text in zip(inputs, texts):
        path.write_text(text)
    result = backdraft(command, *inputs, "-o", directory / f"graph.{ending}")
    assert result.returncode == 0, result.stderr
    return directory / f"graph.{ending}"


def open_viewer(browser, path, fragment="", **window):
    return browser.open(path, fragment, prelude=WATCH_CANVASES, **window)


def _drawn(page):
    return page.each("#flames", "e.drawn")[0]


def rows(page):
    """The names in each row of the graph, from the root, as they are drawn."""
    found = {}
    for label in _drawn(page):
        found.setdefault(label["y"], []).append(label["text"])
    return list(found.values())


def frame(page, name):
    """A point within the frame nearest to the root that shows `name`."""
    label = next(label for label in _drawn(page) if label["text"] == name)
    canvas = page.box("#flames")
    return canvas["x"] + label["x"] + 2, canvas["y"] + label["y"]


def tooltip(page, point):
    page.hover(point)
    return page.text("#tooltip")


def colour(page, name):
    """A frame's red, green and blue, read just left of its name."""
    (x, y), canvas = frame(page, name), page.box("#flames")
    area = json.dumps([x - canvas["x"] - 4, y - canvas["y"], 1, 1])
    return page.each("#flames", f"[...e.getContext('2d').getImageData(...{area}).data]")[0][:3]


def instant(page, share):
    """The point of the timeline that lies `share` of the way along it."""
    bars = page.box("#bars")
    return bars["x"] + share * bars["width"], bars["y"] + 40


def on_track(page, thread, share):
    """The point of a thread's track that lies `share` of the way along it."""
    name = page.box(f"#track-names [title={json.dumps(thread)}]")
    return instant(page, share)[0], name["y"] + name["height"] / 2


def amount(page):
    """The number of samples in view."""
    return int(page.text("#amount").split()[0].replace(",", ""))
