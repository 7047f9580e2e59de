"""A hard life for the profiler: low limits, a shifted clock, rivals, and files that hang.

What would change the whole machine is in tests/vm/test_faults.py.
"""

import contextlib
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import MAIN, Background, Cgroup, Recorder, compile_workload, record, require, wait_for
from harness.fallbacks import BPF_BACKEND
from harness.puppet import SPIN, assert_none_misnamed, assert_true, program, puppet
from harness.slow_files import slow_file_system

BACKENDS = pytest.mark.parametrize("backend", ["bpf", "perf"])
MIB = 1 << 20


def split(milliseconds=300):
    return ["--", compile_workload("split.c"), milliseconds]


def assert_refused(run, cure):
    """One line that gives the cure, and a command that never ran."""
    errors = [line for line in run.stderr.splitlines() if "error" in line] or [run.stderr]
    assert (run.status, run.stdout, run.stacks) == (125, "", None), run.stderr
    assert len(errors) == 1 and cure in errors[0], run.stderr


def may_lock(size):
    return ["prlimit", f"--memlock={size}", "setpriv", "--bounding-set=-ipc_lock"]


def test_little_locked_memory_gives_smaller_rings_and_a_notice():
    # Each CPU's twins would take 16 MiB at this rate.
    limit = min(4 * MIB * os.cpu_count(), resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**63)
    if limit < MIB // 2 * os.cpu_count():
        pytest.skip("the hard limit on locked memory is below 512 KiB for each CPU")
    run = record("-F", 3000, *split(), prefix=may_lock(limit))
    assert run.stats["collector"]["backend"] == BPF_BACKEND
    assert run.stderr.count("locked memory is short") == 1 and "ulimit -l" in run.stderr
    run.stacks.assert_true_stack(*MAIN, "sixty")


@BACKENDS
def test_a_hidden_list_of_cpus_is_refused_in_our_words_alone(backend):
    hide = 'mount -t tmpfs none /sys/devices/system/cpu && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", hide, "sh"]
    run = record("--backend", backend, *split(), prefix=prefix, check=False)
    assert_refused(run, "mount sysfs")
    assert "libbpf" not in run.stderr


def test_a_chosen_buffer_size_that_cannot_be_locked_is_refused():
    run = record("--buffer-size", "256M", *split(), prefix=may_lock(0), check=False)
    assert_refused(run, "ulimit -l")


@pytest.mark.statistical
@pytest.mark.unsanitized
@BACKENDS
def test_any_limit_on_descriptors_gives_a_refusal_or_true_stacks(backend):
    limit, started = 4, 0
    while started < 3:
        limit += max(2, limit // 6)
        prefix = ["prlimit", f"--nofile={limit}"]
        run = record("--backend", backend, "--", *puppet("spin 100"), prefix=prefix, check=False)
        if run.status:
            assert_refused(run, "ulimit -n")
            continue
        started += 1
        spinning = run.check().stacks.thread("alpha")
        assert_none_misnamed(run.stacks)
        assert spinning.total
        if spinning.share_exactly(*SPIN, "spin", "alpha") < 0.8:
            assert "open files" in run.stderr, (limit, spinning, run.stderr)
    assert_true(run.stacks, "alpha", *SPIN, share=0.8)


@contextlib.contextmanager
def memory_limit(size):
    is_v1 = re.search(r"^\d+:[^:]*\bmemory\b", Path("/proc/self/cgroup").read_text(), re.M)
    with Cgroup(1 if is_v1 else 2, "memory") as cgroup:
        file = cgroup.path / ("memory.limit_in_bytes" if is_v1 else "memory.max")
        if not file.exists():
            pytest.skip("the memory controller is not delegated to this cgroup's children")
        file.write_text(str(size))
        yield cgroup


@pytest.mark.unsanitized
def test_a_cgroup_with_too_little_memory_is_refused():
    with memory_limit(12 * MIB) as cgroup:
        assert_refused(record(*split(), prefix=cgroup.wrap(), check=False), "cgroup's memory")


@pytest.mark.unsanitized
def test_a_cgroup_with_little_memory_gives_smaller_rings_and_a_notice():
    with memory_limit((80 + os.cpu_count()) * MIB) as cgroup:
        run = record("-F", 3000, "--last", "1m", *split(), prefix=cgroup.wrap())
    assert run.stderr.count("cgroup's memory") == 2
    assert run.stats["window"]["limit_bytes"] < 80 * MIB + os.cpu_count() * MIB
    assert run.stats["collector"]["ring_bytes"] < 16 * MIB * os.cpu_count()
    run.stacks.assert_true_stack(*MAIN, "sixty")


@pytest.mark.parametrize(
    "backend, fork, shift",
    [("bpf", ["--fork"], -10), ("perf", ["--fork"], 10**6), ("bpf", [], 99)],
)
def test_a_time_namespace_shifts_nothing(backend, fork, shift):
    prefix = ["unshare", "--time", *fork, f"--monotonic={shift}", "--boottime=5000"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs time namespaces")
    # A window keeps only the samples whose times it finds to be recent.
    run = record("--backend", backend, "--last", "8s", "--", *puppet("spin 300"), prefix=prefix)
    assert_true(run.stacks, "alpha", *SPIN)
    assert run.stacks.total == run.stats["samples"]["delivered"]


@pytest.mark.statistical
def test_perf_and_other_backdrafts_sample_the_same_process(tmp_path):
    require("perf")
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(Background(*puppet("say ready listen spin 500")))
        target.expect("ready")
        ours = [
            stack.enter_context(Recorder("--backend", backend, "-F", 997, "-p", target.pid))
            for backend in ("bpf", "bpf", "perf")
        ]
        # perf starts its command once it has attached.
        argv = "perf", "record", "-qNB", "-e", "cpu-clock", "-F", 997, "-o", tmp_path / "perf.data"
        cue = "sh", "-c", "echo attached; read _ || true"
        perf = stack.enter_context(Background(*argv, "-p", target.pid, "--", *cue))
        perf.expect("attached")
        for recorder in ours:
            recorder.wait_for_output("Recording", "stderr")
        target.send()
        runs = [recorder.finish() for recorder in ours]
        perf.process.stdin.close()
        perf.wait()
    for run in runs:
        assert_true(run.stacks, "alpha", *SPIN, samples=400)
        assert run.stacks.total <= 600 and run.stats["samples"]["dropped"] == 0
    script = ["perf", "script", "-i", tmp_path / "perf.data", "-F", "comm"]
    assert subprocess.check_output(script, text=True).count("alpha") >= 400


@pytest.mark.unsanitized
@BACKENDS
def test_a_file_system_that_never_answers_does_not_keep_the_outputs_back(backend):
    with slow_file_system() as (server, directory, enter):
        argv = puppet(f"load {directory}/0 spin 200 exec [ {program('omega')} spin 200 ]")
        with Recorder("--backend", backend, "--", *enter, *argv) as recorder:
            try:
                server.expect("stalled")
                wait_for((recorder.directory / "stats.json").exists, "the outputs", 60)
            finally:
                # The kernel lets no process end while one of its threads waits for FUSE.
                server.signal(signal.SIGKILL)
            run = recorder.finish()
    assert_none_misnamed(run.stacks)
    assert run.stacks.thread("gamma").total >= 100
    assert run.stacks.thread("gamma").share_whole() == 0
    assert run.stats["stacks"]["cut_by"]["slow_file"] >= 100
    assert_true(run.stacks, "omega", *SPIN)
