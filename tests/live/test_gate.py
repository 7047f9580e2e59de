"""A recording knows what it could not see and how it ended, and the gate allows for both."""

import json
import re

import pytest
from harness import Background, Recorder, backdraft, compile_workload, record, scratch_dir
from harness.unprivileged import as_nobody

MS = 10**6


def work(orders):
    return [compile_workload("mixed_work.c"), *orders.split()]


def recorded(orders, *options, **settings):
    """The path of a recording of the workload, and its summary."""
    path = scratch_dir() / "run.bdr"
    return path, record("-o", path, *options, "--", *work(orders), **settings).stderr


def gate(before, after, *options):
    result = backdraft("diff", before, after, "--max-regression", 20, "--json", *options)
    return result.returncode, json.loads(result.stdout), result.stderr


def side_of(path, *options):
    return gate(path, path, *options)[1]["after"]


@pytest.mark.statistical
def test_without_root_time_in_the_kernel_is_counted_and_fails_the_gate():
    before, _ = recorded("user 200", prefix=as_nobody())
    after, summary = recorded("user 200 kernel 600", prefix=as_nobody())
    assert re.search(r"Unseen +\d+ ms of CPU time \(7\d\.\d%\) is in no sample", summary)
    status, data, _ = gate(before, after)
    assert status == 3 and data["functions"][0]["name"] == "[not sampled]"
    assert data["after"]["unseen"] == pytest.approx(600 * MS, rel=0.1)
    assert data["after"]["total"] == pytest.approx(800 * MS, rel=0.1)

    # The clock has counted the time, so a filter finds it where it was spent.
    assert side_of(after, "--to", "150ms")["unseen"] < 100 * MS
    again, _ = recorded("user 200 kernel 600")
    assert gate(again, after)[0] == gate(after, again)[0] == 0


@pytest.mark.statistical
def test_time_in_the_kernel_is_not_called_waiting():
    _, summary = recorded("kernel 300", prefix=as_nobody())
    assert "too little CPU time" not in summary
    # On a busy machine it does wait for a CPU, but not for longer than it says.
    if share := re.search(r"ran for only ([\d.]+)%", summary):
        number, unit = re.search(r"for ([\d.]+) (m?s) at", summary).groups()
        assert float(share[1]) / 100 * float(number) * {"ms": 1, "s": 1000}[unit] > 250


@pytest.mark.statistical
def test_children_that_end_within_a_period_fail_the_gate_with_the_perf_backend():
    options = "--backend", "perf", "-F", 250
    before, _ = recorded("user 200", *options)
    after, summary = recorded("user 200 brief 200", *options)
    assert "Unseen" in summary
    status, data, _ = gate(before, after)
    assert status == 3 and data["after"]["unseen"] > 190 * MS


def test_without_root_an_event_that_has_no_count_of_the_kernel_cannot_pass():
    path, summary = recorded("brief 20", "-e", "page-faults", prefix=as_nobody())
    status, data, message = gate(path, path)
    assert "Unseen" in summary and status == 4 and data["gate"]["verdict"] == "incomplete"
    assert ":u" in message
    path, summary = recorded("brief 20", "-e", "page-faults:u", prefix=as_nobody())
    assert "left out, as asked" in summary and gate(path, path)[0] == 0


def test_leaving_children_out_on_one_side_cannot_pass():
    before, _ = recorded("user 400")
    after, _ = recorded("user 400 brief 20", "--no-children")
    status, _, message = gate(before, after)
    assert status == 4 and "child processes" in message
    assert gate(after, after)[0] == 0


@pytest.mark.statistical
@pytest.mark.parametrize("event", ["wall", "off-cpu"])
def test_an_added_sleep_fails_the_gate(event):
    before, _ = recorded("user 20 sleep 200", "-e", event)
    after, _ = recorded("user 20 sleep 1200", "-e", event)
    status, data, _ = gate(before, after)
    assert status == 3 and data["total"]["significant"]
    assert data["total"]["noise"] < 0.2 * data["total"]["change"]
    asleep = next(each for each in data["functions"] if each["name"] == "asleep")
    assert asleep["total"]["significant"]


def test_a_failed_command_cannot_pass():
    whole, _ = recorded("user 100")
    failed, _ = recorded("user 50 exit 7", check=False)
    assert (side_of(whole)["ending"], side_of(failed)["command_status"]) == ("exit", 7)
    for pair in (whole, failed), (failed, whole):
        status, data, message = gate(*pair)
        assert (status, data["gate"]["verdict"]) == (4, "command_failed")
        assert "exited with status 7" in message

    killed = scratch_dir() / "killed.bdr"
    record("-o", killed, "--", "sh", "-c", '"$@"; kill -9 $$', "-", *work("user 100"), check=False)
    assert "signal 9" in gate(whole, killed)[2]
    copy = scratch_dir() / "copy.bdr"
    assert backdraft("report", failed, "-o", copy).returncode == 0
    assert gate(whole, copy)[1]["gate"]["verdict"] == "command_failed"


@pytest.mark.parametrize(
    "orders, options, ending",
    [
        ("user 60000", ["-d", "200ms"], "clock"),
        ("user 50", ["-d", "60s"], "exit"),
        ("user 300", ["--last", "100ms"], "clock"),
        ("user 50", ["--last", "60s"], "exit"),
    ],
)
def test_a_recording_of_a_command_knows_what_ended_it(orders, options, ending):
    side = side_of(recorded(orders, *options)[0])
    assert (side["ending"], side["command_status"]) == (ending, 0)


def test_a_recording_of_a_process_knows_what_ended_it(tmp_path):
    path = tmp_path / "run.bdr"
    with Background(*work("user 60000")) as target:
        for timer, ending in (["sleep", 0.2], "clock"), (work("sleep 200"), "stopped"):
            record("-o", path, "-p", target.pid, "--", *timer)
            assert side_of(path)["ending"] == ending
        with Recorder("-o", path, "-p", target.pid) as recorder:
            recorder.wait_until_sampling()
            recorder.stop()
        assert side_of(path)["ending"] == "stopped"
