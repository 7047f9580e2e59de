"""One guest for each kernel serves the whole tier, so a test must undo what it changes there."""

import pytest

from harness.guest import Guest, kernels


@pytest.fixture(scope="session", params=kernels())
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def shared_guest(kernel):
    with Guest(kernel) as guest:
        yield guest


@pytest.fixture
def guest(shared_guest):
    """The guest. A test that makes its kernel warn or oops fails."""
    before = shared_guest.console()
    yield shared_guest
    shared_guest.assert_no_warning_since(before)
