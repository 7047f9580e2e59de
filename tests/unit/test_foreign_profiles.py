"""`report` and `diff` read pprof and the text of `perf script`."""

import gzip
import json
import re
import shutil
import subprocess
from collections import Counter

import pytest
from harness import WORKLOADS, backdraft, foreign, readers, scratch_dir
from harness.binaries import go_shop
from harness.readers import from_folded, write_profile

RANDOM = ("random", 7, 1500, 150, 3, 1)
COUNT = [("samples", "count")]


def report(*args, content=None):
    result = backdraft("report", *args, input=content, text=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def events(*args, **options):
    shown = json.loads(report(*args, "--json", "-n", 10000, **options))
    return {event["name"]: event for event in shown["events"]}


def refusal(content):
    result = backdraft("report", "-", input=content, text=False)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1), result
    return result.stderr.decode()


@pytest.fixture(scope="module")
def from_go():
    directory = scratch_dir()
    subprocess.run([go_shop("system", source=WORKLOADS / "pprof"), directory], check=True)
    return directory


def pprof_s_table(file, *options):
    """The sum of the rows, the profile's total, and each function's flat and cumulative values."""
    text = readers.pprof(file, "-top", "-nodefraction=0", "-nodecount=0", *options)
    rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", text)
    table = {name: (int(flat), int(cum)) for flat, cum, name in rows}
    listed, total = map(int, re.search(r"accounting for (\d+).* of (\d+)", text).groups())
    return listed, total, table


def assert_same_table(file, kind, event, unit):
    listed, total, table = pprof_s_table(file, f"-sample_index={kind}", f"-unit={unit}")
    # Go's runtime now and then gives an allocation no frames, and pprof has no row for that.
    # We count it as the thread's own.
    if total > listed:
        table["[unnamed]"] = (total - listed,) * 2
    ours = events(file)[event]
    assert ours["amount"] == total > 0
    scale, own = total // ours["weight"], Counter()
    for function in ours["functions"]:
        own[function["name"]] += function["self"] * scale
    assert dict(own) == {name: flat for name, (flat, _) in table.items()}
    for function in (each for each in ours["functions"] if each["kind"] != "thread"):
        # A function that is inlined only in some places has two rows.
        if sum(other["name"] == function["name"] for other in ours["functions"]) == 1:
            assert function["total"] * scale == table[function["name"]][1], function


@pytest.mark.parametrize(
    "file, kind, event, unit",
    [
        ("cpu", "cpu", "cpu-clock", "ns"),
        ("heap", "inuse_space", "inuse_space", "B"),
        ("allocs", "alloc_space", "alloc_space", "B"),
        ("allocs", "alloc_objects", "alloc_objects", "minimum"),
        ("block", "delay", "delay", "ns"),
        ("goroutine", "goroutine", "goroutine", "minimum"),
    ],
)
def test_go_s_profiles_have_the_totals_that_pprof_gives(from_go, file, kind, event, unit):
    assert_same_table(from_go / file, kind, event, unit)


def test_a_sample_without_frames_counts_as_it_does_in_pprof():
    file = scratch_dir() / "bare.pb.gz"
    file.write_bytes(gzip.compress(foreign.pprof([("space", "bytes")], {"main;a": [7], "": [4]})))
    assert_same_table(file, "space", "space", "B")


def test_go_s_labels_lines_and_default_types_are_kept(from_go):
    total, _, _ = pprof_s_table(from_go / "cpu", "-unit=ns", "-tagfocus=tenant=shop")
    shop = events(from_go / "cpu", "--label", "tenant=shop")["cpu-clock"]
    assert shop["amount"] == total > 0
    assert shop["whole_share"] is None and shop["ledger"] is None
    step = shop["paths"][0]["steps"][0]
    assert step["name"] in ("main.spin", "main.step") and step["file"].endswith("main.go")
    assert "i" in (WORKLOADS / "pprof/main.go").read_text().split("\n")[step["line"] - 1]
    roots = events(from_go / "cpu", "--group-by", "label:tenant")["cpu-clock"]["roots"]
    assert {"shop", "blog, =x"} <= {root["name"] for root in roots}
    assert list(events(from_go / "heap"))[0] == "inuse_space"
    assert list(events(from_go / "allocs"))[0] == "alloc_space"
    assert events(from_go / "mutex")["delay"]["functions"] == []


def test_pprof_is_read_plain_merged_saved_and_compared(from_go, tmp_path):
    cpu = from_go / "cpu"
    folded = report(cpu, "-o", "-")
    assert report("-", "-o", "-", content=gzip.decompress(cpu.read_bytes())) == folded
    report(from_go / "block", "-o", tmp_path / "block.bdr")
    assert events(tmp_path / "block.bdr") == events(from_go / "block")
    report(cpu, shutil.copy(cpu, tmp_path), "-o", tmp_path / "twice.pb.gz")
    total = json.loads(backdraft("diff", cpu, tmp_path / "twice.pb.gz", "--json").stdout)["total"]
    assert total["after"] == 2 * total["before"] == 2 * events(cpu)["cpu-clock"]["amount"]


@pytest.mark.parametrize("group", ["comm", "container,process,thread"])
def test_our_own_pprof_comes_back_with_the_same_stacks(group):
    ours, back = write_profile("bdr", *RANDOM), write_profile("pprof", *RANDOM)
    for event in ("cpu-clock", "page-faults", "off-cpu"):
        options = ("--event", event, "--group-by", group, "-o", "-")
        assert sorted(report(back, *options).split("\n")) == sorted(
            report(ours, *options).split("\n")
        )


def test_pprof_needs_no_addresses_mappings_or_packed_numbers():
    types = [("waits", "count"), ("delay", "milliseconds"), ("size", "kilobytes")]
    file = foreign.pprof(types, {"main;a": [1, 2, 3], "main;b": [0, 5, 0]})
    amounts = [
        (e["name"], e["amount"], e["amount_unit"]) for e in events("-", content=file).values()
    ]
    assert amounts == [
        ("size", 3072, "bytes"),
        ("waits", 1, "events"),
        ("delay", 7e6, "nanoseconds"),
    ]
    folded = report("-", "-e", "delay", "-o", "-", content=file)
    assert folded == "[unnamed];main;a 2000000\n[unnamed];main;b 5000000\n"


@pytest.mark.parametrize(
    "file, words",
    [
        (foreign.pprof(COUNT, {"a": [-1]}), "negative values"),
        (foreign.pprof(COUNT, {"a": [1, 2]}), "do not match"),
        (foreign.pprof(COUNT, {"a": [2**62], "b": [2**62]}), "too large"),
        (foreign.pprof([("time", "seconds")], {"a": [2**40]}), "too large"),
        (foreign.pprof(COUNT * 5000, {}), "4,096 sample types"),
        (foreign.pprof(COUNT, {"a": [1]}) + b"\x12\x04\x08\x09\x10\x01", "does not hold"),
        (foreign.pprof(COUNT, {"a": [1]})[:-3], "cut short"),
        (gzip.compress(foreign.pprof(COUNT, {"a": [1]}))[:-4], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_pprof_is_refused_with_its_cause(file, words):
    assert words in refusal(file)


def test_a_small_gzip_file_cannot_fill_memory():
    types = [(f"t{i}", "count") for i in range(100)]
    sample = b"\x12\x66\x12\x64" + b"\x01" * 100
    assert "expands to more" in refusal(gzip.compress(foreign.pprof(types, {}) + sample * 100_000))


def test_perf_script_has_threads_kinds_inlines_lines_and_times():
    text = foreign.PERF_SCRIPT.encode()
    assert report("-", "-o", "-", content=text).splitlines() == [
        "cpu-clock;web 2;[unknown];[libz.so+0x1a40];Cart::total_[j];weigh(int, char const*);"
        "step_[i];do_read_[k] 1",
        "sched:sched_switch;web 2;main 1",
    ]
    timer = events("-", "--pid", 41, "--to", "0.1s", content=text)["cpu-clock"]
    assert timer["amount"] == 10**6
    assert [(s["file"], s["line"]) for s in timer["paths"][0]["steps"][:2]] == [
        ("shop.c", 3),
        ("shop.c", 4),
    ]
    assert {row["binary"] for row in timer["functions"]} >= {"/srv/my shop (deleted)"}
    shown = report("-", content=text)
    assert "whole" not in shown and "1970" not in shown
    saved = foreign.PERF_SCRIPT.replace("\t", "    ").replace("\n", "\r\n").encode("utf-16")
    assert report("-", content=gzip.compress(saved)) == shown


def test_samples_under_a_frequency_keep_their_periods():
    text = b"  sh 7 1.5: 3 cycles:uP: 40 f+0x1 (/sh)\n  sh 7 1.25: 900 cycles:uP: 80 g+0x1 (/sh)\n"
    assert report("-", "-o", "-", content=text) == "sh;[truncated];f 3\nsh;[truncated];g 900\n"
    assert events("-", content=text)["cycles:u"]["amount_unit"] == "events"


def test_a_damaged_header_does_not_lengthen_the_stack_before_it():
    text = b"sh 7 1.5: 1 e:\n\t40 f (/sh)\nsh 7 1.\n\t80 g (/sh)\n"
    result = backdraft("report", "-", "-o", "-", input=text, text=False)
    assert result.stdout == b"sh;f 1\n" and b"skipped 2 lines" in result.stderr


def test_perf_data_is_refused_with_the_command_that_converts_it(tmp_path):
    data = write_profile("perf-named", "random", 7, 300, 40, 1, 0)
    message = backdraft("report", data).stderr
    subprocess.run(re.search("`(.*)`", message)[1], shell=True, check=True, cwd=tmp_path)
    # That format gives perf every name as a symbol of a module, with our suffix in it.
    back = re.sub(r"_\[[kj]\]([; ])", r"\1", report(tmp_path / "profile.txt", "-o", "-"))
    (tmp_path / "back.folded").write_text(re.sub(r"\[other\+0x\w+\]", "[unknown]", back))
    ours = write_profile("folded", "random", 7, 300, 40, 1, 0)
    assert from_folded(tmp_path / "back.folded") == from_folded(ours)
