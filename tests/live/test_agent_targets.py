"""Targets that end or come back, and each container as a target for Parca."""

import json
import subprocess
from collections import Counter

import pytest
from harness import Background, Cgroup, require, wait_for
from harness.agent import Agent, read_answer
from harness.container import Node, Running, tenant
from harness.push_formats import read_parca
from harness.unprivileged import require_unprivileged_perf

EMPTY_SPANS = (
    "/snapshot?last=1ms",
    "/snapshot?from=-1ms",
    "/?last=1ms",
    "/?from=-2ms&to=-1ms",
    "/debug/pprof/profile?seconds=1ms",
)


def counted(agent):
    metrics = agent.metrics()
    return metrics["backdraft_targets_present"], metrics["backdraft_targets_ended"]


def assert_empty_spans_are_explained(agent):
    for path in EMPTY_SPANS:
        answer = agent.ask(path)
        assert answer.status == 410 and b"none of the agent's targets" in answer.body, path


def test_the_end_of_the_last_process_is_told_and_its_samples_stay():
    with Running(tenant("work")) as worker, Background("cat") as idle:
        worker.expect("ready")
        with Agent("-p", f"{worker.pid},{idle.pid}", "-F", 499) as agent:
            worker.spin(200)
            worker.stop()
            agent.wait_for_log(f"process {worker.pid} has ended")
            assert agent.get(EMPTY_SPANS[0]) == b"" and agent.get("/healthz")
            assert counted(agent) == (1, 1)
            idle.kill()
            agent.wait_for_log("every target has ended")
            assert_empty_spans_are_explained(agent)
            assert agent.ask("/healthz").status == 503 and counted(agent) == (0, 2)
            assert "work" in agent.stacks().names() and agent.stacks("comm=other").total == 0


@pytest.mark.parametrize("event", ["cpu-clock", "wall"])
def test_a_cgroup_that_is_made_anew_is_followed(event):
    with Cgroup() as cgroup, Agent("--cgroup", cgroup.path, "-F", 499, "-e", event) as agent:
        subprocess.run(cgroup.wrap(tenant("before"), "200"), check=True)
        cgroup.path.rmdir()
        agent.wait_for_log("has been removed")
        assert agent.ask("/debug/pprof/profile?seconds=1ms").status == 410
        assert agent.get("/healthz")
        cgroup.path.mkdir()
        agent.wait_for_log("is sampled again")
        subprocess.run(cgroup.wrap(tenant("after"), "200"), check=True)
        assert {"before", "after"} <= set(agent.stacks().names()) and counted(agent) == (1, 0)


@pytest.mark.parametrize("backend", ["perf", "auto"])
def test_the_perf_backend_says_that_it_cannot_follow_a_cgroup(backend):
    require("setpriv")
    require_unprivileged_perf()
    without_bpf = ("setpriv", "--bounding-set=-bpf,-sys_admin")
    with (
        Cgroup() as cgroup,
        Agent("--cgroup", cgroup.path, "--backend", backend, prefix=without_bpf) as agent,
    ):
        cgroup.path.rmdir()
        cgroup.path.mkdir()
        agent.wait_for_log("is not sampled: restart the agent")
        assert_empty_spans_are_explained(agent)
        assert agent.ask("/healthz").status == 503


def test_the_end_of_a_container_is_told():
    with Node() as node:
        name = node.unique("web")
        with node.container(name).start() as running:
            agent = Agent("--host-root", node.root, "--container", name)
            with agent:
                assert agent.get(EMPTY_SPANS[0]) == b""
                running.stop()
                wait_for(lambda: agent.ask(EMPTY_SPANS[0]).status == 410, "the end to be seen")
                assert f"container {name} has ended" in agent.log() and agent.get("/healthz")


def test_parca_scrapes_each_container_and_the_rest_as_targets():
    with Node() as node, Cgroup() as plain:
        with Agent(*node.target, "--cgroup", plain.path, "-F", 499) as agent:
            commands = [
                node.container("app", hot=hot, engine="containerd", pod=pod).command(150)
                for hot, pod in (("add_item", "shop/cart"), ("charge", "shop/pay"))
            ]
            commands += [node.container("db", hot="look_up").command(150)]
            commands += [plain.wrap(tenant("on_the_host"), "150")]
            for command in commands:
                subprocess.run(command, check=True)
            listing = agent.ask("/targets")
            assert listing.headers["Content-Type"] == "application/json"
            groups, path = json.loads(listing.body), "/debug/pprof/profile?seconds=300"
            # Where a job has `params`, Parca repeats this one for each of its targets.
            path += "&seconds=300" * (len(groups) - 1)
            assert all(group["targets"] == [agent.address] for group in groups)
            filters = [f"&container={group['labels'].pop('__param_container')}" for group in groups]
            before = agent.stacks().total
            scrapes = [agent.begin(path + query) for query in filters]
            agent.wait_for_metric("backdraft_http_profile_requests", len(scrapes))
            for command in commands:
                subprocess.run(command, check=True)
            expected = agent.stacks().total - before
    rows = [
        row
        for group, scrape in zip(groups, scrapes)
        for row in read_parca(read_answer(scrape).body, group["labels"])
    ]
    truth = {
        "add_item": {"container": "app", "pod": "cart", "namespace": "shop"},
        "charge": {"container": "app", "pod": "pay", "namespace": "shop"},
        "look_up": {"container": "db"},
        "on_the_host": {},
    }
    seen = Counter()
    for row in rows:
        for hot in truth.keys() & row.frames:
            assert row.labels == truth[hot]
            seen[hot] += 1
    assert seen.keys() == truth.keys()
    assert sum(row.types["samples", "count"] for row in rows) == expected
