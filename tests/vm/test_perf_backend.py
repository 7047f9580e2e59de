"""The perf backend on a whole machine, chosen because the kernel shows no BTF."""

import pytest

from harness.puppet import SPIN, assert_true, puppet

WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]


@pytest.mark.statistical
@pytest.mark.timeout(600)
def test_without_btf_the_whole_machine_is_sampled_by_perf(guest):
    options = "-a", "-F", 97, "--cpu-idle", "all"
    run = guest.record(*options, "--", *puppet("spin 600"), prefix=WITHOUT_BTF)
    assert run.stats["collector"]["backend"] == "perf"
    assert run.stderr.count("CONFIG_DEBUG_INFO_BTF") == 1
    assert_true(run.stacks, "alpha", *SPIN, share=0.9, samples=20)
    assert any(name.endswith("_[k]") for name in run.stacks.names())


@pytest.mark.statistical
@pytest.mark.timeout(600)
def test_the_idle_loop_is_kept_only_when_asked_for(guest):
    def idle(*mode):
        stacks = guest.record("--backend", "perf", "-a", "-d", 2, *mode).stacks
        return stacks.where(lambda stack: stack.thread.startswith("swapper/"))

    def in_the_loop(stack):
        handlers = "asm_sysvec_", "asm_common_interrupt", "__do_softirq", "handle_softirqs"
        return not any(frame.startswith(handlers) for frame in stack.frames)

    assert idle("--cpu-idle", "all").where(in_the_loop).total > 0
    assert not idle().where(in_the_loop).total
