"""Help, and the mistakes that are caught before any privilege is needed."""

import re

import pytest

from harness import ROOT, backdraft, scratch_dir


def commands():
    return re.findall(r"^  (\w+) ", backdraft("--help").stdout, re.M)


def test_version():
    assert re.fullmatch(r"backdraft \d+\.\d+\.\d+\S*\n", backdraft("--version").stdout)


def test_no_command_shows_the_help_as_an_error():
    result = backdraft()
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == backdraft("--help").stdout


def test_every_command_has_help_that_fits_a_screen():
    assert {"record", "doctor"} <= set(commands())
    for command in set(commands()) - {"help"}:
        result = backdraft(command, "--help")
        assert (result.returncode, result.stderr) == (0, "")
        assert result.stdout.startswith(f"Usage: backdraft {command}")
        assert result.stdout == backdraft("help", command).stdout == backdraft(command, "-h").stdout
        assert max(map(len, result.stdout.splitlines())) <= 100, command


def test_the_manual_has_every_option_of_record():
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", backdraft("record", "-h").stdout, re.M)
    manual = (ROOT / "docs/record.md").read_text()
    assert len(options) > 20
    assert [option for option in options if option not in manual] == []


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("recrod", "did you mean 'record'?"),
        ("--verison", "did you mean '--version'?"),
        ("-p 1", "must come before '-p'"),
        ("doctor now", "unexpected argument 'now'"),
        ("record --stak-limit=1M", "did you mean '--stack-limit'?"),
        ("record --dur 1", "did you mean '--duration'?"),
        ("record -output x.html", "did you mean '--output'?"),
        ("record -Z", "unknown option '-Z'"),
        ("record -F", "-F needs a value"),
        ("record -o -- true", "-o needs a value"),
        ("record -F 0", "-F: 0 is not between"),
        ("record -qFfast", "-F: 'fast' is not a whole number"),
        ("record -d soon", "'soon' is not a duration"),
        ("record -d 0", "more than 0"),
        ("record --buffer-size=big", "'big' is not a size"),
        ("record --no-inline=yes", "takes no value"),
        ("record -p nginx", "'nginx' is not a process id"),
        ("record -p 1,0", "'0' is not a process id"),
        ("record -p ,", "no process id"),
        ("record -a -p 1", "-a takes in every other target"),
        ("record --cgroup /x --no-children", "--no-children applies to -p"),
        ("record --user nobody -p 1", "none is given"),
        ("record --group-by process,colour", "cannot group by 'colour'"),
        ("record --format speedscop -o x", "did you mean 'speedscope'?"),
        ("record --format png -o x", "unknown format 'png': choose from "),
        ("record --format folded", "--format needs -o"),
        ("record --debug-dir /nonexistent", "No such file or directory"),
        ("record -o x.png true", "cannot tell the format of 'x.png'"),
        ("record -o x.folded -o ./x.folded true", "given twice"),
        ("record -o x.folded --stats x.folded true", "both to -o and to --stats"),
    ],
)
def test_a_usage_error_is_one_line_and_status_2(line, complaint):
    directory = scratch_dir()
    result = backdraft(*line.split(), cwd=directory)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr and result.stderr.count("\n") == 1
    assert list(directory.iterdir()) == []


def test_what_was_typed_cannot_drive_the_terminal():
    assert "'\\x1b[2J\\x0a'" in backdraft("\x1b[2J\n").stderr


def test_help_that_cannot_be_written_fails():
    with open("/dev/full", "w") as full:
        result = backdraft("--help", stdout=full)
    assert result.returncode == 1 and "No space left" in result.stderr
