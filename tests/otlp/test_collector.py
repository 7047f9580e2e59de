"""What a real OpenTelemetry Collector makes of pushed profiles."""

import subprocess

import pytest
from harness import Cgroup, compile_workload, needs_root, wait_for
from harness.agent import Agent
from harness.pusher import Pusher
from harness.readers import from_folded
from harness.receiver import Authority, Reply, by_pool, paths

EVENTS = {
    "cpu-clock": {},
    "page-faults": {"kind": ("page_faults", "count")},
    "off-cpu": {"kind": ("off_cpu", "nanoseconds"), "scale": 1000},
}


@pytest.mark.parametrize("seed, hostile", [(1, 0), (2, 1), (3, 1)])
def test_counts_equal_the_folded_output(collector, seed, hostile):
    with Pusher(collector) as pusher:
        pusher.ask("random", seed, 2000, 150, 3, hostile)
        folded = pusher.deliver()
        assert pusher.fates(collector) == {"sent": 2000}
    for event, options in EVENTS.items():
        expected = from_folded(folded, event, suffixes=False)
        found = paths(collector.rows(), root="thread.name", **options)
        assert expected and by_pool(found) == by_pool(expected)


def test_labels_and_period(collector):
    with Pusher(collector, labels=["deployment.env=a,b}=c", "host.name=h"]) as pusher:
        pusher.add(comm="nginx", pid=7, container="web", pod="web-0", count=3)
        pusher.deliver()
    (row,) = collector.rows()
    assert row.frames == ("main", "work") and row.types == {("samples", "count"): 3}
    assert row.period == ("cpu", "nanoseconds", 1_000_000)
    assert len(row.labels.pop("container.id")) == 64
    assert row.labels == {
        **{"service.name": "web", "host.name": "h", "deployment.env": "a,b}=c"},
        **{"process.executable.name": "app", "process.title": "nginx"},
        **{"k8s.container.name": "web", "k8s.pod.name": "web-0", "k8s.namespace.name": "shop"},
        **{"thread.name": "nginx", "container.name": "web"},
    }
    assert [time - row.time for time in row.timestamps] == [0, 10**6, 2 * 10**6]
    assert "k8s.pod.name: Str(web-0)" in collector.log()


def test_requests_that_it_joins_keep_their_stacks_and_labels(start_collector, sink):
    batch = {"sizer": "items", "min_size": 3, "flush_timeout": "10m"}
    with start_collector(batch=batch) as collector, Pusher(collector) as pusher:
        for count, name in enumerate(("one", "two", "three"), 1):
            pusher.add(stack=f"main;{name}", comm=name, container=name, pid=count, count=count)
            pusher.deliver()
        wait_for(lambda: sink.requests, "the joined request")
    assert len(sink.requests) == 1
    for label in ("thread.name", "container.name"):
        assert paths(collector.rows(), root=label) == {
            (name, "main", name): count for count, name in enumerate(("one", "two", "three"), 1)
        }


def test_a_large_profile_arrives_whole_in_parts(collector, sink):
    with Pusher(collector) as pusher:
        pusher.ask("random", 4, 40_000, 30_000, 1, 0)
        folded = pusher.deliver()
        assert pusher.fates(collector) == {"sent": 40_000}
    assert len(sink.requests) > 1
    expected = from_folded(folded, suffixes=False)
    assert by_pool(paths(collector.rows(), root="thread.name")) == by_pool(expected)


def test_mutual_tls(start_collector):
    authority = Authority()
    served, presented = authority.issue(), authority.issue()
    tls = {"cert_file": served[0], "key_file": served[1], "client_ca_file": authority.file}
    with start_collector(tls={key: str(file) for key, file in tls.items()}) as collector:
        with Pusher(collector, ca_file=authority.file) as stranger:
            stranger.deliver(2)
            assert "sent" not in stranger.fates(collector)
        files = {"ca_file": authority.file, "certificate_file": presented[0]}
        files["key_file"] = presented[1]
        with Pusher(collector, **files) as pusher:
            pusher.deliver(5)
        assert paths(collector.rows()) == {("main", "work"): 5}


@pytest.mark.parametrize("status, fate", [(503, "sent"), (429, "sent"), (400, "refused")])
def test_trouble_behind_it_is_tried_again_or_counted(collector, sink, status, fate):
    sink.replies.append(Reply(status))
    with Pusher(collector) as pusher:
        pusher.deliver(4)
        assert pusher.fates(collector) == {fate: 4}
    assert paths(collector.rows()).total() == (4 if fate == "sent" else 0)


@needs_root
def test_the_agents_pushes_add_up_to_its_snapshot(collector):
    options = ("-F", 499, "--window=10m", "--push", collector.url, "--push-interval=200ms")
    with Cgroup() as cgroup, Agent("--cgroup", cgroup.path, *options) as agent:
        workload = cgroup.wrap(compile_workload("split.c"), "500")
        subprocess.run(workload, check=True, capture_output=True)
        (agent.directory / "folded").write_bytes(agent.get("/snapshot?format=folded"))
        expected = from_folded(agent.directory / "folded", suffixes=False)
    assert sum(count for path, count in expected.items() if "sixty" in path) > 50
    assert paths(collector.rows(), root="thread.name") == expected
