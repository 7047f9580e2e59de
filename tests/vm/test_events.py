"""Events that need a kernel of their own: kprobes, throttling, and an idle machine."""

import json
import re

import pytest
from harness import BACKDRAFT, MAIN, Stacks, compile_workload, scratch_dir
from harness.browser import Browser
from harness.events import GETPPID, hits, ledgers, of_event
from harness.viewer import open_viewer

KPROBE = "kprobe:__x64_sys_getppid"


def test_each_kind_of_probe_counts_every_hit_under_its_true_stack(guest):
    uprobe = f"uprobe:{hits()}:probed"
    run = guest.record("-e", KPROBE, "-e", uprobe, "-e", GETPPID, "--", hits(), 20)
    taken = {name: ledger["taken"] for name, ledger in ledgers(run).items()}
    assert taken == {KPROBE: 40, uprobe: 20, GETPPID: 40}
    assert of_event(run, uprobe).share_exactly(*MAIN, "calling", "probed") == 1
    for event in KPROBE, GETPPID:
        assert of_event(run, event).share_exactly(*MAIN, "asking", ...) == 1
    for stack in of_event(run, KPROBE):
        assert re.fullmatch(r"(__do|__x64)_sys_getppid_\[k\]", stack.kernel[-1]), stack
        assert "do_syscall_64_[k]" in stack.kernel


def test_a_kprobe_that_cannot_be_placed_says_why(guest):
    def complaint(event):
        run = guest.record("-e", event, "--", "true", check=False)
        assert run.status == 125
        return run.stderr

    assert "did you mean 'vfs_read'?" in complaint("kprobe:vfs_raed")
    assert "not every function can be probed" in complaint("kprobe:do_int3")


def test_probes_defined_in_a_mounted_tracefs_are_events_too(guest):
    before = f"""
        mount -t tracefs none /sys/kernel/tracing
        echo 'p:mine/asked __x64_sys_getppid' >/sys/kernel/tracing/kprobe_events
        trap 'echo >/sys/kernel/tracing/kprobe_events; umount /sys/kernel/tracing' EXIT
        {BACKDRAFT} list events probe mine
    """
    run = guest.record("-e", "mine:asked", "--", hits(), 5, before=before)
    assert "kprobe:SYMBOL" in run.stdout and "mine:asked" in run.stdout
    assert run.stacks.within("asking").total == run.stacks.total == 10


@pytest.mark.statistical
@pytest.mark.timeout(300)
def test_throttled_time_is_told_of_the_event_that_was_held_back(guest):
    limit = "kernel.perf_event_max_sample_rate"
    # That allows one sample in each tick of 4 ms, and the clock asks for four.
    before = f"""
        trap "sysctl -qw {limit}=$(sysctl -n {limit})" EXIT
        sysctl -qw {limit}=250
    """
    page = scratch_dir() / "throttled.html"
    events = "-e", GETPPID, "-e", "cpu-clock/period=1000000,name=clock/"
    run = guest.record(*events, "-o", page, "--", hits(), 5, 1000, before=before)
    assert "the kernel allows 250 Hz" in run.stderr
    quiet, clock = run.stats["events"]
    assert quiet["throttled_ns"] == 0 and quiet["samples"]["taken"] == 10
    assert 0.2e9 < clock["throttled_ns"] <= 2 * run.stats["duration_seconds"] * 1e9
    assert of_event(run, "clock").within("spinning").total < 700
    summary = " ".join(run.stderr.split())
    assert summary.count("held sampling back") == 1
    assert re.search(r"of clock, none lost the kernel held sampling back for [\d.]+ m?s", summary)

    with Browser() as browser, open_viewer(browser, page) as viewer:
        assert viewer.each("#event option", "e.textContent") == [GETPPID, "clock (with loss)"]
        viewer.choose("#event", "clock")
        assert re.search(r"throttled for [\d.]+\sm?s", viewer.text("body"))


@pytest.mark.timeout(900)
def test_the_idle_modes_differ_under_softirq_load(guest, figure):
    # Packets sent on CPU 0 are received on CPU 1, which has nothing else to do.
    steering = "/sys/class/net/lo/queues/rx-0/rps_cpus"
    before = f"""
        busybox ip link set lo mtu 1500 up
        echo 2 >{steering}
        trap 'echo 0 >{steering}; busybox ip link set lo mtu 65536' EXIT
    """

    def idle_task(*mode):
        options = "-a", "-F", 250, *mode, "--", compile_workload("events/datagrams.c"), 3
        stacks = guest.record(*options, before=before, prefix=("taskset", 1)).stacks
        assert stacks.thread("datagrams").total > 0
        return stacks.where(lambda stack: stack.thread.startswith("swapper"))

    def loop_and_softirqs(*mode):
        idle = Stacks([])
        # On a busy host, an emulated CPU takes most of its timer interrupts as it wakes.
        for _ in range(6):
            idle = Stacks([*idle, *idle_task(*mode)])
            if idle.within("net_rx_action_[k]").total >= 3:
                break
        assert idle.within("net_rx_action_[k]").total >= 3, idle
        assert idle.share(lambda stack: stack.whole and stack.kernel and not stack.user) == 1
        # The kernel's own unwinder gives up within a retpoline.
        rooted = idle.within("cpu_startup_entry_[k]")
        assert idle.total - rooted.total <= 2 + idle.total / 20, idle
        serving = rooted.where(lambda stack: re.search(r"softirq|irq_exit|sysvec", str(stack)))
        figure(f"{' '.join(mode) or 'default'}: {serving.total} of {idle.total} in interrupts")
        return rooted.total - serving.total, serving.total

    assert loop_and_softirqs("--cpu-idle", "all")[0] >= 20
    assert loop_and_softirqs()[0] == 0
    assert idle_task("--cpu-idle", "none").total == 0


def test_threads_that_end_together_make_one_exit(guest):
    crowds = compile_workload("live/crowds.c")
    result = guest.run(BACKDRAFT, "trace", "--json", "--", crowds, 100)
    events = map(json.loads, result.stdout.splitlines())
    exits = [event["pid"] for event in events if event["event"] == "exit"]
    assert len(exits) == len(set(exits)) == 101
