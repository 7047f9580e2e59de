"""A stack counts as whole if it has reached its true start, and skips no frame on the way."""

import platform
import re
from pathlib import Path

import pytest

from harness import MAIN, WORKLOADS, Frames, compile_workload, record, require, scratch_dir
from harness.pythons import config, python
from harness.shapes import FLAGS, SOURCES, TRUE_STACKS
from harness.symbols import run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")

GENERATED = "[jit]_[j]"


def said(recording):
    return " ".join(recording.stderr.split())


def test_an_entry_point_behind_endbr64_without_tables():
    flags = (*FLAGS, "-nostartfiles", "-DLANDING")
    program = compile_workload(*SOURCES, "unwind/bare_start.S", flags=flags)
    stacks = record("--no-inline", "--", program, "deep").stacks
    stacks.assert_true_stack(*TRUE_STACKS["deep"])


def fiber(kind):
    program = compile_workload("unwind/fibers.c", libs=["-lboost_context"])
    return record("--no-inline", "-F", 999, "--", program, kind).stacks


@pytest.mark.parametrize("kind", ["zero", "heap", "poison", "function"])
def test_a_fiber_begins_at_a_made_up_return_address(kind):
    fiber(kind).assert_true_stack("fiber_body", "burn")


@pytest.mark.parametrize("kind", ["boost", "protector"])
def test_a_fiber_begins_in_its_library(kind):
    root = Frames(r"make_fcontext|finish|protector|\[libboost_context[^;]*")
    fiber(kind).assert_true_stack(root, "fiber_body", "burn")


@pytest.mark.parametrize("kind", ["garbage", "own"])
def test_other_false_return_addresses_are_no_start(kind):
    assert fiber(kind).within("burn").share_whole() == 0


@pytest.mark.statistical
def test_a_greenlet_begins_in_its_library():
    stacks = record("-F", 999, "--", python("system"), WORKLOADS / "python/greenlets.py").stacks
    task, burn = (f"{name} (greenlets.py)_[j]" for name in ("task", "burn"))
    inside = stacks.within(burn)
    assert inside.total >= 100, stacks
    assert inside.share_exactly(Frames(r"[^;]*[gG]reenlet[^;(]*"), task, burn, ...) >= 0.99, inside


def generated(shape):
    program = compile_workload("jit/frames.c", flags=["-fno-omit-frame-pointer"])
    recording = record("--no-inline", "-F", 1999, "--", program, shape)
    inside = recording.stacks.within(GENERATED)
    assert inside.total >= 100, recording.stacks
    return inside, recording


def test_generated_code_without_a_frame_keeps_its_caller():
    assert generated("frameless")[0].share_exactly(*MAIN, "outer", "enter", GENERATED) == 1


@pytest.mark.statistical
def test_generated_prologues_and_epilogues_keep_their_caller():
    inside, _ = generated("prologues")
    outer = inside.share_exactly(*MAIN, "outer", "enter", GENERATED)
    inner = inside.share_exactly(*MAIN, "outer", "enter", GENERATED, GENERATED)
    assert outer + inner == pytest.approx(1) and inner > 0.2, inside


@pytest.mark.parametrize("shape", ["long", "pushes", "saves"])
def test_a_frame_pointer_that_skips_a_caller_cuts_the_stack(shape):
    inside, recording = generated(shape)
    assert inside.share(lambda it: it.whole and "enter" not in it.frames) == 0, inside
    assert "keep frame pointers" in said(recording)
    assert "-fasynchronous-unwind-tables" not in said(recording)


@pytest.mark.statistical
def test_erlang_spells_its_names_in_two_ways():
    require("erl", "erlc")
    directory = scratch_dir()
    run("erlc", "-o", directory, WORKLOADS / "jit/spin.erl")
    command = ("erl", "+S1", "+JPperf", "true", "-noshell", "-pa", directory, "-s", "spin", "main")
    recording = record("-F", 999, "--", *command)
    pid = recording.stdout.split()[0]
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)
    assert recording.stacks.within("spin:count/2_[j]").total >= 30, recording.stacks
    counting = recording.stacks.within("spin:count/2_[j]")
    assert counting.share_exactly(..., "spin:main/0_[j]", "spin:count/2_[j]", ...) >= 0.95, counting
    # Loading modules is native work on the scheduler's stack, which no flag helps.
    causes = recording.stats["stacks"]["cut_by"]
    assert causes["continuation"] > 4 * causes.get("generated_code", 0), causes


CALLBACK = """
import sqlite3, time
def leaf(): return sum(i * i for i in range(2000))
def called_back(): return leaf()
def query(): database.execute("select f()").fetchall()
database = sqlite3.connect(":memory:")
database.create_function("f", 0, called_back)
while time.process_time() < 0.5: query()
"""


@pytest.mark.statistical
@pytest.mark.parametrize("place", ["0x200000", "0x4000000"], ids=["below", "above"])
def test_a_python_with_its_loop_in_a_second_segment(place):
    """As BOLT leaves it: some of the interpreter lies in an executable segment of its own."""
    library = scratch_dir() / "libpython.a"
    moved = ["ceval.o", "call.o", "pythonrun.o", "main.o"]
    original = Path(config("system", "LIBPL"), config("system", "LIBRARY"))
    script = library.with_suffix(".ld")
    parts = " ".join(f"*:{name}(.text .text.*)" for name in moved)
    script.write_text(f"SECTIONS {{ .moved {place} : {{ {parts} }} }} INSERT BEFORE .comment;")
    source = library.with_name("start.c")
    source.write_text(
        "int Py_BytesMain(); int main(int c, char **v) { return Py_BytesMain(c, v); }"
    )
    flags = ("-no-pie", "-fno-lto", "-rdynamic", f"-Wl,-T,{script}")
    libs = (original, "-lm", "-lz", "-lexpat")
    program = compile_workload(source, flags=flags, libs=libs, name="python3")
    assert len(re.findall(r"LOAD.* R E ", run("readelf", "-lW", program))) >= 2

    stacks = record("-F", 999, "--", "env", "PYTHONHOME=/usr", program, "-c", CALLBACK).stacks
    query, called_back, leaf = (f"{n} (<string>)_[j]" for n in ("query", "called_back", "leaf"))
    true = ("_start", ..., query, ..., "sqlite3_step", ..., called_back, leaf, ...)
    inside = stacks.within(leaf)
    assert inside.total >= 100 and inside.share_exactly(*true) >= 0.99, stacks
