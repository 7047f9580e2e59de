"""`backdraft diff`, on recordings whose contents are known."""

import json
from xml.etree import ElementTree

import pytest
from harness import backdraft
from harness.bdr import Burst, write_recording
from harness.profiles import EVENTS, KERNEL, USER, Event, Frame, Line, Profile, Sample, Stack

EXIT, CLOCK, STOPPED = range(1, 4)


@pytest.fixture
def make(tmp_path):
    def recording(name, counts, **options):
        bursts = [
            Burst(f"main;{stack}", count, at=10 * n)
            for n, (stack, count) in enumerate(counts.items())
        ]
        return write_recording(tmp_path / f"{name}.bdr", *bursts, **options)

    return recording


@pytest.fixture
def pair(make):
    before = make("before", {"parse.isra.0": 1000, "hash": 1000, "old": 400, "log": 100})
    after = make("after", {"parse.llvm.77": 200, "hash": 30, "<new>": 90, "log": 11}, hz=100)
    return before, after


def parts(text):
    """{title: {function: its other cells}}"""
    found = {}
    for title, _, *rows in (part.splitlines() for part in text.split("\n\n") if "Noise" in part):
        found[title] = {row.split()[-1]: " ".join(row.split()[:-1]) for row in rows}
    return found


def test_the_table_sorts_changes_from_noise_across_rates_and_builds(pair):
    result = backdraft("diff", *pair)
    assert result.returncode == 0 and not result.stderr
    assert "2.50 s, from 2,500 samples" in result.stdout and "+810 ms (+32.4%)" in result.stdout
    table = parts(result.stdout)
    assert list(table["Grew (self)"]) == ["parse", "<new>"]
    assert table["Grew (self)"]["parse"].startswith("1.00 s 2.00 s +1.00 s +100%")
    assert list(table["Shrank (self)"]) == ["hash", "old"]
    assert "gone" in table["Shrank (self)"]["old"] and "new" in table["Grew (self)"]["<new>"]
    assert list(table["Within noise (self)"]) == ["log"]


def test_json_holds_every_function(pair):
    result = backdraft("diff", *pair, "--json", "--max-regression", "10%")
    data = json.loads(result.stdout)
    assert result.returncode == 3 and data["gate"]["verdict"] == "regression"
    assert data["gate"]["growth_percent"] == pytest.approx(32.4)
    assert (data["unit"], data["before"]["total"], data["after"]["samples"]) == (
        "nanoseconds",
        2.5e9,
        331,
    )
    changes = {each["name"]: each["self"] for each in data["functions"]}
    assert list(changes) == ["parse", "<new>", "hash", "old", "log", "main"]
    assert changes["old"]["change"] == -4e8 and changes["old"]["significant"]
    assert not changes["log"]["significant"]


@pytest.mark.parametrize(
    "counts, options, status",
    [
        ({"a": 720, "b": 480}, [], 3),
        ({"a": 612, "b": 396}, [], 0),
        ({"a": 300, "b": 200}, [], 0),
        ({"a": 6, "b": 4}, [], 4),
        ({"a": 1200, "b": 800}, ["--normalize"], 0),
        ({"a": 300, "b": 700}, ["--normalize"], 3),
    ],
)
@pytest.mark.parametrize("folded", [False, True])
def test_the_gate(make, counts, options, status, folded):
    paths = make("before", {"a": 600, "b": 400}), make("after", counts)
    for path in paths if folded else ():
        path.write_text(backdraft("report", path, "-o", "-").stdout)
    per_run = ["--per", "run"] * (folded and not options)
    result = backdraft("diff", *paths, "--max-regression", 10, *options, *per_run)
    assert result.returncode == status, result.stderr
    assert {0: "passed", 3: "regression", 4: "too few samples"}[status] in result.stderr


def steady(path, seconds, cpu_seconds, ending, event=EVENTS["cpu-clock"]):
    """A run with a sample for each millisecond of CPU time. `ending` None is the first format."""
    stack = Stack((Frame(USER, "/srv/app", (Line("main"),)),))
    samples = [Sample(10**6 * tick, 1, stack) for tick in range(round(1000 * cpu_seconds))]
    profile = Profile([event], samples, round(seconds * 10**9))
    if ending is not None:
        profile.more_description_columns = [[0], [0], [ending, 0, 0, 0]]
    return profile.write(path)


# Each side is its length, its CPU time and its ending.
@pytest.mark.parametrize(
    "before, after, options, verdict",
    [
        ((18, 1.8, CLOCK), (2.5, 0.4, CLOCK), [], "regression"),
        ((2.5, 0.25, CLOCK), (18, 1.8, CLOCK), [], "pass"),
        ((18, 1.8, CLOCK), (2.5, 0.4, CLOCK), ["--per", "run"], "pass"),
        ((1, 1, EXIT), (2, 2, EXIT), [], "regression"),
        ((4, 1, EXIT), (1, 1, EXIT), [], "pass"),
        ((4, 1, EXIT), (1, 1, EXIT), ["--per", "second"], "regression"),
        # Without its start and its end, a command's run still does the same work.
        ((2, 1.8, EXIT), (4, 3.6, EXIT), ["--from", "0.1s", "--to", "-0.1s"], "regression"),
        ((4, 1, EXIT), (1.2, 1, EXIT), ["--to", "-0.1s"], "pass"),
        # A thread that never rests has as much time in each second, however little it gets done.
        ((2, 2, CLOCK), (2, 2, CLOCK), [], "not_comparable"),
        ((2, 2, CLOCK), (2, 2, CLOCK), ["--per", "second"], "pass"),
        ((2, 1, CLOCK), (2, 2, CLOCK), [], "regression"),
        ((2, 2, CLOCK), (2, 1, CLOCK), [], "pass"),
        ((2, 2, EXIT), (4, 4, EXIT), ["--to", "1s"], "not_comparable"),
        ((2, 2, EXIT), (4, 4, EXIT), ["--from", "-1s"], "not_comparable"),
        # The second command was cut off, so its total is only a part.
        ((2, 2, EXIT), (1, 1, CLOCK), [], "not_comparable"),
        ((2, 2, EXIT), (2, 2, STOPPED), [], "not_comparable"),
        # What was stopped from outside may be either kind.
        ((1, 1, STOPPED), (2, 2, STOPPED), [], "not_comparable"),
        ((18, 1.8, STOPPED), (2.5, 0.4, STOPPED), [], "not_comparable"),
        ((2, 2, STOPPED), (1, 1, STOPPED), [], "pass"),
        ((2, 1, STOPPED), (2, 2, STOPPED), [], "regression"),
        # The first format does not say, and its command may have crashed.
        ((18, 1.8, None), (2.5, 0.4, None), [], "not_comparable"),
        ((18, 1.8, None), (2.5, 0.4, None), ["--per", "second"], "regression"),
        ((2, 2, None), (1, 1, None), [], "not_comparable"),
        ((2, 2, None), (1, 1, None), ["--per", "run"], "pass"),
        ((1, 1, None), (4, 1, None), [], "not_comparable"),
        ((1, 1, None), (1, 1, None), [], "pass"),
        # An old baseline still serves new recordings.
        ((1, 1, None), (2, 2, EXIT), [], "regression"),
        ((2, 2, None), (1, 1, EXIT), [], "pass"),
        ((18, 1.8, None), (2.5, 0.4, CLOCK), [], "regression"),
        ((18, 1.8, None), (2.5, 0.4, EXIT), [], "not_comparable"),
    ],
)
def test_the_gate_goes_by_how_the_two_ended(tmp_path, before, after, options, verdict):
    paths = steady(tmp_path / "a.bdr", *before), steady(tmp_path / "b.bdr", *after)
    result = backdraft("diff", *paths, "--max-regression", 10, "--json", *options)
    assert json.loads(result.stdout)["gate"]["verdict"] == verdict
    assert result.returncode == {"pass": 0, "regression": 3}.get(verdict, 4)


def test_wall_time_per_second_only_counts_threads_and_cannot_pass(tmp_path):
    def span(name, work_ms):
        work = Stack((Frame(USER, "/srv/app", (Line("work"),)),))
        rest = Stack((Frame(USER, "/srv/app", (Line("rest"),)),))
        samples = [Sample(10**6 * ms, 1000, work if ms < work_ms else rest) for ms in range(2000)]
        profile = Profile([EVENTS["wall"]], samples, 2 * 10**9)
        profile.more_description_columns = [[0], [0], [CLOCK, 0, 0, 0]]
        return profile.write(tmp_path / name)

    arguments = "diff", span("a.bdr", 400), span("b.bdr", 1200), "--max-regression", 10
    result = backdraft(*arguments)
    assert result.returncode == 4 and "--normalize" in result.stderr
    assert backdraft(*arguments, "--normalize").returncode == 3


@pytest.mark.parametrize("length_us, significant", [(33554, False), (33000, True)])
def test_sampled_waits_are_noisier_than_measured_ones(tmp_path, length_us, significant):
    """20 and 30 strata of 2**25 ns differ by chance. So many measured waits do not."""

    def run(name, waits):
        def stack(state):
            frames = Frame(USER, "/a", (Line("nap"),)), Frame(KERNEL, "[waits]", (Line(state),))
            return Stack(frames)

        parts = {"[sleep]": length_us - 900, "[waiting for a CPU]": 900}
        samples = [
            Sample(10**8 * (wait + 1), weight, stack(state))
            for wait in range(waits)
            for state, weight in parts.items()
        ]
        return Profile([EVENTS["off-cpu"]], samples, 4 * 10**9).write(tmp_path / name)

    data = json.loads(backdraft("diff", run("a.bdr", 20), run("b.bdr", 30), "--json").stdout)
    (nap,) = (each for each in data["functions"] if each["name"] == "nap")
    assert nap["total"]["significant"] == significant


def test_spans_are_shown_per_second_with_both_durations(tmp_path):
    paths = steady(tmp_path / "a.bdr", 18, 1.8, CLOCK), steady(tmp_path / "b.bdr", 2.5, 0.4, CLOCK)
    text = backdraft("diff", *paths).stdout
    assert "in 18.0 s" in text and "in 2.50 s" in text and "(+60.0%)" in text
    paths = steady(paths[0], 18, 1.8, None), steady(paths[1], 2.5, 0.4, None)
    assert "per second the change is +60.0%" in backdraft("diff", *paths).stdout


def test_folded_stacks_that_shrank_may_only_be_shorter(tmp_path):
    def status(after, *options):
        (tmp_path / "a").write_text("app;main 5000\n")
        (tmp_path / "b").write_text(f"app;main {after}\n")
        paths = tmp_path / "a", tmp_path / "b"
        return backdraft("diff", *paths, "--max-regression", 10, *options).returncode

    assert [status(1000), status(4900), status(7000)] == [4, 0, 3]
    assert [status(1000, "--per", "run"), status(1000, "--per", "second")] == [0, 1]


def test_samples_taken_by_frequency_give_no_verdict_on_their_event(tmp_path):
    path = steady(tmp_path / "a.bdr", 1, 1, EXIT, Event("cache-misses", 0))
    result = backdraft("diff", path, path, "--max-regression", 10)
    assert result.returncode == 4 and "-c" in result.stderr
    assert backdraft("diff", path, path, "--max-regression", 10, "--normalize").returncode == 0


def test_growth_that_the_table_calls_noise_is_no_regression(tmp_path):
    paths = steady(tmp_path / "a.bdr", 2, 2, EXIT), steady(tmp_path / "b.bdr", 2.09, 2.09, EXIT)
    result = backdraft("diff", *paths, "--max-regression", 3)
    assert "(+4.5%), within the noise" in result.stdout and result.returncode == 4
    result = backdraft("diff", *paths, "--max-regression", 3, "--run-variation", 0.5)
    assert "(+4.5%)\n" in result.stdout and result.returncode == 3


def test_an_unfinished_recording_does_not_pass(make):
    paths = make("before", {"a": 900}), make("after", {"a": 500}, finished=False)
    result = backdraft("diff", *paths, "--max-regression", 10)
    assert result.returncode == 4 and "incomplete" in result.stdout


def test_normalized_a_longer_run_is_no_change(make):
    paths = make("before", {"a": 600, "b": 400}), make("after", {"a": 3000, "b": 2000})
    text = backdraft("diff", *paths, "--normalize").stdout
    assert "No single function changed beyond noise" in text
    assert parts(text)["Within noise (self)"]["a"].startswith("60.0% 60.0% +0.0%")


def test_folded_stacks_compare_with_a_recording_and_across_program_names(make, tmp_path):
    old, new = tmp_path / "old.folded", tmp_path / "new.folded"
    old.write_text("app-v1;main;a 500\n")
    new.write_text("app-v2;main;a 1000\n")
    assert list(parts(backdraft("diff", old, new).stdout)["Grew (self)"]) == ["a"]
    result = backdraft("diff", old, make("after", {"a": 500}))
    assert "have no rate" in result.stderr and "No single function" in result.stdout


def test_graphs_keep_what_vanished(pair, tmp_path):
    svg, html = tmp_path / "diff.svg", tmp_path / "diff.html"
    result = backdraft("diff", *pair, "-o", svg, "-o", html)
    assert result.returncode == 0 and "Grew" in result.stdout
    words = "".join(ElementTree.parse(svg).getroot().itertext())
    assert "old" in words and "<new>" in words
    assert html.read_text().lower().startswith("<!doctype html") and "<new>" not in html.read_text()
    assert backdraft("diff", *pair, "-o", "-", "--format", "svg").stdout == svg.read_text()


def test_bad_input(pair, make, tmp_path):
    def outcome(*args):
        result = backdraft("diff", *args)
        assert not result.stdout
        return result.returncode, result.stderr

    for args in [
        pair[:1],
        ["-", "-"],
        [*pair, "-o", "x.pb.gz"],
        [*pair, "--max-regression", "nan"],
        [*pair, "--per", "hour"],
        [*pair, "--per", "run", "--normalize"],
    ]:
        assert outcome(*args)[0] == 2
    status, message = outcome(pair[0], tmp_path / "absent", "--max-regression", 5)
    assert status == 1 and "absent" in message
    status, message = outcome(pair[0], make("waits", {"a": 5}, events=["off-cpu"]))
    assert status == 1 and "counts cpu-clock" in message and "counts off-cpu" in message


def test_an_output_is_neither_an_input_nor_given_twice(pair, tmp_path):
    contents, svg = pair[1].read_bytes(), tmp_path / "a.svg"
    assert backdraft("diff", *pair, "--format", "svg", "-o", pair[1]).returncode == 2
    assert pair[1].read_bytes() == contents
    assert backdraft("diff", *pair, "-o", svg, "-o", svg).returncode == 2


def test_large_counts_keep_their_own_columns(tmp_path):
    before, after = tmp_path / "before.folded", tmp_path / "after.folded"
    before.write_text("main;work 36945920\n")
    after.write_text("main;work 73891840\n")
    cells = parts(backdraft("diff", before, after).stdout)["Grew (self)"]["work"].split()
    assert cells[:3] == ["36,945,920", "73,891,840", "+36,945,920"]
