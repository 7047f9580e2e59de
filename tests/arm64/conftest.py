"""One guest for each kernel serves all of these tests."""

import pytest

from harness.arm64 import Arm64Guest
from harness.guest import kernels


@pytest.fixture(scope="session", params=kernels())
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def guest(kernel):
    with Arm64Guest(kernel) as guest:
        yield guest
        guest.assert_no_warning_since("")
