"""Java's frames, read from the JVM with no flags."""

import re
import subprocess

import pytest

from harness import ROOT, Background, Cgroup, Frames, Recorder, Stacks, library, record, scratch_dir
from harness.agent import Agent
from harness.faults import require_invariant
from harness.java import RELEASES, UNNAMED, classes, j, java, jdk, line_of, releases
from harness.languages import (
    assert_quality,
    assert_split,
    longer,
    quality,
    record_in_container,
    record_running,
    versions,
)
from harness.readers import pprof

pytestmark = [pytest.mark.timeout(300), pytest.mark.statistical]

MAIN = (..., "JavaMain", ..., *j("call_stub", "Scenes.main"))
NATIVE = Frames(r"(?:(?!_\[j\];)[^;])+")


def scene(release, name, milliseconds=300, flags=()):
    return java(release, "Scenes", name, milliseconds, flags=flags)


def assert_scene_split(stacks):
    def true_stack(name):
        return (*MAIN, *j("Scenes.split", "Scenes.round", f"Scenes.{name}", "Scenes.spin"))

    stacks = stacks.within(*j("Scenes.split"))
    assert_quality(stacks)
    print(assert_split(stacks, true_stack, lambda name: f"Scenes.{name}_[j]"))


@pytest.mark.parametrize("release", RELEASES)
def test_time_is_split_60_30_10_among_inlined_methods(release):
    run = record("-F", 4999, "--", *scene(release, "split", 1000))
    assert_scene_split(run.stacks)
    assert "-XX:" not in run.stderr


@pytest.mark.parametrize("release", releases(17, among=RELEASES[1:]))
def test_a_loop_over_ints_is_found_by_the_poll_around_it(release):
    def frame(name):
        return f"Split.{name}_[j]"

    stacks = record("-F", 4999, "--", *java(release, "Split", 1000)).stacks
    assert stacks.share_ending(frame("round")) < 0.01, stacks
    print(assert_split(stacks, lambda name: (..., *map(frame, ("main", "round", name))), frame))


@pytest.mark.parametrize("release", releases(25, among=(17, 21, 25)))
def test_an_inlined_lock_counts_for_its_own_method(release):
    """Earlier releases bias the lock, which then costs next to nothing."""
    stacks = record("-F", 4999, "--", *scene(release, "locks", flags=["-Xbatch"])).stacks
    timed = stacks.within(*j("Scenes.repeat")).within(*j("Scenes.alternate"))
    print(share := timed.share_ending(*j("Scenes.locked")))
    assert timed.total >= 300 and share >= 0.85, timed


@pytest.mark.parametrize(
    "flag",
    versions(["-Xint"], ["-XX:TieredStopAtLevel=1", "-XX:-Inline", "-XX:+PreserveFramePointer"]),
)
def test_every_tier_gives_the_same_stacks(flag):
    assert_scene_split(record("-F", 4999, "--", *scene(17, "split", 1000, [flag])).stacks)


@pytest.mark.parametrize("release", releases(21))
@pytest.mark.parametrize("backend", ["bpf", "perf"])
def test_a_running_jvm_is_named_from_its_first_samples(release, backend):
    options = ("-F", 4999, "--backend", backend)
    assert_scene_split(record_running(*scene(release, "awaited", 800), options=options).stacks)


def test_in_a_container():
    command = scene(17, "names", 200)
    stacks = record_in_container(*command, options=("-F", 1999), shared=[classes()]).stacks
    assert_quality(stacks.thread("a-pool-with-a-long-name-thread-1"), samples=100)


def test_the_agent_keeps_the_names_of_a_jvm_that_has_ended():
    with Cgroup() as cgroup, Agent("-F", 1999, "--cgroup", cgroup.path) as agent:
        subprocess.run(list(map(str, cgroup.wrap(*scene(17, "split", 1000)))), check=True)
        assert_scene_split(agent.stacks())


@pytest.mark.unsanitized
@longer
def test_a_program_that_embeds_the_library_gets_the_frames():
    embed = library.build(ROOT / "examples/embed.c", *library.flags("backdraft"))
    with Background(*scene(21, "awaited", 60_000)) as jvm:
        jvm.expect("ready")
        jvm.send()
        folded = library.output_of(embed, "-d", 3, "-p", jvm.pid, env=library.environment())
    stacks = Stacks.parse("\n".join(line.split(";", 1)[1] for line in folded.splitlines()))
    assert stacks.total >= 20, stacks
    assert stacks.share_exactly(*MAIN, *j("Scenes.split"), ...) >= 0.9, stacks


def test_frames_have_files_and_lines():
    file = scratch_dir() / "profile.pb.gz"
    record("-F", 1999, "-o", file, "--", *scene(17, "split"))
    listing = pprof(file, "-lines", "-top", "-cum")
    for name, comment in ("spin", "spins"), ("sixty", "sixty"):
        assert f"Scenes.{name} Scenes.java:{line_of('Scenes.java', comment)}" in listing


@pytest.mark.parametrize("release", releases(17))
def test_jni_and_the_kernel_stand_under_their_java_callers(release):
    stacks = record("-F", 1999, "--", *scene(release, "natives")).stacks
    deflating = stacks.within("deflate")
    caller = Frames(r"java\.util\.zip\.Deflater\.deflate\w*_\[j\]")
    assert deflating.total >= 100, stacks
    assert deflating.share_exactly(*MAIN, ..., *j("Scenes.compress"), caller, NATIVE) >= 0.99
    asking = stacks.within("vfs_statx_[k]").within(*j("Scenes.natives"))
    caller = Frames(r"java\.io\.UnixFileSystem\.getLength0?_\[j\]")
    assert asking.total >= 30, stacks
    assert asking.share_exactly(*MAIN, ..., *j("java.io.File.length"), caller, NATIVE) >= 0.95
    compiling = stacks.within("CompileBroker::compiler_thread_loop")
    assert compiling.share(lambda it: it.whole and "CompilerThre" in it.thread) >= 0.99, compiling


FORMS = [(8, "-XX:-UseCompressedOops"), (11, "-XX:-CompactStrings"), (17, "-XX:+UseZGC")]
FORMS += [(21, "-XX:+UseShenandoahGC"), (25, "-XX:-UseCompressedClassPointers")]
FORMS += [(25, "-XX:+UseCompactObjectHeaders"), (21, "-Xmx40g"), (17, "-XX:+UseSerialGC")]


@pytest.mark.parametrize("form", versions([(8, "-server"), (25, "-XX:+UseZGC")], FORMS), ids=str)
def test_threads_have_their_whole_names(form):
    stacks = record("-F", 999, "--", *scene(form[0], "names", 200, form[1:])).stacks
    rounds = stacks.within(*j("java.lang.Thread.run")).within(*j("Scenes.round"))
    for name in "thread-1", "\u00e9\u4e16\U0001f600":
        assert rounds.share(lambda it: it.thread == f"a-pool-with-a-long-name-{name}") > 0.3, rounds
    assert len({stack.thread for stack in rounds}) == 2, rounds


@pytest.mark.parametrize("release", releases(17))
def test_a_contended_monitor_gets_its_true_share(release):
    run = record("-e", "wall", "--", *scene(release, "contend", 1000))
    blocked, lasted = map(sum, zip(*(map(int, line.split()) for line in run.stdout.splitlines())))
    takers = run.stacks.thread("taker")
    shown = takers.share_exactly(..., *j("Scenes.take", "Scenes.enter"), Frames("(?!Scenes)[^;]+"))
    print(f"blocked for {blocked / lasted:.3f} of the time, shown as {shown:.3f}")
    assert blocked / lasted > 0.3 and shown == pytest.approx(blocked / lasted, abs=0.03), takers


@pytest.mark.parametrize("release", releases(21, among=(21, 25)))
def test_a_virtual_thread_goes_on_into_its_carrier(release):
    stacks = record("-F", 1999, "--", *scene(release, "virtual")).stacks
    carried = stacks.where(lambda it: "ForkJoinPool" in it.thread).within(*j("Scenes.round"))
    carrier = (..., *j("java.util.concurrent.ForkJoinWorkerThread.run"), ...)
    carrier += j("jdk.internal.vm.Continuation.run", "jdk.internal.vm.Continuation.enterSpecial")
    frozen = carried.share_exactly(*carrier, *j("[frozen frames]"), Frames(r"Scenes[^;]*"))
    complete = carried.share_exactly(*carrier, ..., *j("Scenes.request"), Frames(r"Scenes[^;]*"))
    assert frozen > 0.3 and complete > 0.1 and frozen + complete >= 0.99, carried


def jstack_frames(release, pid):
    """By thread: (method, file, line) from the outermost on, in the spelling of a profile."""
    dump = subprocess.check_output([jdk(release, "jstack"), "-J-Xint", str(pid)], text=True)
    threads = {}
    for name, text in re.findall(r'^"(stopped[^"]*)"(.*?)\n\n', dump, re.M | re.S):
        calls = re.findall(r"\tat (\S+)\((?:\S+/)?(?:(\S+\.java):(\d+)|.*)\)", text)
        threads[name] = [(re.sub(r"/\w+", "", call), f, n) for call, f, n in reversed(calls)]
    return threads


def pprof_frames(file, thread):
    """The same for each of a thread's stacks. jstack gives a native method no file."""
    listing = pprof(file, "-lines", "-traces", f"-tagfocus=thread=^{thread}$")
    frame = r"^.{13}((?:Scenes|java|jdk|sun)\S*\.\S+)(?: (?:\S+/)?(\w+\.java):(\d+))?"
    traces = re.split(r"(?m)^-+\+-+\n", listing)[1:-1]
    return {tuple(re.findall(frame, trace, re.M)[::-1]) for trace in traces}


@pytest.mark.parametrize("release", releases(8, 25))
def test_stopped_threads_have_the_frames_that_jstack_shows(release):
    file = scratch_dir() / "profile.pb.gz"
    with Background(*scene(release, "stops", flags=["-Xbatch"])) as jvm:
        jvm.expect("ready")
        with Recorder("-e", "off-cpu", "-d", "0.5s", "-o", file, "-p", jvm.pid) as recorder:
            recorder.finish()
        expected = jstack_frames(release, jvm.pid)
    assert len(expected) == 5
    for thread, frames in expected.items():
        assert pprof_frames(file, thread) == {tuple(frames)}


COLLECTORS = [(8, "Parallel"), (8, "ConcMarkSweep"), (8, "G1"), (11, "G1"), (17, "Serial")]
COLLECTORS += [(17, "Z"), (17, "Shenandoah"), (21, "G1"), (21, "Shenandoah"), (25, "Z")]
COLLECTORS += [(25, "Parallel"), (25, "Serial")]
TINY = ("-XX:ReservedCodeCacheSize=2500k", "-XX:CICompilerCount=2")
STRESSES = {
    f"{release}-{name}": (release, "unload", f"-XX:+Use{name}GC") for release, name in COLLECTORS
}
STRESSES |= {f"{release}-flushing": (release, "keep", *TINY) for release in RELEASES}
STRESSES |= {f"{release}-interpreted": (release, "unload", "-Xint") for release in (8, 25)}
STRESSES |= {
    f"{release}-no-counters": (release, "unload", "-XX:-UsePerfData") for release in (11, 25)
}
STRESSES |= {
    f"{release}-deoptimizing": (
        release,
        "keep",
        "-XX:-TieredCompilation",
        "-XX:CompileThreshold=300",
    )
    for release in RELEASES
}
USUAL = ["21-G1", "17-flushing", "25-deoptimizing"]


def is_misnamed(stack):
    """A copy runs under the digits of its number, and its methods call each other in one order."""
    frames = [frame[: -len("_[j]")] for frame in stack.frames]
    digits = "".join(
        frame[-1] for frame in frames if frame.startswith("Churn.digit") and frame[-1] != "s"
    )
    copies = [frame.split(".") for frame in frames if re.match(r"Copy\d+\.[a-z]", frame)]
    order = [["applyAsLong", "outer", "inner"].index(method) for _, method in copies]
    if len({name for name, _ in copies}) > 1 or order != sorted(set(order)):
        return True
    if not copies or not stack.whole:
        return False
    if UNNAMED not in stack.frames and (len(digits) != 2 or order != list(range(len(order)))):
        return True
    return len(digits) == 2 and int(copies[0][0][4:]) % 64 != int(digits, 8)


@pytest.mark.parametrize("stress", versions(USUAL, [it for it in STRESSES if it not in USUAL]))
def test_no_name_is_wrong_while_code_comes_and_goes(stress):
    release, mode, *flags = STRESSES[stress]
    count = 150 if "flushing" in stress else 40
    command = java(release, "Churn", mode, count, flags=("-Xmx64m", "-Xbatch", *flags))
    stacks = record("-F", 4999, "--", *command).stacks.thread("main")
    copies = {frame[:9] for frame in stacks.names() if frame.startswith("Copy")}
    wrong = stacks.where(is_misnamed)
    print(f"{stress}: {quality(stacks)}, {len(copies)} copies, {wrong.total} wrong")
    require_invariant(not wrong.total, f"misnamed: {wrong}")
    assert len(copies) >= 5, stacks
