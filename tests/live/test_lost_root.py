"""A process in another mount namespace that is gone before its root could be opened."""

import shutil
import signal
import subprocess

import pytest

from harness import Background, Cgroup, Recorder, compile_workload, require, scratch_dir
from harness.mounts import SOURCES


@pytest.mark.parametrize("source", SOURCES)
def test_its_debug_link_is_not_followed_on_the_host(source):
    require("objcopy", "unshare")
    program = scratch_dir() / "split"
    debug = program.with_suffix(".debug")
    shutil.copy(compile_workload("split.c", flags=["-g"]), debug)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", debug, program], check=True)

    def names(*wrapper):
        with Cgroup(2) as cgroup, Recorder(
            "--cgroup", cgroup.path, "-F", 997, prefix=SOURCES[source]
        ) as recorder:
            shutil.copy(debug, recorder.directory)
            recorder.wait_until_sampling()
            recorder.signal(signal.SIGSTOP)
            with Background(*cgroup.wrap("env", *wrapper, program, 100)) as job:
                assert job.wait() == 0
            recorder.signal(signal.SIGCONT)
            stacks = recorder.stop().stacks.thread("split")
        assert stacks.share_whole() > 0.9
        return stacks.names()

    assert "sixty" in names()
    assert "sixty" not in names("unshare", "--mount")
