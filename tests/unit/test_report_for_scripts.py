"""`report --json`, the hottest paths, and the options that select stacks by their functions."""

import json
import re

import pytest
from harness import ROOT, backdraft
from harness.bdr import Burst, write_recording
from harness.readers import write_profile

STACKS = """\
app;main;serve;parse 40
app;main;serve;parse;read;sys_read_[k];copy_[k] 20
app;main;serve;reply;parse 10
app;main;walk;walk;walk;leaf 25
kworker;worker_[k];flush_[k] 5
"""
VIEWS = (
    [],
    ["--tree"],
    ["--callers", "parse"],
    ["--callees", "serve"],
    ["--timeline"],
    ["--missing"],
    ["--wakers"],
    ["--annotate", "parse"],
)


def report(*args, stacks=STACKS):
    result = backdraft("report", *args, input=stacks)
    assert result.returncode == 0, result.stderr
    return result.stdout


def first_event(*args, **options):
    return json.loads(report(*args, "--json", **options))["events"][0]


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.fixture
def run(tmp_path):
    return write_recording(
        tmp_path / "run.bdr",
        Burst("main;serve;parse", 300),
        Burst("main;serve;reply;parse", 100, at=1),
        Burst("main;0x1a40", 600, at=2, pid=101, comm="indexer"),
        lost=7,
    )


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_each_view_is_one_document_of_documented_members(run, view):
    shown = json.loads(report(run, *view, "--json"))
    assert shown["view"] == (view[0][2:] if view else "summary")
    documented = (ROOT / "docs/json.md").read_text() + (ROOT / "docs/annotate.md").read_text()
    assert keys_in(shown) <= set(re.findall(r'[`"](\w+)[`"]', documented))


def test_the_summary_has_the_figures_of_the_text(run):
    shown = json.loads(report(run, "--json"))
    (event,) = shown["events"]
    assert (event["weight"], event["amount"], event["whole_share"]) == (1000, 10**9, 1)
    assert event["ledger"]["taken"] == 1007 and event["share_margin"] == pytest.approx(0.031, 0.01)
    assert [(root["name"], root["share"]) for root in event["roots"]] == [
        ("indexer", 0.6),
        ("app", 0.4),
    ]
    rows = [(row["name"], row["self"], row["total"]) for row in event["functions"]]
    assert rows[:3] == [("[app+0x1a40]", 600, 600), ("parse", 400, 400), ("main", 0, 1000)]
    steps = [(step["name"], step["weight"]) for step in event["paths"][1]["steps"]]
    assert steps == [("parse", 400), ("serve", 300), ("main", 300)]
    assert shown["missing"] == [{"build_id": "ab" * 20, "binary": "/srv/app", "share": 0.6}]


def test_the_timeline_s_busiest_span_can_be_selected(run):
    event = first_event(run, "--timeline", "--interval", "1s")
    assert [row["weight"] for row in event["intervals"]] == [300, 100, 600]
    busiest = event["busiest"]
    assert first_event(run, "--from", busiest["from"], "--to", busiest["to"])["weight"] == 600


def test_hostile_names_and_empty_events_stay_json(tmp_path):
    recording = write_profile("bdr", "random", 7, 1500, 150, 3, 1)
    for view in ([], ["--tree", "--min-percent", 0], ["--timeline"]):
        assert len(json.loads(report(recording, *view, "--json"))["events"]) == 3
    idle = write_recording(tmp_path / "\udcff.bdr", Burst("a", 1), events=("cpu-clock", "off-cpu"))
    for view in ([], ["--tree"], ["--timeline"], ["--callees", "a"]):
        assert json.loads(report(idle, *view, "--json"))["events"][1]["weight"] == 0


def test_the_default_report_is_short():
    recording = write_profile("bdr", "random", 7, 5000, 500, 1, 0)
    assert first_event(recording)["function_count"] > 25
    assert len(report(recording)) < 2500


def test_a_path_puts_the_kernel_s_time_on_its_caller():
    path = first_event("-", stacks="app;main;load;sys_read_[k];copy_[k] 9\napp;main;load 1\n")[
        "paths"
    ][0]
    assert [(step["name"], step["weight"]) for step in path["steps"]] == [
        ("load", 10),
        ("main", 10),
    ]
    assert (path["leaf"], path["leaf_weight"]) == ({"name": "copy", "kind": "kernel"}, 9)


def test_callees_lead_down_from_the_outermost_call():
    def callees(name):
        nodes = first_event("-", "--callees", name)["nodes"]
        return [(node["depth"], node["name"], node["self"], node["total"]) for node in nodes]

    assert callees("walk") == [(0, "walk", 0, 25), (1, "leaf", 25, 25)]
    assert callees("parse")[:2] == [(0, "parse", 50, 70), (1, "read", 0, 20)]
    assert "   70.0%   50.0%  parse\n" in report("-", "--callees", "parse")


@pytest.mark.parametrize(
    "options, kept",
    [
        ("--focus parse", [0, 1, 2]),
        ("--focus reply --focus leaf", [2, 3]),
        ("--hide parse", [3, 4]),
        ("--focus serve --hide copy_[k] --hide rep*", [0]),
    ],
)
def test_stacks_are_selected_by_their_functions(options, kept):
    lines = STACKS.splitlines()
    assert set(report("-", *options.split(), "-o", "-").splitlines()) == {lines[i] for i in kept}


def test_the_kernel_is_folded_into_its_caller():
    folded = report("-", "--fold-kernel", "--hide", "walk", "-o", "-").splitlines()
    assert {"app;main;serve;parse;read 20", "kworker 5"} < set(folded) and len(folded) == 4


def test_a_function_that_one_side_lacks_can_be_focused_on(tmp_path):
    before = write_recording(tmp_path / "a.bdr", Burst("main;parse_all", 50))
    after = write_recording(
        tmp_path / "b.bdr", Burst("main;parse_all", 50), Burst("main;parse", 90)
    )
    result = backdraft("diff", before, after, "--focus", "parse", "--json")
    total = json.loads(result.stdout)["total"]
    assert (total["before"], total["after"]) == (0, 90e6)


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("--hide prase", 1, "did you mean 'parse'"),
        ("--hide *", 1, "leaves no sample"),
        ("--json -o -", 2, "share standard output"),
        ("--json --aux-extract 1", 2, "--json"),
        ("--callers a --callees b", 2, "only one"),
    ],
)
def test_what_cannot_be_shown_is_refused(options, status, words):
    result = backdraft("report", "-", *options.split(), input=STACKS)
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr
