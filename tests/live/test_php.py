"""PHP's frames, in each version and with each JIT, against programs whose true stacks are known."""

import json
import re
import shutil
from collections import Counter

import pytest
from harness import MAIN, THREAD, WORKLOADS, Frames, compile_library, record, scratch_dir
from harness.container import Node, make_image
from harness.fallbacks import FORCED
from harness.languages import assert_split, longer, record_running
from harness.phps import configurations, php, php_lines, prefix, version

SCENES = WORKLOADS / "php/scenes.php"
POINTS = WORKLOADS / "php/points.php"
UNNAMED = "[php]_[j]"
REGEX = "[regular expression]_[j]"
FROM_C = ("call_from_c_[j]", "zif_call_from_c", "native_caller")
pytestmark = pytest.mark.statistical


def user(name):
    return f"{name} (scenes.php)_[j]"


START = (*MAIN[:-1], user("{main}"))


def scene(build, mode, *arguments, options=(), native=False, **keywords):
    command = php(build, mode, native)
    return record("-F", 2999, *options, "--", *command, SCENES, *arguments, **keywords)


def with_lines(*arguments):
    path = scratch_dir() / "lines.pb.gz"
    return record("-o", path, *arguments), list(php_lines(path))


def assert_true(stacks, within, *pattern, samples=30):
    found = stacks.within(within)
    assert found.total >= samples, stacks
    assert found.share_exactly(*pattern) >= 0.99, found


@configurations("system-tracing", "7.4-opcache", "8.5-plain")
def test_time_is_split_60_30_10(build, mode):
    def true_stack(name):
        return (*START, user("split"), user(name), ...)

    print(assert_split(scene(build, mode, "split").stacks, true_stack, user, samples=800))


@configurations("system-plain", "8.5-tracing")
def test_php_calling_c_calling_php_keeps_its_order(build, mode):
    stacks = scene(build, mode, "through_c", native=True).stacks
    outer = (*START, user("through_c"), *FROM_C, user("called_back"))
    inner = (*FROM_C, user("innermost"), *FROM_C, "spin_in_c_[j]", "zif_spin_in_c")
    assert_true(stacks, user("spin"), *outer, user("spin"), ...)
    assert_true(stacks, "native_spin", *outer, *inner, "native_spin", ...)


def from_backtrace(calls):
    """What debug_backtrace() gave in point(), as frames. It lists calls, and not functions."""
    frames, place = [], (str(POINTS), 9)
    for call in calls:
        name, scope = call["function"], call.get("class", "").split("\0")[0]
        if name in ("require", "eval"):
            name, scope = "{main}", ""
        elif "{closure" in name:
            name = "{closure}"
        frames.append((f"{scope}::{name}" if scope else name, *place))
        place = call.get("file", ""), call.get("line", 0)
    return (("{main}", *place), *reversed(frames))


@configurations("system-function", "7.4-plain", "8.5-plain")
def test_frames_and_lines_are_those_of_debug_backtrace(build, mode):
    run, samples = with_lines("-e", "off-cpu", "--", *php(build, mode), POINTS)
    true = {from_backtrace(json.loads(line)) for line in run.stdout.splitlines()}
    found = {
        tuple((re.sub(r"closure:\d+", "closure", name), *place) for name, *place in frames[:-1])
        for _, frames in samples
        if frames[-1:] == (("usleep", "", 0),)
    }
    assert len(true) >= 22
    assert found == true


@configurations("system-tracing", "8.5-tracing", modes=["tracing", "function"])
def test_the_jit_s_traces_and_their_exits_are_whole(build, mode):
    # With this setting no exit gets a trace of its own, so they stay frequent.
    command = (*php(build, mode), "-d", "opcache.jit_hot_side_exit=0", SCENES, "small_calls")
    stacks = record("-F", 4999, "--", *command).stacks.within(user("small_calls"))
    assert stacks.share_whole() >= 0.995, stacks.where(lambda stack: not stack.whole)
    assert_true(stacks, user("mix"), *START, user("small_calls"), user("step"), user("mix"), ...)
    assert "[jit]_[j]" not in stacks.names()


@configurations("system-tracing", modes=["tracing", "function"])
def test_a_line_that_the_jit_has_not_saved_is_left_out(build, mode):
    _, samples = with_lines("-F", 2999, "--", *php(build, mode), SCENES, "lines")
    lines = Counter()
    for count, frames in samples:
        lines[frames[-1][2] if frames and frames[-1][0] == "lines" else None] += count
    del lines[None]
    assert lines[0] > 0.98 * lines.total() > 100, lines


@configurations("system-plain", modes=["plain"])
def test_time_goes_to_the_running_line(build, mode):
    _, samples = with_lines("-F", 2999, "--", *php(build, mode), SCENES, "lines")
    source, counts = ["", *SCENES.read_text().split("\n")], Counter()
    for count, frames in samples:
        if frames and frames[-1][0] == "lines":
            counts[source[frames[-1][2]].split("// ")[-1]] += count
    assert counts["three quarters"] / counts.total() == pytest.approx(0.75, abs=0.06), counts
    assert counts["one quarter"] / counts.total() == pytest.approx(0.25, abs=0.06), counts


@configurations("system-plain", modes=["plain", "tracing"], since=(8, 1))
def test_a_fiber_appears_under_what_resumed_it(build, mode):
    if version(build) < (8, 1):
        pytest.skip("this PHP has no fibers")
    stacks = scene(build, mode, "fibers", native=True).stacks
    resumed = (user("{main}"), user("fibers"), "Fiber::resume_[j]", user("in_fiber"))
    assert_true(stacks, user("spin"), *resumed, *FROM_C, user("spin"), ...)


@configurations("system-plain", "8.5-tracing", modes=["plain", "tracing"])
def test_compiled_regular_expressions_are_whole(build, mode):
    stacks = scene(build, mode, "matches").stacks
    assert_true(stacks, REGEX, *START, user("matches"), "preg_match_all_[j]", ..., REGEX)
    assert stacks.share_whole() >= 0.99, stacks


@configurations("8.5-plain", "8.5-tracing", since=(8, 4))
def test_a_frameless_function_is_shown_only_while_it_runs(build, mode):
    stacks = scene(build, mode, "frameless").stacks.within(user("frameless"))
    share = stacks.share(lambda s: s.matches(*START, user("frameless"), "in_array_[j]", ...))
    assert share == pytest.approx(0.5, abs=0.06), stacks


@configurations("system-plain", modes=["plain"])
def test_collecting_garbage_shows_as_such(build, mode):
    stacks = scene(build, mode, "collects").stacks
    collecting = ("gc_collect_cycles_[j]", "zend_gc_collect_cycles", ...)
    assert_true(stacks, collecting[1], *START, user("collects"), *collecting)


@configurations("system-plain", modes=["plain"])
def test_another_thread_does_not_get_the_frames_of_php_s(build, mode):
    stacks = scene(build, mode, "threaded", native=True).stacks
    assert_true(stacks, "native_spin", *THREAD, "native_thread", "native_spin", ...)
    assert not any(name.endswith("_[j]") for name in stacks.within("native_spin").names())


@pytest.mark.parametrize(
    "build, mode", [("8.5", "tracing"), pytest.param("8.4", "plain", marks=longer)]
)
def test_forked_workers(build, mode):
    stacks = scene(build, mode, "forks").stacks
    assert_true(stacks, user("worker"), *START, user("forks"), user("worker"), ..., samples=300)


@configurations("system-tracing", modes=["plain", "tracing"])
def test_a_running_process_needs_no_restart_even_where_it_is_blocked(build, mode):
    stacks = record_running(*php(build, mode), SCENES, "serve", options=("-e", "wall")).stacks
    served = (*START, user("serve"))
    assert_true(
        stacks, user("blocked"), *served, user("blocked"), "fgets_[j]", ..., samples=10**4
    )
    assert_true(stacks, user("worker"), *served, user("worker"), ..., samples=10**4)


@configurations("system-plain", modes=["plain"])
def test_the_first_script_ever_seen_is_named_though_it_is_brief(build, mode):
    stacks = scene(build, mode, "brief").stacks
    assert_true(stacks, user("spin"), *START, user("brief"), user("spin"), ..., samples=120)
    assert UNNAMED not in stacks.names()


def test_the_compatible_build_of_the_walk():
    stacks = scene("system", "tracing", "forks", prefix=FORCED).stacks
    assert_true(stacks, user("worker"), *START, user("forks"), user("worker"), ..., samples=300)


def test_the_jit_s_code_is_unwound_with_the_perf_backend():
    stacks = scene("system", "tracing", "small_calls", options=("--backend", "perf")).stacks
    assert_true(stacks, "[jit]_[j]", *MAIN[:-1], ..., "zend_execute", "[jit]_[j]", ...)


def test_in_a_container_under_another_name():
    image = make_image((prefix("system") / "bin/php").resolve(), "/app/server")
    shutil.copy(SCENES, image / "app")
    with Node() as node:
        container = node.container(node.unique("web"), image=image, path="/app/server")
        command = container.command("-n", "/app/scenes.php", "forks")
        stacks = record("-F", 997, *node.target, "--", *command).stacks
    assert_true(stacks, user("worker"), *START, user("forks"), user("worker"), ..., samples=100)


def test_the_interpreter_s_own_frames_can_be_kept():
    stacks = scene(
        "system", "plain", "through_c", native=True, options=["--keep-interpreter"]
    ).stacks
    outer = (..., "zend_execute", "execute_ex", user("{main}"), user("through_c"), *FROM_C)
    inner = (..., "zend_call_function", "execute_ex", user("called_back"), user("spin"), ...)
    assert_true(stacks, user("spin"), *outer, *inner)


@configurations("system-plain", modes=["plain"])
def test_a_call_from_the_loop_s_cold_part_keeps_its_order(build, mode):
    stacks = scene(build, mode, "from_cold_code", native=True).stacks
    handler = (Frames(r"\{closure:\d+\} \(scenes\.php\)_\[j\]"), *FROM_C)
    assert_true(stacks, user("spin"), *START, user("from_cold_code"), *handler, user("spin"), ...)


@configurations("system-plain", modes=["plain"])
def test_a_function_never_gets_the_name_of_an_earlier_one_at_its_address(build, mode):
    stacks = scene(build, mode, "reuse").stacks
    for name, digits in (("even", "13579"), ("odd", "02468")):
        caller = Frames(rf"\{{closure:\d*[{digits}]\}} [^;]*")
        witness = user(f"{name}_witness")
        assert stacks.within(witness).share_exactly(..., caller, witness, ...) == 1
    assert len({name for name in stacks.names() if "{closure:" in name}) > 150


def test_a_stack_is_whole_up_to_the_limit_and_then_marked_as_cut():
    stacks = scene("system", "plain", "deep", 1000).stacks
    whole = (*START, user("deep"), *[user("descend")] * 1000, user("spin"), ...)
    assert_true(stacks, user("spin"), *whole)

    run = scene("system", "plain", "deep", 1100)
    deepest = run.stacks.within(user("spin"))
    assert deepest.share(lambda s: not s.whole and s.frames[0] == user("descend")) == 1
    assert deepest.share(lambda s: sum(name.endswith("_[j]") for name in s.frames) == 1024) == 1
    assert run.stats["stacks"]["cut_by"]["interpreter"] >= deepest.total


@pytest.mark.parametrize(
    "damage, whole, frames",
    [
        ("cycle", False, []),
        ("wild_caller", False, [user("victim")]),
        ("wild_function", True, [*START, user("damaged"), UNNAMED]),
        ("wild_name", True, [*START, user("damaged"), UNNAMED]),
        ("no_string", True, [*START, user("damaged"), UNNAMED]),
        ("wild_opline", True, [*START, user("damaged"), user("victim")]),
        ("no_caller", False, None),
    ],
)
def test_damaged_memory_gives_unnamed_frames_or_a_cut(damage, whole, frames):
    stacks = scene("system", "plain", "damaged", damage, native=True).stacks
    damaged = stacks.within("native_spoiler")
    known = (*MAIN[:-1], Frames(r"[^;]*(?<!_\[j\])")) if frames is None else (*frames, "spoil_[j]")
    true = (*known, "zif_spoil", "native_spoiler", ...)
    assert damaged.share(lambda s: s.whole == whole and s.matches(*true)) > 0.98, damaged


def test_an_unknown_version_has_native_frames_and_one_notice():
    command = " ".join(map(str, [*php("7.3"), SCENES, "brief"]))
    run = record("--", "sh", "-c", f"{command}; {command}")
    assert run.stderr.count("the frames of PHP 7.3 cannot be read") == 1
    assert run.stacks.within("execute_ex").share_whole() > 0.98
    assert not any(name.endswith("_[j]") for name in run.stacks.names())


@pytest.mark.parametrize(
    "release, notice",
    [
        ("8.4.1", "a thread-safe (ZTS) PHP cannot be read"),
        ("8.5.0beta2", "a preview of PHP 8.5 cannot be read"),
        ("9.0.1", "PHP 9.0 cannot be read"),
        ("", "this PHP does not tell its version"),
    ],
)
def test_other_builds_get_a_notice(release, notice):
    library = compile_library("php/lookalike.c", flags=(f'-DRELEASE="{release}"',))
    run = record("--", "env", f"LD_PRELOAD={library}", "sleep", "0.2")
    assert run.stderr.count(notice) == 1
