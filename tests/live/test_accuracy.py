"""The figures in docs/measurements.md. `make accuracy` prints them."""

import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import MAIN, ROOT, Recorder, compile_workload, record, scratch_dir
from harness.fallbacks import has_mapping_hook, needs_mapping_hook
from harness.puppet import (
    SPIN,
    assert_none_misnamed,
    assert_true,
    misnamed,
    plugin,
    program,
    puppet,
    share_true,
    share_unknown,
    storm,
)

RATE = 997


def test_time_is_split_as_it_was_spent(figure):
    run = record("--", compile_workload("split.c"), 4000)
    earned = int(run.stdout) * RATE / 1e9
    figure(f"{run.stacks.total} samples, where the CPU time earns {earned:.0f}")
    for function, truth in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        share = run.stacks.share_exactly(*MAIN, function)
        figure(f"{function}: {share:.2%}")
        assert share == pytest.approx(truth, abs=0.02), run.stacks
    assert run.stacks.total == pytest.approx(earned, rel=0.05)


def test_a_thousand_short_processes_are_whole_and_named(figure):
    stacks = record("--", *puppet(storm(1000))).stacks
    spinning = stacks.thread("alpha")
    figure(f"{spinning.share_whole():.2%} of {spinning.total} samples in the library are whole")
    figure(f"{share_unknown(stacks):.2%} of all {stacks.total} samples hold an [unknown]")
    assert_true(stacks, "alpha", *SPIN, share=0.995, samples=2700)
    assert share_unknown(stacks) <= 0.001, stacks.within("[unknown]")


def entry_frames(*programs):
    """How the entry points of programs are spelled, with symbols and without."""
    frames = {"_start", "_dl_start_user"}
    for path in map(Path.resolve, programs):
        (entry,) = struct.unpack_from("<Q", path.read_bytes(), 24)
        frames.add(f"[{path.name}+{entry:#x}]")
    return frames


def test_the_systems_compiler_unwinds_to_its_entry_points(figure):
    compile_once = f"gcc -O2 -g -Iuser -Iuser/include -c user/profile/select.c -o {scratch_dir()}/o"
    stacks = record("--", "sh", "-ec", "; ".join([compile_once] * 12), cwd=ROOT).stacks
    programs = subprocess.check_output(
        "which sh gcc as && gcc -print-prog-name=cc1", shell=True, text=True
    )
    entries = entry_frames(*map(Path, programs.split()), *Path("/lib64").glob("ld-linux*"))

    # Not the profiler's word alone: the outermost frame must be where an ELF header says.
    user = stacks.where(lambda stack: stack.user or not stack.whole)
    short = user.where(lambda stack: not (stack.whole and stack.user[0] in entries))
    figure(f"{1 - short.total / user.total:.2%} of {user.total} stacks reach an entry point")
    assert user.total >= 500
    assert short.total <= 0.01 * user.total, short


@pytest.mark.unsanitized
def test_nothing_is_lost_at_ten_kilohertz(figure):
    run = record("-F", 10000, "--", compile_workload("split.c"), 5000)
    ledger = run.stats["samples"]
    figure(f"{ledger['taken']} taken, {ledger['delivered']} delivered")
    assert ledger["taken"] == ledger["delivered"] == run.stacks.total
    assert ledger["taken"] >= 45000


def record_with_freeze(script, *options):
    """The collector is stopped from the script's `say freeze listen` to its `say thaw listen`."""
    with Recorder(*options, "--", *puppet(script)) as recorder:
        recorder.wait_for_output("freeze", timeout=100)
        recorder.signal(signal.SIGSTOP)
        recorder.send()
        recorder.wait_for_output("thaw", timeout=100)
        recorder.signal(signal.SIGCONT)
        return recorder.finish()


def test_a_frozen_collector_keeps_the_newest_samples_and_their_names(figure):
    # The last processes load a library of their own, and are gone before the collector wakes.
    phases = storm(100), storm(880, "gamma"), storm(20, "omega")
    script = "{} say freeze listen {} {} say thaw listen".format(*phases)
    run = record_with_freeze(script, "--buffer-size", "512K")
    ledger, stacks = run.stats["samples"], run.stacks
    figure("{taken} taken = {delivered} + {overwritten} overwritten + {dropped}".format(**ledger))
    figure(f"{stacks.thread('omega').total} samples of the last 20 processes, which earn 60")
    frozen = stacks.where(lambda stack: stack.thread in ("gamma", "omega"))
    figure(f"{frozen.share_whole():.2%} of {frozen.total} that outlasted the freeze are whole")
    figure(f"{share_unknown(stacks):.2%} of the delivered hold an [unknown]")
    assert ledger["overwritten"] > 0 and ledger["delivered"] == stacks.total
    assert_true(stacks, "omega", *SPIN, share=0.95, samples=45)
    assert_true(stacks, "gamma", *SPIN)
    assert frozen.share_whole() >= 0.995, frozen
    assert share_unknown(stacks) <= 0.001, stacks.within("[unknown]")


@needs_mapping_hook
def test_lost_metadata_is_counted_and_repaired_and_misnames_nothing(figure):
    # Each library takes the last one's place, while a flood keeps the news from the collector.
    swaps = " ".join(f"flood 300 load {plugin(name)} spin 3" for name in ("alpha", "gamma"))
    script = f"""
        repeat 200 [ {swaps} ] where say freeze listen
        flood 1000 load {plugin("delta")} spin 100 flood 1000 load {plugin("omega")} where
        say thaw listen spin 2000
    """
    run = record_with_freeze(script, "--metadata-size", "4K")
    metadata, stacks = run.stats["metadata"], run.stacks
    before, _, after, _ = run.stdout.split()
    figure("{dropped} records dropped, {resyncs} resyncs".format(**metadata))
    figure(f"{misnamed(stacks).total} of {stacks.total} samples misnamed")
    figure(f"{share_true(stacks, 'omega', *SPIN):.2%} true in the 2 s after the last loss")
    assert before == after
    assert metadata["dropped"] >= 1000 and metadata["resyncs"] > 0
    assert stacks.thread("delta").total >= 50
    assert_true(stacks, "omega", *SPIN, share=0.8, samples=1500)


def test_lost_forks_and_execs_misname_nothing(figure):
    execs = " ".join(
        f"flood 100 fork [ exec [ {program(name)} spin 3 ] ] join fork [ spin 3 ] join"
        for name in ("gamma", "omega")
    )
    script = f"say freeze listen repeat 50 [ {execs} ] say thaw listen repeat 100 [ {execs} ]"
    run = record_with_freeze(script, "--metadata-size", "4K")
    figure(f"{misnamed(run.stacks).total} of {run.stacks.total} samples misnamed")
    # perf's records of the floods have a ring of their own.
    assert run.stats["metadata"]["dropped"] >= (1000 if has_mapping_hook() else 300)
    assert run.stacks.thread("omega").total >= 350
    assert_none_misnamed(run.stacks)
