"""The perf backend on a whole machine, chosen because the kernel shows no BTF."""

import pytest

from harness.puppet import SPIN, assert_true, puppet

WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]


@pytest.mark.timeout(600)
def test_without_btf_the_whole_machine_is_sampled_by_perf(guest):
    options = "-a", "-F", 97, "--cpu-idle", "all"
    run = guest.record(*options, "--", *puppet("spin 600"), prefix=WITHOUT_BTF)
    assert run.stats["collector"]["backend"] == "perf"
    assert run.stderr.count("CONFIG_DEBUG_INFO_BTF") == 1
    assert_true(run.stacks, "alpha", *SPIN, share=0.9, samples=20)
    assert any(name.endswith("_[k]") for name in run.stacks.names())
