"""When a test gets a second try, and what fails it although its own assertions hold."""

import os
import subprocess
import sys
import textwrap

import pytest

from harness import ROOT, compile_workload, scratch_dir

OPENING = """
import pathlib, subprocess, pytest
from harness import Background, Recording, require

def is_first_try():
    tried = pathlib.Path("tried")
    first = not tried.exists()
    tried.touch()
    return first
"""
STATISTICAL = "@pytest.mark.statistical"


def outcome(body, mark="", fixtures="", workers=0, **variables):
    """pytest's output for one test with this body."""
    directory = scratch_dir()
    test = f"{mark}\ndef test_it({fixtures}):\n{textwrap.indent(body, '    ')}\n"
    (directory / "test_it.py").write_text(OPENING + test)
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "tests"), **variables}
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-c", ROOT / "pytest.ini"]
    command += ["-p", "conftest", f"-n{workers}", "test_it.py"]
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


PASSED, FAILED = "\n1 passed, 0 failed, 0 skipped\n", "\n0 passed, 1 failed, 0 skipped\n"


@pytest.mark.parametrize("workers", [0, 1])
def test_a_statistical_test_gets_a_second_try_and_its_first_failure_is_shown(workers):
    output = outcome("assert not is_first_try(), 'bad luck'", STATISTICAL, workers=workers)
    assert output.endswith(PASSED) and "failed at first" in output and "bad luck" in output


@pytest.mark.parametrize(
    "mark, fixtures, first",
    [
        ("", "", "pass"),
        (STATISTICAL, "figure", "pass"),
        (STATISTICAL, "", "raise KeyError"),
        (
            STATISTICAL,
            "",
            "with Background('sh', '-c', 'ulimit -c 0; kill -SEGV $$') as p: p.wait()",
        ),
        (STATISTICAL, "", "subprocess.run('echo a.c:1: runtime error: shift >&2', shell=True)"),
        (STATISTICAL, "", "Recording(1, '', '', None, None).check()"),
    ],
    ids=["unmarked", "measurement", "exception", "crash", "sanitizer", "invariant"],
)
def test_no_other_failure_gets_one(mark, fixtures, first):
    output = outcome(f"if is_first_try():\n    {first}\n    assert False", mark, fixtures)
    assert output.endswith(FAILED) and "failed at first" not in output


def test_a_sanitizers_report_fails_a_test_that_ignores_the_program():
    flags = ["-O0", "-fsanitize=address"]
    program = compile_workload("use_after_free.c", flags=flags, name="backdraft")
    body = f"if is_first_try():\n    subprocess.run('{program}', capture_output=True)"
    output = outcome(body, STATISTICAL, BACKDRAFT_BUILD=str(program.parent))
    assert output.endswith(FAILED) and "heap-use-after-free" in output


@pytest.mark.parametrize("body", ["require('no-such-tool')", "pytest.importorskip('no_such')"])
def test_a_missing_tool_fails_only_in_ci(body):
    assert outcome(body).endswith("\n0 passed, 0 failed, 1 skipped\n")
    assert outcome(body, CI="true").endswith(FAILED)
