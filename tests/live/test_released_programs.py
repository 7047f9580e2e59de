"""Programs that were built for a released library, run with today's."""

import os
import re
import subprocess

import pytest

from harness import ROOT, Background, compile_workload, require, scratch_dir
from harness.library import build, environment, output_of

pytestmark = pytest.mark.unsanitized


def released_files(commit, *paths):
    """A directory with those files of the commit."""
    require("git")
    directory = scratch_dir()
    (directory / "gitconfig").write_text("[safe]\ndirectory = *\n")
    settings = {**os.environ, "GIT_CONFIG_GLOBAL": str(directory / "gitconfig")}
    for path in paths:
        command = ["git", "-C", ROOT, "show", f"{commit}:{path}"]
        shown = subprocess.run(command, capture_output=True, env=settings)
        if shown.returncode:
            pytest.skip(f"the sources have no git history that reaches {commit}")
        (directory / os.path.basename(path)).write_bytes(shown.stdout)
    return directory


def stub_library(directory):
    """A program takes only the soname and the symbols' versions from the library that it links."""
    script, source = directory / "backdraft.map", directory / "libbackdraft.c"
    names = re.findall(r"(?m)^\t(bd_\w+);", script.read_text())
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in names))
    return build(source, "-shared", f"-Wl,-soname,libbackdraft.so.1,--version-script,{script}")


@pytest.mark.parametrize("commit", ["8828dee", "181b958"])
def test_the_released_example_runs(commit):
    files = "examples/embed.c", "user/include/backdraft.h", "user/include/backdraft.map"
    then = released_files(commit, *files)
    program = build(then / "embed.c", f"-I{then}", stub_library(then))
    assert "BACKDRAFT_1.0" in output_of("readelf", "--version-info", program)
    with Background(compile_workload("split.c"), 60_000) as busy:
        options = {"env": environment(), "stderr": subprocess.DEVNULL}
        with Background(program, "-i", 1, "-p", busy.pid, **options) as embed:
            line = next(line for line in embed.process.stdout if ";sixty" in line)
            embed.process.terminate()
            embed.process.stdout.read()
            assert embed.wait() == 0
    assert re.search(r";split;_start;.*;main;sixty\b.* \d+$", line), line
