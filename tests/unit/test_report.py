"""`backdraft report`, on recordings whose contents are known."""

import fcntl
import gzip
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata

import pytest
from harness import BACKDRAFT, ROOT, Stacks, backdraft
from harness.bdr import Burst, write_recording

UTC = {**os.environ, "TZ": "UTC"}
HOSTILE = [
    "\x1b[2J\x1b]0;owned\x07",
    "two\nlines\r",
    "bad \udcff\udc9b",
    "%s%n",
    "\u202egnp",
    "n 42",
]


@pytest.fixture
def run(tmp_path):
    """10 s: a steady service, a spike from 6 s to 7 s in a container, and a stripped function."""
    return write_recording(
        tmp_path / "run.bdr",
        *(Burst("main;serve;parse", 20, at=step / 10) for step in range(100)),
        *(Burst("main;serve;reply;parse", 10, at=step / 10 + 0.05) for step in range(100)),
        Burst("main;walk;walk;walk", 500, at=2, pid=101, comm="indexer"),
        Burst("main;0x1a40", 500, at=9.5, pid=101, comm="indexer"),
        *[Burst("gc;sweep", 1000, at=6, pid=200, comm="java", container="web", pod="prod/shop")]
        * 2,
    )


def report(*args, **options):
    result = backdraft("report", *args, **{"env": UTC, **options})
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*args, status=1):
    result = backdraft("report", *args, env=UTC)
    assert result.returncode == status and not result.stdout, result
    assert result.stderr.count("\n") <= status, result.stderr
    return result.stderr


def rows(text):
    return [line.split() for line in text.splitlines()]


def on_terminal(columns, *args):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**UTC, "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
    with subprocess.Popen([BACKDRAFT, *args], stdout=slave, env=environment) as process:
        os.close(slave)
        output = b""
        with open(master, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                output += screen.read(4096)
    assert process.returncode == 0
    return re.sub(r"\x1b\[\d+m", "", output.decode()).split("\r\n")


def test_the_default_view_has_the_ledger_and_the_hottest_functions(run):
    text = report(run)
    assert "2023-11-14T22:13:20Z, for 10.0 s" in text and "testhost" in text
    assert "6,000 at 1000 Hz: 6.00 s of CPU time, or 0.60 CPUs" in text
    assert "6,000 taken, 6,000 delivered, 0 overwritten, 0 dropped" in text
    table = [row for row in rows(text) if row[3:4] == ["app"]]
    assert table[:5] == [
        ["50.0%", "50.0%", "3,000", "app", "parse"],
        ["33.3%", "33.3%", "2,000", "app", "sweep"],
        ["8.3%", "8.3%", "500", "app", "[app+0x1a40]"],
        ["8.3%", "8.3%", "500", "app", "walk"],
        ["0%", "66.7%", "0", "app", "main"],
    ]
    assert ["33.3%", "2,000", "java"] in rows(text)
    assert ["8.3%", "ab" * 20, "/srv/app"] in rows(text)
    assert "\x1b" not in text and text.isascii()


def test_the_table_can_be_sorted_cut_short_and_grouped(run):
    text = report(run, "--sort", "total", "-n", 2, "--group-by", "container")
    assert [row[4] for row in rows(text) if row[3:4] == ["app"]] == ["main", "parse"]
    assert "and 6 more" in text
    assert ["33.3%", "2,000", "prod/shop/web"] in rows(text)


def test_the_tree_nests_callees_heaviest_first(run):
    text = report(run, "--tree", "--min-percent", 20)
    assert text.split("Call tree\n")[1].splitlines()[:8] == [
        "   50.0%       -  app",
        "   50.0%       -    main",
        "   50.0%       -      serve",
        "   33.3%   33.3%        parse",
        "   33.3%       -  java",
        "   33.3%       -    gc",
        "   33.3%   33.3%      sweep",
        "Left out: 2 branches under 20% (--min-percent).",
    ]


def test_callers_lead_up_to_the_thread(run):
    def callers(name):
        return rows(report(run, "--callers", name).split("callers\n")[1].split("\n\n")[0])

    assert [" ".join(row) for row in callers("parse")] == [
        "50.0% 100% parse",
        *(f"33.3% 66.7% {name}" for name in ("serve", "main", "app")),
        *(f"16.7% 33.3% {name}" for name in ("reply", "serve", "main", "app")),
    ]
    assert [row[2] for row in callers("walk")] == ["walk", "main", "indexer"]
    assert callers("wee") == callers("sw*") == callers("sweep")
    assert "did you mean 'parse'" in refusal(run, "--callers", "prase")
    assert "part of 2 functions" in refusal(run, "--callers", "se")


def test_the_timeline_finds_the_spike_and_its_advice_works(run):
    text = report(run, "--timeline")
    spike = next(row for row in rows(text) if row[:1] == ["6.5s"])
    assert spike[1:3] == ["22:13:26.5", "2.30"] and spike[-2:] == ["java:", "sweep"]
    advice = re.search("busiest span: (.*)", text)[1].split()
    assert advice == ["--from", "6.0s", "--to", "7.0s"]
    assert Stacks.parse(report(run, *advice, "-o", "-")).total == 2300
    zoomed = report(run, "--timeline", "--from", "6.25", "--to", "8", "--interval", "1s")
    assert [row[0] for row in rows(zoomed) if "#" in "".join(row)] == ["6s", "7s"]


def test_the_timeline_pairs_a_thread_with_its_own_function(tmp_path):
    bursts = Burst("a", 40, comm="busy"), Burst("b", 30, comm="busy"), Burst("c", 50, comm="other")
    path = write_recording(tmp_path / "a.bdr", *bursts)
    assert " busy: a\n" in report(path, "--timeline", "--interval", "1s")


def test_loss_shows_in_the_ledger_and_where_it_happened(tmp_path):
    text = report(write_recording(tmp_path / "a", Burst("f", 900), lost=100), "--timeline")
    assert "1,000 taken, 900 delivered, 100 overwritten" in text
    assert [row[3] for row in rows(text) if row[-1:] == ["f"]][:2] == ["100", "-"]


@pytest.mark.parametrize(
    "options, total",
    [
        ("--pid 101", 1000),
        ("--pid 101,200", 3000),
        ("--comm ind*", 1000),
        ("--container web", 2000),
        ("--container 776562", 2000),
        ("--pod prod/sh*", 2000),
        ("--event cpu-clock", 6000),
        ("--to 1s", 300),
        ("--from 0 --to 100ms", 30),
        ("--from -500ms", 650),
        ("--from 2023-11-14T22:13:26Z --to 2023-11-14T22:13:26.5Z --comm java", 1000),
        ("--from 2023-11-15T03:43:29.5+05:30", 650),
        ("--from 2023-11-14T22:13:29.5", 650),
        ("--from 2001-01-01T00:00:00Z", 6000),
    ],
)
def test_filters(run, options, total):
    assert Stacks.parse(report(run, *options.split(), "--format", "folded")).total == total


@pytest.mark.parametrize(
    "options, says",
    [
        ("--pid 7", "its processes: 100 (app), 200 (java), 101 (indexer)"),
        ("--comm nginx --pid 100", "matches --comm nginx; its threads: app, java, indexer"),
        ("--container db", "its containers: [host], web"),
        ("--pod cart", "its pods: prod/shop"),
        ("--event cycles", "its events: cpu-clock"),
        ("--from 1m", "it began at 2023-11-14T22:13:20Z and lasts 10.0 s"),
        ("--to 0", "lies between its start and 0"),
        ("--from 2s --to 1s", "comes before"),
        ("--comm java --to 1s", "no sample matches them all"),
    ],
)
def test_a_filter_that_matches_nothing_says_what_there_is(run, tmp_path, options, says):
    assert says in refusal(run, *options.split(), "-o", tmp_path / "out.folded")
    assert not (tmp_path / "out.folded").exists()


@pytest.mark.parametrize(
    "options",
    ["--from noon", "--from 2023-02-30T00:00:00Z", "--tree --timeline", "--tree -o -"]
    + ["--min-percent -1", "--sort name", "-o out.xyz", "--interval 1s"],
)
def test_usage_errors(run, options):
    assert "--help" in refusal(run, *options.split(), status=2)


def test_files_that_lack_few_names_are_listed_only_on_request(tmp_path):
    path = write_recording(tmp_path / "a.bdr", Burst("main", 999), Burst("main;0x10", 1))
    row = ["0.1%", "ab" * 20, "/srv/app"]
    assert row not in rows(report(path)) and row in rows(report(path, "--missing"))
    assert row in rows(report(path, "--debug-dir", tmp_path))
    assert "No file" in report(write_recording(path, Burst("main", 1)), "--missing")


def test_a_long_wait_counts_for_its_time_among_missing_symbols(tmp_path):
    bursts = Burst("main", 99, weight=1000), Burst("main;0x10", 1, at=1, weight=901_000)
    path = write_recording(tmp_path / "a.bdr", *bursts, events=("off-cpu",))
    assert ["90.1%", "ab" * 20, "/srv/app"] in rows(report(path))


def test_each_event_is_shown_apart_in_its_own_unit(tmp_path):
    bursts = Burst("main;spin", 100), Burst("main;sleep", 2, event=1, weight=450_000)
    path = write_recording(tmp_path / "two.bdr", *bursts, events=("cpu-clock", "off-cpu"))
    running, waiting = report(path).split("off-cpu")
    assert ["100%", "100%", "100", "app", "spin"] in rows(running) and "sleep" not in running
    assert ["100%", "100%", "900", "ms", "app", "sleep"] in rows(waiting) and "spin" not in waiting
    assert report(path, "--event", "off-cpu", "-o", "-") == "app;main;sleep 900000\n"


def test_a_recording_converts_to_a_copy_and_through_pipes(run):
    folded = report(run, "-o", "-")
    original, run = run, run.with_name("copy.bdr")
    result = backdraft("report", original, "-o", run)
    assert f"build id {'ab' * 20} (/srv/app)" in result.stderr
    for data in (
        run.read_bytes(),
        gzip.compress(run.read_bytes()),
        gzip.compress(folded.encode()) + gzip.compress(b""),
    ):
        assert report("-", "-o", "-", input=data, text=False).decode() == folded


def test_folded_stacks_are_reported_by_weight_and_have_no_times(tmp_path):
    path = tmp_path / "other.txt"
    path.write_text("main;a 90\nmain;[truncated];b 9\nmain 1\n")
    text = report(path)
    assert ["90.0%", "90.0%", "90", "a"] in rows(text) and ["1.0%", "100%", "1", "main"] in rows(
        text
    )
    assert "91.0% whole" in text
    assert "has no times" in refusal(path, "--timeline")
    assert "has no times" in refusal(path, "--from", "1s")


def test_damage_is_named_and_the_rest_is_shown(run, tmp_path):
    run.write_bytes(run.read_bytes()[:-25])
    result = backdraft("report", run)
    assert result.returncode == 0 and "cut short at byte" in result.stderr
    assert "incomplete" in result.stdout and "sweep" in result.stdout

    packed = gzip.compress("".join(f"t;f{n * n} 1000\n" for n in range(9000)).encode())
    result = backdraft("report", "-", "-o", "-", input=packed[: len(packed) // 2], text=False)
    assert b"gzip stream is cut short" in result.stderr
    assert {stack.count for stack in Stacks.parse(result.stdout.decode())} == {1000}


def test_what_cannot_be_read_gets_one_line(run, tmp_path):
    report(run, "-o", tmp_path / "run.pb.gz")
    (tmp_path / "cut.pb.gz").write_bytes((tmp_path / "run.pb.gz").read_bytes()[:-20])
    assert "is a pprof profile" in refusal(tmp_path / "cut.pb.gz")
    assert "No such file" in refusal(tmp_path / "absent.bdr")
    (tmp_path / "empty").mkdir()
    assert "directory with no recordings" in refusal(tmp_path / "empty")
    assert "binary data" in refusal("/dev/zero")
    assert "it is a program" in refusal(BACKDRAFT)


def test_the_first_format_version_is_reported():
    text = report(ROOT / "tests/data/version-1.bdr")
    assert "310 taken, 300 delivered, 7 overwritten, 3 dropped" in text and "ns::add_[i]" in text


VIEWS = [[], ["--tree"], ["--timeline"], ["--callers", "leaf*"]]


@pytest.mark.parametrize("view", [*VIEWS, ["--comm", "absent"]])
def test_hostile_names_stay_text(tmp_path, view):
    bursts = [Burst(f"{name};leaf {name}", 9, at=n, comm=name) for n, name in enumerate(HOSTILE)]
    path = write_recording(tmp_path / "\x1b[2J.bdr", *bursts)
    result = backdraft("report", path, *view, text=False)
    text = (result.stdout + result.stderr).decode()
    assert r"\x1b[2J\x1b]0;owned\x07" in text and "%s%n" in text
    assert all(each == "\n" or unicodedata.category(each)[0] != "C" for each in text)


@pytest.mark.parametrize("columns", [50, 80, 132])
@pytest.mark.parametrize("view", [*VIEWS, None])
def test_lines_fit_the_terminal_and_a_pipe_gets_whole_names(tmp_path, monkeypatch, columns, view):
    monkeypatch.chdir(tmp_path)
    leaf = "leaf::" + "日本語" * 40 + "::end"
    deep = ";".join(f"namespace::{'long' * 30}::f{n}" for n in range(90))
    path = write_recording("a.bdr", Burst(f"{deep};{leaf}", 900), Burst("0x10", 50, comm="b" * 15))
    command = ["report", path, *view] if view is not None else ["diff", path, path]
    lines = on_terminal(columns, *command)
    for line in lines:
        width = sum(1 + (unicodedata.east_asian_width(each) == "W") for each in line)
        assert width < columns or "ab" * 20 in line, line
    assert any(line.endswith("end") for line in lines)
    assert leaf in backdraft(*command).stdout
