"""What receivers get: the folded output's counts, with the right labels, within their limits."""

import pytest
from harness.pusher import Pusher
from harness.readers import from_folded, mapped
from harness.receiver import PATHS, Receiver, paths


@pytest.fixture(params=PATHS)
def receiver(request):
    with Receiver(request.param) as made:
        yield made


def assert_same_as_folded(receiver, rows, folded, event=None, **options):
    expected = from_folded(folded, event, suffixes=False)
    if receiver.kind == "otlp":
        assert paths(rows, root="thread.name", **options) == expected
    else:
        assert paths(rows, **options) == mapped(expected, lambda path: path[1:])


@pytest.mark.parametrize("seed, hostile", [(1, 0), (2, 1), (3, 1)])
def test_counts_equal_the_folded_output(receiver, seed, hostile):
    with Pusher(receiver) as pusher:
        pusher.ask("random", seed, 2000, 150, 3, hostile)
        folded, rows = pusher.deliver(), receiver.rows()
        assert pusher.fates(receiver) == {"sent": 2000}
        assert pusher.counts(receiver, "sent_bytes_total") == len(receiver.requests[0].body)
    assert_same_as_folded(receiver, rows, folded, "cpu-clock")
    assert_same_as_folded(receiver, rows, folded, "page-faults", kind=("page_faults", "count"))
    waits = {"kind": ("off_cpu", "nanoseconds"), "scale": 1000}
    assert_same_as_folded(receiver, rows, folded, "off-cpu", **waits)
    if receiver.kind == "pyroscope":
        names = {row.labels["__name__"] for row in rows}
        assert names == {"process_cpu", "page_faults", "off_cpu"}


def test_labels(receiver):
    with Pusher(receiver, labels=["deployment.env=a,b}=c", "host_name=h"]) as pusher:
        pusher.add(comm="nginx", pid=7, container="web", pod="web-0", count=3)
        pusher.deliver()
    (row,) = receiver.rows()
    assert row.period == ("cpu", "nanoseconds", 1_000_000)
    if receiver.kind == "pyroscope":
        assert row.types == {("samples", "count"): 3, ("cpu", "nanoseconds"): 3_000_000}
        own = {"__name__": "process_cpu", "service_name": "web", "process": "nginx"}
        own |= {"container": "web", "pod": "web-0", "namespace": "shop"}
        assert row.labels == {**own, "deployment_env": "a,b}=c", "host_name": "h"}
    else:
        assert row.types == {("samples", "count"): 3} and len(row.labels.pop("container.id")) == 64
        own = {"service.name": "web", "process.executable.name": "nginx", "process.pid": 7}
        own |= {"k8s.container.name": "web", "k8s.pod.name": "web-0", "k8s.namespace.name": "shop"}
        own |= {"thread.name": "nginx", "thread.id": 7}
        assert row.labels == {**own, "deployment.env": "a,b}=c", "host_name": "h"}


@pytest.mark.parametrize("service", ["", "shop"])
def test_a_process_name_stays_one_value(receiver, service):
    names = ["a,evil=1}", 'q"{x=y}', "é ☃", "\\n"]
    with Pusher(receiver, service=service) as pusher:
        for pid, name in enumerate(names, 1):
            pusher.add(comm=name, pid=pid)
        pusher.deliver()
    rows = [{k.replace(".", "_"): v for k, v in row.labels.items()} for row in receiver.rows()]
    process = "process" if receiver.kind == "pyroscope" else "process_executable_name"
    found = {(labels[process], labels["service_name"]) for labels in rows}
    assert found == {(name, service or name) for name in names}
    assert all(labels.keys() == rows[0].keys() and labels["host_name"] for labels in rows)


def test_an_empty_profile_sends_nothing(receiver):
    with Pusher(receiver) as pusher:
        pusher.deliver()
        assert pusher.fates(receiver) == {} and not receiver.requests


def test_many_rows_are_split(receiver):
    with Pusher(receiver, service="one") as pusher:
        for index in range(16500):
            pusher.add(f"f{index % 130};g{index // 130}")
        folded = pusher.deliver()
        assert_same_as_folded(receiver, receiver.rows(), folded)
        assert pusher.counts(receiver, "splits_total") == len(receiver.requests) - 1 == 1


def test_many_bytes_are_split(receiver):
    with Pusher(receiver) as pusher:
        for index in range(1300):
            pusher.add(f"main;f{index}_{'x' * 4000}")
        folded, rows = pusher.deliver(), receiver.rows()
        assert_same_as_folded(receiver, rows, folded)
        assert pusher.counts(receiver, "splits_total") == len(receiver.requests) - 1 > 0
        assert len({row.time // 10**6 for row in rows}) == len(receiver.requests)


def test_what_pyroscope_would_refuse_is_trimmed_and_counted():
    deep = [f"f{index}" for index in range(1001)]
    with Receiver("pyroscope") as receiver, Pusher(receiver) as pusher:
        pusher.add(";".join(deep), count=2)
        pusher.add(";".join(deep[:1000]), count=3)
        pusher.add("long", count=5, container="☃" * 1000)
        pusher.add(";".join(f"h{index}_{'x' * 4000}" for index in range(300)), count=7)
        pusher.deliver()
        rows = receiver.rows()
        assert paths(rows) == {("[truncated]", *deep[2:]): 2, (*deep[:1000],): 3, ("long",): 5}
        assert {row.labels["service_name"] for row in rows} == {"app", "☃" * 682}
        trimmed = pusher.counts(receiver, "trimmed_samples_total", "limit")
        assert trimmed == {"stack_depth": 2, "label_length": 5}
        assert pusher.fates(receiver) == {"sent": 10, "too_large": 7}


def test_programs_cannot_use_up_pyroscopes_series():
    with Receiver("pyroscope") as receiver, Pusher(receiver) as pusher:
        for first in (0, 600):
            for index in range(first, first + 600):
                pusher.add(comm=f"p{index}", pid=index + 1)
            pusher.add(comm="p0")
            pusher.deliver()
        services = paths((row._replace(frames=()) for row in receiver.rows()), root="service_name")
        assert len(services) == 1001 and services[("p0",)] == 3 and services[("[other]",)] == 200
        assert pusher.counts(receiver, "trimmed_samples_total", "limit") == {"series": 200}


def test_kernel_workers_are_one_pyroscope_service():
    with Receiver("pyroscope") as receiver, Pusher(receiver) as pusher:
        pusher.add(comm="kworker/0:1", pid=1)
        pusher.add(comm="kworker/u8:2", pid=2)
        pusher.deliver()
        assert paths(receiver.rows(), root="service_name") == {("kworker", "main", "work"): 2}
