"""A repeated filter means any of its values, and no second value is dropped in silence."""

import json

import pytest
from harness import Stacks, backdraft
from harness.bdr import Burst, write_recording


@pytest.fixture
def run(tmp_path):
    """Each burst has a bit of its own, so a total tells exactly which ones passed."""
    return write_recording(
        tmp_path / "run.bdr",
        Burst("main;a", 1, at=0, pid=1, comm="api", container="web", pod="prod/shop"),
        Burst("main;b", 2, at=1, pid=2, comm="pg", container="db", pod="prod/store"),
        Burst("main;c", 4, at=2, pid=3, comm="redis", container="cache", pod="test/shop"),
        Burst("main;d", 8, at=3, pid=4, comm="cron"),
    )


@pytest.mark.parametrize(
    "filters, total",
    [
        ("--comm api --comm redis", 5),
        ("--comm redis --comm api --comm c*", 13),
        ("--comm api --comm a*", 1),
        ("--comm api --comm absent", 1),
        ("--container web --container db", 3),
        ("--pod prod/store --pod test/*", 6),
        ("--pid 1 --pid 4", 9),
        ("--container web --container db --comm pg --comm redis", 2),
    ],
)
def test_a_repeated_filter_means_any_of_its_values(run, filters, total):
    result = backdraft("report", run, *filters.split(), "-o", "-")
    assert Stacks.parse(result.stdout).total == total, result.stderr


def test_diff_applies_every_value_to_both_sides(run):
    result = backdraft("diff", run, run, "--json", "--comm", "api", "--comm", "redis")
    sides = json.loads(result.stdout)
    assert (sides["before"]["samples"], sides["after"]["samples"]) == (5, 5)


def test_several_events_can_be_kept():
    lines = ["cpu-clock;app;a 1\n", "off-cpu;app;b 2\n", "page-faults;app;c 4\n"]
    arguments = "-", "-e", "cpu-clock", "-e", "page-faults", "-o", "-"
    assert backdraft("report", *arguments, input="".join(lines)).stdout == lines[0] + lines[2]


@pytest.mark.parametrize(
    "arguments",
    [
        "report run.bdr --from 0s --to 1s --from 2s --to 3s",
        "report run.bdr --to 1s --to 3s",
        "report run.bdr --callers a --callers b",
        "report run.bdr --format svg -o a --format html -o b",
        "record --stats a --stats b true",
        "trace -o a -o b true",
    ],
)
def test_a_second_value_that_cannot_be_served_is_refused(run, arguments):
    result = backdraft(*arguments.split(), cwd=run.parent)
    assert result.returncode == 2 and "only one can be given, not both" in result.stderr
    assert list(run.parent.iterdir()) == [run]


@pytest.mark.parametrize(
    "words, is_set",
    [(word, True) for word in ("TRUE", "True", "yes", "On", "1", "false TRUE")]
    + [(word, False) for word in ("FALSE", "False", "NO", "off", "0", "true FALSE")],
)
def test_a_switch_in_the_settings_has_its_last_value_in_any_case(tmp_path, words, is_set):
    settings = tmp_path / "agent.conf"
    settings.write_text("pid = 1\n" + "".join(f"all = {word}\n" for word in words.split()))
    result = backdraft("agent", "--check", "--config", settings)
    assert ("-a takes in every other target" in result.stderr) == is_set
    assert result.returncode == (2 if is_set else 0)
