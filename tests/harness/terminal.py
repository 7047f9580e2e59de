"""A shell in tmux, to type into and to judge by its screen."""

import re
import subprocess

from .build import require, scratch_dir
from .process import wait_for


class Terminal:
    """A context manager, with a tmux server of its own."""

    def __init__(self, columns=80, rows=30):
        require("tmux")
        self.directory = scratch_dir()
        self.client = ["tmux", "-u", "-f", "/dev/null", "-S", self.directory / "socket"]
        # A leak check that is cut short by the terminal's end spins for ever.
        shell = "env HISTFILE= LC_ALL=C.UTF-8 ASAN_OPTIONS=detect_leaks=0 bash --norc"
        self.tmux("new", "-d", "-x", columns, "-y", rows, "-c", self.directory, shell)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *args):
        return subprocess.check_output([*self.client, *map(str, args)], encoding="utf-8")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, command):
        self.press(f"{command}; echo status=$?", "Enter")

    def text(self):
        """The screen, and what has scrolled off it."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.text(), re.M), repr(pattern))
        except AssertionError as error:
            raise AssertionError(self.text()) from error

    def status(self):
        return int(self.expect(r"status=(\d+)")[1])
