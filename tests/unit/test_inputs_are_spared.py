"""No output replaces what the command reads or runs, under whatever name it is reached."""

import os
import shutil
import stat

import pytest
from harness import backdraft
from harness.bdr import Burst, write_recording


@pytest.fixture
def directory(tmp_path):
    write_recording(tmp_path / "r.bdr", Burst("main;work", 500))
    write_recording(tmp_path / "other.bdr", Burst("main;work", 400))
    (tmp_path / "link.bdr").symlink_to("r.bdr")
    (tmp_path / "here").symlink_to(".")
    os.link(tmp_path / "r.bdr", tmp_path / "twin.bdr")
    shutil.copy("/bin/true", tmp_path / "program")
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "train.data").write_text("1 2 3\n")
    return tmp_path


def refusal(directory, arguments, **options):
    def contents():
        return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}

    before = contents()
    result = backdraft(*arguments.split(), cwd=directory, **options)
    assert result.returncode and result.stderr.count("\n") == 1, result
    assert contents() == before
    return result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "report r.bdr --to 0.1s -o r.bdr",
        "report r.bdr -o fine.svg -o ./here/r.bdr",
        "report link.bdr --to 0.1s -o r.bdr",
        "report r.bdr -o link.bdr",
        "report r.bdr -o twin.bdr",
        "report r.bdr --format svg -o r.bdr",
        "record -o train.data -- ./program train.data",
        "record --sudo -o train.data -- ./program train.data",
        "trace -o train.data -- ./program train.data",
    ],
)
def test_an_output_that_is_an_input(directory, arguments):
    assert "is the same file as the input" in refusal(directory, arguments)


@pytest.mark.parametrize("arguments", ["report - --to 0.1s -o r.bdr", "record -o r.bdr cat"])
def test_an_output_that_is_standard_input(directory, arguments):
    with open(directory / "r.bdr") as source:
        assert "same file" in refusal(directory, arguments, stdin=source)


def test_standard_output_that_is_appended_to_the_input(directory):
    with open(directory / "r.bdr", "a") as target:
        assert "same file" in refusal(directory, "report r.bdr -o -", stdout=target)


def test_standard_output_that_another_output_would_replace(directory):
    with open(directory / "x.folded", "a") as target:
        assert "twice" in refusal(directory, "report r.bdr -o - -o x.folded", stdout=target)


@pytest.mark.parametrize(
    "arguments",
    [
        "record --stats program ./program",
        "trace -o script true",
        "report r.bdr --format svg -o program",
    ],
)
def test_an_output_that_is_a_program(directory, arguments):
    assert "which is a program" in refusal(directory, arguments)


@pytest.mark.parametrize("command", ["report r.bdr", "diff r.bdr other.bdr"])
def test_an_output_is_its_owners_alone_whatever_it_replaces(directory, command):
    (directory / "earlier.svg").touch()
    (directory / "earlier.svg").chmod(0o666)
    arguments = *command.split(), "-o", "earlier.svg", "-o", "fresh.html"
    assert backdraft(*arguments, cwd=directory, umask=0).returncode == 0
    for name in "earlier.svg", "fresh.html":
        assert stat.S_IMODE((directory / name).stat().st_mode) == 0o600
