"""CPython's frames, in each version, against programs whose true stacks are known."""

import re
import shutil
from pathlib import Path

import pytest
from harness import (
    MAIN,
    THREAD,
    WORKLOADS,
    Background,
    Frames,
    Recorder,
    backdraft,
    compile_library,
    compile_workload,
    lacks,
    record,
    scratch_dir,
)
from harness.container import Node, inside, make_image
from harness.fallbacks import FORCED
from harness.faults import require_invariant
from harness.languages import assert_split
from harness.pythons import (
    IN_MODES,
    RARER,
    USUAL,
    builds,
    command,
    config,
    every_python,
    layout,
    minor,
    python,
    record_python,
    start,
)
from harness.readers import pprof

SCENES = WORKLOADS / "python/scenes.py"
GIL = "[waiting for the GIL]_[j]"
UNNAMED = "[python]_[j]"
# ctypes and libffi, or the C library.
NATIVE = Frames(r"[^;]*(?<!_\[j\])")
some_pythons = builds(["system", "3.9", "3.14"], ["3.15", "3.14t", *RARER])
every_mode = builds(USUAL, [*RARER, *IN_MODES])


def py(name):
    return f"{name} (scenes.py)_[j]"


def scene(build, *arguments, options=()):
    return record_python(build, "-S", SCENES, *arguments, options=options)


def native():
    return compile_library("python/native.c")


def scripted(stack):
    """The functions of scenes.py in a stack, without what only later versions put before them."""
    found = (re.fullmatch(r"(?:.*\.)?(.*) \(scenes\.py\)_\[j\]", frame) for frame in stack.frames)
    return [match[1] for match in found if match]


def assert_called(stacks, *functions, samples=30):
    """Whatever is inside the last of the functions is whole, and has just the others above it."""
    within = stacks.where(lambda stack: functions[-1] in scripted(stack))
    assert within.total >= samples, stacks
    right = within.share(lambda s: s.whole and scripted(s)[: len(functions)] == [*functions])
    assert right >= 0.98, within


@pytest.mark.statistical
@every_mode
def test_time_is_split_60_30_10(build):
    outer = (*start(build), py("<module>"), py("split"))
    stacks = scene(build, "split").stacks
    print(*assert_split(stacks, lambda name: (*outer, py(name), py("spin"), ...), py, samples=700))


@pytest.mark.statistical
@builds([*USUAL, "3.14+jit"], [*RARER, *IN_MODES])
def test_python_calling_c_calling_python_keeps_its_order(build):
    stacks = scene(build, "through_c", native()).stacks
    closure = Frames(r"[^;]*<lambda> \(scenes\.py\)_\[j\]")
    outer = (*start(build), py("<module>"), py("through_c"), NATIVE, "native_caller", closure)
    inner = (py("called_back"), NATIVE, "native_caller", closure, py("innermost"), NATIVE)
    assert (
        stacks.within(py("spin")).share_exactly(*outer, py("called_back"), py("spin"), ...) > 0.98
    )
    assert stacks.within("native_spin").share_exactly(*outer, *inner, "native_spin", ...) > 0.98


@pytest.mark.statistical
@every_mode
def test_generators_coroutines_constructors_and_any_alphabet(build):
    stacks = scene(build, "kinds").stacks
    assert_called(stacks, "<module>", "kinds", "delegate", "generator")
    assert_called(stacks, "<module>", "kinds", "outer_task", "inner_task")
    assert_called(stacks, "<module>", "kinds", "größe_函数")
    built = Frames(r"(?:Built\.)?__init__ \(scenes\.py\)_\[j\]")
    assert stacks.where(lambda s: s.matches(..., py("kinds"), built, py("spin"), ...)).total > 30


@pytest.mark.statistical
@every_python
def test_each_thread_has_its_own_frames_with_or_without_the_gil(build):
    stacks = scene(build, "threads", native()).stacks
    assert_called(stacks, "with_gil")
    assert stacks.within(py("spin")).share_exactly(*THREAD, ..., py("with_gil"), ...) > 0.98
    assert stacks.within("native_spin").share(lambda s: scripted(s) == ["without_gil"]) > 0.98


@pytest.mark.statistical
@builds(*([build for build in some if not build.endswith("t")] for some in (USUAL, RARER)))
def test_waiting_for_the_gil_is_told_from_other_waits(build):
    stacks = scene(build, "contend", options=("-e", "off-cpu")).stacks
    asleep = stacks.within("[sleep]_[k]")
    for name in ("with_gil", "rival"):
        waits = asleep.within(py(name))
        assert waits.total > 20_000, stacks
        assert waits.share(lambda s: s.matches(..., py("spin"), GIL, NATIVE)) > 0.95, waits
    assert asleep.within(py("nap")).where(lambda s: GIL not in s.frames).total > 200_000
    assert asleep.within(py("contend")).where(lambda s: GIL not in s.frames).total > 200_000


@pytest.mark.statistical
@some_pythons
def test_frequent_waits_at_one_native_place_keep_their_own_functions(build):
    run = scene(build, "naps", options=("-e", "off-cpu"))
    stacks = run.stacks.within(py("naps")).within("[sleep]_[k]")
    assert stacks.share(lambda stack: py("long_nap") in stack.frames) > 0.85, stacks


@pytest.mark.statistical
@some_pythons
def test_forked_workers(build):
    assert_called(scene(build, "forks").stacks, "<module>", "forks", "worker", samples=100)


@pytest.mark.statistical
def test_workers_forked_at_once_with_mappings_from_perf():
    run = record("--", python("system"), "-S", SCENES, "forks", prefix=FORCED)
    assert_called(run.stacks, "<module>", "forks", "worker", samples=100)


@pytest.mark.statistical
@every_python
def test_a_running_process_needs_no_restart_even_where_it_is_blocked(build):
    with Background(*command(build), "-S", SCENES, "serve") as process:
        process.expect("ready")
        with Recorder("-e", "wall", "-p", process.pid) as recorder:
            recorder.wait_until_sampling()
            process.send()
            process.wait()
            stacks = recorder.stop().stacks
    assert_called(stacks, "blocked", samples=10_000)
    assert_called(stacks, "<module>", "serve", "in_threads", samples=10_000)
    assert_called(stacks, "<module>", "serve", "worker", samples=50_000)


@pytest.mark.statistical
@some_pythons
def test_the_first_script_ever_seen_is_named_though_it_is_brief(build):
    stacks = scene(build, "brief").stacks
    assert_called(stacks, "<module>", "brief", "spin", samples=25)
    assert UNNAMED not in stacks.within(py("spin")).names()


@pytest.mark.statistical
@pytest.mark.parametrize("prefix", [["env"], FORCED], ids=["main", "compatible"])
@pytest.mark.parametrize("event", ["sched:sched_switch", "uprobe:libc.so.6:clock_nanosleep"])
def test_tracepoints_and_probes_have_python_frames(event, prefix):
    run = record("-e", event, "--", python("system"), "-S", SCENES, "naps", prefix=prefix)
    assert_called(run.stacks, "<module>", "naps", "long_nap", samples=10)


@pytest.mark.statistical
@every_python
def test_a_recording_has_files_and_lines(build):
    path = scratch_dir() / "lines.bdr"
    scene(build, "lines", options=("-o", path))
    exported = path.with_suffix(".pb.gz")
    assert backdraft("report", path, "-o", exported).returncode == 0
    text = pprof(exported, "-lines", "-cum", "-top", "-sample_index=0")
    source = SCENES.read_text().split("\n")
    counts = {}
    for count, line in re.findall(rf"(\d+) +\S+% +lines .*{SCENES}:(\d+)", text):
        counts[source[int(line) - 1].split("# ")[-1]] = int(count)
    assert counts["three quarters"] / counts["one quarter"] == pytest.approx(3, rel=0.25), text


@pytest.mark.statistical
@pytest.mark.parametrize("build", ["system", "3.10", "3.13"])
def test_a_program_that_embeds_libpython(build):
    directory = config(build, "LIBDIR")
    libs = (f"-L{directory}", f"-Wl,-rpath,{directory}", f"-lpython3.{minor(build)}")
    if not Path(directory, f"libpython3.{minor(build)}.so").exists():
        lacks(f"the shared library of Python {build}")
    program = compile_workload("python/embedder.c", flags=("-fno-pic", "-no-pie"), libs=libs)
    home = f"PYTHONHOME={config(build, 'prefix')}"
    stacks = record("--", "env", home, program, "-S", SCENES, "lines").stacks
    true = (*MAIN, py("<module>"), py("lines"), py("spin"), ...)
    assert stacks.within(py("spin")).share_exactly(*true) > 0.98, stacks


@pytest.mark.statistical
def test_in_a_container_under_another_name():
    image = make_image(python("system").resolve(), "/app/server")
    library = Path(config("system", "LIBDEST"))
    shutil.copytree(library / "encodings", inside(image, library / "encodings"))
    for module in ("os", "codecs", "io", "abc", "stat", "posixpath", "genericpath"):
        shutil.copy(library / f"{module}.py", inside(image, library / f"{module}.py"))
    shutil.copy(SCENES, image / "app")
    with Node() as node:
        container = node.container(node.unique("web"), image=image, path="/app/server")
        words = container.command("-S", "/app/scenes.py", "forks")
        run = record("-F", 997, *node.target, "--", *words)
    assert_called(run.stacks, "<module>", "forks", "worker", samples=100)


@pytest.mark.statistical
def test_frames_outlive_the_copies_of_a_window():
    script = f"for i in 1 2 3 4; do {python('system')} -S {SCENES} split; done"
    run = record("-F", 2999, "--last", "10m", "--window-size", "256K", "--", "sh", "-c", script)
    stacks = run.stacks
    # Each copy leaves out a quarter, so most of what is left has been through several.
    assert run.stats["window"]["evicted"] > stacks.total / 2, run.stats["window"]
    for name in ("sixty", "thirty"):
        assert_called(stacks, "<module>", "split", name, samples=5)
    assert UNNAMED not in stacks.within(py("split")).names()


@pytest.mark.statistical
@some_pythons
def test_the_interpreter_s_own_frames_can_be_kept(build):
    stacks = scene(build, "brief", options=["--keep-interpreter"]).stacks.within(py("spin"))
    # Debian's builds are stripped, and run most of the loop in parts that have no name.
    name = "PyEval_EvalCode" if "debian" in build else "_PyEval_EvalFrameDefault"
    loop = (..., "Py_BytesMain", ..., name, ...)
    true = (*loop, py("<module>"), ..., py("brief"))
    assert stacks.share_exactly(*true, ..., py("spin"), ...) > 0.9, stacks


@pytest.mark.statistical
@some_pythons
def test_a_function_never_gets_the_name_of_an_earlier_one_at_its_address(build):
    stacks = scene(build, "reuse").stacks
    unwitnessed = []
    for name in ("even", "odd"):
        witness = py(f"{name}_witness")
        caller = Frames(rf"{name}_?\d+ \(<string>\)_\[j\]")
        assert stacks.within(witness).total, stacks
        others = stacks.within(witness).where(lambda s: not s.matches(..., caller, witness, ...))
        misnamed = others.where(lambda s: s.matches(..., Frames(r".* \(.*\)_\[j\]"), witness, ...))
        require_invariant(not misnamed.total, f"misnamed: {misnamed}")
        unwitnessed += map(str, others)
    assert not unwitnessed
    assert len({name for name in stacks.names() if "(<string>)" in name}) > 150


@some_pythons
def test_a_stack_is_whole_up_to_the_limit_and_then_marked_as_cut(build):
    options = ("--stack-limit", "1M")
    stacks = scene(build, "deep", 1000, options=options).stacks
    assert_called(stacks, "<module>", "deep", *["descend"] * 1000, "spin")

    run = scene(build, "deep", 1100, options=options)
    kept = ["descend"] * 1023 + ["spin"]
    deepest = run.stacks.within(py("spin"))
    assert deepest.share(lambda s: not s.whole and scripted(s) == kept) == 1
    assert deepest.share(lambda s: s.frames[0] == py("descend")) == 1
    assert run.stats["stacks"]["cut_by"]["interpreter"] >= deepest.total


@pytest.mark.statistical
@some_pythons
@pytest.mark.parametrize(
    "damage, field, whole, frames",
    [
        ("cycle", "frame_previous", False, [py("victim")]),
        ("wild_caller", "frame_previous", False, [py("victim")]),
        ("no_code", "frame_code", True, [py("<module>"), py("spoil"), UNNAMED]),
        ("wild_name", "code_name", True, [py("<module>"), py("spoil"), UNNAMED]),
        ("huge_table", "code_lines", True, [py("<module>"), py("spoil"), py("victim")]),
    ],
)
def test_damaged_memory_gives_unnamed_frames_or_a_cut(build, damage, field, whole, frames):
    stacks = scene(build, "spoil", native(), damage, layout(build)[field]).stacks
    damaged = stacks.within("native_spoiler")
    root = start(build) if whole else ()
    true = (*root, *frames, NATIVE, "native_spoiler", ...)
    assert damaged.share(lambda s: s.whole == whole and s.matches(*true)) > 0.98, damaged


@some_pythons
def test_a_main_thread_whose_state_is_not_found_is_cut(build):
    stacks = scene(build, "spoil", native(), "no_thread", layout(build)["thread_id"]).stacks
    damaged = stacks.within("native_spoiler")
    assert damaged.total >= 30 and damaged.share_whole() < 0.02, damaged


def test_an_unknown_version_has_native_frames_and_one_notice():
    script = f"{python('3.8')} -S {SCENES} brief"
    run = record("--", "sh", "-c", f"{script}; {script}")
    assert run.stderr.count("the frames of a Python before 3.9 cannot be read") == 1
    assert run.stacks.within("_PyEval_EvalFrameDefault").total > 30
    assert not any(name.endswith("_[j]") for name in run.stacks.names())
