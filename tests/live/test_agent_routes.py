"""What the agent serves, read by the programs that it is meant for."""

import datetime
import json
import re
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MAIN, Background, Stacks, backdraft, require, scratch_dir, wait_for
from harness.agent import Agent
from harness.agent_page import follow, visit
from harness.browser import Browser
from harness.clock import Clock
from harness.container import Node, labels_within
from harness.push_formats import read_parca
from harness.readers import pprof
from harness.viewer import rows

FORMATS = ["html", "svg", "folded", "pprof", "perf", "perf-named", "speedscope", "trace", "bdr"]


class Shop:
    """An agent that has seen `cart` run and then `pay`. Both containers are gone."""

    def __init__(self, node, agent):
        self.node, self.agent = node, agent
        self.cart = node.container("cart", hot="add_item", engine="containerd", pod="shop/front")
        self.pay = node.container("pay", hot="charge", engine="containerd", pod="shop/back")
        subprocess.run(self.cart.command(300), check=True)
        self.between = datetime.datetime.now(datetime.timezone.utc)
        subprocess.run(self.pay.command(300), check=True)


@pytest.fixture(scope="module")
def shop():
    with Node() as node, Agent(*node.target, "-F", 499, "--push-interval", "1s") as agent:
        yield Shop(node, agent)


def hot(stacks):
    return {"add_item", "charge"} & set(stacks.names())


def test_health(shop):
    assert shop.agent.get("/healthz") == b"ok\n"
    assert shop.agent.ask("/healthz", "HEAD")[::2] == (200, b"")


def test_a_snapshot_has_the_true_stacks(shop):
    stacks = shop.agent.stacks()
    stacks.within("add_item").assert_true_stack(*MAIN, "add_item")
    stacks.within("charge").assert_true_stack(*MAIN, "charge")


@pytest.mark.parametrize(
    "query, expected",
    [
        ("container=cart", {"add_item"}),
        ("container=p%2A", {"charge"}),
        ("pod=shop/back", {"charge"}),
        ("comm=tenant&event=cpu-clock", {"add_item", "charge"}),
        ("pid=1", set()),
        ("to={between}", {"add_item"}),
        ("from={between}", {"charge"}),
        ("last=1ms", set()),
        ("last=24h", {"add_item", "charge"}),
    ],
)
def test_filters(shop, query, expected):
    between = shop.between.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    assert hot(shop.agent.stacks(query.format(between=between))) == expected


def test_grouping(shop):
    assert re.search(rb"(?m)^\S*cart;.*;add_item", shop.agent.get("/snapshot?group-by=container"))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_with_and_without_samples(shop, name):
    full, empty = (shop.agent.ask(f"/snapshot?format={name}{more}") for more in ("", "&pid=1"))
    assert (full.status, empty.status) == (200, 200)
    assert int(full.headers["Backdraft-Samples"]) > 100
    assert empty.headers["Backdraft-Samples"] == "0"
    assert len(full.body) > len(empty.body)


def test_parca_takes_a_profile_of_several_programs(shop):
    rows = read_parca(shop.agent.get("/snapshot?format=pprof"), {})
    assert sum(row.types["samples", "count"] for row in rows) == shop.agent.stacks().total


def test_a_recording_holds_what_the_folded_snapshot_does(shop, tmp_path):
    (tmp_path / "x.bdr").write_bytes(shop.agent.get("/snapshot?format=bdr"))
    report = Stacks.parse(backdraft("report", tmp_path / "x.bdr", "-o", "-").stdout)
    assert report.within("charge").total == shop.agent.stacks().within("charge").total


@pytest.mark.parametrize(
    "path, complaint",
    [
        ("/snapshot?format=fodled", "did you mean 'folded'"),
        ("/snapshot?last=never", "last: "),
        ("/snapshot?last=", "needs a value"),
        ("/snapshot?from=2s&to=1s", "ends before it starts"),
        ("/snapshot?event=cycles", "no event called 'cycles'"),
        ("/snapshot?output=x.folded", "unknown parameter 'output'"),
        ("/snapshot?last=%1b%0d%0a", "'\\x1b\\x0d\\x0a'"),
        ("/snapshot?last", "NAME=VALUE"),
        ("/debug/pprof/profile?seconds=301", "at most 300"),
        ("/debug/pprof/profile?seconds=-1", "seconds: "),
    ],
)
def test_a_bad_query_is_explained(shop, path, complaint):
    answer = shop.agent.ask(path)
    assert answer.status == 400 and complaint in answer.body.decode()


def test_the_viewer_picks_containers_and_pods(shop):
    def drawn():
        return {"add_item", "charge"} & {name for row in rows(page) for name in row}

    with Browser(loopback=True) as browser, visit(browser, shop.agent, "/?last=5m") as page:
        assert drawn() == {"add_item", "charge"}
        assert any("cart" in text for text in page.each("#container option", "e.text"))
        back = next(pod for pod in page.each("#pod option", "e.value") if "back" in pod)
        page.choose("#pod", back)
        assert drawn() == {"charge"}
        follow(page, "#now")
        assert drawn() == {"charge"}


@pytest.mark.statistical
def test_go_tool_pprof_gets_the_seconds_that_follow(shop, monkeypatch, tmp_path):
    require("go")
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    url = f"{shop.agent.url}/debug/pprof/profile"
    with shop.node.container("busy", hot="keep_busy").start() as busy, ThreadPoolExecutor() as pool:
        fetching = pool.submit(pprof, url, "-seconds=1", "-top")
        while not fetching.done():
            busy.spin(50)
    top = fetching.result()
    assert re.search(r"Duration: (1s|9\d\d(\.\d+)?ms)", top) and "keep_busy" in top
    assert "add_item" not in top


def test_metrics_agree_with_the_window(shop):
    shop.agent.wait_for_metric('backdraft_frames_total{state="named"}', 300)
    least = shop.agent.stacks().total
    metrics = shop.agent.metrics()
    assert all(name.startswith("backdraft_") for name in metrics)
    stacks = sum(value for name, value in metrics.items() if "_stacks_" in name)
    assert least <= stacks <= shop.agent.stacks().total
    assert metrics["backdraft_samples_taken_total"] >= stacks
    assert metrics["backdraft_resident_memory_bytes"] > metrics["backdraft_window_bytes"] > 0


def test_promtool_has_no_complaint(shop):
    require("promtool")
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=shop.agent.get("/metrics"), capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")


def test_prometheus_scrapes_with_a_token_and_discovers_containers(shop, tmp_path):
    """Parca's discovery of targets is Prometheus's."""
    require("prometheus")
    (tmp_path / "token").write_text("0123456789abcdef\n")

    def ask(path, key):
        time.sleep(0.1)
        try:
            with direct.open(f"http://{address}/api/v1/{path}") as answer:
                return json.load(answer)["data"][key]
        except OSError:
            return []

    def discovered():
        found = ask("targets?scrapePool=containers", "activeTargets")
        return {t["labels"].get("container"): t for t in found if t["labels"]["job"] != "backdraft"}

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Background("cat") as idle, Agent("-p", idle.pid, "--token-file", tmp_path / "token") as it:
        job = {
            "job_name": "backdraft",
            "scrape_interval": "1s",
            "authorization": {"credentials_file": str(tmp_path / "token")},
            "static_configs": [{"targets": [it.address]}],
        }
        containers = {
            "job_name": "containers",
            "metrics_path": "/snapshot",
            "http_sd_configs": [{"url": f"{shop.agent.url}/targets"}],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job, containers]}))
        log = tmp_path / "log"
        with open(log, "w") as errors, Background(
            *("prometheus", f"--config.file={tmp_path}/prometheus.yml"),
            *("--web.listen-address=127.0.0.1:0", f"--storage.tsdb.path={tmp_path}/data"),
            stderr=errors,
        ):
            listening = r"address=(127\.0\.0\.1:[1-9]\d*)\s"
            address = wait_for(lambda: re.search(listening, log.read_text()), "its port", 90)[1]
            query = "query?query=backdraft_window_seconds"
            assert wait_for(lambda: ask(query, "result"), "a scrape", 90)[0]["value"][1] == "300"
            pay = wait_for(discovered, "the containers", 90)["pay"]
    assert (pay["labels"]["namespace"], pay["labels"]["pod"]) == ("shop", "back")
    assert hot(shop.agent.stacks(pay["scrapeUrl"].split("?")[1])) == {"charge"}


@pytest.mark.statistical
def test_a_container_that_left_minutes_ago_keeps_its_names():
    def let_pass(seconds):
        """The collector's figures are up to a second old, so its second news are from after."""
        clock.advance(seconds)
        for _ in range(2):
            before = agent.metrics()[spent]
            wait_for(lambda: agent.metrics()[spent] > before, "the collector to run")

    # The clock starts a minute slow, and is right while the container runs. After that the window
    # is copied once, and files and cgroups that are gone are let go.
    clock, spent = Clock(), "backdraft_collector_cpu_seconds_total"
    clock.advance(-60)
    with Node() as node, Agent(*node.target, "--window", "6m", prefix=clock.prefix) as agent:
        gone = node.container("gone", hot="old_work", engine="containerd", pod="shop/batch")
        clock.advance(60)
        subprocess.run(gone.command(500), check=True)
        subprocess.run(["rm", "-r", gone.image], check=True)
        let_pass(0)
        let_pass(305)
        recording, answer = scratch_dir() / "x.bdr", agent.ask("/snapshot?format=bdr")
        recording.write_bytes(answer.body)
        assert float(answer.headers["Backdraft-Seconds"]) == pytest.approx(360, abs=1)
        agent.stacks().within("old_work").assert_true_stack(*MAIN, "old_work")
    assert set(labels_within(recording, "old_work")) == {gone.labels}
