""".NET's frames, in each version, against programs whose true stacks are known."""

import re
import shutil
from pathlib import Path

import pytest
from harness import Frames, record, scratch_dir
from harness.dotnets import (
    SETTINGS,
    SOURCES,
    VERSIONS,
    compiler,
    dotnet,
    environment,
    framework,
    single_file,
    workload,
)
from harness.faults import require_invariant
from harness.languages import (
    assert_asleep,
    assert_quality,
    assert_split,
    longer,
    record_in_container,
    record_running,
    versions,
)

pytestmark = pytest.mark.statistical
every_version = pytest.mark.parametrize("version", VERSIONS)
NATIVE = Frames(r"[^;]*(?<!_\[j\])")


def one_version(usual):
    return pytest.mark.parametrize(
        "version", versions([usual], [each for each in VERSIONS if each != usual])
    )


def shop(name):
    return f"Shop.{name}_[j]"


def managed(stack):
    return [frame.removesuffix("_[j]") for frame in stack.frames if frame.endswith("_[j]")]


START = (NATIVE, shop("Program.Main"))


def scene(version, *arguments, options=(), **settings):
    command = [dotnet(version), workload(), *arguments]
    return record("-F", 2999, *options, "--", *command, env=environment(**settings))


def assert_splits(stacks):
    def frame(name):
        return shop(f"Split.{name.title()}")

    def true_stack(name):
        return (*START, shop("Split.Run"), frame(name), ...)

    print(assert_split(stacks, true_stack, frame))


@every_version
def test_time_is_split_60_30_10(version):
    result = scene(version, "split", 0.7)
    assert_splits(result.stacks)
    assert "PerfMap" not in result.stderr


@one_version("9")
def test_a_running_program_is_read(version):
    command = [dotnet(version), workload(), "split", 0.7, "before"]
    assert_splits(record_running(*command, options=("-F", 2999), env=environment()).stacks)


@one_version("8")
def test_a_program_in_a_container_is_read(version):
    result = record_in_container(
        dotnet(version),
        workload(),
        "split",
        "0.7",
        options=("-F", 2999),
        environment=[f"{name}={value}" for name, value in SETTINGS.items()],
        shared=[workload().parent],
    )
    assert_splits(result.stacks)
    assert_quality(result.stacks)


TINY = re.compile(
    r"Shop.Program.Main;Shop.Calls.Run(;Shop.Calls.First(;Shop.Calls\+(Left|Right).Second"
    r"(;Shop.Calls.Third(;Shop.Calls.Fourth)?)?)?)?"
)


def assert_none_is_skipped(stacks):
    """A stub may be innermost, and the runtime's own methods may follow any of the program's."""

    def own(stack):
        names = (name for name in managed(stack) if name.startswith("Shop."))
        return ";".join(name for name in names if not name.endswith("ctor"))

    def is_true(stack):
        return TINY.fullmatch(own(stack))

    wrong = stacks.where(lambda s: s.whole and "Shop.Calls." in str(s))
    wrong = wrong.where(lambda stack: not is_true(stack))
    require_invariant(not wrong.total, f"wrong: {[own(stack) for stack in wrong]}")
    assert stacks.within(shop("Calls.Fourth")).total >= 50, stacks


@every_version
@pytest.mark.parametrize(
    "settings",
    [
        {"DOTNET_TieredCompilation": "0"},
        pytest.param({}, marks=longer),
        pytest.param({"DOTNET_EnableWriteXorExecute": "0"}, marks=longer),
        pytest.param({"DOTNET_ReadyToRun": "0"}, marks=longer),
    ],
    ids=lambda settings: "".join(settings) or "default",
)
def test_methods_that_keep_no_frame_pointer_are_not_skipped(version, settings):
    stacks = scene(version, "calls", 0.5, **settings).stacks
    assert_none_is_skipped(stacks)
    assert_quality(stacks, whole=0.97 if "DOTNET_EnableWriteXorExecute" in settings else 0.99)


@one_version("10")
def test_the_perf_backend_cuts_what_it_cannot_tell_from_an_epilogue(version):
    options = ("--backend", "perf")
    stacks = scene(version, "calls", 0.5, options=options, DOTNET_TieredCompilation="0").stacks
    assert_none_is_skipped(stacks)
    assert_quality(stacks, whole=0.8)


@every_version
def test_managed_code_calling_c_calling_back_keeps_its_order(version):
    stacks = scene(version, "callback", 0.3).stacks.within(shop("Program.Burn"))
    marshalling = Frames(r"(?:IL_STUB_\w+|Shop\.Native\.\w+)_\[j\]")
    outer = (*START, shop("Callback.Run"), shop("Callback.Outer"), marshalling, "call_back")
    inner = (shop("Callback.Middle"), ..., "call_back", shop("Callback.Inner"))
    assert stacks.total >= 400
    assert stacks.share_exactly(*outer, marshalling, *inner, shop("Program.Burn"), ...) >= 0.99


@one_version("9")
def test_exceptions_keep_their_stacks(version):
    stacks = scene(version, "throw", 0.5).stacks
    assert_quality(stacks)
    thrown = stacks.within(shop("Thrower.Fail"))
    throwers = (shop("Thrower.Run"), shop("Thrower.Unwound"), shop("Thrower.Fail"))
    assert thrown.share_exactly(*START, *throwers, ...) >= 0.99, thrown
    # A handler runs on top of the frames that threw.
    for handler in "Thrower.Run", "Thrower.Unwound":
        assert thrown.share_ending(shop(handler), shop("Program.Burn")) > 0, thrown


@one_version("10")
def test_a_sleep_has_its_managed_frames(version):
    stacks = scene(version, "sleep", 0.3, options=("-e", "off-cpu")).stacks
    callers = (*START, shop("Sleeper.Run"), shop("Sleeper.Nap"))
    assert_asleep(stacks, *callers, ..., microseconds=300_000)


@one_version("8")
def test_a_thread_that_was_already_blocked_has_its_frames(version):
    command = [dotnet(version), workload(), "sleep", 0.1, "before"]
    stacks = record_running(*command, options=("-e", "wall"), env=environment()).stacks
    waiting = stacks.within("System.Console.ReadLine_[j]")
    assert waiting.share_exactly(*START, shop("Program.WaitIfAsked"), ...) >= 0.99, waiting


@one_version("10")
def test_a_program_that_lives_for_a_moment_is_named(version):
    stacks = scene(version, "split", 0.03).stacks
    assert stacks.within(shop("Split.Sixty")).total >= 25, stacks
    assert_quality(stacks, whole=0.97, named=0.97, samples=100)


def assert_equal_to_stack_traces(result):
    points = [line.split("\t") for line in result.stdout.splitlines()]
    assert len(points) == 20
    is_fresh = True
    for point, what, trace in points:
        # Before .NET 10 this one is native code, which the trace shows by its managed name.
        wanted = trace.replace("System.RuntimeMethodHandle.InvokeMethod;", "")
        allowed = {wanted}
        if what == "dynamic method" and is_fresh:
            allowed.add(wanted.replace("Improvised", "[dotnet]"))
            is_fresh = False
        found = result.stacks.within(point)
        assert found.total and found.share_whole() == 1, (what, found)
        assert {";".join(managed(stack)) for stack in found} <= allowed, what


@every_version
def test_frames_equal_the_runtime_s_own_stack_traces(version):
    assert_equal_to_stack_traces(scene(version, "points", 0))


def test_a_single_file_program_is_read():
    result = record("-F", 1999, "--", single_file(), "points", 0, env=environment())
    assert_equal_to_stack_traces(result)
    assert "outside its segments" not in result.stderr


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        (version, kind)
        if (version, kind) in [("8", "reuse"), ("10", "unload")]
        else pytest.param(version, kind, marks=longer)
        for version in VERSIONS
        for kind in ("reuse", "unload")
    ],
)
def test_code_that_is_freed_and_replaced_is_never_misnamed(version, kind):
    stacks = scene(version, kind, 1.5).stacks
    pairs = [
        (pair.groups(), stack)
        for stack in stacks
        if (pair := re.search(r"([^;]*)_\[j\];Shop.Reuse.Callee(\d)", str(stack)))
    ]
    named = [(caller, digit, stack) for (caller, digit), stack in pairs if caller != "[dotnet]"]
    wrong = [str(stack) for caller, digit, stack in named if not caller.endswith(f"Caller{digit}")]
    require_invariant(not wrong, f"misnamed: {wrong}")
    assert sum(stack.count for *_, stack in named) >= 200, stacks
    called = stacks.within(shop("Program.Burn")).where(lambda stack: stack.whole)
    assert called.within(shop("Reuse.Use")).total == called.total


def test_the_c_sharp_compiler_is_whole_and_named():
    command = compiler(scratch_dir() / "out.dll", sorted(SOURCES.glob("*.cs")))
    stacks = record("-F", 1999, "--", *command, env=environment()).stacks
    print(assert_quality(stacks, samples=1000))
    assert "Microsoft.CodeAnalysis.CommonCompiler.CompileAndEmit_[j]" in stacks.names()


def test_another_version_gets_one_notice_and_its_perf_map():
    root = scratch_dir() / "dotnet"
    shutil.copytree(dotnet("8").parent, root)
    library = root / framework("8").relative_to(dotnet("8").parent) / "libcoreclr.so"
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 8.", b"@(#)Version 7."))
    command = ["sh", "-c", 'echo $$; exec "$@"', "sh", root / "dotnet", workload(), "split", 0.4]
    result = record("--", *command, env=environment(DOTNET_PerfMapEnabled="3"))
    for path in Path("/tmp").glob(f"perf*-{result.stdout.strip()}.map"):
        path.unlink()
    assert result.stderr.count("only the frames of .NET 8 to 10 can be read") == 1
    assert "DOTNET_PerfMapEnabled=1 with DOTNET_ReadyToRun=0 would name" in result.stderr
    assert any("Shop.Split::Sixty" in name for name in result.stacks.names())
