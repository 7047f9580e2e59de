"""`backdraft top`: on a screen in tmux, and through a pipe."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from harness import (
    BACKDRAFT,
    Background,
    Cgroup,
    backdraft,
    compile_workload,
    scratch_dir,
    wait_for,
)
from harness.container import Node
from harness.puppet import puppet
from harness.slow_files import slow_file_system
from harness.terminal import Terminal

ROW = r"^ +(\S+)% +(\S+)% +(\S+(?: \w?s)?) +(\S+) +(.*\S)"
LEDGER = r"[\d,]+ taken, [\d,]+ delivered"


class Screen(Terminal):
    def top(self, *arguments):
        """The wrapper tells its pid, and becomes top."""
        words = " ".join(map(str, [BACKDRAFT, "top", "--interval", "200ms", *arguments]))
        self.press("stty -g >before", "Enter")
        self.run(f"sh -c 'echo $$ >pid; exec \"$@\"' - {words}")
        self.expect(LEDGER)
        return int((self.directory / "pid").read_text())

    def text(self):
        return self.tmux("capture-pane", "-p")

    def expect_no(self, words):
        wait_for(lambda: words not in self.text(), f"{words} to go")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def assert_restored(self):
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n"
        self.press("stty -g | cmp - before && echo same' 'modes", "Enter")
        self.expect("same modes")


@pytest.fixture
def screen():
    with Screen(100, 30) as screen:
        yield screen


@pytest.fixture
def busy():
    with Background(compile_workload("live/callers.c")) as busy:
        yield busy.pid


def rows(text):
    """By function: self and total in percent, the weight and the file."""
    return {
        name: (float(own.lstrip("<>")), float(total.lstrip("<>")), weight, file)
        for own, total, weight, file, name in re.findall(ROW, text, re.M)
    }


def last_refresh(*arguments):
    result = backdraft("top", "-n", 10_000, *arguments)
    assert result.returncode == 0 and "\x1b" not in result.stdout, result.stderr
    return result.stdout.split("\n\n")[-2]


@pytest.mark.statistical
def test_a_pipe_gets_the_true_shares():
    table = last_refresh("--kernel", "fold", "--window", "10m", compile_workload("split.c"), 1000)
    for name, share in ("sixty", 60), ("thirty", 30), ("ten", 10):
        assert rows(table)[name][:2] == pytest.approx((share, share), abs=4)
    assert rows(table)["main"][0] == 0 and rows(table)["main"][1] > 97
    assert re.search(r"^([\d,]+) taken, \1 delivered, 0 overwritten, 0 dropped", table, re.M)


@pytest.mark.statistical
def test_only_the_window_is_shown_and_waits_are_time():
    script = f"{compile_workload('split.c')} 100; exec sleep 600"
    table = last_refresh("-e", "wall", "--window", 1, "-d", 5, "sh", "-c", script)
    assert re.search(r"wall: (1\.0\d s|9[5-9]\d ms) in the last 1\.00 s", table), table
    name, (share, _, weight, _) = next(iter(rows(table).items()))
    assert name.startswith("[sleep+0x") and share == 100 and weight.endswith("s")
    assert "sixty" not in table


def test_a_closed_pipe_ends_it_quietly(busy):
    pipeline = f"set -o pipefail; {BACKDRAFT} top -p {busy} --interval 100ms | head -1"
    result = subprocess.run(["bash", "-c", pipeline], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "") and "cpu-clock" in result.stdout


def test_a_storm_of_short_processes_has_no_unknown_symbols(figure):
    program = compile_workload("split.c", flags=["-static"])
    storm = f"echo ready; read go; for i in {'x ' * 800}; do {program} 1; done >/dev/null"
    options = ["-F", 4999, "-n", 10_000, "--interval", "250ms", "--window", 1]
    with Cgroup() as cgroup, Background(*cgroup.wrap("sh", "-c", storm)) as shell:
        shell.expect("ready")
        with Background(BACKDRAFT, "top", "--cgroup", cgroup.path, *options) as top:
            top.readline()
            shell.send()
            text = ""
            while shell.running():
                text += top.process.stdout.readline()
            top.signal(signal.SIGTERM)
            text += top.process.stdout.read()
    # The shell, and perhaps the libraries under it, are stripped.
    stripped = r"\[(dash|bash|vdso|libc\.so|ld-linux)"
    assert not [name for name in rows(text) if name[0] == "[" and not re.match(stripped, name)]
    assert not re.search(r"\d unmapped", text) and text.count(" sixty\n") >= 3
    figure("top in a storm, with no unknown symbol: " + re.findall(r"\S+ taken", text)[-1])


def test_enter_shows_callers_and_escape_goes_back(screen, busy):
    screen.top("-p", busy)
    screen.expect(r"Function\s+[\d.]+% +[\d.]+% +[\d,]{3,} +callers +leaf$")
    screen.press("Enter")
    screen.expect(r"^ +7\d\.\d% .* ├─ parse\n.*│  main$")
    screen.expect(r"^ +2\d\.\d% .* └─ render\n.*   main$")
    screen.press("Down", "Enter")
    screen.expect(r"Callers\s+100% .* parse\n +100% .* main$")
    screen.press("Escape")
    screen.expect("└─ render")
    screen.press("Escape")
    screen.expect("Self +Total")
    screen.press("q")
    assert screen.status() == 0
    screen.assert_restored()


def test_sorting_search_help_and_events(screen, busy):
    screen.top("-p", busy, "-e", "cpu-clock,wall")
    screen.press("s")
    screen.expect(r"▾Total.*\n +\S+% +100%")
    screen.press("/", "r", "e", "n", "d", "q", "BSpace", "Enter")
    screen.expect(r"Function\n.* render\n\n")
    screen.press("e")
    screen.expect(r"^wall \(2 of 2\)(.*\n)+.* Time .*\n.* m?s +callers +render")
    screen.press("?")
    screen.expect("next event")
    screen.press("x")
    screen.expect("render")


def test_pause_holds_the_screen_while_keys_still_work(screen, busy):
    screen.top("-p", busy)
    screen.expect("leaf")
    screen.press("Space")
    screen.expect("PAUSED")
    held = screen.expect(r"(\S+) taken")[0]
    time.sleep(1)
    screen.press("Enter")
    screen.expect("Callers")
    assert held in screen.text()
    screen.press("Space")
    screen.expect_no(held)


def test_keys_work_while_a_snapshot_waits_for_a_slow_file(screen):
    with slow_file_system() as (_, directory, enter):
        script = f"say ready listen load {directory}/slow spin 600000"
        with Background(*enter, *puppet(script)) as target:
            target.expect("ready")
            screen.top("-p", target.pid)
            target.send()
            screen.expect("reading symbols")
            screen.press("?")
            assert "reading symbols" in screen.expect(r"\A(.*\n)+.*next event")[0]


def test_filters_by_process_and_by_container(screen):
    with Node() as node:
        web, db = (node.container(name, hot=f"in_{name}") for name in ("web", "db"))
        with Background(*web.command(600_000)), Background(*db.command(600_000)):
            screen.top(*node.target)
            screen.expect("in_web")
            screen.expect("in_db")
            screen.press("c")
            screen.expect(r"Container\s+\S+% .*\n +\S+% ")
            screen.press("/", "w", "e", "b", "Enter")
            assert "in_db" not in screen.expect(r"^container web(.*\n)+.*in_web(.*\n)+")[0]
            screen.press("Escape")
            screen.expect("in_db")
            screen.press("p")
            pid = screen.expect(r" (\d+) +db ")[1]
            screen.press("/", *pid, "Enter")
            assert "in_web" not in screen.expect(rf"^process .*\({pid}\)(.*\n)+.*in_db(.*\n)+")[0]


def test_it_survives_any_size(screen, busy):
    screen.top("-p", busy)
    for keys in [], ["Enter"], ["p"], ["?"], ["x", "p"]:
        screen.press("", *keys)
        for size in (1, 1), (2, 40), (200, 2), (9, 5), (31, 9):
            screen.resize(*size)
            time.sleep(0.05)
    screen.resize(30, 3)
    screen.expect(r"\A.* leaf\n.*\n[\d,]+ taken, 0 lost.*\n\Z")
    screen.resize(140, 40)
    screen.expect(rf"\Abackdraft top.*\n(.*\n){{37}}{LEDGER}.*\nq quit")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_restores_the_terminal(screen, busy, number):
    screen.press("ulimit -c 0", "Enter")
    os.kill(screen.top("-p", busy), number)
    assert screen.status() == (131 if number == signal.SIGQUIT else 0)
    screen.assert_restored()


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(screen, busy):
    screen.top("-p", busy)
    screen.press("C-z")
    screen.expect("Stopped")
    screen.assert_restored()
    screen.resize(90, 20)
    screen.press("fg", "Enter")
    screen.expect(r"\A(.*\n){19}q quit")
    screen.press("p")
    screen.expect("PID")


def test_warnings_and_the_commands_output_wait_for_the_end(screen):
    broken = scratch_dir() / "broken"
    shutil.copy(compile_workload("live/callers.c"), broken)
    # The kernel runs a program whatever its header says of its class, but it cannot be read.
    with open(broken, "r+b") as file:
        file.seek(4)
        file.write(b"\x07")
    screen.top(f'sh -c \'echo out""put; echo err""ors >&2; read keys; exec {broken}\'')
    text = screen.expect(rf"\Abackdraft top(.*\n){{27}}warning: .*\n{LEDGER}.*\nq quit.*\n\Z")[0]
    assert "output" not in text and "errors" not in text
    screen.press("q")
    assert screen.status() == 0
    screen.expect(r"^output\nerrors\nbackdraft: warning: .*broken")


def test_wide_and_hostile_names_keep_their_columns(screen):
    program = scratch_dir() / "界界界界界界界界界界\x1b[2J"
    shutil.copy(compile_workload("live/callers.c"), program)
    with Background(program) as target:
        screen.top("-p", target.pid)
        column = screen.expect(r"^(.*)Function")[1]
        row = screen.expect(r"^(.*界….*\[2J +)leaf")[1]
        assert len(row) + row.count("界") == len(column)


def test_trace_shares_a_terminal_with_its_command(screen):
    script = 'test -t 1 && printf "name? "; read name; echo "hello $name"'
    screen.run(f"clear; {BACKDRAFT} trace sh -c '{script}'")
    screen.expect(r"^TIME +CPU(.*\n)+name\?$")
    screen.press("you", "Enter")
    assert screen.status() == 0
    screen.expect(r"^hello you$")
