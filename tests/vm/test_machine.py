"""What takes or changes a whole machine: -a, kernel threads, and a kernel that hides things."""

import pytest

from harness import BACKDRAFT, MAIN, compile_workload
from harness.faults import require_invariant
from harness.guest import quote
from harness.puppet import (
    SPIN,
    assert_reused_ids_are_told_apart,
    assert_true,
    plugin,
    puppet,
    share_unknown,
    spinners,
    storm,
)

# An emulated CPU would spend much of its time in the sampler at the usual rate.
RATE = ("-F", 250)


def started(script, name):
    """Shell lines that start a puppet and wait for its first word. A line to NAME.in cues it."""
    return f"""
        mkfifo /tmp/{name}.in /tmp/{name}.out
        exec 7<>/tmp/{name}.out
        {quote(*puppet(script, name))} <>/tmp/{name}.in >&7 &
        read -r _ <&7
        trap 'rm /tmp/*.in /tmp/*.out' EXIT
    """


@pytest.mark.statistical
def test_the_whole_machine_has_processes_old_and_new(guest):
    before = started(f"load {plugin('gamma')} say ready listen spin 1000 say done", "alpha")
    newcomer = quote(*puppet("spin 1000", "omega"))
    script = f"echo >/tmp/alpha.in; {newcomer}; read -r _ </tmp/alpha.out"
    stacks = guest.record("-a", *RATE, "--", "sh", "-c", script, before=before).stacks
    assert_true(stacks, "gamma", *SPIN)
    assert_true(stacks, "omega", *SPIN)
    assert stacks.share_whole() >= 0.98, stacks.where(lambda stack: not stack.whole)


@pytest.mark.statistical
def test_no_target_means_the_whole_machine_and_leaves_idle_time_out(guest):
    before = started("say ready spin 100000", "alpha")
    stacks = guest.record("-d", 2, before=before).stacks
    assert_true(stacks, "alpha", *SPIN)
    assert stacks.thread("alpha").total <= 2.2 * 97
    assert stacks.share(lambda stack: stack.thread.startswith("swapper")) < 0.1, stacks


@pytest.mark.statistical
def test_a_kernel_thread_has_kernel_frames_only_and_is_whole(guest):
    scanner = "/sys/kernel/mm/ksm"
    before = started("hoard 64 say ready listen", "alpha")
    before += f"echo 0 >{scanner}/sleep_millisecs"
    script = f"echo 1 >{scanner}/run; sleep 1.5; echo 0 >{scanner}/run"
    stacks = guest.record("-a", *RATE, "--", "sh", "-c", script, before=before).stacks
    ksmd = stacks.thread("ksmd")
    assert ksmd.total >= 30, stacks
    assert ksmd.share(lambda stack: stack.whole and not stack.user) == 1, ksmd
    assert ksmd.share(lambda s: {"kthread_[k]", "ksm_scan_thread_[k]"} <= set(s.frames)) >= 0.95


def test_short_processes_are_whole_and_named(guest, figure):
    stacks = guest.record(*RATE, "--", *puppet(storm(200))).stacks
    spinning = stacks.thread("alpha")
    figure(f"{spinning.share_whole():.2%} of {spinning.total} samples in the library are whole")
    figure(f"{share_unknown(stacks):.2%} of all {stacks.total} samples hold an [unknown]")
    assert spinning.share_whole() >= 0.995, spinning
    # Emulated, the calls that rename the thread take a visible share of its 3 ms.
    assert_true(stacks, "alpha", *SPIN, share=0.9, samples=100)
    assert share_unknown(stacks) <= 0.001, stacks.within("[unknown]")


@pytest.mark.statistical
def test_ids_reused_across_the_machine(guest):
    # On a busy host, much of what the guest counts as CPU time passes without a timer tick.
    assert_reused_ids_are_told_apart(lambda argv: guest.record(*RATE, "--", *argv), 2500)


@pytest.mark.statistical
def test_a_stranger_that_gets_a_targets_id_is_not_sampled(guest):
    # The first spin lets the profiler start its threads, which could otherwise take the id.
    stranger = quote(*puppet("spin 300 next-id 6000 fork [ id spin 500 ] join", "omega"))
    before = f"""
        mkfifo /tmp/gone /tmp/done
        (read -r _ </tmp/gone; {stranger}; echo >/tmp/done) &
    """
    target = quote(*puppet("spin 300 next-id 6000 fork [ id spin 500 ] join"))
    script = f"{target}; echo >/tmp/gone; read -r _ </tmp/done; rm /tmp/gone /tmp/done"
    run = guest.record(*RATE, "--", "sh", "-c", script, before=before)
    assert run.stdout.split() == ["6000", "6000"]
    require_invariant("omega" not in spinners(run.stacks), run.stacks)
    assert spinners(run.stacks) == {"alpha"}


def test_without_btf_one_line_says_so_and_nothing_starts(guest):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", hide, "sh"]
    run = guest.record("--backend", "bpf", "--", "echo", "started", prefix=prefix, check=False)
    (line,) = run.stderr.splitlines()
    assert "BTF" in line and "CONFIG_DEBUG_INFO_BTF" in line
    assert (run.status, run.stdout, run.stacks) == (125, "", None)

    doctor = guest.run(*prefix, BACKDRAFT, "doctor", check=False)
    assert "perf backend" in doctor.stdout and "CONFIG_DEBUG_INFO_BTF" in doctor.stdout


@pytest.mark.statistical
def test_hidden_kernel_symbols_cost_only_the_kernels_names(guest):
    before = """
        sysctl -qw kernel.kptr_restrict=2
        trap 'sysctl -qw kernel.kptr_restrict=0' EXIT
    """
    script = f"{compile_workload('split.c')} 1000; head -c 300M /dev/zero >/dev/null"
    run = guest.record(*RATE, "--", "sh", "-c", script, before=before)
    run.stacks.assert_true_stack(*MAIN, "sixty")
    kernel_frames = {frame for stack in run.stacks for frame in stack.kernel}
    assert kernel_frames and all(frame.startswith("[") for frame in kernel_frames), kernel_frames
    assert "kptr_restrict" in run.stderr
