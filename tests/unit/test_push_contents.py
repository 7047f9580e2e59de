"""What receivers get: the folded output's counts, with the right labels, within their limits."""

import os
import shutil
from collections import Counter

import pytest
from harness import Background
from harness.clock import Clock
from harness.pusher import Pusher
from harness.readers import from_folded, mapped
from harness.receiver import PATHS, Receiver, by_pool, paths


@pytest.fixture(params=PATHS)
def receiver(request):
    with Receiver(request.param) as made:
        yield made


def assert_same_as_folded(receiver, rows, folded, event=None, **options):
    expected = from_folded(folded, event, suffixes=False)
    if receiver.kind == "otlp":
        assert by_pool(paths(rows, root="thread.name", **options)) == by_pool(expected)
    else:
        assert paths(rows, **options) == mapped(expected, lambda path: path[1:])


@pytest.mark.parametrize("seed, hostile", [(1, 0), (2, 1), (3, 1)])
def test_counts_equal_the_folded_output(receiver, seed, hostile):
    with Pusher(receiver) as pusher:
        pusher.ask("random", seed, 2000, 150, 3, hostile)
        folded, rows = pusher.deliver(), receiver.rows()
        assert pusher.fates(receiver) == {"sent": 2000}
        assert pusher.counts(receiver, "sent_bytes_total") == sum(
            len(request.body) for request in receiver.requests
        )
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
        own = {"service.name": "web", "process.title": "nginx", "process.executable.name": "app"}
        own |= {"k8s.container.name": "web", "k8s.pod.name": "web-0", "k8s.namespace.name": "shop"}
        own |= {"thread.name": "nginx", "container.name": "web"}
        assert row.labels == {**own, "deployment.env": "a,b}=c", "host_name": "h"}


def test_the_most_labels_that_are_promised_fit_a_series(receiver):
    most = {"pyroscope": 20, "otlp": 16}[receiver.kind]
    with Pusher(receiver, labels=[f"own{number}=x" for number in range(most)]) as pusher:
        pusher.add(container="web", pod="web-0")
        pusher.deliver()
    (row,) = receiver.rows()
    assert sum(name.startswith("own") for name in row.labels) == most


def test_more_labels_than_fit_a_series_through_otlp_are_refused():
    labels = [f"own{number}=x" for number in range(17)]
    pyroscope, otlp = "pyroscope+http://127.0.0.1:1", "otlp+http://127.0.0.1:1"
    with Pusher() as pusher:
        assert "more than 16 labels" in pusher.complaint(urls=[pyroscope, otlp], labels=labels)
        assert not pusher.complaint(urls=pyroscope, labels=labels)


def test_the_name_of_the_host_takes_none_of_the_room_for_labels(receiver):
    labels = [f"own{number}=x" for number in range(16)] + ["host.name=h"]
    with Pusher(receiver, labels=labels) as pusher:
        pusher.add(container="web", pod="web-0")
        pusher.deliver()
    (row,) = receiver.rows()
    assert sum(name.startswith("own") for name in row.labels) == 16


@pytest.mark.parametrize("service", ["", "shop"])
def test_a_process_name_stays_one_value(receiver, service):
    names = ["a,evil=1}", 'q"{x=y}', "é ☃", "\\n"]
    with Pusher(receiver, service=service) as pusher:
        for pid, name in enumerate(names, 1):
            pusher.add(comm=name, pid=pid)
        pusher.deliver()
    rows = [{k.replace(".", "_"): v for k, v in row.labels.items()} for row in receiver.rows()]
    process = "process" if receiver.kind == "pyroscope" else "process_title"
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


def service_label(receiver):
    return "service_name" if receiver.kind == "pyroscope" else "service.name"


def test_what_pyroscope_would_refuse_is_trimmed_and_counted(receiver):
    deep = [f"f{index}" for index in range(1001)]
    with Pusher(receiver) as pusher:
        pusher.add(";".join(deep), count=2)
        pusher.add(";".join(deep[:1000]), count=3)
        pusher.add("long", count=5, container="☃" * 1000)
        pusher.add(";".join(f"h{index}_{'x' * 4000}" for index in range(300)), count=7)
        pusher.deliver()
        rows = receiver.rows()
        assert paths(rows) == {("[truncated]", *deep[2:]): 2, (*deep[:1000],): 3, ("long",): 5}
        assert {row.labels[service_label(receiver)] for row in rows} == {"app", "☃" * 682}
        trimmed = pusher.counts(receiver, "trimmed_samples_total", "limit")
        assert trimmed == {"stack_depth": 2, "label_length": 5}
        assert pusher.fates(receiver) == {"sent": 10, "too_large": 7}


def totals(receiver, label):
    rows = (row._replace(frames=()) for row in receiver.rows())
    return {name: count for (name,), count in paths(rows, root=label).items()}


def test_programs_cannot_use_up_pyroscopes_series(receiver):
    with Pusher(receiver, clock=Clock()) as pusher:
        for first in (0, 600):
            for index in range(first, first + 600):
                pusher.add(comm=f"p{index}", pid=index + 1)
            pusher.add(comm="p0")
            pusher.deliver()
        services = totals(receiver, service_label(receiver))
        assert len(services) == 1001 and services["p0"] == 3 and services["[other]"] == 200
        assert pusher.counts(receiver, "trimmed_samples_total", "limit") == {"series": 200}
        # A series that has been idle for twenty minutes makes room.
        receiver.requests.clear()
        for seconds, name in (600, "early"), (602, "late"):
            pusher.advance(seconds)
            pusher.add(comm=name)
            pusher.deliver()
        assert totals(receiver, service_label(receiver)) == {"[other]": 1, "late": 1}


def test_kernel_workers_are_one_service(receiver):
    with Pusher(receiver) as pusher:
        pusher.add(comm="kworker/0:1", pid=1)
        pusher.add(comm="kworker/u8:2", pid=2)
        pusher.deliver()
    (row,) = receiver.rows()
    assert paths([row], root=service_label(receiver)) == {("kworker", "main", "work"): 2}


def test_threads_and_processes_make_no_series_of_their_own(receiver):
    with Pusher(receiver) as pusher:
        for index in range(300):
            pusher.add(comm="python3", pid=1000 + index)
            pusher.add(comm="python3", thread=(5000 + index, f"pool-{index % 7}-thread-{index}"))
        pusher.deliver()
    if receiver.kind == "otlp":
        assert totals(receiver, "thread.name") == {"python3": 300, "pool-*-thread-*": 300}
    assert len(receiver.rows()) == (2 if receiver.kind == "otlp" else 1)


def test_threads_with_ever_new_names_crowd_out_no_process():
    with Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        for index in range(1200):
            pusher.add(thread=(index + 200, "".join(chr(49 + ord(c)) for c in str(index))))
        pusher.add(comm="last", pid=7)
        pusher.deliver()
        assert pusher.counts(receiver, "trimmed_samples_total", "limit") == {"series": 200}
    assert totals(receiver, "service.name") == {"app": 1200, "last": 1}
    assert totals(receiver, "thread.name")["[unnamed]"] == 200


def test_each_cpu_sample_has_its_time():
    with Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        for stack, count in ("a", 2), ("b", 3), ("a", 1):
            pusher.add(stack, count)
        pusher.deliver()
    times = {
        row.frames: [(t - row.time) / 10**6 for t in row.timestamps] for row in receiver.rows()
    }
    assert times == {("a",): [0, 1, 5], ("b",): [2, 3, 4]}


def test_a_stack_with_more_timestamps_than_a_request_holds_is_split():
    with Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        pusher.deliver(300_000)
        assert pusher.fates(receiver) == {"sent": 300_000} and len(receiver.requests) == 3
    assert paths(receiver.rows()) == {("main", "work"): 300_000}


@pytest.mark.parametrize(
    "stack, expected",
    [
        ("[truncated];[unknown];read_[k]", ("native", "native", "kernel")),
        ("libjvm.so!call_stub;handle_[j]", ("native", "jvm")),
        ("libnode.so.108!Run;handle_[j]", ("native", "v8js")),
        ("libjvm.so!call;[java]!a_[j];[python]!b_[j]", ("native", "jvm", "cpython")),
        ("[ruby]!a_[j];[php]!b_[j]", ("ruby", "php")),
        ("[dotnet]!a_[j];[javascript]!b_[j]", ("dotnet", "v8js")),
        ("main;generated_[j]", ("native", "native")),
    ],
)
def test_frame_types(stack, expected):
    with Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        pusher.add(stack)
        pusher.deliver()
    assert [row.frame_types for row in receiver.rows()] == [expected]


def test_the_executable_is_the_true_one_or_none(tmp_path):
    program, thread = tmp_path / "a-name-of-more-than-15-bytes", "libc.so.6!clone3;work"
    shutil.copy(shutil.which("cat"), program)
    gone = 1 << 23  # above the highest pid
    with Background(program) as running, Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        running.send("started")
        running.expect("started")
        program.unlink()
        pusher.add(thread, pid=running.pid, comm=program.name[:15])
        pusher.add(thread, pid=os.getpid(), comm="before-exec")
        pusher.add(thread, pid=gone, comm="renamed", thread=(gone + 1, "worker"))
        pusher.add("_start;main", pid=gone, comm="renamed")
        pusher.add("[truncated];main", pid=gone + 2, comm="cut")
        pusher.add("schedule_[k]", pid=gone + 3, comm="kswapd0")
        pusher.deliver()
    found = Counter(
        (row.labels["process.title"], row.labels.get("process.executable.name"))
        for row in receiver.rows()
    )
    unknown = {(name, None): 1 for name in ("before-exec", "cut", "kswapd0")}
    assert found == {(program.name[:15], program.name): 1, ("renamed", "app"): 2, **unknown}


def test_a_label_for_each_request_makes_few_series(receiver):
    with Pusher(receiver) as pusher:
        for i in range(1, 301):
            pusher.add()
            ids = f"trace_id={i:032x}", f"span_id={i:016x}"
            pusher.ask("label", f"request={i}", f"tenant/id={i % 2}", "service.name=spoof", *ids)
        pusher.deliver()
    rows = receiver.rows()
    assert Counter(row.labels["tenant_id"] for row in rows) == {"0": 150, "1": 150}
    requests = Counter(row.labels["request"] for row in rows)
    assert len(requests) == 101 and requests["[other]"] == 200
    assert not any("trace_id" in row.labels for row in rows)
    if receiver.kind == "otlp":
        assert {row.link for row in rows} == {(f"{i:032x}", f"{i:016x}") for i in range(1, 301)}
        assert rows[0].labels["exported_service.name"] == "spoof"
    else:
        assert len({row.labels["span_id"] for row in rows}) == 300
        assert rows[0].labels["exported_service_name"] == "spoof"
