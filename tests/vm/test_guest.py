"""The guest itself: it runs the kernel that was asked for, and tells of what goes wrong."""

import pytest

from harness import compile_workload, scratch_dir


def test_it_runs_the_chosen_kernel_on_two_cpus(guest, kernel):
    release, cpus = guest.shell("uname -r; nproc").stdout.split()
    assert release.startswith(kernel.split("-")[0] + ".")
    assert ("-rt-" in release) == kernel.endswith("-rt")
    assert cpus == "2"
    if kernel.endswith("-full"):
        assert "Dynamic Preempt: full" in guest.run("dmesg").stdout


def test_a_job_gives_back_its_status_streams_and_files(guest):
    path = scratch_dir() / "file"
    result = guest.shell(f"echo out; echo err >&2; echo file >{path}; exit 7", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "out\n", "err\n")
    assert path.read_text() == "file\n"
    with pytest.raises(AssertionError, match="exit status 1"):
        guest.shell("false; true")


def test_a_workload_built_after_the_boot_runs(guest):
    guest.run("true")
    assert int(guest.run(compile_workload("split.c", name="late"), 20).stdout) >= 20e6


def test_the_hosts_programs_are_read_only(guest):
    assert guest.run("findmnt", "-no", "OPTIONS", "/usr").stdout.startswith("ro,")


def test_orphans_that_end_between_jobs_spoil_none(guest):
    orphans = "touch /run/begun; until [ -e /run/enough ]; do (true &); done"
    guest.shell(f"setsid -f sh -c '{orphans}'; until [ -e /run/begun ]; do :; done")
    for number in range(30):
        assert guest.run("echo", number).stdout == f"{number}\n"
    guest.run("touch", "/run/enough")
