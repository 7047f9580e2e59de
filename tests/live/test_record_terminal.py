"""`record` as a person meets it: typed into a shell in tmux, and judged by the screen."""

import re

import pytest

from harness import BACKDRAFT, Background, compile_workload, wait_for
from harness.terminal import Terminal

PROGRESS = r"backdraft: .* samples, \w+ lost"
ROWS = 30


class RecordTerminal(Terminal):
    def record(self, arguments):
        self.run(f"{BACKDRAFT} record -o x.folded {arguments}")

    def assert_restored(self):
        assert not re.search(PROGRESS, self.text())
        assert self.tmux("display", "-p", "#{scroll_region_lower}") == f"{ROWS - 1}\n"


@pytest.fixture
def terminal():
    with RecordTerminal(80, ROWS) as terminal:
        yield terminal


def test_progress_shows_and_ctrl_c_saves(terminal):
    with Background(compile_workload("split.c"), 600_000) as target:
        terminal.record(f"-p {target.pid}")
        terminal.expect(r"backdraft: .*, \d\d\d samples, none lost")
        terminal.press("C-c")
        assert terminal.status() == 0
    terminal.assert_restored()
    assert "sixty" in terminal.text() and "sixty" in (terminal.directory / "x.folded").read_text()


def test_progress_leaves_every_line_of_the_command_whole(terminal):
    script = 'read go; for i in $(seq 60); do printf "half $i"; sleep .02; echo " and half"; done'
    terminal.record(f"sh -c '{script}'")
    terminal.expect(PROGRESS)
    terminal.press("Enter")
    assert terminal.status() == 0
    lines = "".join(f"half {i} and half\n" for i in range(1, 61))
    assert lines in re.sub(r" +\n", "\n", terminal.text())
    terminal.assert_restored()


def test_ctrl_c_reaches_the_command_once(terminal):
    terminal.record("sh -c 'trap \"echo got\\ it\" INT; sleep 600; sleep .5; exit 3'")
    terminal.expect(PROGRESS)
    terminal.press("C-c")
    assert terminal.status() == 3 and terminal.text().count("got it") == 1
    assert (terminal.directory / "x.folded").exists()


def test_a_command_that_survives_ctrl_c_runs_on_until_the_next(terminal):
    terminal.record("env --ignore-signal=INT sleep 600")
    terminal.expect(PROGRESS)
    terminal.press("C-c")
    terminal.expect("Ctrl-C now kills it")
    assert (terminal.directory / "x.folded").exists()
    terminal.press("C-c")
    assert terminal.status() == 137


def test_ctrl_z_gives_the_terminal_back_and_fg_goes_on(terminal):
    terminal.record("head -1")
    terminal.expect(PROGRESS)
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.assert_restored()
    terminal.press("fg", "Enter")
    terminal.expect(PROGRESS)
    terminal.press("Enter")
    terminal.expect("Wrote +x.folded")


def test_progress_gives_way_to_a_full_screen_program(terminal):
    terminal.record("sh -c 'read go; stty raw; sleep 600'")
    terminal.expect(PROGRESS)
    terminal.press("Enter")
    wait_for(lambda: not re.search(PROGRESS, terminal.text()), "the progress line to go")
    terminal.assert_restored()


@pytest.mark.parametrize("name", ["pprof", "perf", "perf-named", "bdr"])
def test_a_binary_format_is_kept_off_the_screen(terminal, name):
    terminal.record(f"--format {name} -o - true")
    assert terminal.status() == 2 and "is not text" in terminal.text()
