"""What is shipped: installations, packages, and the privileges that the documentation promises."""

import functools
import os
import re
import shutil
import subprocess

import pytest

from .build import BUILD, ROOT, SANITIZED, require, scratch_dir

PACKAGING = ROOT / "packaging"
# Without their CAP_, from the table that people read.
CAPABILITIES = re.findall(r"^\| `CAP_(\w+)` \|", (ROOT / "docs/fleet.md").read_text(), re.M)


def holding(capabilities):
    """What to put before a command, to run it as nobody with just these capabilities."""
    listed = "".join(f",+{name.lower()}" for name in capabilities)
    ids = "--reuid=65534", "--regid=65534", "--clear-groups"
    sets = (f"--{kind}=-all{listed}" for kind in ("bounding-set", "inh-caps", "ambient-caps"))
    return ["setpriv", *ids, *sets]


def run(*argv, **options):
    """The output of a command that must succeed."""
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*args, directory=ROOT):
    """On the build under test, or on the default one of another `directory`."""
    if SANITIZED:
        pytest.skip("what is shipped has no sanitizers")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    build = [f"O={os.environ['BACKDRAFT_BUILD'].removeprefix(f'{ROOT}/')}"] * (directory == ROOT)
    return run("make", f"-j{os.cpu_count()}", *build, *args, cwd=directory, env=environment)


@functools.cache
def packages():
    """`make deb`'s files, by the names of their packages."""
    require("dpkg-deb", "dpkg-shlibdeps")
    make("deb")
    copies = shutil.copytree(BUILD / "deb", scratch_dir() / "deb")
    return {path.name.split("_")[0]: path for path in copies.iterdir()}


def daemon_set():
    import yaml

    documents = yaml.safe_load_all((PACKAGING / "kubernetes/daemonset.yaml").read_text())
    return next(document for document in documents if document["kind"] == "DaemonSet")
