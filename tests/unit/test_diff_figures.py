"""On generated profiles, `diff --json` gives the figures of `report`, and each view those of both.

BACKDRAFT_THOROUGH=1 tries many more seeds.
"""

import json
import os
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import backdraft, scratch_dir
from harness.browser import Browser
from harness.profiles import DROPPED, HARDWARE, OVERWRITTEN, generate
from harness.viewer import frame, open_viewer, rows, tooltip

THOROUGH = bool(os.environ.get("BACKDRAFT_THOROUGH"))
SEEDS = range(200 if THOROUGH else 12)
BROWSER_SEEDS = range(40 if THOROUGH else 4)
EXIT, CLOCK = 1, 2
AMOUNT = r"[+−-]?[\d,.]+(?:%| (?:us|µs|ms|s)\b| min \d+ s)?"
UNITS = {"us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}


def reads_as(shown, value):
    """Whether a figure is right to its last digit. Times are in nanoseconds."""
    if minutes := re.fullmatch(r"([+−]?)(\d+) min (\d+) s", shown):
        shown = f"{minutes[1]}{60 * int(minutes[2]) + int(minutes[3])} s"
    number, _, unit = shown.replace(",", "").replace("−", "-").strip("%").partition(" ")
    step = 10 ** -len(number.partition(".")[2])
    return abs(float(number) - value / UNITS.get(unit, 1)) <= 1.00001 * step or (
        shown.strip("+−-") == "0" and abs(value) < 1
    )


def is_ratio(shown, before, after):
    if shown in ("new", "gone") or not (before and after):
        return shown == ("new" if after else "gone") or before == after
    if shown.endswith("x"):
        return reads_as(shown[:-1], after / before)
    if shown == "no change" or shown[1:] in ("<0.01%", ">99.9%"):
        return min(abs(after / before - 1), abs(abs(after / before - 1) - 1)) < 1e-3
    return reads_as(shown, 100 * (after / before - 1))


def plain(name):
    """A comparison does not tell an inlined function from a called one."""
    return name.removesuffix("_[i]")


def lost_time(profile, index):
    """Each lost record of a wait stands for 20 ms."""
    records = sum(profile.lost(kind, index) for kind in (OVERWRITTEN, DROPPED, HARDWARE))
    return 20 * 10**6 * records * profile.events[index].in_microseconds


class Report:
    """What `report` says of one side, in the weights of the event."""

    def __init__(self, path, options):
        def run(*args):
            result = backdraft("report", path, *options, *args)
            assert result.returncode == 0, result.stderr
            return result.stdout

        self.nodes, self.total = Counter(), Counter()
        for line in run("-o", "-", "--format", "folded").splitlines():
            names, weight = line.rsplit(" ", 1)
            path_ = tuple(map(plain, names.split(";")))
            self.nodes.update({path_[:depth]: int(weight) for depth in range(len(path_) + 1)})
            self.total.update(dict.fromkeys(path_, int(weight)))
        self.weight = self.nodes[()]
        pattern = rf"^ +\S+% +\S+% +({AMOUNT})  \S+ +(.+)$"
        self.own = [(plain(n), w) for w, n in re.findall(pattern, run("-n", 1000), re.M)]


class Case:
    """Two runs of one program: commands or spans, whole or narrowed, as they are or as shares."""

    def __init__(self, seed):
        chance, self.directory = random.Random(seed), scratch_dir()
        self.ending = chance.choice([EXIT, CLOCK])
        self.durations = [2 * 10**9, chance.choice([1, 2, 5]) * 10**9]
        self.profiles = [
            generate(seed, run, samples=chance.choice([300, 900]), duration=duration)
            for run, duration in enumerate(self.durations)
        ]
        self.index = chance.randrange(len(self.profiles[0].events))
        self.event = self.profiles[0].events[self.index]
        self.paths = [self.directory / "a.bdr", self.directory / "b.bdr"]
        for profile, path in zip(self.profiles, self.paths):
            zeros = [0] * len(profile.events)
            profile.more_description_columns = [zeros, zeros, [self.ending, 0, 0, 0]]
            lost = [lost_time(profile, index) for index in range(len(profile.events))]
            profile.more_status_columns = [3 * zeros, lost]
            profile.write(path)
        self.options = ["-e", self.event.name, "--group-by", "comm"]
        self.options += ["--no-inline"] * (chance.random() < 0.3)
        self.narrowed = chance.random() < 0.3
        if self.narrowed:
            self.options += ["--from", "0.25s", "-p", self.busiest_pid()]
            self.durations = [each - 250 * 10**6 for each in self.durations]
        self.normalized = chance.random() < 0.25
        self.data = json.loads(self.diff("--json"))
        self.functions = {
            each["name"] + {"kernel": "_[k]", "jit": "_[j]"}.get(each["kind"], ""): each
            for each in self.data["functions"]
        }

    def busiest_pid(self):
        samples = [each for each in self.profiles[0].samples if each.event == self.index]
        return Counter(each.task.pid for each in samples).most_common(1)[0][0]

    def diff(self, *args):
        normalize = ["--normalize"] * self.normalized
        result = backdraft("diff", *self.paths, *self.options, *normalize, *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def draw(self, ending):
        self.diff("-o", self.directory / f"graph.{ending}")
        return self.directory / f"graph.{ending}"

    def reports(self):
        """For each side: its name, its report, and what a weight there comes to in the diff."""
        unit = 1000 if self.event.in_microseconds else self.event.period
        for side, path, scale in zip(("before", "after"), self.paths, (1, self.data["scale"])):
            yield side, Report(path, self.options), unit * scale / (
                1 - self.data[side]["lost_share"]
            )

    def node_amounts(self):
        """Before and after, for each path of the graph, which has no suffixes."""
        amounts = {}
        for which, (_, report, factor) in enumerate(self.reports()):
            for path, weight in report.nodes.items():
                amounts.setdefault(path, [0, 0])[which] = weight * factor
        for path, pair in amounts.items():
            yield re.sub(r"_\[.\]$", "", path[-1]) if path else "all", len(path), pair

    def check_whole(self, before, after, ratio, within_noise):
        total = self.data["total"]
        pair = [
            self.data[side]["total"] if self.normalized else total[side]
            for side in ("before", "after")
        ]
        assert reads_as(before, pair[0]) and reads_as(after, pair[1]) and is_ratio(ratio, *pair)
        assert bool(within_noise) == (not self.normalized and not total["significant"])

    def check_remarks(self, text):
        for side in "before", "after":
            for caveat in self.data[side]["caveats"]:
                assert f"{side.capitalize()}: {caveat}" in text
        assert ("per second" in text) == (self.data["per"] == "second")


@pytest.mark.parametrize("seed", SEEDS)
def test_json_gives_the_figures_of_report(seed):
    case = Case(seed)
    data, unit = case.data, 1000 if case.event.in_microseconds else 1
    scale = case.durations[0] / case.durations[1] if case.ending == CLOCK else 1
    if case.normalized:
        scale = data["before"]["total"] / data["after"]["total"]
    assert data["scale"] == pytest.approx(scale)
    assert [data[side]["duration_ns"] for side in ("before", "after")] == case.durations

    for (side, report, factor), profile in zip(case.reports(), case.profiles):
        _, delivered, overwritten, dropped, _, hardware, throttled = profile.ledger(case.index)
        lost = overwritten + dropped + hardware
        if case.event.in_microseconds:
            lost, delivered = lost_time(profile, case.index), 1000 * report.weight
        if not case.narrowed:
            assert data[side]["lost_share"] == pytest.approx(lost / (lost + delivered))
            assert len(data[side]["caveats"]) == bool(lost) + bool(throttled)
        assert data["total"][side] == pytest.approx(report.weight * factor)
        assert sum(each["self"][side] for each in data["functions"]) == pytest.approx(
            data["total"][side]
        )
        assert {name for name, _ in report.own} == {
            name for name, each in case.functions.items() if each["total"][side]
        } - ({each.task.comm for each in profile.samples} - dict(report.own).keys())
        for name, function in case.functions.items():
            assert function["total"][side] == pytest.approx(report.total[name] * factor), name
            own = [shown for each, shown in report.own if each == name]
            if len(own) == 1:
                assert reads_as(own[0], function["self"][side] / factor * unit), name


@pytest.mark.parametrize("seed", SEEDS)
def test_the_table_gives_the_figures_of_json(seed):
    case = Case(seed)
    data, (header, *parts) = case.data, case.diff("-n", 1000).split("\n\n")
    unit = 100 / data["before"]["total"] if case.normalized else 1
    for side in "before", "after":
        row = rf"{side.capitalize()} .*: ({AMOUNT}).*from ([\d,]+) samples in ({AMOUNT})"
        total, samples, duration = re.search(row, header).groups()
        assert reads_as(total, data[side]["total"]) and reads_as(samples, data[side]["samples"])
        assert reads_as(duration, data[side]["duration_ns"])
        assert all(caveat in header for caveat in data[side]["caveats"])
    if not case.normalized:
        row = rf"Change +({AMOUNT}) \((\S+)\)(?:, within the noise of ({AMOUNT}))?"
        change, ratio, noise = re.search(row, header).groups()
        total = data["total"]
        assert reads_as(change, total["change"]) and is_ratio(ratio, *list(total.values())[:2])
        assert reads_as(noise, total["noise"]) if noise else total["significant"]
        assert not (noise and total["significant"])

    listed = set()
    for title, _, *lines in (part.splitlines() for part in parts if "Noise" in part):
        for line in lines:
            cells = [line[a:b].strip() for a, b in zip((0, 10, 20, 30, 38), (10, 20, 30, 38, 47))]
            change = case.functions[line[49:]]["total" if "(total)" in title else "self"]
            listed.add(line[49:])
            assert is_ratio(cells.pop(3), change["before"], change["after"]), line
            for cell, key in zip(cells, ("before", "after", "change", "noise")):
                assert reads_as(cell, change[key] * unit), line
            assert change["significant"] != title.startswith("Within noise"), line
            assert title[:4] != ("Shra" if change["change"] > 0 else "Grew"), line
    assert listed == {
        name
        for name, each in case.functions.items()
        if each["self"]["before"] or each["self"]["after"] or each["total"]["significant"]
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_figure_gives_the_figures_of_report(seed):
    case = Case(seed)
    root = ElementTree.parse(case.draw("svg")).getroot()
    text = "\n".join(each.text for each in root.findall("{*}text"))
    heading = rf" · ({AMOUNT}) → ({AMOUNT}) · (no change|[^,\n]+)(, within noise)?"
    case.check_whole(*re.search(heading, text).groups())
    case.check_remarks(text)
    durations = re.search(rf"({AMOUNT}) before, ({AMOUNT}) after", text).groups()
    assert all(map(reads_as, durations, case.durations))

    nodes = list(case.node_amounts())
    pattern = rf"(.*) \(({AMOUNT}) → ({AMOUNT}), (.*?)(, within noise)?\)"
    frames = [(re.fullmatch(pattern, each[0].text), each[1]) for each in root.findall("{*}g")]
    assert sum(bool(title) for title, _ in frames) > 10
    for title, rect in (each for each in frames if each[0]):
        name, before, after, ratio, within_noise = title.groups()
        assert (rect.get("class") == "steady") == bool(within_noise)
        assert any(
            reads_as(before, pair[0]) and reads_as(after, pair[1]) and is_ratio(ratio, *pair)
            for each, _, pair in nodes
            if each == name
        ), title[0]


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.mark.parametrize("seed", BROWSER_SEEDS)
def test_the_page_gives_the_figures_of_json_and_report(browser, seed):
    case = Case(seed)
    with open_viewer(browser, case.draw("html")) as page:
        amount = rf"({AMOUNT}) → ({AMOUNT}).* \(([^,]+)(, within noise)?\)"
        case.check_whole(*re.fullmatch(amount, page.text("#amount")).groups())
        case.check_remarks(" ".join(page.each("#facts, #incomplete", "e.textContent")))
        facts = re.findall(rf"([\d,]+) samples, ({AMOUNT})", page.text("#facts"))
        for side, (samples, duration) in zip(("before", "after"), facts, strict=True):
            assert reads_as(samples, case.data[side]["samples"])
            assert reads_as(duration, case.data[side]["duration_ns"])

        cells = "[...e.querySelectorAll('td:not(:has(span)), b, .change span, .name')]"
        table = page.each("#function-rows tr", f"{cells}.map((cell) => cell.textContent)")
        by_name = {each["name"]: each for each in case.data["functions"]}
        threads = {each.task.comm for each in case.profiles[0].samples}
        assert {row[4] for row in table} - {"[truncated]"} == by_name.keys() - threads - {
            "[truncated]"
        }
        for row in (row for row in table if row[4] in by_name):
            for part, (difference, ratio, before, after) in ("self", row[:4]), ("total", row[5:]):
                change = by_name[row[4]][part]
                assert reads_as(before, change["before"]) and reads_as(after, change["after"]), row
                assert reads_as(difference, change["change"]), row
                assert (ratio != "within noise") == change["significant"], row
                assert ratio == "within noise" or is_ratio(ratio, *list(change.values())[:2]), row

        nodes, drawn = list(case.node_amounts()), {name for row in rows(page) for name in row}
        names = sorted(drawn & {name for name, _, _ in nodes})
        assert len(names) > 3
        for name in names[:5]:
            shown = tooltip(page, frame(page, name))
            before, after = re.search(rf"Total ({AMOUNT}) ({AMOUNT})", shown).groups()
            assert any(
                reads_as(before, pair[0]) and reads_as(after, pair[1])
                for each, _, pair in nodes
                if each == name
            ), shown
