"""Runs live tests again elsewhere: in a guest, or with a fallback forced.

A second pytest runs them all at once, and each outcome then becomes that of a test here.
"""

import json
import os
import sys

import pytest

from .build import BUILD, ROOT, scratch_dir


def kernel_tests(quick=False):
    """The ids in tests/live/kernel-tests.txt, or only those that it marks as quick."""
    lines = (ROOT / "tests/live/kernel-tests.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return [row[0] for row in rows if not quick or "quick" in row[1:]]


def is_quick():
    """Whether only CI's subset is wanted. The longer make targets clear this."""
    return os.environ.get("BACKDRAFT_THOROUGH") != "1"


class NestedRun:
    """`command` runs those values of `live_test` that the session has selected in this module.

    Keywords choose among the values of other parameters.
    """

    def __init__(self, request, timeout, **parameters):
        items = [item for item in request.session.items if item.path == request.path]
        calls = [item.callspec.params for item in items if hasattr(item, "callspec")]
        calls = [call for call in calls if parameters.items() <= call.items()]
        tests = dict.fromkeys(
            f"tests/live/{call['live_test']}" for call in calls if "live_test" in call
        )
        self._results = scratch_dir() / "results"
        self.command = [
            "env",
            f"BACKDRAFT_TEST_OUTCOMES={self._results}",
            f"BACKDRAFT_BUILD={BUILD}",
        ]
        self.command += [f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-B", "-m", "pytest", "-q"]
        self.command += ["-p", "outcomes_plugin", f"--timeout={timeout}", *tests]
        self.output = ""

    def judge(self, test):
        """Passes, fails or skips as the last try of `test` did, or that of any of its variants."""
        lines = self._results.read_text().splitlines() if self._results.exists() else []
        rows = [(row["id"].removeprefix("tests/live/"), row) for row in map(json.loads, lines)]
        reports = [row for name, row in rows if test in (name, name.partition("[")[0])]
        for report in reports:
            if report["outcome"] == "failed":
                pytest.fail(report["text"], pytrace=False)
            if report["outcome"] == "skipped":
                pytest.skip(report["text"])
            if report["outcome"] == "rerun":
                print(f"failed at first:\n{report['text']}")
        assert any(report["when"] == "call" for report in reports), f"not run\n{self.output}"
