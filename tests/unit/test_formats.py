"""Each format, opened in its real reader, shows what folded output shows."""

import gzip
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import backdraft, readers
from harness.readers import from_folded, write_profile

# A seed, samples, distinct stacks, events, and whether names are hostile.
RANDOM = ("random", 7, 1500, 150, 3, 1)
# What one unit of each event's folded weight stands for, in nanoseconds or occurrences.
PERIODS = {"cpu-clock": 1_000_000, "page-faults": 1, "off-cpu": 1000}
EVERY_KIND = (
    "3 0 100 app _start;main;parse;next_[i];peek_[i]",
    "2 0 100 app _start;main;libc.so.6!read;sys_read_[k]",
    "1 0 101 io [truncated];[unknown];libz.so!0x1a40;run_[j]",
)


@pytest.fixture(scope="module")
def folded():
    return write_profile("folded", *RANDOM)


def test_flamegraph_pl_reads_every_line(folded):
    svg = ElementTree.fromstring(readers.flame_graph(folded))
    titles = [title.text for title in svg.iter("{http://www.w3.org/2000/svg}title")]
    drawn = Counter(int(re.search(r"\(([\d,]+) samples", t)[1].replace(",", "")) for t in titles)

    boxes = Counter()
    for path, weight in from_folded(folded).items():
        boxes.update({path[:depth]: weight for depth in range(len(path) + 1)})
    assert drawn == Counter(boxes.values())
    assert any(title.startswith("say \"hi\" and 'bye' \\ (") for title in titles)


@pytest.mark.parametrize(
    "event, sample_type, unit",
    [
        ("cpu-clock", "samples", None),
        ("cpu-clock", "cpu", "ms"),
        ("page-faults", "page_faults", None),
        ("off-cpu", "off_cpu", "us"),
    ],
)
def test_pprof_has_a_column_for_each_event(folded, event, sample_type, unit):
    seen = readers.from_pprof(write_profile("pprof", *RANDOM), sample_type, unit)
    assert seen == from_folded(folded, event, suffixes=False)


def test_pprof_has_mappings_lines_and_inlines():
    file = write_profile("pprof", "listed", lines=EVERY_KIND)
    raw = readers.pprof(file, "-raw")
    assert "PeriodType: cpu nanoseconds\nPeriod: 1000000\nTime: 2023-11-1" in raw
    assert re.search(r"Mappings\n1: 0x1000/0x40001000/0x1000 /usr/bin/app [0-9a-f]{40} \[FN", raw)
    assert re.search(r"M=1 peek peek.c:14\b.*\n +next next.c:14\b.*\n +parse parse.c:15\b", raw)
    assert re.search(r"0x1a44 M=\d \[libz.so\+0x1a40\]", raw)
    assert "Total samples = 6ms" in readers.pprof(file, "-top")


def test_pprof_has_labels_and_tells_of_loss():
    file = write_profile("pprof", "random", 7, 500, 50, 1, 0)
    raw = readers.pprof(file, "-raw", "-tagfocus=container=server", "-tagshow=.")
    labels = set(re.findall(r"(\w+):\[(\S+)\]", raw))
    assert labels >= {("pod", "shop-0"), ("namespace", "prod"), ("process", "server")}
    assert labels >= {("thread", "worker"), ("pid", "1000"), ("tid", "1002")}
    assert {key for key, _ in labels} >= {"container_id", "cgroup"}
    assert ("pid", "2000") not in labels
    assert "Comment: cpu-clock: 6 lost" in raw


def test_pprof_of_folded_text_counts_samples():
    file = write_profile("pprof", "untimed", lines=EVERY_KIND)
    assert sum(readers.from_pprof(file, "samples").values()) == 6


@pytest.mark.parametrize("event", PERIODS)
def test_trace_has_the_same_counts_in_chromes_importer(folded, event):
    tracks = readers.trace_tracks(write_profile("trace", *RANDOM))
    tracks = [track for track in tracks if track["name"].endswith(f": {event}")]
    assert len(tracks) == 12
    assert readers.from_trace(tracks) == from_folded(folded, event)


def spans(pieces):
    return [(p["name"], p["ts"], p["dur"], *spans(p["children"])) for p in pieces]


def test_trace_joins_successive_samples_and_leaves_gaps():
    lines = ["2 0 100 app main;a", "1 200 100 app main;b", "1 9000 100 app main", "1 0 101 io run"]
    tracks = readers.trace_tracks(write_profile("trace", "listed", lines=lines))
    assert {(t["pid"], t["tid"], t["name"]): spans(t["slices"]) for t in tracks} == {
        (100, 100, "app"): [
            ("app", 0, 3200, ("main", 0, 3200, ("a", 0, 2200), ("b", 2200, 1000))),
            ("app", 12200, 1000, ("main", 12200, 1000)),
        ],
        (100, 101, "io"): [("io", 13200, 1000, ("run", 13200, 1000))],
    }


def test_trace_lays_samples_without_times_end_to_end():
    lines = ["2 0 100 app main;a", "3 0 100 app main;b"]
    (track,) = readers.trace_tracks(write_profile("trace", "untimed", lines=lines))
    assert spans(track["slices"]) == [("app", 0, 5, ("main", 0, 5, ("a", 0, 2), ("b", 2, 3)))]


def test_functions_named_like_chromes_own_events_are_just_slices():
    lines = ["1 0 100 app ParseHTML;Paint;ResourceSendRequest"]
    seen = readers.from_trace(readers.trace_tracks(write_profile("trace", "listed", lines=lines)))
    assert seen == {("app", "ParseHTML", "Paint", "ResourceSendRequest"): 1}


def test_a_huge_trace_keeps_its_totals_and_says_what_it_left_out():
    file = write_profile("trace", "random", 1, 150_000, 20_000, 1, 0)
    text = file.read_text()
    file.unlink()
    assert text.count('"ph":"X"') <= 1_000_000
    assert "worker (calls of 2 samples or more)" in text
    assert sum(map(int, re.findall(r'"cat":"task".*"samples":(\d+)', text))) == 150_000


@pytest.mark.parametrize("index, event", enumerate(PERIODS))
def test_speedscope_has_a_profile_for_each_event(folded, index, event):
    seen = readers.from_speedscope_file(write_profile("speedscope", *RANDOM), index, PERIODS[event])
    assert seen == from_folded(folded, event)


def test_speedscope_shows_the_same_counts_in_chromium():
    shape = ("random", 7, 900, 40, 1, 1)
    table = readers.speedscope_table(write_profile("speedscope", *shape))
    expected = readers.by_function(from_folded(write_profile("folded", *shape)))
    # A thread and a function may share a name, and then a sample counts in two rows' totals.
    threads = {path[0] for path in from_folded(write_profile("folded", *shape))}
    assert {n: own for n, (own, _) in table.items()} == {n: own for n, (own, _) in expected.items()}
    assert all(table[name] == expected[name] for name in expected.keys() - threads)


def test_speedscope_follows_its_schema():
    jsonschema = pytest.importorskip("jsonschema")
    schema = readers.npm_package("speedscope") / "dist/release/file-format-schema.json"
    document = json.loads(write_profile("speedscope", "random", 7, 100, 30, 3, 1).read_text())
    jsonschema.validate(document, json.loads(schema.read_text()))


def test_speedscope_keeps_each_threads_order():
    lines = ["2 0 100 app b", "1 0 101 io c", "1 0 100 app a", "1 0 100 app b"]
    document = json.loads(write_profile("speedscope", "listed", lines=lines).read_text())
    (profile,), frames = document["profiles"], document["shared"]["frames"]
    assert [frames[stack[-1]]["name"] for stack in profile["samples"]] == ["b", "a", "b", "c"]
    assert profile["weights"] == [2_000_000, 1_000_000, 1_000_000, 1_000_000]


def test_a_huge_speedscope_profile_is_merged_and_says_so():
    shape = ("random", 1, 600_000, 500, 1, 0)
    file = write_profile("speedscope", *shape)
    assert file.stat().st_size < 500_000 and "(merged" in file.read_text()
    seen = readers.from_speedscope_file(file, period=PERIODS["cpu-clock"])
    assert seen == from_folded(write_profile("folded", *shape))


def test_a_profile_with_no_samples_is_still_valid():
    assert write_profile("folded", "listed").read_text() == ""
    assert json.loads(write_profile("speedscope", "listed").read_text())["profiles"]
    assert readers.trace_tracks(write_profile("trace", "listed")) == []
    assert readers.perf("script", write_profile("perf", "listed")) == ""
    empty = write_profile("pprof", "listed")
    assert gzip.decompress(empty.read_bytes())
    assert "PeriodType: cpu nanoseconds" in readers.pprof(empty, "-raw")


def test_report_turns_folded_text_into_every_format():
    source = write_profile("folded", "random", 3, 400, 60, 1, 0)
    out, options = readers.every_output()
    result = backdraft("report", source, *options)
    assert result.returncode == 0, result.stderr

    expected, plain = from_folded(source), from_folded(source, suffixes=False)
    assert readers.from_pprof(out["pb.gz"], "samples") == plain
    assert readers.from_perf_script(out["named.data"], "samples") == expected
    assert readers.from_perf_script(out["data"], "samples") == plain
    assert readers.from_speedscope_file(out["speedscope.json"]) == expected
    assert readers.from_trace(readers.trace_tracks(out["trace.json"])) == expected
