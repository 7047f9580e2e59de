"""A peer sees the command close a descriptor at once, and not only when backdraft ends."""

import contextlib
import os
import select
import shutil
import subprocess

import pytest

from harness import BACKDRAFT, Background, scratch_dir
from harness.sudo import ALLOWED, as_sudoer

STARTS = {
    "record": lambda program: [program, "record"],
    "flight": lambda program: [program, "record", "--last", "5s"],
    "trace": lambda program: [program, "trace", "-o", "log"],
    "--sudo": lambda program: [*as_sudoer(), program, "record", "--sudo"],
    "--sudo, use_pty": lambda program: [
        *as_sudoer("Defaults use_pty\n" + ALLOWED),
        *(program, "record", "--sudo"),
    ],
    "top": lambda program: [program, "top"],
}


def has_lost_its_peer(end):
    poll = select.poll()
    poll.register(end, 0)
    return bool(poll.poll(30_000))


@pytest.mark.parametrize("kind", STARTS)
def test_what_the_command_closes_is_closed(kind):
    argv = STARTS[kind](shutil.copy(BACKDRAFT, scratch_dir()))
    (stdin, to_stdin), (from_stdout, stdout) = os.pipe(), os.pipe()
    (from_extra, extra), (cue, to_cue) = os.pipe(), os.pipe()
    script = f"echo said; exec <&- >&- {extra}>&-; read -u {cue}; exit 7"
    options = {"stdin": stdin, "stdout": stdout, "pass_fds": [extra, cue], "cwd": scratch_dir()}
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([*argv, "bash", "-c", script], **options))
        for end in to_stdin, from_stdout, from_extra, to_cue:
            stack.callback(os.close, end)
        for end in stdin, stdout, extra, cue:
            os.close(end)
        assert has_lost_its_peer(to_stdin) and has_lost_its_peer(from_extra)
        # Standard output is where `top` prints its tables.
        assert kind == "top" or has_lost_its_peer(from_stdout)
        assert b"said\n" in os.read(from_stdout, 4096) or kind == "top"
        assert process.poll() is None
        os.write(to_cue, b"\n")
        assert process.wait() == 7


def test_an_output_keeps_the_descriptor_that_it_was_given():
    reader, writer = os.pipe()
    script = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    argv = [BACKDRAFT, "record", "-o", f"/dev/fd/{writer}", "sh", "-c", script]
    with subprocess.Popen(argv, pass_fds=[writer]) as process, open(reader) as stacks:
        os.close(writer)
        assert stacks.read().startswith("sh;") and process.wait() == 0


def test_a_process_that_outlives_a_trace_keeps_its_output():
    argv = [BACKDRAFT, "trace", "-q", "bash", "-c", "(read line; echo $line) <&0 &"]
    with Background(*argv) as trace:
        assert trace.wait() == 0
        trace.send("still here")
        assert trace.process.stdout.read().endswith("\nstill here\n")
