"""What the Python tests share. `from harness import ...` works in every tier.

    from harness import MAIN, compile_workload, record

    def test_time_lands_in_the_hot_function():
        run = record("--", compile_workload("split.c"), 500)
        assert run.stacks.within("sixty").share_exactly(*MAIN, "sixty") >= 0.99
        assert run.stats["samples"]["dropped"] == 0

The build (harness.build)
    ROOT, BUILD, BACKDRAFT     the checkout, the build directory ($BACKDRAFT_BUILD, or build/)
                               and the command in it. SANITIZED says whether it has sanitizers.
    compile_workload(*sources, flags=, cc=, libs=, name=)
                               compiles files from tests/workloads/ with -O2 -fomit-frame-pointer,
                               once a run, to a path that any user can execute
    compile_library(...)       the same for a shared library
    scratch_dir()              a new directory that any user can write to, removed after the run
    require(*programs)         skips the test unless they are installed; in CI it fails
    lacks(tool)                the same for anything else that could be installed

Running backdraft (harness.command)
    backdraft(*args)           any subcommand; a subprocess.CompletedProcess with text streams
    record(*args, check=True)  `backdraft record -o X.folded --stats Y ARGS`; a Recording with
                               .stacks, .stats, .stdout, .stderr and .status
    Recorder(*args)            the same in the background, as a context manager, with .pid,
                               .wait_until_sampling(), .signal(), .stop() and .finish()

Stacks (harness.stacks)
    Stacks.parse(text), .total, .within(function), .thread(name), .where(predicate), .names(),
    .share_exactly(*pattern), .share_ending(*pattern), .share_whole(), .share(predicate),
    .assert_true_stack(*pattern) and .assert_never_named(*functions). Patterns see user frames
    only, since an interrupt may put kernel frames on any sample. In a pattern, `...` is any number
    of frames, and MAIN and THREAD are the frames down to main() and to a thread's function,
    however much of libc is named.

Processes (harness.process) and cgroups (harness.cgroup)
    Background(*argv)          a context manager: .pid, .expect(line), .send(line), .wait()
    wait_for(condition, what)  polls, and fails with `what`
    Cgroup(version)            a context manager: .path, .add(pid), .wrap(*argv)
    needs_root                 a mark that skips; tests/live/ has it already

Modules to import by name: harness.puppet (scripted forks, execs and libraries), harness.container
(real containers), harness.readers (each output format's real reader) and harness.languages (the
checks that every language must pass).

Workloads include "spin.h" for SPIN_MS(), which burns thread CPU time in the function that holds
it. Each case of a cmocka program is collected as a test (harness.cmocka). Every test has a
time-out (pytest.ini; @pytest.mark.timeout changes it), and runs without DEBUGINFOD_URLS and
SUDO_*. pytest.ini lists the marks. For tests in a virtual machine, see harness.guest.
"""

from .build import (
    BACKDRAFT,
    BUILD,
    ROOT,
    SANITIZED,
    WORKLOADS,
    compile_library,
    compile_workload,
    lacks,
    require,
    scratch_dir,
)
from .cgroup import Cgroup
from .command import Recorder, Recording, backdraft, record
from .process import Background, needs_root, wait_for
from .stacks import MAIN, THREAD, Frames, Stack, Stacks

__all__ = [
    "BACKDRAFT",
    "BUILD",
    "MAIN",
    "ROOT",
    "SANITIZED",
    "THREAD",
    "WORKLOADS",
    "Background",
    "Cgroup",
    "Frames",
    "Recorder",
    "Recording",
    "Stack",
    "Stacks",
    "backdraft",
    "compile_library",
    "compile_workload",
    "lacks",
    "needs_root",
    "record",
    "require",
    "scratch_dir",
    "wait_for",
]
