"""`backdraft diff`, on recordings whose contents are known."""

import json
from xml.etree import ElementTree

import pytest
from harness import backdraft
from harness.bdr import Burst, write_recording


@pytest.fixture
def make(tmp_path):
    def recording(name, counts, **options):
        bursts = [
            Burst(f"main;{stack}", count, at=10 * n)
            for n, (stack, count) in enumerate(counts.items())
        ]
        return write_recording(tmp_path / f"{name}.bdr", *bursts, **options)

    return recording


@pytest.fixture
def pair(make):
    before = make("before", {"parse.isra.0": 1000, "hash": 1000, "old": 400, "log": 100})
    after = make("after", {"parse.llvm.77": 200, "hash": 30, "<new>": 90, "log": 11}, hz=100)
    return before, after


def parts(text):
    """{title: {function: its other cells}}"""
    found = {}
    for title, _, *rows in (part.splitlines() for part in text.split("\n\n") if "Noise" in part):
        found[title] = {row.split()[-1]: " ".join(row.split()[:-1]) for row in rows}
    return found


def test_the_table_sorts_changes_from_noise_across_rates_and_builds(pair):
    result = backdraft("diff", *pair)
    assert result.returncode == 0 and not result.stderr
    assert "2.50 s, from 2,500 samples" in result.stdout and "+810 ms (+32.4%)" in result.stdout
    table = parts(result.stdout)
    assert list(table["Grew (self)"]) == ["parse", "<new>"]
    assert table["Grew (self)"]["parse"].startswith("1.00 s 2.00 s +1.00 s +100%")
    assert list(table["Shrank (self)"]) == ["hash", "old"]
    assert "gone" in table["Shrank (self)"]["old"] and "new" in table["Grew (self)"]["<new>"]
    assert list(table["Within noise (self)"]) == ["log"]


def test_json_holds_every_function(pair):
    result = backdraft("diff", *pair, "--json", "--max-regression", "10%")
    data = json.loads(result.stdout)
    assert result.returncode == 3 and data["gate"]["verdict"] == "regression"
    assert data["gate"]["growth_percent"] == pytest.approx(32.4)
    assert (data["unit"], data["before"]["total"], data["after"]["samples"]) == (
        "nanoseconds",
        2.5e9,
        331,
    )
    changes = {each["name"]: each["self"] for each in data["functions"]}
    assert list(changes) == ["parse", "<new>", "hash", "old", "log", "main"]
    assert changes["old"]["change"] == -4e8 and changes["old"]["significant"]
    assert not changes["log"]["significant"]


@pytest.mark.parametrize(
    "counts, options, status",
    [
        ({"a": 720, "b": 480}, [], 3),
        ({"a": 612, "b": 396}, [], 0),
        ({"a": 300, "b": 200}, [], 0),
        ({"a": 6, "b": 4}, [], 4),
        ({"a": 1200, "b": 800}, ["--normalize"], 0),
        ({"a": 300, "b": 700}, ["--normalize"], 3),
    ],
)
@pytest.mark.parametrize("folded", [False, True])
def test_the_gate(make, counts, options, status, folded):
    paths = make("before", {"a": 600, "b": 400}), make("after", counts)
    for path in paths if folded else ():
        path.write_text(backdraft("report", path, "-o", "-").stdout)
    result = backdraft("diff", *paths, "--max-regression", 10, *options)
    assert result.returncode == status, result.stderr
    assert {0: "passed", 3: "regression", 4: "too few samples"}[status] in result.stderr


def test_an_unfinished_recording_does_not_pass(make):
    paths = make("before", {"a": 900}), make("after", {"a": 500}, finished=False)
    result = backdraft("diff", *paths, "--max-regression", 10)
    assert result.returncode == 4 and "incomplete" in result.stdout


def test_normalized_a_longer_run_is_no_change(make):
    paths = make("before", {"a": 600, "b": 400}), make("after", {"a": 3000, "b": 2000})
    text = backdraft("diff", *paths, "--normalize").stdout
    assert "No single function changed beyond noise" in text
    assert parts(text)["Within noise (self)"]["a"].startswith("60.0% 60.0% +0.0%")


def test_folded_stacks_compare_with_a_recording_and_across_program_names(make, tmp_path):
    old, new = tmp_path / "old.folded", tmp_path / "new.folded"
    old.write_text("app-v1;main;a 500\n")
    new.write_text("app-v2;main;a 1000\n")
    assert list(parts(backdraft("diff", old, new).stdout)["Grew (self)"]) == ["a"]
    result = backdraft("diff", old, make("after", {"a": 500}))
    assert "have no rate" in result.stderr and "No single function" in result.stdout


def test_graphs_keep_what_vanished(pair, tmp_path):
    svg, html = tmp_path / "diff.svg", tmp_path / "diff.html"
    result = backdraft("diff", *pair, "-o", svg, "-o", html)
    assert result.returncode == 0 and "Grew" in result.stdout
    words = "".join(ElementTree.parse(svg).getroot().itertext())
    assert "old" in words and "<new>" in words
    assert html.read_text().lower().startswith("<!doctype html") and "<new>" not in html.read_text()
    assert backdraft("diff", *pair, "-o", "-", "--format", "svg").stdout == svg.read_text()


def test_bad_input(pair, make, tmp_path):
    def outcome(*args):
        result = backdraft("diff", *args)
        assert not result.stdout
        return result.returncode, result.stderr

    for args in [
        pair[:1],
        ["-", "-"],
        [*pair, "-o", "x.pb.gz"],
        [*pair, "--max-regression", "nan"],
    ]:
        assert outcome(*args)[0] == 2
    status, message = outcome(pair[0], tmp_path / "absent", "--max-regression", 5)
    assert status == 1 and "absent" in message
    status, message = outcome(pair[0], make("waits", {"a": 5}, events=["off-cpu"]))
    assert status == 1 and "counts cpu-clock" in message and "counts off-cpu" in message
