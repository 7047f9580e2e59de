"""What the doctor says of settings that affect a whole machine."""

import re

import pytest

from harness import BACKDRAFT
from harness.guest import Guest

pytestmark = [pytest.mark.timeout(600), pytest.mark.unsanitized]


def verdicts(result):
    return {topic: mark for mark, topic in re.findall(r"^(\w+)  +(\S.*?)  ", result.stdout, re.M)}


def test_restrictive_settings_and_then_lockdown(kernel):
    # A guest of its own, since lockdown cannot be undone.
    with Guest(kernel) as guest:
        result = guest.shell(
            "echo 2 >/proc/sys/kernel/kptr_restrict\n"
            "echo 250 >/proc/sys/kernel/perf_event_max_sample_rate\n"
            f"{BACKDRAFT} doctor"
        )
        found = verdicts(result)
        assert found["self-test"] == found["BPF"] == "ok", result.stdout
        assert found["kernel symbols"] == found["sample rate"] == "limited"
        assert "kernel.kptr_restrict=1" in result.stdout and "up to 250 Hz" in result.stdout

        result = guest.shell(
            "mount -t securityfs none /sys/kernel/security\n"
            "echo confidentiality >/sys/kernel/security/lockdown\n"
            f"{BACKDRAFT} doctor",
            check=False,
        )
        found = verdicts(result)
        assert found["lockdown"] == "limited", result.stdout
        assert result.returncode == 0 and "perf backend, mappings" in result.stdout, result.stdout
