"""Mistakes in --last, --trigger and --after are refused before anything runs."""

import pytest

from harness import backdraft


def refusal(tmp_path, *args):
    result = backdraft("record", *args, "--", "touch", "ran", cwd=tmp_path)
    assert result.returncode == 2, result.stderr
    assert not list(tmp_path.iterdir())
    return " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "when, says",
    [
        ("", "is empty"),
        ("cpu", "in quotes so that the shell leaves it alone"),
        ("pressure", "needs a threshold"),
        ("cpu<80%", "not of the form 'cpu>50%'"),
        ("cpu=80%", "not of the form"),
        ("cpu>", "needs a percentage"),
        ("cpu>80", "needs a percentage"),
        ("cpu>=80%", "needs a percentage"),
        ("cpu>-5%", "needs a percentage"),
        ("cpu>nan%", "needs a percentage"),
        ("cpu>1e3%", "needs a percentage"),
        ("cpu>80%x", "needs a percentage"),
        ("cpu>" + "9" * 400 + "%", "cpu>999"),
        ("pressure>100%", "could never fire"),
        ("throttled>150%", "could never fire"),
        ("oom>1%", "takes no threshold"),
        ("throtled", "did you mean throttled?"),
        ("presure>20%", "did you mean pressure?"),
        ("weather>20%", "choose cpu>80%, pressure>20%, throttled, oom"),
        ("off-cpu", "has no hits"),
        ("x" * 2000, "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_when_is_explained(tmp_path, when, says):
    assert says in refusal(tmp_path, "--last", "1s", "--trigger", when)


@pytest.mark.parametrize(
    "args, says",
    [
        ("--trigger oom", "--trigger needs a window: add --last"),
        ("--after 1s", "--after needs a window"),
        ("--window-size 8M", "--window-size needs a window"),
        ("--last 0", "--last"),
        ("--last 9000h", "at most a year"),
        ("--last 1s --after soon", "--after"),
        ("--last 1s --window-size 1K", "at least 64K"),
        ("--last 1s --trigger oom --trigger oom", "given twice"),
        ("--last 1s" + "".join(f" --trigger cpu>{n}%" for n in range(17)), "at most 16"),
    ],
    ids=lambda text: text[:30],
)
def test_options_that_do_not_go_together(tmp_path, args, says):
    assert says in refusal(tmp_path, *args.split())
