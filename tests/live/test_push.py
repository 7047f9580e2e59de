"""From the kernel to a receiver, through `backdraft agent --push`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import Background, Cgroup, compile_workload, wait_for
from harness.agent import Agent
from harness.clock import Clock
from harness.readers import from_folded, mapped
from harness.receiver import Authority, Receiver, Reply, paths


def run_split(cgroup, milliseconds=500):
    subprocess.run(
        cgroup.wrap(compile_workload("split.c"), str(milliseconds)), check=True, capture_output=True
    )


def snapshot(agent):
    (agent.directory / "folded").write_bytes(agent.get("/snapshot?format=folded"))
    return from_folded(agent.directory / "folded", suffixes=False)


def watching(cgroup, *options):
    return Agent("--cgroup", cgroup.path, "-F", 499, "--window=10m", *options)


def test_receivers_get_the_snapshots_counts_whatever_another_does(tmp_path):
    authority, token = Authority(), tmp_path / "token"
    token.write_text("a-token-of-the-test\n")
    certificate, key = authority.issue()
    options = [f"--push-ca-file={authority.file}", f"--push-token-file={token}"]
    options += [f"--push-cert-file={certificate}", f"--push-key-file={key}", "--push-tenant=a"]
    options += ["--push-label=env=test", "--push-interval=200ms", "--push-timeout=10m"]
    with (
        Receiver("pyroscope", Reply(429), tls=authority.server(wants_certificate=True)) as first,
        Receiver("otlp", Reply(503), tls=authority.server()) as second,
        Receiver("otlp") as stalled,
        Cgroup() as cgroup,
        watching(cgroup, *options, *(f"--push={r.url}" for r in (first, second, stalled))) as agent,
    ):

        def settled():
            metrics = agent.get("/metrics").decode()
            sent = [receiver.counts(metrics, "sent_samples_total") for receiver in (first, second)]
            return {*sent, stalled.counts(metrics, "queued_samples")} == {expected.total()}

        stalled.answering.clear()
        run_split(cgroup)
        expected = snapshot(agent)
        wait_for(settled, "every sample to be sent, or queued behind the stalled request")
        assert "left the window" not in agent.log()
        assert "a-token" not in agent.log() + agent.get("/metrics").decode()
        stalled.answering.set()

    assert sum(count for path, count in expected.items() if "sixty" in path) > 50
    assert paths(first.rows()) == mapped(expected, lambda path: path[1:])
    for receiver in (second, stalled):
        assert paths(receiver.rows(), root="thread.name") == expected
    assert {row.labels["env"] for row in first.rows() + second.rows()} == {"test"}
    assert {r.labels["service_name"] for r in first.rows() if "sixty" in r.frames} == {"split"}
    headers = first.requests[0].headers
    assert headers["Authorization"] == "Bearer a-token-of-the-test"
    assert headers["X-Scope-OrgID"] == "a"


def test_sigterm_pushes_the_last_span():
    with Receiver("otlp") as receiver, Cgroup() as cgroup:
        with watching(cgroup, "--push", receiver.url, "--push-interval=5m") as agent:
            run_split(cgroup)
            expected = snapshot(agent)
            assert not receiver.requests
        assert paths(receiver.rows(), root="thread.name") == expected


def test_samples_that_left_the_window_before_their_push_are_told_of():
    clock = Clock()
    with Receiver("otlp") as receiver, Background("cat") as idle:
        options = ("--window=10s", "--push-interval=100ms", "--push", receiver.url)
        with Agent("-p", idle.pid, *options, prefix=clock.prefix) as agent:
            # The first span begins with the window, so the clock jumps until a later one is hit.
            wait_for(lambda: clock.advance(11) or "could be pushed" in agent.log(), "the warning")
            assert agent.metrics()["backdraft_spans_failed_total"] >= 1


@pytest.mark.parametrize("text, name", [("# ours\n node7\r\n", "node7"), ("localhost\n", None)])
def test_an_agent_in_a_container_sends_the_machines_name(tmp_path, text, name):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/hostname").write_text(text)
    with Receiver("otlp") as receiver, Cgroup() as cgroup:
        with watching(cgroup, "--push", receiver.url, "--host-root", tmp_path):
            run_split(cgroup, 50)
    assert {row.labels["host.name"] for row in receiver.rows()} == {name or os.uname().nodename}


def test_a_script_is_sent_with_its_interpreter_and_its_frames_types(tmp_path):
    script = tmp_path / "a-script-with-a-long-name"
    loop = "def spin():\n while time.process_time() < 0.5: sum(range(1000))\n"
    script.write_text(f"#!{sys.executable}\nimport time\n{loop}spin()\n")
    script.chmod(0o755)
    with Receiver("otlp") as receiver, Cgroup() as cgroup:
        with watching(cgroup, "--push", receiver.url):
            began = time.time_ns()
            subprocess.run(cgroup.wrap(script), check=True)
            ended = time.time_ns()
    rows = [row for row in receiver.rows() if any(name.startswith("spin (") for name in row.frames)]
    assert {
        (row.labels["process.title"], row.labels["process.executable.name"]) for row in rows
    } == {(script.name[:15], Path(sys.executable).resolve().name)}
    for row in rows:
        assert {"native", "cpython"} <= set(row.frame_types), row
        assert began < min(row.timestamps) and max(row.timestamps) < ended, row
