"""perf.data, as `perf report` and `perf script` read it."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import compile_workload, readers, scratch_dir
from harness.readers import from_folded, from_perf_script, perf, run_reader, write_profile

RANDOM = ("random", 11, 6000, 150, 3, 1)
PERIODS = {"cpu-clock": 1_000_000, "page-faults": 1, "off-cpu": 1000}


def cut_thread_name(path):
    # Cutting may leave spaces at the end, which perf's columns hide.
    return (path[0].encode()[:15].decode(errors="ignore").rstrip(), *path[1:])


@pytest.mark.parametrize("event", PERIODS)
def test_named_stacks_are_those_of_folded_output(event):
    seen = from_perf_script(write_profile("perf-named", *RANDOM), event, PERIODS[event])
    expected = from_folded(write_profile("folded", *RANDOM), event)
    assert readers.mapped(seen, cut_thread_name) == readers.mapped(expected, cut_thread_name)


def test_report_counts_each_event_and_its_loss():
    shape = ("random", 11, 6000, 150, 3, 0)
    options = ["--stdio", "--no-children", "-g", "none", "-F", "period,sym"]
    report = perf("report", write_profile("perf-named", *shape), *options)
    assert "# Total Lost Samples: 61\n" in report

    tables = re.split(r"# Samples: \S+ +of event '(.*)'", report)[1:]
    assert tables[::2] == list(PERIODS)
    for event, table in zip(tables[::2], tables[1::2]):
        seen = Counter()
        for amount, name in re.findall(r"(?m)^ *(\d+) +\[k\] (\S+)", table):
            seen[(name,)] += int(amount) // PERIODS[event]
        folded = from_folded(write_profile("folded", *shape), event)
        assert seen == readers.mapped(folded, lambda path: path[-1:])


def test_kernel_frames_need_no_kernel():
    lines = ["2 0 100 app [truncated];[unknown];main;sys_read_[k];copy_[k]"]
    seen = from_perf_script(write_profile("perf", "listed", lines=lines), "cpu-clock", 1_000_000)
    assert seen == {("app", "[truncated]", "[unknown]", "[unknown]", "sys_read", "copy"): 2}


def test_samples_keep_their_thread_time_and_cgroup():
    lines = ["1 0 100 sh main", "1 500 100 gcc main", "1 0 101 worker main"]
    file = write_profile("perf", "listed", lines=lines)
    assert perf("script", file, "-F", "comm,pid,tid,time", "-G").split() == (
        "sh 100/100 1000.000000: gcc 100/100 1000.001500: worker 100/101 1000.002500:".split()
    )
    header = perf("report", file, "--header-only")
    assert "hostname : testhost" in header and "= 1700000000.000000 (TOD)" in header

    file = write_profile("perf", "random", 1, 200, 20, 1, 0)
    report = perf("report", file, "--stdio", "--no-children", "-g", "none", "--sort", "cgroup")
    assert len(re.findall(r"% +/docker/[0-9a-f]{64}", report)) == 2


def test_folded_text_is_named_without_files():
    lines = ["2 0 100 app main;work"]
    seen = from_perf_script(write_profile("perf", "untimed", lines=lines), "samples")
    assert seen == {("app", "main", "work"): 2}


def test_a_stack_too_deep_for_a_record_is_marked():
    lines = ["1 0 100 app main;" + "walk;" * 9000 + "leaf"]
    (path,) = from_perf_script(write_profile("perf-named", "listed", lines=lines), "cpu-clock")
    assert path == ("app", "[truncated]", *["walk"] * 8158, "leaf")


def frame_in(program, function, path=None):
    """A line for write_profile: the first byte of a function, in a file recorded at `path`."""
    build_id = re.search(r"Build ID: (\w+)", run_reader("readelf", "-n", program))[1]
    segments = run_reader("readelf", "-lW", program)
    offset, start, size = re.search(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", segments).groups()
    address = re.search(rf"(?m)^(\w+) [tT] {function}\b", run_reader("nm", program))[1]
    return f"{path or program} {build_id} {start} {offset} {size} 0x{address}"


def innermost(file):
    return perf("script", file, "-F", "ip,sym", "-G").split()[1::2]


def build(*flags):
    return compile_workload("split.c", flags=("-Wl,--build-id", *flags))


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-no-pie",), ("-static",)])
def test_perf_finds_functions_in_the_real_file(flags):
    program = build(*flags)
    file = write_profile("perf", "files", lines=[frame_in(program, f) for f in ("main", "sixty")])
    assert innermost(file) == ["main", "sixty"]
    assert perf("buildid-list", file).split() == frame_in(program, "main").split()[1::-1]


@pytest.mark.parametrize("order", [1, -1])
def test_another_build_at_the_same_path_lends_no_names(order):
    here, elsewhere = build(), build("-O0")
    path = Path(shutil.copy(here, scratch_dir()))
    lines = [frame_in(here, "sixty", path), frame_in(elsewhere, "sixty", path)]
    file = write_profile("perf", "files", lines=lines[::order])
    assert innermost(file) == ["sixty", "[unknown]"][::order]


def test_a_containers_file_with_no_build_id_borrows_no_names_from_the_host():
    path, _, *place = frame_in(build(), "sixty").split()
    line = " ".join([path, "", *place])
    assert innermost(write_profile("perf", "files", lines=[line])) == ["sixty"]
    in_container = write_profile("perf", "files", lines=[f"{line} web"])
    assert innermost(in_container) == [f"[split+{int(place[-1], 16):#x}]"]


def test_kernel_frames_belong_to_the_kernel():
    lines = ["3 0 100 app read_[k]", "1 0 100 app write_[k]"]
    file = write_profile("perf", "listed", lines=lines)

    def rows(keys):
        report = perf("report", file, "--stdio", "--no-children", "-g", "none", "--sort", keys)
        return [line.split() for line in report.split("\n") if re.match(r" +\d", line)]

    assert rows("dso") == [["100.00%", "[kernel]"]]
    assert rows("sym") == [["75.00%", "[k]", "read"], ["25.00%", "[k]", "write"]]
    # perf 6.1 dies of SIGPIPE if it runs addr2line on a file that does not exist.
    assert len(rows("srcline")) == 2
