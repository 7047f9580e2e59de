"""Collects each case of a cmocka program as a test, and runs it in a process of its own.

tests/support/cases.c is the other half: it lets a program list its cases and run just one.
"""

import os
import subprocess

import pytest

from .build import BUILD, ROOT, scratch_dir
from .process import Background


def program_for(source):
    return BUILD / source.relative_to(ROOT).with_suffix("")


def list_cases(program):
    environment = {**os.environ, "BACKDRAFT_TEST_LIST": "1"}
    result = subprocess.run(
        [program], env=environment, cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    lines = result.stdout.splitlines()
    return [line.removeprefix("case ") for line in lines if line.startswith("case ")]


def judge(item, status, output):
    """Passes, fails or skips a test by what one case printed. Its own lines are its figures."""
    remarks = [line for line in output.splitlines() if line and not line.startswith("[")]
    if status != 0:
        pytest.fail(f"exit status {status}\n{output}", pytrace=False)
    if "[  SKIPPED ]" in output:
        pytest.skip(remarks[0] if remarks else "the case gave no reason")
    if "[       OK ]" not in output:
        pytest.fail(f"the case did not run\n{output}", pytrace=False)
    item.user_properties += [("figure", remark) for remark in remarks]


class CmockaProgram(pytest.File):
    def collect(self):
        program = program_for(self.path)
        # A program that is missing, or lists nothing, must fail and not vanish from the count.
        cases = list_cases(program) if program.exists() else []
        for name in cases or ["main"]:
            yield CmockaCase.from_parent(self, name=name)


class CmockaCase(pytest.Item):
    def runtest(self):
        program = program_for(self.path)
        if not program.exists():
            pytest.fail(f"{program} is not built: run `make c-tests`", pytrace=False)
        environment = {**os.environ, "BACKDRAFT_TEST_CASE": self.name}
        log = scratch_dir() / "output"
        with open(log, "w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            with Background(program, env=environment, cwd=ROOT, **streams) as case:
                status = case.wait()
        judge(self, status, log.read_text(errors="replace"))

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}::{self.name}"
