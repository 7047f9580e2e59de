"""Whatever is wrong with a profile, every view says so in the same words."""

from xml.etree import ElementTree

import pytest
from harness import backdraft, scratch_dir
from harness.browser import Browser
from harness.profiles import DROPPED, METADATA, THROTTLED, Loss, Task, generate
from harness.viewer import shown_by

UNSEEN_KERNEL, ENDED_WITH_COMMAND = 1, 1


def sound(event="cpu-clock", samples=300):
    return generate(1, events=[event], samples=samples, loss=False)


def changed(profile, **fields):
    vars(profile).update(fields)
    return profile


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


def views_of(browser, profile):
    """The text of each view, and of three parts of the page."""
    directory = scratch_dir()
    path = profile.write(directory / "a.bdr")
    backdraft("report", path, "-o", directory / "a.html", "-o", directory / "a.svg")
    lines = ElementTree.parse(directory / "a.svg").getroot().findall("{*}text")
    views = {
        "report": backdraft("report", path).stdout,
        "summary": shown_by(path, "summary"),
        "top": shown_by(path, "top"),
        "figure": " ".join(line.text for line in lines),
    }
    with browser.open(directory / "a.html") as page:
        views["badge"] = " ".join(page.texts("#ledger span"))
        views["green"] = " ".join(page.texts("#ledger .good"))
        views["page"] = " ".join(page.texts("#incomplete, #empty"))
        page.click("#ledger")
        views["dialog"] = page.text("#ledger-body")
    return {name: " ".join(text.lower().split()) for name, text in views.items()}


def saying(words, views):
    return {name for name, text in views.items() if words.lower() in text}


EVERY_VIEW = {"report", "summary", "top", "figure", "page", "dialog"}


def test_a_sound_profile_has_nothing_to_remark_on(browser):
    views = views_of(browser, sound())
    assert (views["green"], views["page"]) == ("nothing lost", "")


@pytest.mark.parametrize(
    "fields, words",
    [
        ({"finished": False}, "it was cut short or damaged"),
        ({"more_description_columns": [[UNSEEN_KERNEL]]}, "it takes root to see that"),
    ],
)
def test_what_no_ledger_counts_is_never_called_nothing(browser, fields, words):
    views = views_of(browser, changed(sound(), **fields))
    assert saying(words, views) == EVERY_VIEW
    assert not views["green"] and "nothing lost" not in views["badge"]


def test_a_failed_command_shows_in_what_outlasts_the_run(browser):
    columns = [[0], [0], [ENDED_WITH_COMMAND, 3, 0, 0]]
    views = views_of(browser, changed(sound(), more_description_columns=columns))
    assert saying("exited with status 3", views) >= EVERY_VIEW - {"summary"}


@pytest.mark.parametrize(
    "event, advice",
    [("cpu-clock", "put it under load"), ("page-faults", "caused too few of these, or none")],
)
def test_an_empty_recording_has_a_ledger_and_advice(browser, event, advice):
    views = views_of(browser, sound(event, samples=0))
    assert saying(advice, views) == EVERY_VIEW
    assert not saying("no ledger", views) and "taken 0" in views["dialog"]
    assert (views["badge"], views["green"]) == ("no samples", "")


def test_losses_come_with_their_cures(browser):
    losses = [Loss(DROPPED, 0, 0, 9, 1234), Loss(THROTTLED, 0, 0, 25 * 10**7, 0)]
    views = views_of(browser, changed(sound(), losses=[*losses, Loss(METADATA, 0, 0, 9, 56)]))
    for figure, cure in [("1,234", "--buffer-size"), ("250 ms", "-F"), ("56 ", "--metadata-size")]:
        assert saying(figure, views) >= EVERY_VIEW - {"page"} | {"badge"}
        assert saying(cure, views) >= {"report", "summary", "dialog"}
    assert "nothing lost" not in views["badge"]


def test_each_cause_of_a_loss_is_told_apart(browser):
    losses = [Loss(DROPPED, 0, 0, 9, 777), Loss(THROTTLED, 0, 0, 25 * 10**7, 0)]
    causes = [444, 333, 25 * 10**7]
    views = views_of(browser, changed(sound(), losses=losses, more_status_columns=[causes]))
    for words in ("not kept", "skipped", "unsampled for"):
        assert saying(words, views) == EVERY_VIEW - {"top", "page"} | {"badge"}
    assert not saying("no ring", views) and not saying("held sampling back", views)
    assert "777 dropped" in views["top"]


def test_lost_time_shows_though_no_record_was_lost(browser):
    views = views_of(
        browser, changed(sound("wall"), more_status_columns=[[0] * 3, [125 * 10**7]])
    )
    assert saying("1.25 s", views) == EVERY_VIEW - {"page"} | {"badge"}
    assert not saying("nothing lost", views) and not saying("none lost", views)


def test_cut_stacks_come_with_their_cure(browser):
    profile = sound()
    profile.samples = [each._replace(stack=each.stack._replace(cut=1)) for each in profile.samples]
    assert saying("raise --stack-limit", views_of(browser, profile)) == {
        "report",
        "summary",
        "dialog",
    }


def test_pictures_of_some_threads_say_that_there_were_others(tmp_path):
    profile = sound()
    profile.samples[0] = profile.samples[0]._replace(task=Task(pid := 7, 7))
    path = profile.write(tmp_path / "a.bdr")
    assert "a filter" not in backdraft("report", path, "--format", "svg").stdout
    assert "a filter left" in backdraft("report", path, "-p", pid, "--format", "svg").stdout


def test_an_unmatched_filter_that_was_repeated_names_each_value(tmp_path):
    result = backdraft("report", sound().write(tmp_path / "a.bdr"), "--comm", "x", "--comm", "y")
    assert "matches --comm x or y; its threads: " in result.stderr
