"""Hosts with many CPUs and threads, played through the real drain, merge, unwinder and profile."""

import subprocess

import pytest
from harness.browser import Browser
from harness.build import BUILD
from harness.readers import from_folded
from harness.replay import replay
from harness.viewer import amount, instant, open_viewer

MIB = 1 << 20


def folded(recording):
    file = recording.with_suffix(".folded")
    command = [BUILD / "backdraft", "report", recording, "--no-inline", "-o", file]
    subprocess.run(command, check=True, capture_output=True)
    return from_folded(file, suffixes=False)


@pytest.mark.parametrize("cpus", [2, 32, 256])
def test_every_sample_is_counted_under_its_own_stack(cpus, tmp_path):
    size = {"stacks": 500, "processes": 4 * cpus, "threads": 40 * cpus, "samples_per_cpu": 50}
    run = replay(
        tmp_path / "host.bdr", cpus=cpus, buffer_size=max(MIB // 2, 8 * MIB // cpus), **size
    )
    assert run.taken == run.delivered == run.whole == 500 + 50 * cpus
    counts = folded(tmp_path / "host.bdr")
    assert len(counts) == 500 and counts.total() == run.taken
    for path in counts:
        own = [name for name in path if name.startswith("step_")]
        assert path[-len(own) :] == tuple(own) and len(own) == run.depth - 5


def test_threads_that_share_the_unwinding_find_what_one_finds_alone(tmp_path):
    """Both runs draw the same stacks. The rate decides whether there are such threads."""
    size = {"cpus": 64, "samples_per_cpu": 200, "stacks": 300, "buffer_size": 2 * MIB}
    alone = replay(tmp_path / "alone.bdr", rate=997, **size)
    shared = replay(tmp_path / "shared.bdr", rate=7000, **size)
    assert (alone.helpers, shared.helpers) == (0, 2)
    assert shared.whole == shared.taken == 300 + 64 * 200
    assert folded(tmp_path / "shared.bdr") == folded(tmp_path / "alone.bdr")


def test_past_the_limit_samples_are_summed_and_the_recording_still_has_each(tmp_path):
    recording, summed = tmp_path / "host.bdr", tmp_path / "host.bdr.folded"
    summed.touch()
    size = {"cpus": 16, "samples_per_cpu": 2500, "stacks": 20, "processes": 2, "threads": 6}
    run = replay(recording, sample_limit=2000, **size)
    assert run.delivered == 20 + 16 * 2500 and run.rows <= 2000
    command = [BUILD / "backdraft", "report", recording, "--group-by", "thread", "-o", "-"]
    exact = subprocess.run([*command, "--format", "folded"], check=True, capture_output=True)
    assert summed.read_bytes() == exact.stdout
    assert from_folded(summed, suffixes=False).total() == run.delivered
    assert b"summed" not in subprocess.check_output(command[:3])


def test_the_page_shows_summed_samples_in_their_own_steps(tmp_path):
    (tmp_path / "host.bdr.html").touch()
    size = {"cpus": 4, "samples_per_cpu": 2500, "stacks": 5, "processes": 1, "threads": 2}
    run = replay(tmp_path / "host.bdr", sample_limit=400, **size)
    with Browser() as browser, open_viewer(browser, tmp_path / "host.bdr.html") as page:
        page.drag(instant(page, 0.85), instant(page, 0.999))
        assert 0 < amount(page) < run.delivered


def test_the_ledger_closes_when_the_rings_wrap(tmp_path):
    size = {"cpus": 32, "rate": 20_000, "samples_per_cpu": 1000, "stacks": 100}
    run = replay(tmp_path / "host.bdr", buffer_size=64 << 10, **size)
    assert run.overwritten and run.delivered + run.overwritten == run.taken == 32_100
    assert folded(tmp_path / "host.bdr").total() == run.delivered == run.whole


@pytest.mark.parametrize(
    "cpus, rate, ring, metadata",
    [(2, 97, 0.5, 4), (2, 997, 4, 4), (32, 997, 4, 4), (192, 997, 1, 32), (256, 97, 0.5, 32)],
)
def test_default_rings_follow_the_hosts_size(cpus, rate, ring, metadata, tmp_path):
    run = replay(tmp_path / "host.bdr", cpus=cpus, rate=rate, samples_per_cpu=1, stacks=1)
    assert (run.ring_bytes, run.metadata_bytes) == (ring * MIB, metadata * MIB)
