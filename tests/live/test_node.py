"""Node's frames, in each version, against programs whose true stacks are known."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import THREAD, WORKLOADS, Background, Frames, Stacks, record, scratch_dir
from harness.agent import Agent
from harness.fallbacks import FORCED
from harness.faults import require_invariant
from harness.languages import (
    assert_asleep,
    assert_quality,
    assert_split,
    in_container,
    record_in_container,
    record_running,
)
from harness.nodejs import SCENES, builds, js, nodejs, under_main
from harness.readers import pprof
from live.test_running_changes import Embedder

NATIVE = Frames(r"[^;]*(?<!_\[j\])")
ONE_TIER = ["20 --jitless", "22 --max-lazy --no-opt --always-sparkplug", "24 --no-turbofan"]


def scene(build, *arguments, options=(), **keywords):
    return record("-F", 2999, *options, "--", *nodejs(build), SCENES, *arguments, **keywords)


def assert_inlined_split(stacks, *callers, samples=1000):
    def true(name):
        # A call's own instructions, and those that enter the callee, are the caller's.
        return (*under_main(*callers, "split", "round", name), ...)

    shares, on_true = assert_split(stacks, true, js, samples)
    assert stacks.within(js("round")).share_ending(js("spin")) > 0.9, stacks
    return " ".join(f"{share:.1%}" for share in (*shares.values(), on_true))


def assert_stack(stacks, function, *pattern, samples=50):
    within = stacks.within(function)
    assert within.total >= samples, stacks
    assert within.share_exactly(*pattern) >= 0.99, within


@pytest.mark.statistical
@builds("system", "18", "22", "24", "26", also=ONE_TIER)
def test_time_is_split_60_30_10(build, figure):
    run = scene(build, "split", options=("-F", 4999))
    figure(assert_inlined_split(run.stacks))
    assert "note:" not in run.stderr


def sampled_traces(path):
    """The JavaScript of each stack in a pprof file, outermost first, as (name, file, line)."""
    for trace in re.split(r"(?m)^-+\+-+\n", pprof(path, "-traces", "-lines"))[1:-1]:
        frames = re.findall(r"(?m)^.{13}(.*) \([^ ]*\) (\S*):(\d+)(?: \(inline\))?$", trace)
        yield tuple((name, file, int(line)) for name, file, line in reversed(frames))


@builds("20", "24")
def test_frames_are_those_of_v8_s_own_stack_traces(build, figure):
    path = scratch_dir() / "points.pb.gz"
    argv = [*nodejs(build), "--allow-natives-syntax", "--sparkplug", WORKLOADS / "node/points.js"]
    has_maglev = build in ("24", "26")
    run = record("-e", "off-cpu", "-o", path, "--", *argv, *["maglev"] * has_maglev)

    def plain(trace):
        return tuple((re.sub(r"\(anonymous.*", "", name or ""), *rest) for name, *rest in trace)

    sampled = set(map(plain, sampled_traces(path)))
    traces = list(map(plain, json.loads(run.stdout)))
    assert len(traces) == 14 * (3 + has_maglev) + 2
    assert [trace for trace in traces if trace not in sampled] == []
    # Nor has any tier given a stop other frames.
    assert {trace for trace in sampled if trace and trace[-1][0] == "stop"} == set(traces)
    figure(f"{len(traces)} stops, {sum(map(len, traces))} frames")


@pytest.mark.statistical
@builds("26")
def test_a_caller_has_its_line(build):
    path = scratch_dir() / "lines.pb.gz"
    scene(build, "lines", options=("-o", path))
    text = pprof(path, "-lines", "-cum", "-top", "-sample_index=0")
    source = SCENES.read_text().split("\n")
    found = re.findall(rf"(\d+) +\S+% +lines .*{SCENES}:(\d+)", text)
    counts = {source[int(line) - 1].split("// ")[-1]: int(count) for count, line in found}
    assert counts["three quarters"] / counts["one quarter"] == pytest.approx(3, rel=0.25), text


def assert_through_cpp(stacks):
    inner = (js("(anonymous:1)", "in.js"), js("inContext", "in.js"), js("calledBack"), js("busy"))
    true = (*under_main("throughCpp"), ..., js("runInContext", "node:vm"), NATIVE, *inner, ...)
    assert_stack(stacks, js("calledBack"), *true)


@pytest.mark.statistical
@builds("22")
def test_javascript_calling_cpp_calling_javascript_keeps_its_order(build):
    assert_through_cpp(scene(build, "throughCpp").stacks)


@pytest.mark.statistical
def test_the_programs_for_old_kernels():
    assert_through_cpp(scene("system", "throughCpp", prefix=FORCED).stacks)


@pytest.mark.statistical
@builds("24")
def test_a_regular_expression_stands_under_its_caller(build):
    stacks = scene(build, "matching").stacks
    assert_stack(stacks, "[regexp]_[j]", *under_main("matching"), "[regexp]_[j]", ...)


@pytest.mark.statistical
@builds("18")
def test_a_worker_has_its_own_frames(build):
    true = (*THREAD, ..., js("(anonymous:1)"), js("inWorker"), js("busy"), ...)
    assert_stack(scene(build, "worker").stacks, js("inWorker"), *true)


@pytest.mark.statistical
@builds("system")
def test_a_script_is_named_though_it_is_brief(build):
    assert_stack(scene(build, "brief").stacks, js("brief"), *under_main("brief", "busy"), ...)


@pytest.mark.statistical
@builds("26")
def test_a_sleep_has_its_frames(build):
    stacks = record("-e", "off-cpu", "--", *nodejs(build), SCENES, "asleep").stacks
    assert_asleep(stacks, *under_main("asleep"), NATIVE, microseconds=300_000)


@pytest.mark.statistical
@builds("system")
def test_builtins_can_be_kept(build):
    stacks = scene(f"{build} --jitless", "brief", options=["--keep-interpreter"]).stacks
    trampoline = Frames(r"Builtins_\w+")
    true = (..., js("brief"), trampoline, js("busy"), trampoline, js("spin"), ...)
    assert_stack(stacks, js("spin"), *true)


@pytest.mark.statistical
@builds("22")
def test_a_stack_is_whole_up_to_the_limit_and_then_marked_as_cut(build):
    stacks = scene(build, "deep", 900, options=("-F", 499)).stacks
    assert_stack(stacks, js("busy"), *under_main("deep", *["descend"] * 901, "busy"), ...)

    deepest = scene(build, "deep", 1100, options=("-F", 499)).stacks.within(js("busy"))
    kept = (Frames(re.escape(js("descend"))), js("busy"), ...)
    assert deepest.share(lambda s: not s.whole and s.matches(*kept)) > 0.99, deepest


@pytest.mark.statistical
@builds("20")
def test_in_a_container(build):
    run = record_in_container(*nodejs(build), SCENES, "split", options=("-F", 4999))
    assert_inlined_split(run.stacks)


@pytest.mark.statistical
@builds("24")
def test_a_warm_process_needs_no_restart_even_where_it_is_blocked(build):
    stacks = record_running(*nodejs(build), SCENES, "serve", options=("-e", "wall")).stacks
    blocked = (*THREAD, ..., js("(anonymous:1)"), js("asleep"), NATIVE)
    assert_stack(stacks, js("asleep"), *blocked, samples=10_000)
    assert_stack(stacks, js("round"), *under_main("serve", "split", "round"), ...)


@pytest.mark.statistical
def test_the_agent_keeps_the_names_of_a_container_that_has_ended():
    with in_container(*nodejs("22"), SCENES, "throughCpp") as (node, command):
        with Agent("-F", 997, *node.target) as agent:
            with Background(*command) as container:
                assert container.wait() == 0
            assert_through_cpp(agent.stacks())


@pytest.mark.statistical
def test_the_library():
    with Background(*nodejs("26"), SCENES, "serve") as process, Embedder() as embedder:
        process.expect("ready")
        embedder.do("add", "process", process.pid)
        process.send()
        process.wait()
        lines = embedder.save("folded").read_text().splitlines()
    stacks = Stacks.parse("\n".join(line.split(";", 1)[1] for line in lines))
    assert_stack(stacks, js("round"), *under_main("serve", "split", "round"), ...)


STRESS = {
    "compacting": "--expose-gc --stress-compaction --compact-on-every-full-gc --flush-bytecode",
    "deoptimizing": "--deopt-every-n-times=50000",
}


def is_of_its_generation(stack):
    """The thread's name tells which script was running."""
    own = [frame for frame in stack.frames if re.search(r"\(g\d+\.js\)|^(inn|out)er\d", frame)]
    number = stack.thread[1:]
    true = [js(f"{name}{number}", f"g{number}.js") for name in ("outer", "inner")]
    # Before the name is set, the script's top level runs.
    return own in (true, true[:1], []) or all(frame.startswith("(anonymous") for frame in own)


@pytest.mark.statistical
@pytest.mark.parametrize("stress", STRESS)
@builds("24")
def test_no_name_is_wrong_while_code_is_moved_freed_and_replaced(build, stress, figure):
    stacks = scene(f"{build} --allow-natives-syntax {STRESS[stress]}", stress, 2000).stacks
    wrong = stacks.where(lambda stack: not is_of_its_generation(stack))
    require_invariant(not wrong.total, f"misnamed: {wrong}")
    inner = stacks.where(lambda stack: any(re.match(r"inner\d", name) for name in stack.frames))
    scripts = len({stack.thread for stack in inner})
    assert scripts >= 10, stacks
    figure(f"{assert_quality(stacks)}; {inner.total} samples in {scripts} scripts")


def of_unknown_version():
    """A command for Node 24, with a copy of libnode whose V8 has another minor version."""
    (program,) = nodejs("24")
    (original,) = program.parents[1].glob("lib/libnode.so.*")
    symbols = subprocess.check_output(["objdump", "-T", original], text=True)
    address = int(re.search(r"(?m)^(\w+) .* _ZN2v88internal7Version6minor_E$", symbols)[1], 16)
    span = (f"--start-address={address}", f"--stop-address={address + 4}")
    dump = subprocess.check_output(["objdump", "-sF", *span, original], text=True)
    # V8 refuses a snapshot of another version.
    version = subprocess.check_output([program, "-p", "process.versions.v8"]).strip()
    other = re.sub(rb"\.\d", b".9", version, count=1)
    contents = bytearray(original.read_bytes().replace(version, other))
    contents[int(re.search(r"file offset: (\w+)", dump)[1], 16)] = 9
    copy = scratch_dir() / original.name
    copy.write_bytes(contents)
    return ["env", f"LD_PRELOAD={copy}", program, "--no-verify-snapshot-checksum"]


def with_perf_map(command, *arguments):
    """Runs Node twice, and removes its maps."""
    twice = ("sh", "-c", 'for i in 1 2; do "$@" & echo $!; wait; done', "sh")
    flags = ("--perf-basic-prof", "--interpreted-frames-native-stack")
    run = record("--", *twice, *command, *flags, SCENES, *arguments)
    for pid in run.stdout.split():
        Path(f"/tmp/perf-{pid}.map").unlink()
    return run


@pytest.mark.statistical
def test_an_unknown_version_has_its_perf_map_read_and_gets_one_notice():
    run = with_perf_map(of_unknown_version(), "throughCpp")
    notices = [line for line in run.stderr.splitlines() if line.startswith("backdraft: note: ")]
    assert len(notices) == 1 and ".9 cannot be read" in notices[0], run.stderr
    assert_stack(run.stacks, "calledBack_[j]", ..., "throughCpp_[j]", ..., "busy_[j]", ...)
    assert run.stacks.share_whole() >= 0.99, run.stacks


@pytest.mark.statistical
def test_a_known_version_s_perf_map_is_not_read():
    stacks = with_perf_map(nodejs("system"), "throughCpp").stacks
    assert_through_cpp(stacks)
    stacks.assert_never_named("calledBack_[j]", "busy_[j]", "spin_[j]")
