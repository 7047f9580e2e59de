"""The figure, as an XML parser and librsvg read it. See tests/tools/write_scene.c."""

import itertools
import math
import subprocess
from collections import namedtuple
from xml.etree import ElementTree

import pytest
from harness import require
from harness.viewer import from_folded, written_by
from PIL import Image

Frame = namedtuple("Frame", "title style x y width")


class Figure:
    def __init__(self, path):
        self.path = path
        self.root = ElementTree.parse(path).getroot()
        self.lines = [text.text for text in self.root.findall("{*}text")]
        self.frames = [
            Frame(title.text, rect.get("class"), *(int(rect.get(a)) for a in ("x", "y", "width")))
            for title, rect, *_ in self.root.findall("{*}g")
        ]

    def frame(self, name):
        return next(frame for frame in self.frames if frame.title.startswith(f"{name} ("))

    def colours(self, *names):
        """Of frames, as librsvg paints them."""
        require("rsvg-convert")
        picture = self.path.with_suffix(".png")
        subprocess.run(["rsvg-convert", self.path, "-o", picture], check=True)
        with Image.open(picture) as image:
            return [image.getpixel((f.x + 2, f.y + 8))[:3] for f in map(self.frame, names)]


@pytest.fixture(scope="module")
def scene():
    return Figure(written_by("write_scene", "svg"))


def test_frames_are_as_wide_as_their_weight_and_stand_on_their_callers(scene):
    everything, serve, parse = map(scene.frame, ("all", "serve", "parse"))
    assert parse.title == "parse (400 samples, 36.4%)"
    assert parse.width == pytest.approx(everything.width * 400 / 1100, abs=2)
    assert parse.x == serve.x and parse.y < serve.y < everything.y
    assert scene.frame("[truncated]").style == "cut"


def test_each_event_has_a_graph_and_its_own_loss(scene):
    assert scene.lines[2:7] == [
        "cpu-clock · 1,100 samples ≈ 1.10 s",
        "50 samples overwritten · 1.8% in cut stacks",
        "page-faults · 10 samples",
        "3 samples dropped · 7 samples discarded by hardware · throttled for 40.0 ms",
        "off-cpu · 800 ms",
    ]
    assert scene.frame("nap").title == "nap (800 ms, 100%)"
    assert scene.lines[7:] == ["user", "kernel", "JIT", "inlined", "cut stack"]


def test_librsvg_paints_each_kind_its_own_colour(scene):
    user, jit, kernel, inlined = scene.colours("serve", "script", "vfs_write", "hash")
    assert (max(user), max(jit), max(kernel)) == (user[0], jit[1], kernel[2])
    assert inlined[1] > user[1] + 20


def test_each_language_has_its_name_and_its_colour():
    figure = Figure(written_by("write_scene", "svg", "threads"))
    assert figure.lines[-5:] == ["user", "kernel", "Java", "Python", "Ruby"]
    colours = figure.colours("main", "fetch", "digest", "store")
    assert all(math.dist(*two) > 25 for two in itertools.combinations(colours, 2))


def test_names_stay_text():
    figure = Figure(written_by("write_scene", "svg", "names"))
    tags = {element.tag.partition("}")[2] for element in figure.root.iter()}
    assert tags == {"svg", "title", "style", "rect", "text", "g"}
    assert figure.lines[0] == "<b>scene</b>"
    assert any("</script>" in frame.title for frame in figure.frames)
    assert len(figure.colours("all")) == 1


def test_empty_and_incomplete_profiles_say_so():
    assert "cpu-clock · no samples" in Figure(written_by("write_scene", "svg", "empty")).lines
    assert "incomplete" in Figure(written_by("write_scene", "svg", "incomplete")).lines[2]


def test_a_large_profile_stays_small_and_no_frames_overlap():
    figure = Figure(written_by("write_profile", "svg", "random", 3, 100000, 30000, 1, 1))
    assert figure.path.stat().st_size < 500_000
    assert any("too narrow to draw" in frame.title for frame in figure.frames)
    ordered = sorted(figure.frames, key=lambda frame: (frame.y, frame.x))
    assert all(a.y != b.y or a.x + a.width <= b.x for a, b in zip(ordered, ordered[1:]))


def test_very_deep_stacks_are_capped_and_marked():
    figure = Figure(from_folded("report", "svg", "app;" + "f;" * 3000 + "leaf 1\n"))
    assert int(figure.root.get("height")) < 2000
    assert figure.frames[-1].title == "frames too deep to draw (100%)"


def test_comparison_colours_changes_and_keeps_what_vanished():
    before = "a;main;slower 2000\na;main;same 3000\na;main;old 1500\n"
    figure = Figure(from_folded("diff", "svg", before, "a;main;slower 4000\na;main;same 3010\n"))
    assert figure.frame("old").title == "old (1,500 → 0, gone)"
    assert figure.frame("slower").title == "slower (2,000 → 4,000, +100%)"
    assert figure.frame("same").title == "same (3,000 → 3,010, +0.33%, within noise)"
    tints = [red - blue for red, _, blue in figure.colours("slower", "same", "old")]
    assert tints[0] > 50 and abs(tints[1]) < 5 and tints[2] < -50


@pytest.mark.parametrize(
    "name, label",
    [
        ("app::storage::Table::insert_row", "app::sto…insert_row"),
        ("org.example.storage.Table.insert", "org.ex…Table.insert"),
        (r"App\Storage\Table::insert_row", r"App\Stor…insert_row"),
        (r"App\Storage\Tables\insert_row", r"App\Stor…insert_row"),
        ("block in App::Storage::Table#insert", "block …Table#insert"),
        ("app::insert_row_and_update_index", "…insert_row_and_up…"),
        ("insert_row_and_update_index", "insert_row_and_upd…"),
        ("app::insert_row", "app::insert_row"),
    ],
)
def test_a_name_that_does_not_fit_loses_its_scope_first(name, label):
    figure = Figure(from_folded("report", "svg", f"main;{name} 14\nmain;other 86\n"))
    (group,) = (g for g in figure.root.findall("{*}g") if g[0].text.startswith(name))
    assert group[2].text == label
