"""Without -o, the previous run is kept, and failed runs never cost the last good one."""

import pytest

from harness import backdraft, scratch_dir

SPINS = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"


def run(directory, *options, then="true"):
    backdraft("record", *options, "sh", "-c", f"{SPINS}; {then}", cwd=directory)


FAILURES = {
    "status": lambda directory: run(directory, then="exit 3"),
    "signal": lambda directory: run(directory, then="kill -9 $$"),
    "flight": lambda directory: run(directory, "--last", "5s", then="exit 3"),
    "empty": lambda directory: backdraft(
        "record", "-e", "major-faults", "-c", 9999, "true", cwd=directory
    ),
}


def kept(directory, ending=""):
    return [(directory / f"profile.{kind}{ending}").read_bytes() for kind in ("bdr", "html")]


@pytest.mark.parametrize("failure", FAILURES)
def test_failed_runs_leave_the_last_good_one(failure):
    directory = scratch_dir()
    run(directory)
    good = kept(directory)
    FAILURES[failure](directory)
    failed = kept(directory)
    FAILURES[failure](directory)
    assert kept(directory, ".old") == good and kept(directory, ".failed") == failed


def test_a_command_that_was_told_to_stop_has_not_failed():
    directory = scratch_dir()
    run(directory, then="kill $$")
    good = kept(directory)
    for _ in range(2):
        run(directory, then="exit 1")
    assert kept(directory, ".old") == good


def test_a_recording_that_was_never_finished_counts_as_failed():
    directory = scratch_dir()
    run(directory)
    good = kept(directory)
    run(directory)
    (directory / "profile.bdr").write_bytes(kept(directory)[0][:-1])
    run(directory)
    assert kept(directory, ".old") == good


@pytest.mark.parametrize("then", ["true", "exit 1"])
def test_among_runs_that_ended_alike_the_previous_one_is_kept(then):
    directory = scratch_dir()
    run(directory, then=then)
    run(directory, then=then)
    previous = kept(directory)
    run(directory, then=then)
    assert kept(directory, ".old") == previous and len(list(directory.iterdir())) == 4
