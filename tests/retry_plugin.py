"""A pytest plugin: a test marked `statistical` gets a second try if chance may have failed it."""

import pytest
from _pytest.runner import runtestprotocol

from harness import faults


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    report.is_assertion = bool(call.excinfo and call.excinfo.errisinstance(AssertionError))


def may_be_chance(reports):
    failures = [report for report in reports if report.failed]
    return (
        [(report.when, report.is_assertion) for report in failures] == [("call", True)]
        and not faults.seen
        and not faults.SANITIZER_REPORT.search(failures[0].longreprtext + failures[0].capstderr)
    )


def pytest_runtest_protocol(item, nextitem):
    faults.seen.clear()
    # The best of two would flatter a measurement.
    if not item.get_closest_marker("statistical") or "figure" in item.fixturenames:
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    if may_be_chance(reports):
        (first,) = (report for report in reports if report.failed)
        first.outcome = "rerun"
        reports = [first, *runtestprotocol(item, nextitem=nextitem, log=False)]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_report_teststatus(report):
    return ("rerun", "R", "RERUN") if report.outcome == "rerun" else None


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("rerun", ()):
        terminalreporter.write_sep("!", f"failed at first: {report.nodeid}", yellow=True)
        terminalreporter.write_line(report.longreprtext)
