"""How mappings are seen depends on the kernel, so each case of the live test runs here too."""

import pytest

from harness import ROOT
from harness.cmocka import judge, list_cases, program_for

PROGRAM = program_for(ROOT / "tests/live/test_mappings.c")


@pytest.mark.parametrize("case", list_cases(PROGRAM) if PROGRAM.exists() else ["main"])
def test_mappings(request, guest, case):
    result = guest.run(PROGRAM, env={"BACKDRAFT_TEST_CASE": case}, cwd=ROOT, check=False)
    judge(request.node, result.returncode, result.stdout + result.stderr)
