"""Ruby's frames, in each version, against programs whose true stacks are known."""

import json
import re
import subprocess

import pytest
from harness import (
    MAIN,
    WORKLOADS,
    Frames,
    compile_library,
    compile_workload,
    record,
    scratch_dir,
)
from harness.fallbacks import FORCED
from harness.languages import (
    assert_asleep,
    assert_split,
    record_in_container,
    record_running,
    versions,
)
from harness.readers import pprof
from harness.rubies import CONDA, config, layout, library, release, ruby

SCENES = WORKLOADS / "ruby/scenes.rb"
GVL = "[waiting for the GVL]_[j]"
GC = "[garbage collection]_[j]"
UNNAMED = "[ruby]_[j]"
NATIVE = Frames(r"[^;]*(?<!_\[j\])")
# conda-forge's 3.2 was built without YJIT. That of 3.1 first fills 256 MiB, unless told otherwise.
WITH_JIT = [
    "system --yjit --yjit-exec-mem-size=8",
    *(f"{version} --yjit" for version in ("3.3", "3.4", "4.0")),
    "3.4 --yjit-perf=fp",
    "4.0 --zjit",
]
ALL = ["system", *CONDA, *WITH_JIT]


def builds(*usual):
    others = [build for build in ALL if build not in usual]
    return pytest.mark.parametrize("build", versions(usual, others))


def rb(name):
    return f"{name} (scenes.rb)_[j]"


def fn(name):
    return rb(f"Object#{name}")


def c(name):
    return f"{name}_[j]"


ROOT = (*MAIN[:-1], rb("<main>"))


def command(build, *arguments):
    """A JIT compiles each method at its first call, so that short scenes run in its code."""
    eager = [f"--{jit}-call-threshold=1" for jit in ("yjit", "zjit") if jit in build]
    return [*ruby(build), *eager, "--disable-gems", SCENES, *arguments]


def scene(build, *arguments, options=(), **keywords):
    return record("-F", 2999, *options, "--", *command(build, *arguments), **keywords)


def native():
    return compile_library("ruby/native.c", name="native.so")


def assert_stack(stacks, function, *pattern, samples=50):
    """99% of the samples within the function are whole, and match the pattern."""
    within = stacks.within(function)
    assert within.total >= samples, stacks
    assert within.share_exactly(*pattern) >= 0.99, within


@pytest.mark.statistical
@builds("system", "3.2", "3.3", "3.4 --yjit", "4.0 --yjit")
def test_time_is_split_60_30_10(build):
    names = {"sixty": "Shop::Cart#sixty", "thirty": "Shop::Cart.thirty", "ten": "Shop::Taxed#ten"}
    shares, true = assert_split(
        scene(build, "split").stacks,
        lambda name: (*ROOT, fn("split"), rb(names[name]), fn("spin"), ...),
        lambda name: rb(names[name]),
    )
    print(build, shares, true)


def assert_through_c(stacks, root=ROOT):
    outer = (*root, fn("through_c"), c("Array#each"), rb("block in Object#through_c"))
    outer += (c("Native.pass"), "native_yield", rb("block (2 levels) in Object#through_c"))
    inner = (c("Native.protect"), "native_protect", "call_max", c("Array#max"))
    inner += (rb("Shop::Slow#<=>"), c("Native.spin"), "spin_with_lock")
    assert_stack(stacks, fn("spin"), *outer, fn("called_back"), fn("spin"), ...)
    assert_stack(stacks, "native_spin", *outer, fn("called_back"), *inner, "native_spin", ...)


@pytest.mark.statistical
@builds("system", "3.3 --yjit")
def test_ruby_calling_c_calling_ruby_keeps_its_order(build):
    assert_through_c(scene(build, "through_c", native()).stacks)


@pytest.mark.statistical
@builds("3.4")
def test_a_library_that_calls_a_block_keeps_its_place(build):
    true = (*ROOT, fn("sorts"), c("Array#sort"), NATIVE, rb("block in Object#sorts"), fn("spin"))
    assert_stack(scene(build, "sorts").stacks, fn("spin"), *true, ...)


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["4.0 --yjit"], ["3.2", "3.3 --yjit", "3.4 --yjit"]))
def test_a_stripped_library_that_a_program_loads_later(build):
    stripped = scratch_dir() / config(build, "LIBRUBY_SO")
    subprocess.run(["strip", "-o", stripped, library(build)], check=True)
    program = compile_workload("ruby/embedder.c", libs=("-ldl",))
    path = f"LD_LIBRARY_PATH={library(build).parent}"
    arguments = command(build, "through_c", native())[1:]
    run = record("-F", 2999, "--", "env", path, program, stripped, *arguments)
    assert_through_c(run.stacks, (*MAIN, rb("<main>")))


def sampled_traces(path):
    """Ruby's frames in each stack of a pprof file, outermost first, as (name, file, line)."""
    for trace in re.split(r"(?m)^-+\+-+\n", pprof(path, "-traces", "-lines"))[1:-1]:
        lines = [line[13:] for line in reversed(trace.splitlines())]
        frames = [re.fullmatch(r"(.*) \([^ ]*\) (.*):(\d+)", line) or line for line in lines]
        first = next((i for i, frame in enumerate(frames) if not isinstance(frame, str)), None)
        last = next((i for i, line in enumerate(lines) if re.match("Kernel[#.]sleep", line)), None)
        if first is not None and last is not None:
            yield tuple(
                (frame.split(" <internal:")[0],)
                if isinstance(frame, str)
                else (frame[1], frame[2], int(frame[3]))
                for frame in frames[first : last + 1]
            )


def as_before_3_4(label):
    return re.sub(r"[A-Z][\w:]*[#.]", "", label)


def without_clauses(trace):
    """Before 3.4, a `rescue` or `ensure` clause is a frame of its own."""
    merged = []
    for label, path, line in trace:
        if re.match("(rescue|ensure) in ", label):
            label = merged.pop()[0]
        merged.append((label, path, line))
    return merged


@builds("system", "3.2", "3.3", "3.4", "4.0 --yjit")
def test_frames_are_those_of_ruby_s_own_backtraces(build):
    path = scratch_dir() / "points.pb.gz"
    argv = [*command(build)[:-2], WORKLOADS / "ruby/points.rb"]
    run = record("-e", "off-cpu", "-o", path, "--", *argv)
    sampled = set(sampled_traces(path))
    simplify = as_before_3_4 if release(build) < (3, 4) else str

    def equal(ours, theirs):
        # A method in C has no line, and Ruby gives it its caller's.
        return len(ours) == len(theirs) and all(
            (simplify(frame[0]), *frame[1:]) == true[: len(frame)]
            for frame, true in zip(ours, theirs)
        )

    traces = [without_clauses(trace) for trace in json.loads(run.stdout)]
    assert len(traces) == 32
    assert [trace for trace in traces if not any(equal(ours, trace) for ours in sampled)] == []

    # Earlier versions get the classes too, though their backtraces have none.
    names = {frame[0] for trace in sampled for frame in trace}
    assert names >= {
        *("Outer::Base#inherited_method", "Outer::Before#overridden", "Outer::Mixed#mixed_in"),
        *("Outer::Mixed.of_module", "Outer::Thing.of_class", "Outer::Thing#größe_函数"),
        *("block (3 levels) in Outer::Thing#blocks", "block in Outer::Thing#escaped"),
        *("block in Outer::Thing#matched", "Outer::Late#named_late", "alone", "anonymous"),
        *("Kernel.sleep", "Thread::Mutex#synchronize"),
    }


@pytest.mark.statistical
@builds("3.2")
def test_each_thread_has_its_name_and_its_frames_with_or_without_the_lock(build):
    stacks = scene(build, "threads", native()).stacks
    start = (..., rb("block in Object#named"), rb("block in Object#threads"))
    named = stacks.thread("a name of more than 15 bytes")
    assert_stack(named, fn("with_lock"), *start, fn("with_lock"), fn("spin"), ...)
    unlocked = (fn("without_lock"), c("Native.spin_without_lock"), "spin_without_lock")
    assert_stack(stacks.thread("native"), "native_spin", *start, *unlocked, "native_spin", ...)


@pytest.mark.statistical
@builds("3.4 --yjit")
def test_a_fiber_has_a_stack_of_its_own(build):
    stacks = scene(build, "fibers").stacks
    body = (rb("block in Object#fibers"), c("Kernel#loop"), rb("block (2 levels) in Object#fibers"))
    assert_stack(stacks, fn("in_fiber"), *body, fn("in_fiber"), fn("spin"), ...)
    each = (c("Enumerator#each"), c("Enumerator::Generator#each"))
    assert_stack(stacks, fn("in_enumerator"), *each, *body, fn("in_enumerator"), fn("spin"), ...)
    assert_stack(stacks, c("Integer#times"), *ROOT, fn("fibers"), c("Integer#times"), ...)


@pytest.mark.statistical
@builds("4.0")
def test_ractors(build):
    true = (..., rb("block (2 levels) in Object#ractors"), fn("in_ractor"), fn("spin"), ...)
    assert_stack(scene(build, "ractors").stacks, fn("in_ractor"), *true)


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["3.4"], ["3.3", "4.0 --yjit"]))
def test_threads_that_share_native_threads(build):
    argv = ["env", "RUBY_MN_THREADS=1", *command(build, "contend")]
    stacks = record("-e", "wall", "--", *argv).stacks
    for name in ("with_lock", "rival"):
        true = (..., rb("block in Object#contend"), fn(name), fn("spin"), ...)
        assert_stack(stacks, fn(name), *true, samples=100_000)
    # Neither of these has a native thread while it waits, and no idle one may pass for it.
    assert stacks.within(fn("queued")).total + stacks.within(fn("asleep")).total < 20_000, stacks


@pytest.mark.statistical
@builds("system", "4.0")
def test_waiting_for_the_lock_is_told_from_other_waits(build):
    stacks = scene(build, "contend", options=("-e", "off-cpu")).stacks.within("[sleep]_[k]")
    for name in ("with_lock", "rival"):
        waits = stacks.within(fn(name))
        assert waits.total > 50_000, stacks
        assert waits.share(lambda s: s.whole and s.matches(..., GVL, NATIVE)) > 0.95, waits
    others = stacks.where(lambda stack: GVL not in stack.frames)
    assert_asleep(others, ..., fn("asleep"), c("Kernel#sleep"), NATIVE, microseconds=200_000)
    for name in (fn("queued"), fn("reading"), c("Thread#join")):
        assert others.within(name).total > 400_000, stacks


@pytest.mark.statistical
@builds("system", "4.0")
def test_garbage_collection_takes_the_time_that_ruby_counts(build):
    run = scene(build, "garbage", native())
    collecting = run.stacks.within(GC).where(
        lambda s: s.matches(..., fn("garbage"), fn("litter"), ...)
    )
    assert collecting.total / 2999 == pytest.approx(float(run.stdout), rel=0.2), run.stacks
    assert run.stacks.within("native_spin").total > 100
    run.stacks.within("native_spin").assert_never_named(GC)


def assert_workers(stacks, *callers, samples=200):
    forks = (fn("forks"), c("Integer#times"), rb("block in Object#forks"), c("Kernel#fork"))
    worker = (rb("block (2 levels) in Object#forks"), fn("worker"), fn("spin"), ...)
    assert_stack(stacks, fn("worker"), *ROOT, *callers, *forks, *worker, samples=samples)


@pytest.mark.statistical
@builds("3.3 --yjit")
def test_forked_workers(build):
    assert_workers(scene(build, "forks").stacks)


@pytest.mark.statistical
@builds("4.0")
def test_a_worker_has_the_names_that_lie_in_pages_which_it_has_not_touched(build):
    loaded = Frames(r"<top \(required\)> \(loaded.*\.rb\)_\[j\]")
    assert_workers(scene(build, "loads").stacks, fn("loads"), ..., c("Kernel#load"), loaded)


@pytest.mark.statistical
def test_the_programs_for_old_kernels():
    assert_through_c(scene("3.2", "through_c", native(), prefix=FORCED).stacks)


@pytest.mark.statistical
@builds("system")
def test_in_a_container(build):
    assert_workers(record_in_container(*command(build, "forks"), options=("-F", 2999)).stacks)


@pytest.mark.statistical
@builds("4.0 --yjit")
def test_a_running_process_needs_no_restart_even_where_it_is_blocked(build):
    stacks = record_running(*command(build, "serve"), options=("-e", "wall")).stacks
    blocked = (..., rb("block in Object#serve"), fn("queued"), c("Thread::Queue#pop"), ...)
    assert_stack(stacks, fn("queued"), *blocked, samples=10_000)
    assert_workers(stacks, fn("serve"), samples=50_000)


@pytest.mark.statistical
@builds("system")
def test_the_first_script_ever_seen_is_named_though_it_is_brief(build):
    stacks = scene(build, "brief").stacks
    assert_stack(stacks, fn("brief"), *ROOT, fn("brief"), fn("spin"), ..., samples=100)
    stacks.within(fn("brief")).assert_never_named(UNNAMED)


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["4.0"], CONDA[:-1]))
def test_stacks_are_whole_while_the_vm_is_freed(build):
    stacks = scene(build, "exits").stacks
    assert_stack(stacks, "ruby_vm_destruct", *MAIN, ..., "ruby_vm_destruct", ..., samples=5)


@pytest.mark.statistical
@builds("3.4 --yjit")
def test_a_caller_has_its_line(build):
    path = scratch_dir() / "lines.pb.gz"
    scene(build, "lines", options=("-o", path))
    text = pprof(path, "-lines", "-cum", "-top", "-sample_index=0")
    source = SCENES.read_text().split("\n")
    found = re.findall(rf"(\d+) +\S+% +Object#lines .*{SCENES}:(\d+)", text)
    counts = {source[int(line) - 1].split("# ")[-1]: int(count) for count, line in found}
    assert counts["three quarters"] / counts["one quarter"] == pytest.approx(3, rel=0.25), text


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["3.4 --yjit"], WITH_JIT[1::2]))
def test_the_interpreter_s_own_frames_can_be_kept(build):
    stacks = scene(build, "sorts", options=["--keep-interpreter"]).stacks
    outer = (*MAIN, "ruby_run_node", ..., "rb_vm_exec", rb("<main>"), ..., c("Array#sort"), ...)
    # ZJIT's code enters the interpreter anew for each call.
    call = (..., "rb_vm_exec") if "zjit" in build else ()
    inner = ("rb_vm_exec", rb("block in Object#sorts"), *call, fn("spin"), *call, fn("burn"), ...)
    assert_stack(stacks, fn("burn"), *outer, *inner, c("[Ruby's JIT code]"), ...)


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["3.4 --yjit"], [WITH_JIT[0], "4.0 --yjit"]))
def test_the_perf_backend_has_whole_native_stacks_and_a_notice(build):
    run = scene(build, "worker", options=("--backend", "perf"))
    assert run.stderr.count("only the BPF backend reads them") == 1
    assert_stack(run.stacks, c("[jit]"), *MAIN[:-1], ..., c("[jit]"), ...)


@builds("3.4")
def test_a_method_never_gets_the_name_of_an_earlier_one_at_its_address(build):
    stacks = scene(build, "reuse").stacks
    for name in ("even", "odd"):
        caller = Frames(rf"{name}\d+ \({name}\.rb\)_\[j\]")
        assert stacks.within(fn(name)).share_ending(caller, fn(name), ...) == 1
    assert len({name for name in stacks.names() if re.match(r"(even|odd)\d", name)}) == 40


@builds("3.3")
def test_a_stack_is_whole_up_to_the_limit_and_then_marked_as_cut(build):
    # Each of ZJIT's calls takes native stack too.
    options = ("-F", 499, *["--stack-limit=1M"] * ("zjit" in build))
    stacks = scene(build, "deep", 1000, options=options).stacks
    true = (*ROOT, fn("deep"), *[fn("descend")] * 1001, fn("spin"), ...)
    assert_stack(stacks, fn("burn"), *true, samples=25)

    run = scene(build, "deep", 1100, options=options)
    deepest = run.stacks.within(fn("burn"))

    def has_the_innermost(stack):
        called = sum(frame.startswith("Integer#") for frame in stack.frames)
        kept = (*[fn("descend")] * (1022 - called), fn("spin"), fn("burn"), ...)
        return not stack.whole and stack.matches(*kept)

    assert deepest.share(has_the_innermost) > 0.99, deepest
    assert run.stats["stacks"]["cut_by"]["interpreter"] >= deepest.total


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["3.4"], ["system", "4.0"]))
@pytest.mark.parametrize("damage", ["iseq", "label", "environment"])
def test_damaged_memory_gives_an_unnamed_frame_or_a_cut(build, damage):
    offsets = [layout(build)[name] for name in ("frame_bytes", "thread_context")]
    damaged = scene(build, "spoil", native(), damage, *offsets).stacks.within("native_spin")
    whole = damage != "environment"
    callers = (*ROOT, fn("spoil"), UNNAMED) if whole else ()
    true = (*callers, c("Native.spin_while_spoiled"), "spin_while_spoiled", "native_spin", ...)
    assert damaged.share(lambda s: s.whole == whole and s.matches(*true)) > 0.99, damaged


@pytest.mark.parametrize(
    "version, level, name",
    [("3.0.7", 220, "Ruby 3.0"), ("4.1.0", 0, "Ruby 4.1"), ("4.0.0", -1, "a preview of Ruby 4.0")],
)
def test_another_version_has_native_frames_and_one_notice(version, level, name):
    flags = (f'-DVERSION="{version}"', f"-DPATCH_LEVEL={level}", '-DCODE_BYTES="0x100000"')
    program = compile_workload("ruby/impostor.c", flags=(*flags, "-rdynamic"))
    run = record("--", "sh", "-c", f"{program}; {program}")
    assert run.stderr.count(f"the frames of {name} cannot be read") == 1
    assert run.stacks.within("main").share_exactly(*MAIN, ...) > 0.9
