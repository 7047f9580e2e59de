"""What comes of the packages, and of a clone and `make install`, away from the checkout."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from harness import MAIN, ROOT, Stacks, compile_workload, require, scratch_dir
from harness.shipping import packages, run

pytestmark = [pytest.mark.packaging, pytest.mark.unsanitized, pytest.mark.timeout(900)]

USE = """
    backdraft record -o flames.svg -o flames.html -- ./split 300
    cc "$prefix/share/doc/backdraft/examples/embed.c" $(pkg-config --cflags --libs backdraft)
    ldd a.out > libraries
    ./split 600000 >/dev/null & trap "kill $!" EXIT
    ./a.out -d 2 -p $! > embedded.folded
    ls "$prefix"/share/man/man1/backdraft-record.1*
"""


def in_scratch_root(directory, script):
    require("unshare", "chroot", "pkg-config")
    shutil.copy(compile_workload("split.c"), directory)
    helper = ROOT / "tests/harness/scratch-root.sh"
    argv = ["unshare", "--mount", "bash", helper, ROOT, directory, script]
    result = subprocess.run(argv, capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip(f"cannot lay an overlay over the root file system: {result.stderr}")
    assert result.returncode == 0, result.stdout + result.stderr


def check_use(directory):
    assert "sixty" in "".join(ElementTree.parse(directory / "flames.svg").getroot().itertext())
    assert (directory / "flames.html").read_text().lower().startswith("<!doctype html")
    assert "libbackdraft.so.1 => /" in (directory / "libraries").read_text()
    stacks = Stacks.parse((directory / "embedded.folded").read_text()).within("sixty")
    assert stacks.total > 0 and stacks.share_ending(*MAIN, "sixty") >= 0.9


def test_from_the_packages():
    directory = scratch_dir()
    for package in packages().values():
        shutil.copy(package, directory)
    script = f"""
        rm -f /var/lib/man-db/auto-update
        dpkg --force-unsafe-io -i *.deb
        [ -z "$(dpkg --verify {" ".join(packages())})" ]
        backdraft agent --config /etc/backdraft/agent.conf --check
        prefix=/usr
        {USE}
        dpkg --purge {" ".join(packages())}
        [ ! -e /usr/bin/backdraft -a ! -e /etc/backdraft -a ! -e /usr/share/doc/backdraft ]
    """
    in_scratch_root(directory, script)
    check_use(directory)


def test_from_a_clone_built_without_optimization():
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("the sources are not a git repository")
    directory = scratch_dir()
    (directory / "gitconfig").write_text("[safe]\ndirectory = *\n")
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": str(directory / "gitconfig")}
    run("git", "clone", "--depth=1", ROOT.as_uri(), directory / "clone", env=environment)
    script = f"""
        make -C clone -j$(nproc) CFLAGS=-O0 install
        rm -r clone
        prefix=/usr/local
        {USE}
    """
    in_scratch_root(directory, script)
    check_use(directory)
