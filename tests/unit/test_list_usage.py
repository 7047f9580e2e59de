"""What `backdraft list` says to a command line that it cannot use."""

import pytest

from harness import backdraft


@pytest.mark.parametrize(
    "args, cure",
    [
        ((), "such as 'containers'"),
        (("--json",), "such as 'containers'"),
        (("container",), "did you mean 'containers'?"),
        (("containers", "web"), "unexpected argument 'web'"),
        (("containers", "--host-root", "/no/such/root"), "/no/such/root"),
    ],
)
def test_a_usage_error_names_the_cure(args, cure):
    result = backdraft("list", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert cure in result.stderr


def test_help_leads_from_the_command_to_each_subjects_options():
    assert "containers" in backdraft("help", "list").stdout
    assert "--interval" in backdraft("list", "containers", "--help").stdout
