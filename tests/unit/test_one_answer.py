"""Every view of a generated profile gives the figures of `report`, and `report` the true ones.

BACKDRAFT_THOROUGH=1 tries many more seeds.
"""

import os
import random
import re
from collections import Counter, namedtuple
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from harness import backdraft, scratch_dir
from harness.browser import Browser
from harness.figures import Figures
from harness.profiles import generate
from harness.viewer import shown_by

THOROUGH = bool(os.environ.get("BACKDRAFT_THOROUGH"))
SEEDS = range(200 if THOROUGH else 8)
BROWSER_SEEDS = range(40 if THOROUGH else 3)
SHARE = r"[<>]?[\d.]+%"
WEIGHT = r"[\d,.]+(?: (?:us|µs|ms|s)\b)?"
TABLE_ROW = re.compile(rf"^ +({SHARE}) +({SHARE}) +({WEIGHT})  \S+ +(.+)$", re.M)
Row = namedtuple("Row", "own total weight")


def is_share(shown, part, whole):
    """Whether a share is right to its last digit. Only none is 0%, and only all is 100%."""
    percent, number = 100 * part / whole, float(shown.strip("<>%"))
    if shown in ("0%", "100%") or part in (0, whole):
        return shown == f"{percent:g}%"
    if shown[0] in "<>" or shown == "99.9%":
        return percent < number if shown[0] == "<" else percent > number - 0.05
    return abs(percent - number) <= 0.50001 * 10 ** -len(shown[:-1].partition(".")[2])


def is_weight(shown, weight):
    number, _, unit = shown.replace(",", "").partition(" ")
    scale = {"ms": 10**3, "s": 10**6}.get(unit, 1)
    return abs(float(number) - weight / scale) <= 0.50001 * 10 ** -len(number.partition(".")[2])


def is_same_share(shown, reported):
    """Pictures give one more digit below 1%, and say >99.9% where text says 99.9%."""
    numbers = [float(each.strip("<>%")) for each in (shown, reported)]
    if 0 < min(numbers) <= 1 or ">" in shown:
        return abs(numbers[0] - numbers[1]) <= (0.1 if "<" in reported else 0.05501)
    return shown == reported


def table_in(text):
    return {name: Row(*cells) for *cells, name in TABLE_ROW.findall(text)}


def tree_in(text):
    """Both shares of each path in a tree."""
    rows = re.findall(rf"^ +({SHARE}) +({SHARE}|-)  ( *)(.+)$", text, re.M)
    step = min((len(row[2]) for row in rows if row[2]), default=1)
    found, path = {}, []
    for first, second, indent, name in rows:
        path[len(indent) // step :] = [name]
        found[tuple(path)] = first, second
    return found


class Case:
    """A profile, whole or narrowed to a span and a process, and what `report` says of it."""

    def __init__(self, seed, narrowed=False):
        self.profile = generate(seed)
        self.path = self.profile.write(scratch_dir() / "a.bdr")
        self.filter, self.options, self.fragment = {}, [], {}
        if narrowed:
            chance = random.Random(seed)
            start, end = chance.randrange(800_000), chance.randrange(1_200_000, 2_000_000)
            task = chance.choice(self.profile.samples).task
            self.filter = {"span": (start, end), "pid": task.pid, "inlined": False}
            self.options = ["--from", f"{start}us", "--to", f"{end}us", "-p", task.pid]
            self.options += ["--no-inline"]
            self.fragment = {"range": f"{start / 1e6}-{end / 1e6}", "inlined": "hidden"}
            self.fragment |= {"process": f"{task.process} ({task.pid})"}
        count = len(self.profile.events)
        self.truths = [Figures(self.profile, index, **self.filter) for index in range(count)]

    def run(self, *args):
        result = backdraft("report", self.path, *self.options, *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def report(self, *args):
        """The text for each event that has samples, with its truth."""
        texts = self.run("-n", 1000, "--min-percent", 0, *args).split("\n  Event ")[1:]
        assert len(texts) == len(self.truths)
        return [(text, truth) for text, truth in zip(texts, self.truths) if truth.weight]


def busiest(truth, count):
    """The functions with the greatest totals."""
    names = [name for name, _ in truth.total.most_common() if (name,) not in truth.nodes]
    return [name for name in names if name != "[truncated]"][:count]


@pytest.mark.parametrize("narrowed", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_report_is_true(seed, narrowed):
    case = Case(seed, narrowed)
    for text, truth in case.report():
        table = table_in(text)
        assert set(table) == {*busiest(truth, None), *truth.own}
        assert list(table) == sorted(table, key=lambda name: -truth.own[name])
        for name, row in table.items():
            assert is_share(row.own, truth.own[name], truth.weight), name
            assert is_share(row.total, truth.total[name], truth.weight), name
            assert is_weight(row.weight, truth.own[name]), name
        assert is_weight(re.search(rf"(?:Time|Samples) +({WEIGHT})", text)[1], truth.weight)
        assert is_share(re.search(rf"({SHARE}) whole", text)[1], truth.cuts[0], truth.weight)
        for named in re.findall(rf"({SHARE}) named", text):
            assert is_share(named, truth.frames[True], truth.frames.total())

    for text, truth in case.report("--tree"):
        tree = tree_in(text)
        assert set(tree) == set(truth.nodes)
        assert all(is_share(tree[path][0], truth.nodes[path], truth.weight) for path in tree)

    # A bare name also stands for the inlined function of that name, which fn0 may be.
    for name in busiest(max(case.truths, key=lambda truth: len(truth.total)), 5):
        for text, truth in case.report("--callers", name) if name != "fn0" else ():
            tree, paths = tree_in(text), truth.paths_to(name)
            assert set(tree) == set(paths)
            for path, (of_all, of_function) in tree.items():
                assert is_share(of_all, paths[path], truth.weight)
                assert is_share(of_function, paths[path], truth.total[name])


@pytest.mark.parametrize("seed", SEEDS)
def test_each_row_of_the_timeline_is_what_its_span_holds(seed):
    case = Case(seed)
    for index, (text, truth) in enumerate(case.report("--timeline", "--interval", "250ms")):
        rows = re.findall(rf"^ +([\d.]+)s  \S+ +({WEIGHT})(.*)", text, re.M)
        assert len(rows) == 8
        for offset, load, rest in rows:
            start = round(float(offset) * 1e6)
            span = Figures(case.profile, index, (start, start + 250_000))
            assert is_weight(load, span.weight / (250 if truth.event.period_is_time else 1))
            if hottest := re.search(r" (\w+): ", rest):
                roots = {path: weight for path, weight in span.nodes.items() if len(path) == 1}
                assert roots[(hottest[1],)] == max(roots.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_spans_that_meet_share_out_every_microsecond(seed):
    case, moment = Case(seed), f"{random.Random(seed).randrange(10**8, 19 * 10**8)}ns"
    whole, early, late = (
        Counter({line.rpartition(" ")[0]: int(line.split()[-1]) for line in text.splitlines()})
        for text in (
            case.run(*span, "-o", "-") for span in ([], ["--to", moment], ["--from", moment])
        )
    )
    assert early + late == whole


@pytest.mark.parametrize("seed", SEEDS)
def test_the_summary_agrees(seed):
    case = Case(seed)
    head, *tables = shown_by(case.path, "summary").split("Hottest functions")
    reports = case.report()
    quality = rf"{SHARE} (?:whole|named|cut: .*?(?=;|$)|in no known mapping)"
    flowing = re.sub(r"\n {11}(?![<\d])", " ", head)
    assert re.findall(quality, flowing, re.M) == [
        row for text, _ in reports for row in re.findall(quality, text, re.M)
    ]
    for (text, truth), shown in zip(reports, tables, strict=True):
        if truth.event.in_microseconds:
            time, samples = re.search(r"Time +(.+), in (\S+) samples", text).groups()
            assert f"{time} of {truth.event.name}, summed over threads; {samples} samples" in head
        table, functions = table_in(text), busiest(truth, None)
        hottest = [(row.own, row.total, name) for name, row in table.items() if name in functions]
        hottest = [row for row in hottest if row[0] != "0%"][:8]
        assert re.findall(rf"^ +({SHARE}) +({SHARE})  (.+)$", shown, re.M) == hottest


@pytest.mark.parametrize("narrowed", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_top_agrees(seed, narrowed):
    case = Case(seed)
    pid = [case.profile.samples[0].task.pid] * narrowed
    refreshes = shown_by(case.path, "top", *pid).split("\n\n")
    by_event = {refresh.split()[1][:-1]: refresh for refresh in refreshes if refresh}
    for text, truth in case.report(*["-p"] * narrowed, *pid):
        shown, table = by_event[truth.event.name], table_in(text)
        # Where the kernel is folded, only the functions of its own threads have rows.
        expected = [
            (name, row)
            for name, row in table.items()
            if name in busiest(truth, None)
            and not (truth.past_kernel and name.endswith("_[k]") and row.own == "0%")
        ]
        assert list(table_in(shown).items()) == expected
        amount = re.search(rf"(?:Time|Samples) +({WEIGHT})", text)[1].rstrip(",")
        assert f": {amount} " in shown
        assert re.search(r"[\d,]+ taken, .* dropped", text)[0] in shown
        assert re.findall(rf"{SHARE} whole", text) == re.findall(rf"{SHARE} whole", shown)


def frames_in(figure):
    """For each graph, the weight and the share of each path that is drawn."""
    graphs = []
    for title, rect, *_ in ElementTree.fromstring(figure).findall("{*}g"):
        match = re.fullmatch(rf"(.+) \(({WEIGHT})(?: samples?)?, ({SHARE})\)", title.text)
        if not match:
            continue
        x, y = int(rect.get("x")), int(rect.get("y"))
        if match[1] == "all":
            graphs.append({})
            placed = {y: [(x, ())]}
            continue
        suffix = {"kernel": "_[k]", "jit": "_[j]", "inlined": "_[i]"}.get(
            rect.get("class")[:-1], ""
        )
        parent = max(each for each in placed[y + 17] if each[0] <= x)[1]
        placed.setdefault(y, []).append((x, path := (*parent, match[1] + suffix)))
        graphs[-1][path] = match[2], match[3]
    return graphs


@pytest.mark.parametrize("narrowed", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_figure_agrees(seed, narrowed):
    case = Case(seed, narrowed)
    graphs = frames_in(case.run("--format", "svg"))
    for (text, truth), graph in zip(case.report("--tree"), graphs, strict=True):
        tree = tree_in(text)
        assert {path for path in tree if truth.nodes[path] > truth.weight / 30} <= set(graph)
        for path, (weight, share) in graph.items():
            assert is_same_share(share, tree[path][0]) and is_weight(weight, truth.nodes[path])


# Reads the table, and then clicks each of the chosen functions and reads its lists.
READ_PAGE = """(async (chosen) => {
  const suffixes = { Kernel: "_[k]", JIT: "_[j]", Inlined: "_[i]" };
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const read = (e) => [
    e.title || e.querySelector(".name").textContent
      + (suffixes[e.querySelector(".swatch").title] ?? ""),
    ...all(".meter > *", e).map((cell) => cell.textContent),
  ];
  const rows = all("#function-rows tr"), lists = {};
  for (const row of rows.filter((row) => chosen.includes(read(row)[0]))) {
    row.click();
    do await new Promise(requestAnimationFrame); while (document.body.ariaBusy === "true");
    lists[read(row)[0]] = ["callers", "callees", "lines"]
      .map((list) => all(`.${list} .entry`).map(read));
  }
  return [rows.map(read), lists];
})"""


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


def check_list(entries, weights, whole):
    assert [name for name, *_ in entries] == sorted(
        weights, key=lambda n: (-weights[n], n.split("_[")[0])
    )
    for name, share, weight in entries:
        assert is_share(share, weights[name], whole) and is_weight(weight, weights[name]), name


def check_page(page, text, truth):
    rows, lists = page.evaluate(f"{READ_PAGE}({busiest(truth, 8)})")
    table = table_in(text)
    assert [name for name, *_ in rows if name in table] == list(table)
    assert {name for name, *_ in rows} <= {*table, "[truncated]"}
    for name, own, own_weight, total, total_weight in rows:
        assert is_weight(own_weight, truth.own[name]), name
        assert is_weight(total_weight, truth.total[name]), name
        if name in table:
            assert is_same_share(own, table[name].own), name
            assert is_same_share(total, table[name].total), name
    assert is_weight(re.match(WEIGHT, page.text("#amount"))[0], truth.weight)

    assert set(lists) == set(busiest(truth, 8))
    for name, (callers, callees, lines) in lists.items():
        whole = truth.total[name]
        direct = {
            path[1]: weight for path, weight in truth.paths_to(name).items() if len(path) == 2
        }
        assert sum(direct.values()) == whole
        check_list(callers, direct, whole)
        check_list(callees, truth.callees(name), whole)
        own, total = truth.lines(name)
        assert sorted(place for place, *_ in lines) == sorted(total)
        assert lines == sorted(lines, key=lambda line: (-own[line[0]], -total[line[0]]))
        for place, own_share, _, total_share, _ in lines:
            assert is_share(own_share, own[place], whole), (name, place)
            assert is_share(total_share, total[place], whole), (name, place)


@pytest.mark.parametrize("seed", BROWSER_SEEDS)
def test_the_viewer_agrees(browser, seed):
    whole = Case(seed)
    whole.run("-o", path := scratch_dir() / "a.html")
    with browser.open(path) as page:
        page.click("#ledger")
        for row, words in [("Whole", "whole"), ("Frames named", "named")]:
            shown = next(text for text in page.texts("#ledger-body tr") if text.startswith(row))
            reported = re.findall(rf"({SHARE}) {words}", whole.run())
            assert all(
                is_same_share(*two) for two in zip(re.findall(SHARE, shown), reported, strict=True)
            )
        page.press("Escape")
        for case in (whole, Case(seed, narrowed=True)):
            for text, truth in case.report():
                fragment = urlencode({"event": truth.event.name, **case.fragment})
                page.evaluate(f"location.hash = '{fragment}'")
                page.settle()
                check_page(page, text, truth)


def test_the_first_name_of_folded_stacks_is_a_function_everywhere(browser, tmp_path):
    (tmp_path / "a.txt").write_text("main;a 90\nmain;b;a 9\nmain 1\n")
    backdraft("report", tmp_path / "a.txt", "-o", tmp_path / "a.html")
    with browser.open(tmp_path / "a.html") as page:
        rows, lists = page.evaluate(f"{READ_PAGE}(['main'])")
    assert rows[1] == ["main", "1.0%", "1", "100%", "100"]
    assert lists["main"][1] == [["a", "90.0%", "90"], ["b", "9.0%", "9"]]
