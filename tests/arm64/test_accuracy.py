"""Shares, short lives, waits, 32-bit programs and recordings, on arm64."""

import pytest

from harness import MAIN, Stacks, backdraft, compile_workload, scratch_dir
from harness.arm64 import cross_compile
from harness.narrow import assert_leaves_and_kernel_frames, narrow_program
from harness.puppet import SPIN, assert_true, share_unknown

SHARES = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}


@pytest.fixture(scope="module")
def split(guest):
    recording = scratch_dir() / "arm64.bdr"
    return guest.record("-o", recording, "--", cross_compile("split.c"), 4000), recording


def test_time_is_split_as_it_was_spent(split, figure):
    run, _ = split
    # Emulation makes an exec long enough to matter, and that lies before main.
    stacks = run.stacks.where(lambda stack: "main" in stack.frames or not stack.whole)
    figure(f"{stacks.total} samples")
    for function, truth in SHARES.items():
        share = stacks.share_exactly(*MAIN, function)
        figure(f"{function}: {share:.2%}")
        assert share == pytest.approx(truth, abs=0.02), stacks
    assert run.stats["collector"]["mapping_source"] == "tp_btf/ma_write"


def test_kernel_frames_are_named(split):
    stacks = split[0].stacks.within("main").where(lambda stack: stack.kernel)
    assert stacks.within("el0_svc_[k]").total >= 5, stacks
    assert stacks.share(lambda stack: stack.kernel[0].startswith("el0t_64_")) >= 0.99, stacks


def test_its_recording_opens_on_this_machine(split):
    run, recording = split
    assert "aarch64" in backdraft("report", recording, check=True).stdout
    here = Stacks.parse(backdraft("report", recording, "-o", "-", check=True).stdout)
    assert set(here) == set(run.stacks)


def test_a_recording_of_this_machine_opens_there(guest):
    recording = scratch_dir() / "host.bdr"
    made = backdraft("record", "-o", recording, "--", compile_workload("split.c"), 300)
    if made.returncode and not recording.exists():
        pytest.skip(f"cannot record here: {made.stderr}")
    folded = backdraft("report", recording, "-o", "-", check=True).stdout
    assert Stacks.parse(folded).share_exactly(*MAIN, "sixty") > 0.5
    assert guest.run(guest.BACKDRAFT, "report", recording, "-o", "-").stdout == folded
    assert "x86_64" in guest.run(guest.BACKDRAFT, "report", recording).stdout


def test_short_processes_are_whole_and_named(guest, figure):
    plugin = cross_compile("puppet/plugin.c", command="gcc -shared -fPIC -DNAME=alpha")
    puppet = cross_compile("puppet/puppet.c", "puppet/plugin.c", command="gcc -DNAME=theta")
    script = f"repeat 40 [ fork [ exec [ {puppet} load {plugin} spin 3 ] ] join ]"
    stacks = guest.record("--", puppet, *script.split()).stacks
    figure(f"{stacks.share_whole():.2%} of {stacks.total} samples are whole")
    figure(f"{share_unknown(stacks):.2%} hold an [unknown]")
    # At an emulator's speed, naming the thread takes a share of 3 ms, and so does copying a page of
    # the stack after a fork, during which nobody can read it.
    spinning = stacks.where(lambda stack: "prctl" not in stack.user)
    assert_true(spinning, "alpha", *SPIN, share=0.995, samples=100)
    readable = stacks.where(lambda stack: "do_wp_page_[k]" not in stack.kernel)
    assert readable.share_whole() >= 0.995, readable.where(lambda stack: not stack.whole)
    assert share_unknown(stacks) <= 0.001, stacks.within("[unknown]")


def test_a_wait_has_its_stack(guest):
    stacks = guest.record("-e", "off-cpu", "--", "sleep", 2).stacks
    asleep = stacks.within("do_nanosleep_[k]")
    assert asleep.total == pytest.approx(2e6, rel=0.2), stacks
    assert asleep.share(lambda stack: stack.whole and "clock_nanosleep" in stack.user[-1]) == 1


@pytest.mark.parametrize("instructions", ["-marm", "-mthumb"])
def test_armhf(guest, kernel, instructions):
    if "CONFIG_COMPAT=y" not in guest.shell("cat /kernel/config").stdout:
        pytest.skip(f"Debian's {kernel} runs no 32-bit programs")
    program = narrow_program("armv7a-linux-gnueabihf", instructions)
    assert_leaves_and_kernel_frames(guest.record("--", program))
