"""The live tests themselves, on each kernel. tests/live/kernel-tests.txt chooses them."""

import pytest

from harness import ROOT
from harness.nested import NestedRun, is_quick, kernel_tests

TIMEOUT = 3 * 3600


@pytest.fixture(scope="module")
def nested(request, shared_guest, kernel):
    run = NestedRun(request, timeout=600, kernel=kernel)
    before = shared_guest.console()
    result = shared_guest.run(*run.command, cwd=ROOT, check=False, timeout=TIMEOUT)
    shared_guest.assert_no_warning_since(before)
    run.output = result.stdout + result.stderr
    return run


@pytest.mark.timeout(TIMEOUT)
@pytest.mark.skipif(is_quick(), reason="takes minutes for each kernel: run `make test-vm`")
@pytest.mark.parametrize("live_test", kernel_tests())
def test_live(nested, live_test):
    nested.judge(live_test)
