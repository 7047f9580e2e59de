"""A real program's profile, written by `record` and by `report`, in each format's reader."""

import re

import pytest
from harness import backdraft, compile_workload, readers, scratch_dir
from harness.readers import from_folded

PERIOD = 1_000_000
OWN_FUNCTIONS = {"_start", "main", "sixty", "thirty", "ten"}


@pytest.fixture(scope="module")
def recorded():
    program = compile_workload("split.c", flags=("-g", "-Wl,--build-id"))
    files, options = readers.every_output()
    files["bdr"] = scratch_dir() / "profile.bdr"
    result = backdraft("record", "-F", 1000, "-o", files["bdr"], *options, "--", program, 500)
    assert result.returncode == 0, result.stderr
    return files


@pytest.fixture(scope="module", params=["record", "report"])
def out(request, recorded):
    if request.param == "record":
        return recorded
    files, options = readers.every_output()
    result = backdraft("report", recorded["bdr"], *options)
    assert result.returncode == 0, result.stderr
    assert files["folded"].read_text() == recorded["folded"].read_text()
    return files


def test_pprof_shows_the_stacks_and_the_source(out):
    seen = readers.from_pprof(out["pb.gz"], "samples")
    assert seen == from_folded(out["folded"], suffixes=False)
    assert readers.pprof(out["pb.gz"], "-top").startswith("File: split\nBuild ID: ")
    listing = readers.pprof(out["pb.gz"], "-list=^sixty$")
    assert re.search(r"\dms +\d+:\tSPIN_US\(ms \* 600\);", listing), listing


def test_perf_shows_the_names_in_the_file(out):
    seen = readers.from_perf_script(out["named.data"], "cpu-clock", PERIOD)
    assert seen == from_folded(out["folded"])


def test_perf_finds_the_same_functions_in_the_binary(out):
    # Of a function's aliases in libc, perf may choose another.
    def own(path):
        return (name for name in path if name in OWN_FUNCTIONS)

    seen = readers.mapped(readers.from_perf_script(out["data"], "cpu-clock", PERIOD), own)
    assert seen == readers.mapped(from_folded(out["folded"]), own)
    assert seen[("_start", "main", "sixty")] > 200


def test_perf_reports_and_annotates(out):
    report = readers.perf("report", out["data"], "--stdio", "--no-children", "-g", "none")
    hottest = re.search(r"(?m)^ +[\d.]+% +(.*)", report)[1]
    assert hottest.split() == ["split", "split", "[.]", "sixty"]
    assert re.search(r"[1-9]\d+\.\d\d :", readers.perf("annotate", out["data"], "--stdio", "sixty"))


def test_speedscope_shows_the_same_counts(out):
    expected = readers.by_function(from_folded(out["folded"]))
    assert readers.speedscope_table(out["speedscope.json"]) == expected


def test_the_trace_shows_the_three_calls_in_order(out):
    (track,) = readers.trace_tracks(out["trace.json"])
    assert readers.from_trace([track]) == from_folded(out["folded"])

    def calls(pieces):
        for piece in pieces:
            yield piece["name"]
            yield from calls(piece["children"])

    order = [name for name in calls(track["slices"]) if name in ("sixty", "thirty", "ten")]
    assert list(dict.fromkeys(order)) == ["sixty", "thirty", "ten"]
