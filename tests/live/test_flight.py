"""`record --last`: what the window holds, and when it is saved."""

import signal
import time

import pytest

from harness import MAIN, Background, Recorder, Stacks, backdraft, record, scratch_dir, wait_for
from harness.container import Node, labels_within
from harness.faults import require_invariant
from harness.flight import actor, acts, assert_holds_all_of, perform, phases
from harness.slow_files import stalled_recording


def assert_accounted_for(run):
    window, ledger = run.stats["window"], run.stats["samples"]
    require_invariant(window["samples"] + window["evicted"] == ledger["delivered"], run.stats)


def saved(path):
    wait_for(path.exists, path)
    return Stacks.parse(path.read_text())


@pytest.mark.statistical
def test_the_window_holds_the_last_phase_and_nothing_of_the_one_before():
    # Long enough for the collector to have replaced its tables meanwhile.
    run = record("--last", "1.5s", "--", acts(), "a4000", "c1000", "b1000")
    assert "phase_a" not in phases(run.stacks)
    assert_holds_all_of(run, "phase_b")
    run.stacks.within("phase_b").assert_true_stack(*MAIN, "act", "phase_b", share=0.9)
    window = run.stats["window"]
    assert window["held_seconds"] == pytest.approx(1.5, abs=0.05)
    assert window["samples"] == run.stacks.total < run.stats["samples"]["delivered"]
    assert (window["short_of"], window["trigger"], window["evicted"]) == (None, None, 0)


def test_a_run_shorter_than_the_window_is_kept_whole():
    run = record("--last", "30s", "--", acts(), "a200")
    assert run.stacks.total == run.stats["samples"]["delivered"]
    assert run.stats["window"]["short_of"] == "start"
    assert "since the start, of the 30" in run.stderr


@pytest.mark.statistical
def test_a_recording_holds_only_the_window():
    path = scratch_dir() / "window.bdr"
    run = record("--last", "500ms", "-o", path, "--", acts(), "a300", "b800")
    replayed = Stacks.parse(backdraft("report", path, "-o", "-").stdout)
    assert phases(replayed) == {"phase_b"} and replayed.total == run.stacks.total


@pytest.mark.statistical
def test_the_memory_limit_shortens_the_window_and_says_so():
    event = ("-e", "page-faults", "-c", "4")
    run = record("--last", "60s", "--window-size", "256K", *event, "--", acts(), "g", "s1500")
    window = run.stats["window"]
    assert window["short_of"] == "memory"
    assert 0 < window["held_seconds"] < window["asked_seconds"]
    assert window["bytes"] <= window["limit_bytes"] == 256 << 10
    assert_accounted_for(run)
    assert run.stacks.within("glutton").total > 1000
    assert "raise --window-size" in " ".join(run.stderr.split())


def test_samples_that_wait_for_a_file_until_they_are_too_old_count_as_evicted():
    options = "--last", "600s", "--window-size", "256K", "-F", 5000
    with stalled_recording(1, options, milliseconds=50) as (server, recorder):
        server.send()
        run = recorder.finish()
    window = run.stats["window"]
    assert window["evicted"] and not run.stacks.thread("gamma").total
    assert_accounted_for(run)


@pytest.mark.statistical
def test_each_sigusr2_keeps_a_save_of_its_own_and_recording_goes_on():
    with Background(acts()) as program:
        program.expect("ready")
        with Recorder("--last", "1s", "-p", program.pid, "-o", "t.trace.json") as recorder:
            files = recorder.directory
            (files / "out.2.folded").write_text("of an earlier run")
            recorder.wait_until_sampling()
            for order, name in (("a1200", "out.1.folded"), ("b1200", "out.3.folded")):
                perform(program, order)
                recorder.signal(signal.SIGUSR2)
                recorder.wait_for_output(name, "stderr")
                assert (files / "out.folded").read_text() == (files / name).read_text()
            perform(program, "c1200")
            assert phases(recorder.stop().stacks) == {"phase_c"}
    assert phases(saved(files / "out.1.folded")) == {"phase_a"}
    assert phases(saved(files / "out.3.folded")) == {"phase_b"}
    assert (files / "out.2.folded").read_text() == "of an earlier run"
    traces = {path.name for path in files.glob("t.*")}
    assert traces == {"t.trace.json", "t.1.trace.json", "t.3.trace.json"}


def test_a_save_that_waits_for_after_is_made_when_the_recording_ends():
    with Recorder("--last", "5s", "--after", "1h", "-o", "-", "--", acts()) as recorder:
        recorder.wait_for_output("ready")
        recorder.send("a300")
        recorder.wait_for_output("done")
        recorder.signal(signal.SIGUSR2)
        recorder.send("b300")
        run = recorder.finish()
    assert phases(saved(recorder.directory / "out.1.folded")) == {"phase_a", "phase_b"}
    assert run.stdout.count(";act;phase_b ") == 2, "a stream gets one save after the other"


def test_the_command_does_not_inherit_a_blocked_sigusr2():
    run = record("--last", "1s", "--", "grep", "SigBlk", "/proc/self/status")
    assert int(run.stdout.split()[1], 16) == 0


@pytest.mark.statistical
def test_containers_that_are_gone_by_the_save_are_still_named():
    path = scratch_dir() / "window.bdr"
    with Node() as node:
        early = actor(node, "early")
        brief = actor(node, "brief", engine="containerd", pod="shop/cart")
        with Recorder(*node.target, "-F", 997, "--last", "7s", "-o", path) as recorder:
            recorder.wait_until_sampling()
            with early.start() as running:
                perform(running, "a300", "s7500")
            with brief.start() as running:
                perform(running, "b500")
            # The collector replaces its tables once more after the container has gone.
            time.sleep(3)
            run = recorder.stop()
    assert phases(run.stacks) == {"phase_b"}
    assert set(labels_within(path, "phase_b")) == {brief.labels}
