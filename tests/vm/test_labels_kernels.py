"""The walk that reads labels runs on each kernel."""

import pytest

from harness.labels import assert_a_guest_reads_labels, requests, tenants


@pytest.mark.statistical
def test_both_kinds_of_labels_are_read(guest):
    assert_a_guest_reads_labels(guest, tenants("system"), requests())
