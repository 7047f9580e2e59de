"""CPython however it was built or started: with its JIT, with trampolines, or with greenlets."""

import json
import platform
import re
from collections import Counter

import pytest
from harness import WORKLOADS, Frames, backdraft, py_spy, scratch_dir
from harness.languages import assert_quality
from harness.pythons import (
    DEBIAN,
    DEBIAN_JITS,
    IN_MODES,
    JITS,
    RARER,
    USUAL,
    builds,
    command,
    record_python,
    start,
)
from harness.readers import pprof
from live.test_python import NATIVE, SCENES, native, py, scene

LIBRARY = WORKLOADS / "python/library.py"
COMPILED, TRAMPOLINE = "[compiled code]_[j]", "[trampoline]_[j]"


@pytest.mark.statistical
@builds([*JITS, "3.12+perf", "3.15+perf_jit"], IN_MODES)
def test_generated_code_counts_as_its_python_function(build):
    stacks = scene(build, "hot", native(), options=("-F", 4999)).stacks.within(py("hot"))
    stacks = stacks.where(lambda stack: py("library") not in stack.frames)
    outer = (*start(build), py("<module>"), py("hot"))
    called_back = stacks.within(py("echo"))
    assert stacks.share_exactly(*outer, ...) >= 0.99, stacks.where(lambda stack: not stack.whole)
    assert called_back.share_exactly(*outer, NATIVE, "native_caller", py("echo"), ...) >= 0.99
    others = stacks.where(
        lambda s: any(f.endswith("_[j]") and "(scenes.py)" not in f for f in s.frames)
    )
    assert others.total <= 0.01 * stacks.total, others


@pytest.mark.statistical
@builds(["3.14+jit", "3.12+perf"], [*JITS, *DEBIAN_JITS, "3.15+perf"])
def test_generated_code_is_kept_with_the_interpreter_s_frames(build):
    stacks = scene(build, "hot", native(), options=["--keep-interpreter"]).stacks
    frame = COMPILED if build.endswith("+jit") else TRAMPOLINE
    assert stacks.within(py("echo")).share(lambda stack: stack.frames.count(frame) >= 2) > 0.4


@pytest.mark.statistical
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload has x86 instructions")
@builds(["3.14+jit"], ["3.15+perf"])
def test_code_that_a_library_has_generated_keeps_its_frame(build):
    stacks = scene(build, "foreign", native()).stacks.within("native_spin")
    true = (*start(build), py("<module>"), py("foreign"), NATIVE, "[jit]_[j]", "native_spin", ...)
    assert stacks.share_exactly(*true) >= 0.98, stacks


def tracebacks(path):
    """The Python frames of a recording's samples, outermost first: function, file and line."""
    exported = path.with_suffix(".pb.gz")
    assert backdraft("report", path, "-o", exported).returncode == 0
    found = Counter()
    for trace in pprof(exported, "-traces", "-lines", "-sample_index=0").split("-----+")[1:-1]:
        frames = re.findall(r"(\S+) \(\S+\) (\S+):(\d+)\n", trace)
        count = int(re.search(r"^ +(\d+) +native_mark", trace, re.M)[1])
        found[tuple((name, file, int(line)) for name, file, line in reversed(frames))] += count
    return found


@builds(["3.9", "3.14t", "3.15+jit"], [*USUAL, *RARER, *IN_MODES])
def test_frames_are_those_of_python_s_own_traceback(build):
    path = scratch_dir() / "points.bdr"
    probe = f"uprobe:{native()}:native_mark"
    script = WORKLOADS / "python/points.py"
    run = record_python(build, "-S", script, native(), options=("-e", probe, "-o", path))
    true = Counter(tuple(map(tuple, json.loads(line))) for line in run.stdout.splitlines())
    assert true.total() == 18
    assert tracebacks(path) == true
    assert run.stacks.share_whole() == 1, run.stacks


@pytest.mark.statistical
@builds(["3.9", "system", "3.12", "3.14t"], [*USUAL, *RARER])
def test_threads_have_their_python_names(build):
    stacks = scene(build, "named").stacks
    names = {
        "with_gil": "a name of more than fifteen bytes",
        "worker": "second name",
        "brief": "größe 函数",
        "thirty": "slotted",
        "sixty": "with a dictionary",
    }
    for function, name in names.items():
        assert {stack.thread for stack in stacks.within(py(function))} == {name}, stacks
    unnamed = stacks.where(lambda stack: {py("ten"), py("named")} & set(stack.frames))
    assert (
        unnamed.share(lambda stack: re.fullmatch(r"python3.*|ld-linux.*|Thread-.*", stack.thread))
        == 1
    )


@pytest.mark.statistical
@builds(["3.14-gevent"], ["3.14-gevent+jit", "3.14-gevent+perf", *DEBIAN, "debian3.15+jit"])
def test_a_greenlet_begins_in_its_library(build):
    stacks = record_python(build, WORKLOADS / "python/greenlets.py", options=("-F", 2999)).stacks
    task, burn = (f"{name} (greenlets.py)_[j]" for name in ("task", "burn"))
    inside = stacks.within(burn)
    assert inside.total >= 100, stacks
    assert inside.share_exactly(Frames(r"[^;]*[gG]reenlet[^;(]*"), task, burn, ...) >= 0.99, inside


@pytest.mark.statistical
def test_the_perf_backend_says_that_it_leaves_python_frames_out():
    run = scene("3.14", "brief", options=("--backend", "perf"))
    assert len(re.findall(r"Python.*its frames are left out", run.stderr)) == 1
    assert not any(name.endswith("_[j]") for name in run.stacks.names())


@pytest.mark.statistical
@builds(["3.12+perf"], ["3.14+perf"])
def test_the_perf_backend_passes_trampolines_and_takes_their_names(build):
    stacks = scene(build, "lines", options=("--backend", "perf")).stacks
    module, lines, spin = (f"py::{name}:{SCENES}_[j]" for name in ("<module>", "lines", "spin"))
    true = (*start(build), ..., module, ..., lines, ..., spin, ...)
    assert stacks.within(spin).share_exactly(*true) >= 0.98, stacks


@pytest.mark.statistical
@builds([], ["3.15", "3.14t", *RARER, *JITS, *DEBIAN_JITS, "3.12+perf", "debian3.15+perf_jit"])
def test_a_real_program_has_whole_stacks_and_names(build):
    stacks = record_python(build, LIBRARY, "process_time", 0.6, options=("-F", 4999)).stacks
    print(assert_quality(stacks.within("work (library.py)_[j]")))


@pytest.mark.statistical
@builds([], ["3.14", "3.13+jit", "3.14+jit", "other"])
def test_the_hottest_functions_are_py_spy_s(build):
    agreement = py_spy.compare([*command(build), LIBRARY, "monotonic", 30], within="work")
    print(py_spy.describe(agreement))
    assert min(agreement.samples) > 600
    assert max(row.errors for row in agreement.rows) < 4
