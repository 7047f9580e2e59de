"""A pytest plugin that fails tests which would otherwise pass or skip without anyone's noticing."""

import functools
import os
import re

import pytest

from harness import SANITIZED, faults, scratch_dir

# The reasons that harness.lacks() and its like, and pytest.importorskip(), give for a skip.
MISSING_TOOL = re.compile(r"make test-deps|could not import")


@functools.cache
def report_directory():
    return scratch_dir()


def pytest_configure():
    # In a file, a report is found even if no test reads the program's standard error or status.
    if SANITIZED:
        options = os.environ.get("ASAN_OPTIONS", "")
        os.environ["ASAN_OPTIONS"] = f"{options}:log_path={report_directory()}/report"
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1:abort_on_error=1")


def take_sanitizer_reports():
    texts = []
    for path in report_directory().iterdir() if SANITIZED else ():
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    return [text for text in texts if "ERROR: " in text or "runtime error:" in text]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if texts := take_sanitizer_reports():
        faults.seen += texts
        report.outcome, report.longrepr = "failed", "\n".join([report.longreprtext, *texts])
    fail_if_a_tool_is_missing(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_a_tool_is_missing((yield).get_result())


def fail_if_a_tool_is_missing(report):
    if os.environ.get("CI") and report.skipped and MISSING_TOOL.search(report.longreprtext):
        report.outcome, report.longrepr = "failed", f"CI must have every tool: {report.longrepr[2]}"
