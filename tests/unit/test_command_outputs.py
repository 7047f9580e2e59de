"""Output files, through `report`, which writes them as `record` does."""

import os
import resource
import stat

import pytest

from harness import Background, backdraft, scratch_dir

STACKS = "job;main;work 3\n"


@pytest.fixture
def directory():
    return scratch_dir()


@pytest.fixture
def convert(directory):
    source = scratch_dir() / "in.folded"
    source.write_text(STACKS)
    return lambda *args, **options: backdraft("report", source, *args, cwd=directory, **options)


def test_a_file_is_replaced_whole_and_keeps_its_mode(directory, convert):
    path = directory / "out.folded"
    path.write_text("before")
    path.chmod(0o600)
    with open(path) as reader:
        assert convert("-o", path).returncode == 0
        assert reader.read() == "before"
    assert path.read_text() == STACKS and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert os.listdir(directory) == ["out.folded"]


def test_format_overrides_the_ending(directory, convert):
    assert convert("--format", "folded", "-o", "out.pprof").returncode == 0
    assert (directory / "out.pprof").read_text() == STACKS


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_appended_to(directory, convert, name):
    log = directory / "log"
    log.write_text("earlier\n")
    with open(log, "a") as stdout:
        assert convert("-o", name, stdout=stdout).returncode == 0
    assert log.read_text() == "earlier\n" + STACKS


def test_a_fifo_is_written_in_place(directory, convert):
    fifo = directory / "pipe.folded"
    os.mkfifo(fifo)
    with Background("cat", fifo) as reader:
        assert convert("-o", fifo).returncode == 0
        reader.expect(STACKS.strip())
    assert fifo.is_fifo()


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_link_is_replaced_and_its_target_untouched(directory, convert, make_link):
    (directory / "precious").write_text("keep")
    make_link(directory / "precious", directory / "out.folded")
    assert convert("-o", "out.folded").returncode == 0
    assert (directory / "precious").read_text() == "keep"
    assert (directory / "out.folded").read_text() == STACKS


def test_a_full_device_does_not_cost_the_other_outputs(directory, convert):
    result = convert("-o", "/dev/full", "-o", "out.folded")
    assert result.returncode == 1 and "/dev/full: No space left on device; free" in result.stderr
    assert (directory / "out.folded").read_text() == STACKS


def test_a_closed_pipe_is_quiet_and_costs_nothing(directory, convert):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as stdout:
        result = convert("-o", "-", "-o", "out.folded", stdout=stdout)
    assert result.returncode == 0 and "pipe" not in result.stderr
    assert (directory / "out.folded").read_text() == STACKS


def test_a_failed_write_leaves_the_previous_file(directory, convert):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

    (directory / "big.speedscope.json").write_text("before")
    result = convert("-o", "big.speedscope.json", "-o", "out.folded", preexec_fn=limit_file_size)
    assert result.returncode == 1 and "ulimit -f" in result.stderr
    assert (directory / "big.speedscope.json").read_text() == "before"
    assert sorted(os.listdir(directory)) == ["big.speedscope.json", "out.folded"]


@pytest.mark.parametrize(
    "path, complaint",
    [
        ("absent/x.folded", "create its directory first"),
        ("taken.folded", "Is a directory"),
        ("loop/x.folded", "Too many levels of symbolic links"),
        ("x" * 300 + ".folded", "File name too long"),
        ("/dev/fd/77", "Bad file descriptor"),
    ],
    ids=["absent", "directory", "loop", "long", "closed"],
)
def test_every_output_is_checked_before_any_is_written(directory, convert, path, complaint):
    (directory / "taken.folded").mkdir()
    (directory / "loop").symlink_to("loop")
    result = convert("-o", "good.folded", "-o", path)
    assert result.returncode == 1
    assert complaint in result.stderr and result.stderr.count("\n") == 1
    assert sorted(os.listdir(directory)) == ["loop", "taken.folded"]
