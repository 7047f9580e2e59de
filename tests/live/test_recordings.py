"""Recordings of real programs, read back by `report` and `diff`."""

import json
import re
import shutil
import signal
import struct
import subprocess

import pytest

from harness import (
    BACKDRAFT,
    MAIN,
    Recorder,
    Stacks,
    backdraft,
    compile_workload,
    record,
    require,
    wait_for,
)
from harness.binaries import debuginfod, download_settings
from harness.faults import require_invariant


def folded(path, *options):
    result = backdraft("report", path, "-o", "-", *options)
    assert result.returncode == 0, result.stderr
    return Stacks.parse(result.stdout), result.stderr


def payloads(path):
    data, at = path.read_bytes(), 16
    while at < len(data):
        flags, size = struct.unpack_from("<3xB4xI", data, at)
        payload = data[at + 20 : at + 20 + size]
        at += 20 + size
        yield subprocess.check_output(["zstd", "-dc"], input=payload) if flags & 1 else payload


@pytest.mark.statistical
def test_a_recording_holds_what_the_run_showed_and_needs_no_binaries(tmp_path):
    program, path = shutil.copy(compile_workload("split.c"), tmp_path), tmp_path / "run.bdr"
    run = record("-o", path, "--", program, 2000)
    (tmp_path / "split").unlink()
    stacks, warnings = folded(path)
    require_invariant(sorted(map(str, stacks)) == sorted(map(str, run.stacks)), stacks)
    assert "incomplete" not in warnings
    ledger = run.stats["samples"]
    assert (
        f"{ledger['taken']:,} taken, {ledger['delivered']:,} delivered"
        in backdraft("report", path).stdout
    )
    assert path.stat().st_size <= 24 * stacks.total

    hottest = re.findall(
        r"\b(sixty|thirty|ten)$", backdraft("report", path, "--timeline").stdout, re.M
    )
    assert list(dict.fromkeys(hottest)) == ["sixty", "thirty", "ten"]


def test_after_kill_9_the_recording_opens_with_its_names(tmp_path):
    path = tmp_path / "run.bdr"
    with Recorder("-o", path, "--", compile_workload("split.c"), 60_000) as recorder:

        def samples_so_far():
            return Stacks.parse(backdraft("report", path, "-o", "-").stdout).within("sixty").total

        seen = wait_for(samples_so_far, "a named block in the file")
        recorder.signal(signal.SIGKILL)
        assert recorder.wait() == -signal.SIGKILL
    stacks, warnings = folded(path)
    assert "is incomplete" in warnings and "killed" in warnings
    stacks.assert_true_stack(*MAIN, "sixty", samples=seen)


def test_after_a_full_disk_the_recording_opens_up_to_its_last_block(tmp_path):
    require("unshare", "mount")
    (tmp_path / "small").mkdir()
    script = """
        mount -t tmpfs -o size=32k none small || exit 99
        "$0" record -F 4999 -o small/run.bdr -o all.folded -- "$1" 4000
        status=$?
        cp small/run.bdr . && exit $status
    """
    command = ["unshare", "--mount", "sh", "-c", script, BACKDRAFT, compile_workload("split.c")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 125, result
    (line,) = [line for line in result.stderr.splitlines() if "small/run.bdr" in line]
    assert "No space" in line and "can still be read" in line
    everything = Stacks.parse((tmp_path / "all.folded").read_text())
    stacks, warnings = folded(tmp_path / "run.bdr")
    assert "is incomplete" in warnings and "disk" in warnings
    assert stacks.total < everything.total and everything.within("ten").total
    stacks.assert_true_stack(*MAIN, "sixty", samples=200)


def test_no_stack_memory_reaches_the_file(tmp_path):
    require("zstd")
    secret, path = "hunter2-Zq7vKx", tmp_path / "run.bdr"
    run = record("-o", path, "--", compile_workload("recording/secret.c"), secret)
    # The secret lay below the return address, so a whole stack was read from a copy that held it.
    assert run.stdout.count(secret) > 500
    run.stacks.assert_true_stack(*MAIN, "hold_secret")
    contents = b"".join(payloads(path))
    assert b"hold_secret" in contents
    for start in range(len(secret)):
        piece = (secret * 2)[start : start + 6].encode()
        assert piece not in contents and piece.hex().encode() not in contents


def test_a_stripped_program_is_named_later_by_its_build_id(tmp_path):
    require("objcopy")
    build_id = "5eed" * 10
    full = compile_workload("split.c", flags=["-g", f"-Wl,--build-id=0x{build_id}"])
    program, symbols, path = tmp_path / "split", tmp_path / "symbols", tmp_path / "run.bdr"
    symbols.mkdir()
    subprocess.run(["objcopy", "--strip-all", full, program], check=True)
    record("-o", path, "--", program, 500)
    program.unlink()

    stacks, warnings = folded(path, "--debug-dir", symbols)
    assert "sixty" not in stacks.names() and build_id in warnings
    assert build_id in backdraft("report", path).stdout

    subprocess.run(["objcopy", "--only-keep-debug", full, symbols / "any-name"], check=True)
    result = backdraft("report", path, "--debug-dir", symbols, "-o", tmp_path / "named.bdr")
    assert result.returncode == 0 and build_id not in result.stderr
    named, _ = folded(tmp_path / "named.bdr")
    named.assert_true_stack(*MAIN, "sixty")
    assert named.total == stacks.total


@pytest.mark.statistical
def test_the_gate_fails_a_slower_program_and_passes_a_second_run(tmp_path):
    runs = {
        "first": (500, 997),
        "again": (500, 997),
        "sparse": (500, 499),
        "slower": (600, 997),
    }
    for name, (ms, hz) in runs.items():
        record("-F", hz, "-o", tmp_path / f"{name}.bdr", "--", compile_workload("split.c"), ms)

    def judge(name):
        paths = tmp_path / "first.bdr", tmp_path / f"{name}.bdr"
        result = backdraft("diff", *paths, "--max-regression", 10, "--json")
        return result.returncode, json.loads(result.stdout)

    for name in "again", "sparse":
        status, data = judge(name)
        assert status == 0, data["gate"]
        assert not [each["name"] for each in data["functions"] if each["self"]["significant"]]
    status, data = judge("slower")
    assert status == 3, data["gate"]


def test_a_stripped_program_is_named_later_through_debuginfod(tmp_path):
    require("objcopy")
    build_id = "feed" * 10
    full = compile_workload("split.c", flags=["-g", f"-Wl,--build-id=0x{build_id}"])
    program, path = tmp_path / "split", tmp_path / "run.bdr"
    subprocess.run(["objcopy", "--strip-all", full, program], check=True)
    assert "sixty" not in record("-o", path, "--", program, 200).stacks.names()
    program.unlink()
    with debuginfod(full.parent, build_id) as enter:
        argv = [*enter, BACKDRAFT, "report", path, "-o", "-", "--format", "folded"]
        text = subprocess.check_output(argv, env=download_settings(), text=True)
    Stacks.parse(text).assert_true_stack(*MAIN, "sixty")
