"""What all languages share: loading their walks, sharing a process, names of threads, notices."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
from harness import WORKLOADS, backdraft, compile_workload, lacks, record, require, scratch_dir
from harness.agent import Agent
from harness.languages import in_container, installed, longer
from harness.process import Background
from harness.readers import from_pprof

PYTHON = "/usr/bin/python3"
SCENES = WORKLOADS / "python/scenes.py"
DEBUG = ["env", "BACKDRAFT_DEBUG=1"]
SPIN = "spin (scenes.py)_[j]"


def walks_loaded(run):
    """How many were loaded before the command was let go, and how many after."""
    before, _, after = run.stderr.partition("running\n")
    return [part.count("loaded an interpreter's walk") for part in (before, after)]


def script(first_line, text=""):
    path = scratch_dir() / "tool"
    path.write_text(f"#!{first_line}\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_native_command_loads_no_walk():
    assert walks_loaded(record("--", compile_workload("split.c"), 20, prefix=DEBUG)) == [0, 0]


@pytest.mark.parametrize("place", ["word", "shell", "first line", "script"])
def test_only_the_walk_that_a_command_mentions_is_loaded_beforehand(place):
    announce = "import os; os.write(2, b'running\\n')"
    command = {
        "word": [PYTHON, "-Sc", announce],
        "shell": ["sh", "-c", f'exec python3 -Sc "{announce}"'],
        "first line": [script(f"{PYTHON} -S", announce)],
        "script": [script("/bin/sh", f'{PYTHON} -Sc "{announce}"')],
    }[place]
    assert walks_loaded(record("--", *command, prefix=DEBUG)) == [1, 0]


@pytest.mark.statistical
def test_an_interpreter_that_is_not_expected_has_its_frames_or_a_cut():
    directory = scratch_dir()
    (directory / "tool").symlink_to(PYTHON)
    shutil.copy(SCENES, directory)
    run = record("--", directory / "tool", "-S", directory / "scenes.py", "brief", prefix=DEBUG)
    assert sum(walks_loaded(run)) == 1
    assert run.stacks.within(SPIN).total >= 10, run.stacks
    # A loop with no frame of its own is left in only for its first and last instructions.
    assert run.stacks.within("_PyEval_EvalFrameDefault").where(lambda s: s.whole).total <= 1


@pytest.mark.statistical
def test_the_agent_has_the_frames_of_a_brief_script_in_a_container():
    with in_container(PYTHON, "-S", SCENES, "brief") as (node, command):
        with Agent("-F", 997, *node.target) as agent:
            time.sleep(2.5)  # It loads Python's walk after its first second.
            with Background(*command) as container:
                assert container.wait() == 0
            stacks = agent.stacks()
    assert stacks.within(SPIN).total >= 10, stacks


@pytest.mark.statistical
def test_of_two_interpreters_each_has_its_threads_and_a_stack_with_both_is_cut():
    library = next(Path("/usr/lib").glob("*/libruby-*.so.*"), None) or lacks("libruby")
    stacks = record("--", PYTHON, "-S", WORKLOADS / "languages/with_ruby.py", library).stacks
    for name in "python_spin", "ruby_spin":
        own = stacks.where(lambda s: any(name in frame for frame in s.frames))
        assert own.total >= 100 and own.share_whole() >= 0.99, stacks
    assert stacks.thread("only Ruby").total >= 100, stacks
    both = stacks.within("call_ruby (with_ruby.py)_[j]").within("rb_vm_exec")
    assert both.total >= 100 and both.share_whole() == 0, both


def test_a_thread_s_whole_name_reaches_each_output():
    name, directory = "a name of more than fifteen bytes", scratch_dir()
    command = PYTHON, SCENES, "named"
    record("-o", directory / "a.bdr", "--", *command)
    for ending in "folded", "pb.gz", "svg", "speedscope.json", "trace.json":
        assert (
            backdraft("report", directory / "a.bdr", "-o", directory / f"a.{ending}").returncode
            == 0
        )
    assert name in {path[0] for path in from_pprof(directory / "a.pb.gz", "samples")}
    for ending in "folded", "svg", "speedscope.json", "trace.json":
        assert name in (directory / f"a.{ending}").read_text(), ending
    legend = (directory / "a.svg").read_text()
    assert ">Python<" in legend and ">JIT<" not in legend


def test_a_live_event_has_the_thread_s_whole_name():
    code = "import os, threading; threading.Thread(target=os.getppid, name='x' * 30).start()"
    event = "uprobe:libc.so.6:getppid"
    lines = backdraft("trace", "--json", "--stacks", "-e", event, "--", PYTHON, "-c", code).stdout
    assert [json.loads(line)["comm"] for line in lines.splitlines()] == ["x" * 30]


SUMS = "let s = 0; for (let i = 0; i < 1e7; i++) s = (s * 31 + i) % 1000003"
LUA = "local s = 0 for i = 1, 3e6 do s = (s * 31 + i) % 1000003 end"
UNREAD = {
    "Perl": (None, ["perl", "-e", "$s += $_ for 1 .. 1e6"], "Devel::NYTProf", "main"),
    "Lua": (None, ["luajit", "-e", LUA], "-jp", "main"),
    "Erlang": (None, ["erl", "+S1", "-noshell", "-s", "erlang", "halt"], "+JPperf true", None),
    "Deno": ("unread-deno", ["bin/deno", "eval", SUMS], "--perf-basic-prof", None),
    "Bun": ("unread-bun", ["bin/bun", "-e", SUMS], "--cpu-prof", None),
}


@pytest.mark.parametrize(
    "name",
    ["Perl", "Lua", *(pytest.param(name, marks=longer) for name in ("Erlang", "Deno", "Bun"))],
)
def test_a_runtime_that_is_not_read_gets_one_notice_and_no_false_stack(name):
    topic, (program, *arguments), remedy, root = UNREAD[name]
    program = installed(topic, program) if topic else require(program) or program
    quiet = {"DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1", "HOME": str(scratch_dir())}
    twice = "sh", "-c", '"$@"; "$@"', "sh"
    run = record("--", *twice, program, *arguments, env=os.environ | quiet)
    notices = [line for line in run.stderr.splitlines() if line.startswith("backdraft: note: ")]
    assert len(notices) == 1 and name in notices[0] and remedy in notices[0], run.stderr
    generated = run.stacks.where(lambda stack: stack.whole and "[jit]_[j]" in stack.frames)
    if root:
        assert generated.total == generated.within(root).total, generated
