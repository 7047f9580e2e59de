"""Labels are read on arm64, with each version of Go."""

import pytest

from harness.binaries import GO
from harness.labels import assert_a_guest_reads_labels, requests, tenants


@pytest.mark.statistical
@pytest.mark.parametrize("release", GO)
def test_both_kinds_of_labels_are_read(guest, release):
    program = requests("-O2", cc="aarch64-linux-gnu-gcc")
    assert_a_guest_reads_labels(guest, tenants(release, arm64=True), program)
