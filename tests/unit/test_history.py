"""Histories that the agent's store wrote of made-up services, read by `report` and `diff`."""

import json
import re
import shutil

import pytest
from harness import backdraft, scratch_dir
from harness.history import (
    START,
    containers_of,
    date,
    files_of,
    numbers_of,
    report_containers,
    step_of,
    write_history,
)

HOUR = {"seconds": 3600, "slice": 30, "spike": 3501}
LIMIT = 200_000


def text(*args):
    result = backdraft(*args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def span(start, end):
    return "--from", date(START + start), "--to", date(START + end)


@pytest.fixture(scope="module")
def hour():
    """The same samples twice: all of them, and within a limit."""
    whole, tight = scratch_dir(), scratch_dir()
    write_history(whole, **HOUR)
    return whole, tight, write_history(tight, limit=LIMIT, **HOUR)


@pytest.fixture
def minutes(tmp_path):
    """Four files of a minute each."""
    truths = [write_history(tmp_path, start=START + 60 * i, seed=i) for i in range(4)]
    return files_of(tmp_path), [containers_of(truth) for truth in truths]


def test_older_files_get_coarser_and_every_total_stays(hour):
    whole, tight, truth = hour
    steps = [step_of(path) for path in files_of(tight)]
    assert steps == sorted(steps, reverse=True) and {0, 10, 60} <= set(steps)
    assert {step_of(path) for path in files_of(whole)} == {0}
    assert truth["most_bytes"] <= LIMIT and not truth["expired"]
    assert report_containers(tight) == containers_of(truth)
    for limits in (), span(600, 1200), span(3590.5, 3595.25):
        options = *limits, "--group-by", "container,process,thread", "-o", "-"
        assert text("report", tight, *options) == text("report", whole, *options)
    assert f"{sum(containers_of(truth).values()):,} delivered" in text("report", tight)


def test_each_file_opens_by_itself(hour):
    _, tight, truth = hour
    results = [backdraft("report", path, "-o", "-") for path in files_of(tight)]
    assert {(result.returncode, result.stderr) for result in results} == {(0, "")}
    lines = "".join(result.stdout for result in results).splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == sum(containers_of(truth).values())
    assert report_containers(*files_of(tight)) == containers_of(truth)


def test_the_oldest_go_last_and_are_counted(tmp_path):
    truth = write_history(tmp_path, limit=150_000, seconds=3600, slice=30, paths=40, threads=1)
    files, kept = files_of(tmp_path), sum(report_containers(tmp_path).values())
    assert truth["expired"] and kept + truth["expired"] == sum(containers_of(truth).values())
    assert (step_of(files[0]), step_of(files[-1])) == (600, 0)
    assert truth["most_bytes"] <= 150_000


def test_a_span_within_a_step_widens_and_says_so(hour):
    whole, tight, _ = hour
    step = step_of(files_of(tight)[0])
    # A step ends with its file.
    end = min(step, (numbers_of(files_of(tight)[0])[1] + 1) * HOUR["slice"])
    assert report_containers(tight, *span(3, 5)) == report_containers(whole, *span(0, end))
    assert f"steps of up to {step} s" in text("report", tight, *span(3, 5))
    assert report_containers(files_of(tight)[0], "--to", "5s") == report_containers(
        whole, "--to", f"{end}s"
    )


@pytest.mark.parametrize("which", [0, 1])
def test_a_spike_of_two_seconds_is_found_in_an_hour(hour, which):
    found = re.search("sharpest spike.*: (.*)", text("report", hour[which], "--timeline"))[1]
    assert "--container batch2" in found
    assert text("report", hour[which], *found.split(), "-o", "-") == "worker2;rebuild_index 194\n"


def test_gaps_are_named_and_do_not_dilute_the_load(tmp_path):
    write_history(tmp_path)
    write_history(tmp_path, start=START + 100, finish=0)
    report = text("report", tmp_path, "--timeline", "--interval", "20s")
    assert "120 s were recorded, and 40.0 s were not" in report and "or 1.00 CPUs" in report
    assert report.count("not recorded") == 2 and "incomplete" not in report
    assert "30.0 s were recorded, and 15.0 s" in text("report", tmp_path, *span(-15, 30))
    assert "Coverage" not in text("report", tmp_path, "--from", "-30s")
    assert sum(report_containers(tmp_path, "--from", "-30s").values()) == 30 * 97
    assert "only in part" in backdraft("report", tmp_path, "-o", tmp_path / "all.bdr").stderr
    assert backdraft("diff", tmp_path, "--before-to", "60s").stdout.count("partly covered") == 1
    assert "40.0 s were not" in text("report", tmp_path / "all.bdr")
    assert "it reaches from 2023-" in backdraft("report", tmp_path, *span(70, 80)).stderr
    assert "its containers: web" in backdraft("report", tmp_path, "--container", "db").stderr


def test_a_file_that_was_cut_anywhere_is_finished_by_the_next_agent(tmp_path):
    write_history(tmp_path / "killed", finish=0)
    (path,) = files_of(tmp_path / "killed")
    size, before = path.stat().st_size, 0
    for cut in 0, 10, size // 3, size - 1, size:
        directory = shutil.copytree(tmp_path / "killed", tmp_path / str(cut))
        files_of(directory)[0].write_bytes(path.read_bytes()[:cut])
        write_history(directory, start=START + 60)
        assert not any("open" in path.name for path in files_of(directory))
        kept = sum(report_containers(directory).values()) - 60 * 97
        assert before <= kept and kept >= (60 * cut // size - 8) * 97
        assert "incomplete" not in text("report", directory)
        before = kept
    assert kept == 60 * 97


def test_a_kill_in_the_middle_of_a_merge_counts_nothing_twice(minutes, tmp_path):
    files, truths = minutes
    old = {path: path.read_bytes() for path in files}
    written = write_history(tmp_path, start=START + 240, limit=160_000)
    truth = containers_of(written)
    assert not files[0].exists() and not written["expired"]
    for path, content in old.items():
        path.write_bytes(content)
    assert report_containers(tmp_path) == sum(truths, truth)
    write_history(tmp_path, start=START + 300)
    assert not files[0].exists()


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: bytes(len(data))])
def test_a_ruined_file_costs_only_itself(minutes, tmp_path, damage):
    files, truths = minutes
    files[1].write_bytes(damage(files[1].read_bytes()))
    rest = truths[0] + truths[2] + truths[3]
    assert report_containers(tmp_path) == report_containers(*files) == rest
    assert files[1].name in backdraft("report", tmp_path).stderr
    assert backdraft("report", tmp_path, *span(120, 240)).stderr == ""
    truth = write_history(tmp_path, start=START + 240, seconds=600, slice=30, limit=120_000)
    assert truth["damaged"] == 1 and report_containers(tmp_path) == rest + containers_of(truth)


def test_damage_does_not_spread_through_a_merge(minutes, tmp_path):
    files, _ = minutes
    content = bytearray(files[1].read_bytes())
    content[len(content) // 2 : len(content) // 2 + 400] = bytes(400)
    files[1].write_bytes(content)
    before = report_containers(tmp_path)
    write_history(tmp_path, start=START + 240, seconds=1800, slice=10, limit=500_000)
    assert not files[1].exists() and report_containers(tmp_path, *span(0, 240)) == before
    marked = [path for path in files_of(tmp_path) if "incomplete" in text("report", path)]
    assert [numbers_of(path) for path in marked] == [[1, 1]]


def test_other_files_are_neither_counted_nor_touched(tmp_path):
    (tmp_path / "history").mkdir()
    (tmp_path / "history/notes.bdr.txt").write_bytes(bytes(200_000))
    assert not write_history(tmp_path, limit=100_000, seconds=300)["expired"]
    assert (tmp_path / "history/notes.bdr.txt").exists()


def test_a_clock_that_is_set_back_does_not_cost_the_newest(tmp_path):
    write_history(tmp_path, start=START + 86400, seconds=600, slice=30, limit=100_000)
    write_history(tmp_path, seconds=600, slice=30, limit=100_000)
    assert step_of(files_of(tmp_path)[-1]) == 0
    assert sum(report_containers(tmp_path, *span(0, 600)).values()) == 600 * 97


def test_hosts_merge_into_one_profile(tmp_path):
    truths = [containers_of(write_history(tmp_path / f"n{i}", node=i, seed=i)) for i in (1, 2)]
    (tmp_path / "n1/backdraft-snapshot.bdr").write_bytes(files_of(tmp_path / "n1")[0].read_bytes())
    assert report_containers(tmp_path) == truths[0] + truths[1]
    report = text("report", tmp_path / "n1", tmp_path / "n2")
    assert "node1 and 1 more" in report and "or 2.00 CPUs" in report
    together = scratch_dir()
    for path in tmp_path.glob("*/history/*"):
        shutil.copy(path, together)
    assert report_containers(together) == truths[0] + truths[1]


def test_folded_stacks_merge_only_with_each_other(minutes, tmp_path):
    (tmp_path / "a.folded").write_text("app;main;f 2\napp;main;g 1\n")
    result = backdraft("report", tmp_path / "a.folded", "-", "-o", "-", input="app;main;g 5\n")
    assert result.stdout == "app;main;f 2\napp;main;g 6\n"
    result = backdraft("report", tmp_path / "a.folded", minutes[0][0])
    assert result.returncode == 1 and "only with other folded stacks" in result.stderr


def test_an_output_cannot_replace_a_recording_in_the_directory(minutes, tmp_path):
    shutil.copy(minutes[0][0], tmp_path / "history/copy.bdr")
    assert backdraft("report", tmp_path, "-o", tmp_path / "history/copy.bdr").returncode == 2
    assert backdraft("report", tmp_path, "-o", minutes[0][0]).returncode == 2


def samples_compared(*args):
    comparison = json.loads(text("diff", *args, "--json"))
    return comparison["before"]["samples"], comparison["after"]["samples"], comparison


def test_each_side_of_a_diff_has_its_own_span_or_filter(hour):
    _, tight, truth = hour
    *samples, comparison = samples_compared(tight, "--before-to", "10m", "--after-from", "-2m")
    assert samples == [600 * 97, 120 * 97 + 194] and comparison["per"] == "second"
    changed = [it["name"] for it in comparison["functions"] if it["self"]["significant"]]
    assert changed == ["rebuild_index"]
    options = "--container", "web*", "--pod", "pod0", "--after-pod", "pod1"
    *samples, comparison = samples_compared(tight, *options)
    assert samples == [truth["web0"], truth["web1"]]
    assert comparison["after"]["file"] == f"{tight} (pod pod1)"


def test_each_side_of_a_diff_may_be_several_recordings(minutes):
    a, b, c, d = minutes[0]
    *samples, comparison = samples_compared(a, d, "vs", b)
    assert samples == [120 * 97, 60 * 97] and not comparison["total"]["significant"]
    for operands in [a], [a, b, c], [a, b, "vs"]:
        assert backdraft("diff", *operands).returncode == 2
