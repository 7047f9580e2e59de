"""The agent's history: across kills and reloads, on bad disks, and through every route."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MAIN, Background, Stacks, backdraft, scratch_dir, wait_for
from harness.agent import Agent
from harness.agent_page import follow, functions, lane_names, lane_point, visit
from harness.browser import Browser
from harness.build import compile_library
from harness.container import Node
from harness.history import (
    by_container,
    containers_of,
    date,
    files_of,
    report_containers,
    write_history,
)

WRITTEN = "backdraft_history_written_samples_total"
# A slice is a quarter of the window, if that is less than 4 s.
QUICK = "--window", "2s", "-F", 499


def given_up(cause):
    return f'backdraft_history_given_up_samples_total{{cause="{cause}"}}'


def all_given_up(metrics):
    return sum(count for name, count in metrics.items() if "history_given_up_samples" in name)


def total_in(*source):
    return sum(report_containers(*source).values())


@pytest.fixture
def state():
    return scratch_dir() / "state"


@pytest.fixture
def node():
    with Node() as node:
        yield node


def spin(node, name, milliseconds=100):
    subprocess.run(node.container(name, hot=f"in_{name}").command(milliseconds), check=True)


def settle(agent):
    """Waits until every sample is written or counted, and returns the metrics."""

    def balanced():
        metrics = agent.metrics()
        taken = metrics["backdraft_samples_delivered_total"]
        is_recent = metrics["backdraft_history_lag_seconds"] < time.monotonic() - began - 1
        return is_recent and taken == metrics[WRITTEN] + all_given_up(metrics) and metrics

    began = time.monotonic()
    return wait_for(balanced, "the history to account for every sample", 60)


@pytest.mark.statistical
def test_a_spike_is_found_after_a_kill(node, state):
    options = *node.target, "--snapshot-dir", state
    first = Agent(*options)
    try:
        spin(node, "steady")
        began = time.time()
        spin(node, "spike", 2000)
        ended, truth = time.time(), first.stacks().within("in_spike").total
        first.wait_for_metric(WRITTEN, first.stacks().total)
        assert first.metrics()["backdraft_history_lag_seconds"] < 10
    finally:
        first.kill()
    assert (
        Stacks.parse(backdraft("report", state, "-o", "-").stdout).within("in_spike").total == truth
    )
    with Agent(*options) as agent:
        time.sleep(4)
        for source in state, agent.address:
            timeline = backdraft("report", source, "--timeline", "--group-by", "container").stdout
            assert "spike: in_spike" in timeline and "partly covered" in timeline
        query = f"from={date(began)}&to={date(ended)}&container=spike"
        spike = agent.stacks(query).within("in_spike")
        spike.assert_true_stack(*MAIN, "in_spike")
        assert spike.total == truth
        assert "spike" in [it["name"] for it in json.loads(agent.get("/overview"))["containers"]]
        with Browser(loopback=True) as browser, visit(browser, agent, "/") as page:
            lane = lane_names(page).index("spike")
            follow(page, *(lane_point(page, agent, lane, at) for at in (began - 1, ended + 1)))
            assert functions(page)[0] == "in_spike"
            assert page.each("#container option", "e.value")[1:2] in (["spike"], [])


def test_window_and_history_join_exactly_across_a_reload(node, state, tmp_path):
    settings = tmp_path / "agent.conf"
    settings.write_text(f"snapshot-dir = {state}\nwindow = 2s\nfrequency = 499\n")
    with Agent(*node.target, "--config", settings) as agent:
        spin(node, "early")
        early = agent.stacks().total
        settings.write_text(settings.read_text().replace("2s", "3s"))
        assert agent.reload()
        spin(node, "late", 300)
        total = early + agent.stacks().total
        while agent.stacks().total:
            assert agent.stacks("last=1h").total == total
            time.sleep(0.2)
        assert agent.stacks("last=all").total == total
    assert total_in(state) == total and "partly" not in backdraft("report", state).stdout
    assert not any("open" in path.name for path in files_of(state))


def test_waits_are_kept_whole(state):
    with Background("cat") as idle:
        with Agent(
            "-p", idle.pid, "-e", "off-cpu", "--window", "1s", "--snapshot-dir", state
        ) as it:
            time.sleep(3)
            answer = it.ask("/snapshot?last=2s")
    assert Stacks.parse(answer.body.decode()).total == pytest.approx(
        float(answer.headers["Backdraft-Seconds"]) * 1e6, rel=0.01
    )
    assert answer.headers["Backdraft-Coverage"] == "full"


@pytest.fixture(scope="module")
def yesterday():
    """An agent that starts on two runs from before a reboot, with 10 minutes between them."""
    state, start = scratch_dir(), (int(time.time()) - 86400) // 600 * 600
    truth = containers_of(write_history(state, start=start, seconds=1200, slice=10))
    truth += containers_of(
        write_history(state, start=start + 1800, seconds=600, spike=560, limit=200_000)
    )
    token = scratch_dir() / "token"
    token.write_text("0123456789abcdef\n")
    with Background("cat") as idle:
        with Agent("-p", idle.pid, "--snapshot-dir", state, "--token-file", token) as agent:
            agent.headers["Authorization"] = "Bearer 0123456789abcdef"
            agent.start, agent.truth, agent.state, agent.token = start, truth, state, token
            agent.span = lambda a, b: f"from={date(start + a)}&to={date(start + b)}"
            yield agent


def test_every_route_answers_for_the_past(yesterday):
    agent, spike = yesterday, yesterday.span(2360, 2362)
    whole = agent.get("/snapshot?last=2d&group-by=container").decode()
    assert by_container(whole) == agent.truth and not agent.stacks().total
    assert agent.stacks(f"{spike}&container=batch*").total == 194
    assert agent.stacks("last=all&to=10m").total == 600 * 97
    assert agent.stacks(f"to={date(agent.start + 2400)}").total == 300 * 97 + 194
    answer = agent.ask(f"/debug/pprof/profile?{spike}")
    assert answer.headers["Backdraft-Samples"] == "388"
    assert b"rebuild_index" in gzip.decompress(answer.body)
    assert b"only partly covered" in gzip.decompress(agent.get("/debug/pprof/profile?last=2d"))
    assert b'"container": "batch2"' in agent.get(f"/targets?{spike}")
    assert b"batch2" not in agent.get(f"/targets?{agent.span(0, 60)}")
    for name in "html", "svg", "perf", "perf-named", "speedscope", "trace", "bdr":
        answer = agent.ask(f"/?{agent.span(0, 1200)}&format={name}")
        assert (answer.status, answer.headers["Backdraft-Samples"]) == (200, str(1200 * 97))


@pytest.mark.parametrize(
    "start, end, coverage, seconds, missing",
    [
        (2360, 2362, "full", 2, 0),
        (600, 2400, "partial", 1200, 600),
        (-60, 600, "partial", 600, 60),
        (1300, 1400, "partial", 0, 100),
    ],
)
def test_an_answer_says_what_it_covers(yesterday, start, end, coverage, seconds, missing):
    answer = yesterday.ask(f"/snapshot?{yesterday.span(start, end)}&format=bdr")
    said = [answer.headers[f"Backdraft-{name}"] for name in ("Seconds", "Missing-Seconds")]
    assert [*map(float, said), answer.headers["Backdraft-Coverage"]] == [seconds, missing, coverage]
    report = backdraft("report", "-", input=answer.body, text=False).stdout
    assert (b"partly covered" in report) == bool(missing)


def test_the_overview_has_loads_gaps_and_snapshots(yesterday):
    agent = yesterday
    agent.signal(signal.SIGUSR2)
    agent.wait_for_metric("backdraft_snapshots_saved_total")
    overview = json.loads(agent.get("/overview"))
    assert overview["from"] == agent.start and overview["to"] == pytest.approx(time.time(), abs=30)
    assert overview["gaps"][0] == {"from": agent.start + 1200, "to": agent.start + 1800}
    assert [snapshot["cause"] for snapshot in overview["snapshots"]] == ["signal"]
    assert overview["parts"][0]["step"] > 0 == overview["parts"][-1]["step"]
    series = {container["name"]: container for container in overview["containers"]}
    assert {name: round(it["seconds"] * 97) for name, it in series.items()} == agent.truth
    spike, gap = (offset // overview["step"] for offset in (2360, 1500))
    assert (
        series["batch2"]["peak"][spike] == pytest.approx(1) and series["web0"]["cpus"][gap] is None
    )
    assert series["web0"]["cpus"][0] == pytest.approx(0.5, abs=0.05)
    close = json.loads(agent.get(f"/overview?{agent.span(2358, 2364)}"))
    assert close["containers"][2]["cpus"] == [0, 0, 1, 1, 0, 0] and not close["snapshots"]
    assert agent.ask("/overview?points=1").status == agent.ask("/overview?pid=1").status == 400


def test_values_lists_what_the_filters_can_select(yesterday):
    answer = json.loads(yesterday.get("/values?last=2d"))
    lists = {it["filter"]: it["values"] for it in answer["filters"]}
    assert {it["value"]: it["samples"] for it in lists["container"]} == yesterday.truth
    assert lists["event"] == [{"value": "cpu-clock", "samples": answer["samples"]}]
    for name in "pid", "comm", "pod":
        value = lists[name][-1]["value"].split()[0]
        chosen = yesterday.ask(f"/snapshot?last=2d&{name}={value}").headers["Backdraft-Samples"]
        assert int(chosen) == lists[name][-1]["samples"]
    assert yesterday.ask("/values?format=svg").status == 400


def test_the_diff_route_draws_what_the_command_does(yesterday, tmp_path):
    agent, figure = yesterday, tmp_path / "diff.svg"
    spans = {"before-to": date(agent.start + 600), "after-from": date(agent.start + 2340)}
    spans |= {"before-from": date(agent.start), "after-to": date(agent.start + 2400)}
    for sides in spans, {"before-pod": "pod0", "after-pod": "pod1", "from": date(agent.start)}:
        sides |= {"title": "t", "to": date(agent.start + 2400)}
        options = [f"--{name}={value}" for name, value in sides.items()]
        backdraft("diff", agent.state, *options, "-o", figure)
        query = "&".join(option[2:] for option in options)
        assert agent.get(f"/diff?{query}&format=svg") == figure.read_bytes()
    query = "last=2d&before-pod=pod0&before-pod=pod1&after-pod=none&format=svg"
    assert b"Before: only partly covered" in agent.get(f"/diff?{query}")
    for query in "", "before-to=x", "before-to=-1m&format=bdr", "before-to=-1m&group-by=thread":
        assert agent.ask(f"/diff?{query}").status == 400


def test_report_and_diff_ask_an_agent(yesterday):
    agent, token = yesterday, ("--token-file", yesterday.token)
    assert report_containers(agent.url, *token) == agent.truth
    assert report_containers(agent.address, agent.state, *token, "--pod", "pod1") == {
        "web1": 2 * agent.truth["web1"]
    }
    link = f"http://me:0123456789abcdef@{agent.address}/?{agent.span(2360, 2362)}#view"
    assert total_in(link) == 2 * 194 and "0123" not in backdraft("report", link).stdout
    assert "--token-file" in backdraft("report", agent.url).stderr
    assert "its pods: space0/" in backdraft("report", agent.url, *token, "--pod", "x").stderr
    sides = "--before-to", "10m", "--after-from", date(agent.start + 2340), "--json"
    # The agent's own idle time would make every service seem to have become faster.
    sides += "--after-to", date(agent.start + 2400)
    comparison = json.loads(backdraft("diff", agent.url, *token, *sides).stdout)
    assert comparison["functions"][0]["name"] == "rebuild_index"


def test_two_agents_never_share_a_history(node, state):
    options = *node.target, *QUICK, "--snapshot-dir", state
    with Agent(*options) as first:
        wait_for(lambda: list(state.glob("history/*")), "the first agent's file")
        with Agent(*options) as second:
            second.wait_for_log("another agent keeps its history")
            spin(node, "early")
            second.wait_for_metric(given_up("locked"))
            early = settle(first)[WRITTEN]
            wait_for(lambda: not second.stacks("last=all").total, "its window to move on")
            first.stop()
            second.wait_for_log("keeping history again")
            spin(node, "late")
            late = settle(second)[WRITTEN]
        assert total_in(state) == early + late
        first.stop = lambda: None


def test_a_slow_disk_holds_nothing_up(node, state, tmp_path):
    stall = tmp_path / "stall"
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    prefix = "env", f"LD_PRELOAD={compile_library('slow_history.c')}", f"STALL={stall}"
    prefix += (f"ASAN_OPTIONS={sanitizer}",)
    with Agent(*node.target, *QUICK, "--snapshot-dir", state, prefix=prefix) as agent:
        stall.touch()
        agent.wait_for_metric("backdraft_history_lag_seconds", 1.5)
        spin(node, "unwritten")
        assert agent.stacks().within("in_unwritten").total and agent.get("/healthz")
        wait_for(lambda: not agent.stacks().total, "the window to move on")
        stall.unlink()
        spin(node, "later")
        metrics = settle(agent)
    assert metrics[given_up("slow_disk")] == all_given_up(metrics) > 0
    assert metrics["backdraft_samples_overwritten_total"] == 0
    assert total_in(state) == metrics[WRITTEN] and "partly" in backdraft("report", state).stdout


@pytest.mark.parametrize(
    "cause, fault, cure",
    [
        ("full_disk", "cat /dev/zero >$0/fill; true", "rm $0/fill"),
        ("unwritable", "mount -o remount,ro $0", "mount -o remount,rw $0"),
    ],
)
def test_a_bad_disk_costs_what_is_counted(node, state, cause, fault, cure):
    state.mkdir()
    script = f'mount -t tmpfs -o size=256k disk $0 && {fault} && exec "$@"'
    prefix = "unshare", "--mount", "sh", "-c", script, state
    with Agent(*node.target, *QUICK, "--snapshot-dir", state, prefix=prefix) as agent:
        spin(node, "lost")
        assert agent.stacks("last=1h").within("in_lost").total
        agent.wait_for_metric(given_up(cause))
        subprocess.run(["nsenter", "-m", "-t", str(agent.pid), "sh", "-c", cure, state], check=True)
        agent.wait_for_log("keeping history again")
        spin(node, "kept")
        metrics = settle(agent)
        assert total_in(Path(f"/proc/{agent.pid}/root{state}")) == metrics[WRITTEN] > 0
    assert agent.log().count("keeping no history") == 1


def test_a_disk_that_is_smaller_than_the_limit_keeps_the_newest(state):
    state.mkdir()
    script = 'mount -t tmpfs -o size=256k disk $0 && "$@" && cp -r $0/history $0.copy'
    prefix = "unshare", "--mount", "sh", "-c", script, state
    truth = write_history(state, prefix, seconds=3600, slice=10)
    assert not truth["given_up"] and not truth["expired"]
    assert report_containers(f"{state}.copy") == containers_of(truth)


def test_a_history_that_is_removed_begins_again_and_a_limit_of_zero_ends_it(node, state, tmp_path):
    settings = tmp_path / "agent.conf"
    settings.write_text(f"snapshot-dir = {state}\nhistory-limit = 0\n")
    with Agent(*node.target, *QUICK, "--config", settings) as agent:
        assert agent.get("/overview") and not state.exists()
        settings.write_text(f"snapshot-dir = {state}\n")
        assert agent.reload()
        wait_for(lambda: list(state.glob("history/*")), "a file")
        shutil.rmtree(state)
        wait_for(lambda: list(state.glob("history/*")), "a new file")
        spin(node, "work")
        total = agent.stacks().total
        settings.write_text(f"snapshot-dir = {state}\nhistory-limit = 0\n")
        assert agent.reload()
        wait_for(lambda: "open" not in files_of(state)[-1].name, "the file to be finished")
        spin(node, "unkept")
    assert total_in(state) == total
