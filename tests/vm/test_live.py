"""The live tests themselves, on each kernel. tests/live/kernel-tests.txt chooses them."""

import pytest

from harness import ROOT
from harness.guest import SteadyGuest
from harness.nested import NestedRun, is_quick, kernel_tests

TIMEOUT = 3 * 3600


@pytest.fixture(scope="module")
def nested(request, kernel):
    run = NestedRun(request, timeout=600, kernel=kernel)
    with SteadyGuest(kernel) as guest:
        guest.run("true")
        before = guest.console()
        result = guest.run(*run.command, cwd=ROOT, check=False, timeout=TIMEOUT)
        guest.assert_no_warning_since(before)
    run.output = result.stdout + result.stderr
    return run


@pytest.mark.timeout(TIMEOUT)
@pytest.mark.skipif(is_quick(), reason="takes minutes for each kernel: run `make test-vm`")
@pytest.mark.parametrize("live_test", kernel_tests())
def test_live(nested, live_test):
    nested.judge(live_test)
