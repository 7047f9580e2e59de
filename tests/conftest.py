"""Plugs the harness into pytest: C tests, the tiers, a clean environment and the last line."""

import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, ROOT, SANITIZED, needs_root  # noqa: E402
from harness.cmocka import CmockaProgram  # noqa: E402

pytest_plugins = ["retry_plugin", "strict_plugin"]


def pytest_configure():
    # Ended by `timeout` or CI, a run must still stop its guests and background processes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A run in the background inherits these as ignored, and so would the programs that it signals.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)
    # Either would change what backdraft does: whom it runs a command as, and where names are from.
    for name in list(os.environ):
        if name.startswith("SUDO_") or name == "DEBUGINFOD_URLS":
            del os.environ[name]
    os.environ["BACKDRAFT_BUILD"] = str(BUILD)
    os.environ["BACKDRAFT_ASSERTIONS"] = "1"
    # The runtimes that tests profile, such as node18, must not take the place of the system's.
    profiled = "*[0-9]*/bin", "*-*/bin"
    programs = (path for path in ROOT.glob(".tools/*/bin") if not any(map(path.match, profiled)))
    tools = [*programs, ROOT / ".tools/npm/node_modules/.bin"]
    os.environ["PATH"] = ":".join([*map(str, tools), os.environ["PATH"], "/usr/sbin", "/sbin"])


def pytest_collect_file(file_path, parent):
    if file_path.match("test_*.c") and file_path.parent.name in ("unit", "live"):
        return CmockaProgram.from_parent(parent, path=file_path)
    return None


def is_live(item):
    return ROOT / "tests" / "live" in item.path.parents


def first_variants(items):
    """The variants of a live test differ in what is profiled more than in the code that runs."""
    seen = set()
    for item in items:
        function = item.path, getattr(item, "originalname", item.name)
        if not (is_live(item) and function in seen):
            yield item
        seen.add(function)


def is_for_longer_run(item):
    """Unless `-k` chooses, Firefox runs only the main tests, and none under the sanitizers."""
    is_main = item.get_closest_marker("in_firefox") and not SANITIZED
    return "[firefox" in item.name and not is_main


def pytest_collection_modifyitems(config, items):
    if not config.option.keyword:
        items[:] = [item for item in items if not is_for_longer_run(item)]
    if SANITIZED and not config.option.keyword:
        items[:] = first_variants(items)
    for item in items:
        if is_live(item):
            item.add_marker(needs_root)
        if SANITIZED and item.get_closest_marker("unsanitized"):
            item.add_marker(pytest.mark.skip(reason="runs only in the build without sanitizers"))


@pytest.fixture
def figure(request):
    """Takes a line that tells of a measurement, to be printed at the end of the run."""
    return lambda text: request.node.user_properties.append(("figure", text))


def pytest_terminal_summary(terminalreporter):
    for outcome in "passed", "failed":
        for report in terminalreporter.stats.get(outcome, ()):
            figures = [
                text for key, text in getattr(report, "user_properties", ()) if key == "figure"
            ]
            if figures:
                terminalreporter.write_line("\n    ".join([report.nodeid, *figures]))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    is_worker = hasattr(config, "workerinput")
    if reporter and reporter.stats and not config.option.collectonly and not is_worker:

        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

        reporter.write_line(
            f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed, "
            f"{count('skipped', 'xfailed')} skipped"
        )
