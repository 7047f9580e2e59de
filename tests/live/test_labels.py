"""Labels from inside a program are read at the sample's instant."""

import platform

import pytest

from harness import Background, backdraft, record, scratch_dir
from harness.binaries import GO
from harness.browser import Browser
from harness.labels import (
    SLOW_TRACE,
    assert_tenants_are_true,
    assert_the_slow_request_is_found,
    by_label,
    reported,
    requests,
    tenants,
)
from harness.readers import pprof
from harness.viewer import open_viewer, rows

pytestmark = [pytest.mark.statistical, pytest.mark.timeout(600)]

releases = pytest.mark.parametrize("release", GO)
DESCRIPTORS, TRADITIONAL = ("desc", "trad") if platform.machine() == "aarch64" else ("gnu2", "gnu")


def recorded(*args):
    path = scratch_dir() / "run.bdr"
    record("-o", path, *args)
    return path


@releases
def test_two_tenants_share_the_threads_75_to_25(release, figure):
    recording = recorded("-F", 2999, "--", tenants(release), 50)
    stacks = by_label(recording, "tenant")
    assert_tenants_are_true(stacks)
    large, small = stacks.thread("large").total, stacks.thread("small").total
    figure(f"the larger tenant has {large / (large + small):.1%} with {release} Go")
    assert abs(large / (large + small) - 0.75) <= 0.03
    assert reported(recording, "--label", "route=/a,b?%2C").total == large
    assert (
        reported(recording, "--label", "tenant=l*", "--label", "tenant=s*").total == large + small
    )
    backdraft("report", recording, "-o", recording.with_suffix(".pb.gz"))
    assert "/a,b=%2C" in pprof(recording.with_suffix(".pb.gz"), "-tags")


@releases
def test_every_label_of_a_goroutine_is_read(release):
    recording = recorded("-F", 999, "--", tenants(release), "many")
    counts = by_label(recording, "count")
    for count in 1, 8, 9, 14, 27, 32:
        wanted = ",".join([f"count={count}", *(f"k{i}=v{i}" for i in range(1, count))])
        assert reported(recording, "--label", wanted).total == counts.thread(str(count)).total


def test_a_constant_in_an_absent_page_is_read_later():
    stacks = by_label(recorded("-F", 999, "--", tenants("current"), "absent"), "kind")
    values = {stack.thread for stack in stacks.within("main.serveLarge")}
    assert values == {"a constant that nothing reads"}


@pytest.mark.parametrize(
    "release", ["system", pytest.param("current", marks=pytest.mark.languages)]
)
def test_calls_into_c_and_the_kernel_keep_the_labels(release):
    program = tenants(release, "pie", "bfd")
    stacks = by_label(recorded("-e", "wall", "--", program, "foreign", "sleep"), "tenant")
    assert {stack.thread for stack in stacks.within("main._Cfunc_c_work")} == {"foreign"}
    assert stacks.within("main.sleepInKernel").thread("sleepy").total >= 200_000


@pytest.mark.parametrize(
    "flags",
    [
        [],
        [f"-mtls-dialect={DESCRIPTORS}"],
        [f"-mtls-dialect={TRADITIONAL}"],
        ["-ftls-model=initial-exec"],
    ],
    ids=["program", "descriptor", "general-dynamic", "initial-exec"],
)
def test_a_trace_id_selects_its_request_with_the_waits(flags):
    assert_the_slow_request_is_found(recorded("-e", "wall", "-F", 999, "--", requests(*flags)))


def test_a_forked_worker_has_labels():
    assert_the_slow_request_is_found(recorded("-e", "wall", "-F", 999, "--", requests(), "fork"))


@pytest.mark.parametrize(
    ("program", "label"),
    [
        (lambda: requests("-O2"), f"trace_id={SLOW_TRACE},http.route=/stuck"),
        (lambda: tenants("system"), "tenant=stuck"),
    ],
    ids=["opentelemetry", "go"],
)
def test_a_thread_that_was_blocked_before_has_its_labels(program, label):
    with Background(program(), "block") as process:
        process.expect("ready")
        recording = recorded("-e", "off-cpu", "-d", "0.3s", "-p", process.pid)
    assert reported(recording, "--label", label).total >= 250_000


def test_the_page_groups_and_filters_by_labels():
    recording = recorded("-F", 999, "--", requests())
    path = recording.with_suffix(".html")
    backdraft("report", recording, "--group-by", "label:http.route", "-o", path)
    with Browser() as browser, open_viewer(browser, path) as page:
        assert {"/quick", "/slow"} <= set(rows(page)[1])
        page.choose("#label", f"trace_id={SLOW_TRACE}")
        page.choose("#group", "label:tenant")
        assert "late" in rows(page)[1]
        assert int(page.text("#amount").split()[0]) == (
            reported(recording, "--label", f"trace_id={SLOW_TRACE}").total
        )
