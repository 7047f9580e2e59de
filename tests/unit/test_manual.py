"""The manual pages and the completions hold all of the command's options, in their real readers."""

import os
import re
import shlex

import pytest

from harness import BACKDRAFT, BUILD, backdraft, require, scratch_dir
from harness.shipping import run
from harness.terminal import Terminal

SHARE = BUILD / "share"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
pytestmark = pytest.mark.unsanitized


def commands(*words):
    """Each command's words and its --help, found by asking the program."""
    text = backdraft(*words, "--help").stdout
    yield words, text
    listed = re.search(r"^(?:Commands|Subjects):\n((?:  .*\n)+)", text, re.M)
    for name in re.findall(r"^  (\w+)", listed[1], re.M) if listed else ():
        if name != "help":
            yield from commands(*words, name)


def options_in(text):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)", text, re.M))


def test_each_page_says_all_that_its_help_does():
    require("mandoc")
    pages = {"-".join(["backdraft", *words]) + ".1": text for words, text in commands()}
    assert sorted(os.listdir(SHARE / "man1")) == sorted(pages) and len(pages) >= 11
    assert run("mandoc", "-Tlint", "-Wwarning", *(SHARE / "man1").iterdir()) == ""
    for name, text in pages.items():
        page = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=1000", SHARE / "man1" / name))
        page = " ".join(page.split())
        for line in text.replace("`", "").splitlines() if options_in(text) else ():
            if line not in ("Options:", "Examples:"):
                assert " ".join(line.split()).removeprefix("Usage: ").rstrip(":") in page, name


def bash_offers(line, cwd=None):
    """Splits the line as readline does, and calls the function that `complete` has registered."""
    if not os.path.exists(BASH_COMPLETION):
        pytest.skip("needs bash-completion: run `sudo make test-deps`")
    words = re.findall(r"[=:]|[^\s=:]+", line) + [""] * line.endswith(" ")
    script = f"""
        source {BASH_COMPLETION}; source {SHARE}/bash/backdraft
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_WORDS=({shlex.join(words)})
        COMP_CWORD={len(words) - 1} PATH={BACKDRAFT.parent}:$PATH
        [[ $(complete -p backdraft) == *'-F _backdraft '* ]] && _backdraft
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return set(run("bash", "-c", script, cwd=cwd).split())


def test_bash_offers_every_option():
    for words, text in commands():
        offered = bash_offers(" ".join(["backdraft", *words, "--"]))
        assert offered - {"--version"} == options_in(text) | {"--help"}, words


CASES = [
    ("backdraft rec", "record"),
    ("backdraft help doc", "doctor"),
    ("backdraft list con", "containers"),
    ("backdraft list containers --js", "--json"),
    ("backdraft record -F 99 --no-chi", "--no-children"),
    ("backdraft record --backend b", "bpf"),
    ("backdraft record --format=spee", "speedscope"),
    ("backdraft record -e minor-f", "minor-faults"),
    ("backdraft record -o some", "some.bdr"),
    ("backdraft report --sort to", "total"),
    ("backdraft diff --per se", "second"),
    ("backdraft agent --allow-group roo", "root"),
    ("backdraft diff some.bdr som", "some.bdr"),
    ("backdraft record --title=a -- sha256s", "sha256sum"),
    ("backdraft record -d 1 backdraft do", "doctor"),
]


@pytest.mark.parametrize("line, word", CASES)
def test_bash_completes(line, word):
    directory = scratch_dir()
    (directory / "some.bdr").touch()
    assert bash_offers(line, cwd=directory) == {word}


def test_zsh_completes(monkeypatch):
    require("zsh")
    # Otherwise tmux takes the user's own shell, which for nobody refuses to run.
    monkeypatch.setenv("SHELL", "/bin/sh")
    with Terminal(columns=200, rows=50) as terminal:
        (terminal.directory / "some.bdr").touch()
        (terminal.directory / ".zshrc").write_text(
            f"fpath=({SHARE}/zsh $fpath); path=({BACKDRAFT.parent} $path); PS1='> '\n"
            "autoload -U compinit; compinit -u -D; bindkey -e\n"
        )
        terminal.press("ZDOTDIR=$PWD zsh -d", "Enter")
        terminal.expect("^>")
        for line, word in [*CASES, ("backdraft agent --push-tok", "--push-token-file")]:
            terminal.press("C-u", line, "Tab")
            terminal.expect("^> " + re.escape(re.sub(r"[^ =]*$", "", line) + word))


def test_the_choices_that_are_offered_are_those_that_are_taken():
    script = f"source {SHARE}/bash/backdraft; _backdraft_words 'backdraft '$1"
    tried = {}
    for command in "record", "report", "top":
        for row in run("bash", "-c", script, "-", command).splitlines():
            option, kind, _ = row.split("\t")
            if "|" in kind:
                tried[option] = kind.split("|")
                for choice in tried[option]:
                    assert backdraft(command, option, choice, "--help").returncode == 0, choice
    listed = re.search(r"choose from (.*) \(", backdraft("report", "--format", "zzzz").stderr)
    assert tried["--format"] == listed[1].split(", ") and len(tried) >= 6
