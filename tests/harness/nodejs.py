"""The builds of Node that are tested, and the frames of tests/workloads/node/scenes.js."""

import pytest

import shutil

from .build import WORKLOADS, require
from .languages import installed, versions
from .stacks import MAIN

CONDA = ["18", "20", "22", "24", "26"]
SCENES = WORKLOADS / "node/scenes.js"
WALKED = ["--allow-natives-syntax", "--sparkplug", WORKLOADS / "node/walked.js"]


def nodejs(build):
    """`build` is "system" or a major version, and then any flags."""
    version, *flags = build.split()
    if version == "system":
        require("node")
        return [shutil.which("node"), *flags]
    return [installed(f"node{version}", "bin/node"), *flags]


def builds(*usual, also=()):
    others = [build for build in ("system", *CONDA, *also) if build not in usual]
    return pytest.mark.parametrize("build", versions(usual, others))


def js(name, file="scenes.js"):
    return f"{name} ({file})_[j]"


def under_main(*names):
    """The pattern of a stack in which the script's top level has called these."""
    return (*MAIN[:-1], ..., "node::Start", ..., js("(anonymous:1)"), *map(js, names))
