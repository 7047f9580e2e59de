"""Links that others plant on the way to what root writes. See also test_record_sudo.py."""

import os

import pytest

from harness import Background, backdraft, compile_workload, scratch_dir

STRANGER = 54324


@pytest.fixture
def elsewhere():
    directory = scratch_dir()
    yield directory
    assert os.listdir(directory) == []


@pytest.fixture
def planted(elsewhere):
    link = scratch_dir() / "link"
    link.symlink_to(elsewhere)
    os.lchown(link, STRANGER, STRANGER)
    return link


@pytest.mark.parametrize(
    "command",
    [
        "record -o /dev/null --stats {}/x.json true",
        "record --last 1s -o {}/x.folded true",
        "trace -o {}/x.log true",
        "report /dev/stdin -o {}/x.svg",
        "agent -p {pid} --listen 127.0.0.1:0 --trigger cpu>90% --snapshot-dir {}/new",
    ],
)
def test_every_kind_of_output_refuses_a_strangers_link(planted, command):
    result = backdraft(*command.format(planted, pid=os.getpid()).split(), input="a;b 1\n")
    assert result.returncode != 0 and "another user" in result.stderr, result.stderr


def test_a_link_of_root_in_a_container_is_not_followed(elsewhere):
    inside = scratch_dir()
    script = f"mount -t tmpfs none {inside}; ln -s {elsewhere} {inside}/link; echo made; read _"
    with Background("unshare", "--mount", "sh", "-ec", script) as container:
        container.expect("made")
        there = f"/proc/{container.pid}/root{inside}"
        result = backdraft("report", "/dev/stdin", "-o", f"{there}/link/x.svg", input="a;b 1\n")
        assert result.returncode != 0 and "a container" in result.stderr, result.stderr
        result = backdraft("report", "/dev/stdin", "-o", f"{there}/x.svg", input="a;b 1\n")
        assert result.returncode == 0 and sorted(os.listdir(there)) == ["link", "x.svg"]


def test_a_second_name_for_a_link_of_root_is_not_followed(elsewhere):
    directory = scratch_dir()
    (directory / "roots").symlink_to(elsewhere)
    os.link(directory / "roots", directory / "second", follow_symlinks=False)
    result = backdraft("report", "/dev/stdin", "-o", directory / "second/x.svg", input="a;b 1\n")
    assert result.returncode != 0 and "another user" in result.stderr, result.stderr


@pytest.mark.parametrize("variable", ["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "HOME"])
def test_nothing_is_downloaded_through_a_strangers_link(planted, variable):
    program = compile_workload("split.c", flags=["-s"])
    server = f"file://{scratch_dir()}"
    home = scratch_dir()
    # To elfutils, an empty variable is one that is not set.
    env = {**os.environ, "DEBUGINFOD_CACHE_PATH": "", "XDG_CACHE_HOME": "", "HOME": str(home)}
    env["DEBUGINFOD_URLS"] = server
    if variable == "HOME":
        planted.rename(home / ".cache")
    else:
        env[variable] = f"{planted}/cache"
    result = backdraft("record", "-o", "/dev/null", program, 100, env=env)
    assert result.returncode == 0 and "will not download" in result.stderr, result.stderr
