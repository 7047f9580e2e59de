"""The scripts behind `make test` and `make deps`."""

import os
import subprocess

import pytest

from harness import ROOT

STAGES = """
good:
\t@echo '3 passed, 0 failed, 1 skipped'
bad:
\t@echo '2 passed, 4 failed, 0 skipped'; false
broken:
\t@false
"""


@pytest.mark.parametrize(
    "stages, last_line, status",
    [
        ("good", "3 passed, 0 failed, 1 skipped", 0),
        ("bad good", "5 passed, 4 failed, 1 skipped", 1),
        ("broken good", "3 passed, 1 failed, 1 skipped", 1),
        ("idle:good", "3 passed, 0 failed, 1 skipped", 0),
        ("idle:broken idle:bad good", "5 passed, 5 failed, 1 skipped", 1),
    ],
)
def test_a_failing_stage_hides_no_other_and_the_counts_add_up(tmp_path, stages, last_line, status):
    (tmp_path / "Makefile").write_text(STAGES)
    command = [ROOT / "scripts/run-tests", *stages.split()]
    environment = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.stdout.splitlines()[-1], result.returncode) == (last_line, status)


def test_a_bpftool_that_does_not_run_is_passed_over(tmp_path):
    wrapper = tmp_path / "bpftool"
    wrapper.write_text("#!/bin/sh\necho 'WARNING: bpftool not found for kernel' >&2\nexit 2\n")
    wrapper.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    found = subprocess.check_output([ROOT / "scripts/find-bpftool"], env=environment, text=True)
    assert subprocess.check_output([found.strip(), "version"]).strip()


@pytest.mark.parametrize(
    "path",
    [ROOT / "scripts/build-packages.txt", *sorted(ROOT.glob("tests/deps/*.txt"))],
    ids=lambda path: path.name,
)
def test_each_package_has_a_name_or_a_dash_for_debian_and_fedora(path):
    lines = (line.split("#")[0].split() for line in path.read_text().splitlines())
    assert [words for words in lines if len(words) not in (0, 2, 3)] == []
