"""One guest for each kernel serves the whole tier, so a test must undo what it changes there."""

import shutil
import tempfile
from pathlib import Path

import pytest

from harness.build import run_dir
from harness.guest import Guest, kernels

LARGEST_KEPT = 16 << 20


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


def keep(directories):
    """Copies scratch directories to a new one that outlasts the run."""

    def copy_if_small(source, destination):
        if Path(source).is_file() and Path(source).stat().st_size <= LARGEST_KEPT:
            shutil.copy2(source, destination)

    kept = Path(tempfile.mkdtemp(prefix="backdraft-failed-"))
    for path in directories:
        shutil.copytree(path, kept / path.name, symlinks=True, copy_function=copy_if_small)
    return kept


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """A failure in a guest may never come again, so its jobs, recordings and console are kept."""
    before = set(run_dir().iterdir())
    failure = (yield).excinfo
    if not failure or failure[0] is pytest.skip.Exception:
        return
    kept = keep(set(run_dir().iterdir()) - before)
    item.add_report_section("call", "files", str(kept))
    for guest in {value for value in item.funcargs.values() if isinstance(value, Guest)}:
        (kept / "console").write_text(guest.console())
        item.add_report_section("call", "console", guest.last_words())
