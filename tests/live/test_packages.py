"""`make install`, `make uninstall` and `make deb`, judged by the distribution's own tools.

These need no privileges, but write to the build directory, which the unit tests' user cannot.
"""

import re
import subprocess

import pytest

from harness import require, scratch_dir
from harness.shipping import CAPABILITIES, make, packages, run

pytestmark = [pytest.mark.unsanitized, pytest.mark.timeout(600)]


def files_under(top):
    return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


def test_uninstall_removes_all_but_changed_settings():
    top = scratch_dir() / "with space"
    places = f"DESTDIR={top}", "PREFIX=/opt/p"
    make("install", *places)
    assert files_under(top / "opt/p") >= {
        "bin/backdraft",
        "include/backdraft.h",
        "lib/libbackdraft.so",
        "lib/systemd/system/backdraft.service",
        "share/bash-completion/completions/backdraft",
        "share/zsh/site-functions/_backdraft",
        "share/man/man1/backdraft-list-events.1",
        "share/doc/backdraft/CHANGELOG.md",
        "share/doc/backdraft/docs/install.md",
    }
    make("uninstall", *places)
    assert files_under(top) == set()

    make("install-command", *places)
    settings = top / "opt/p/etc/backdraft/agent.conf"
    settings.write_text("window = 1m\n")
    make("install-command", *places)
    make("uninstall", *places)
    assert files_under(top) == {"opt/p/etc/backdraft/agent.conf"}
    assert settings.read_text() == "window = 1m\n"


@pytest.mark.packaging
def test_the_packages_are_clean_under_lintian():
    require("lintian")
    assert sorted(packages()) == ["backdraft", "libbackdraft-dev", "libbackdraft1"]
    assert run("lintian", "--allow-root", "--fail-on", "error,warning", *packages().values()) == ""


def test_the_unit_is_valid_and_confined(figure):
    require("systemd-analyze")
    prefix = scratch_dir()
    make("install-command", f"PREFIX={prefix}")
    unit = prefix / "lib/systemd/system/backdraft.service"
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    assert "backdraft" not in subprocess.run(verify, capture_output=True, text=True).stderr
    for key in "AmbientCapabilities", "CapabilityBoundingSet":
        lines = re.findall(rf"^{key}=(.*)", unit.read_text(), re.M)
        assert re.findall(r"CAP_(\w+)", " ".join(lines)) == CAPABILITIES
    report = run("systemd-analyze", "security", "--offline=yes", "--threshold=40", unit)
    figure(re.search(r"Overall exposure.*: [\d.]+ \w+", report)[0])
