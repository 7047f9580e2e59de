"""A pytest plugin that writes each outcome as a line of JSON, for harness.nested to read."""

import json
import os


def pytest_runtest_logreport(report):
    text = report.longrepr[2] if report.skipped else report.longreprtext
    row = {"id": report.nodeid, "when": report.when, "outcome": report.outcome, "text": text}
    with open(os.environ["BACKDRAFT_TEST_OUTCOMES"], "a") as outcomes:
        print(json.dumps(row), file=outcomes)
