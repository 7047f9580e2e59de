"""The agent's page on a history: its overview, its comparisons, its filters and its downloads."""

import re
import signal
import time

import pytest
from harness import Background, backdraft, scratch_dir, wait_for
from harness.agent import Agent
from harness.agent_page import back, follow, functions, lane_names, lane_point, visit
from harness.browser import SHIFT, Browser
from harness.history import by_container, date, write_history
from harness.viewer import instant, rows

SPIKE = 3000
ZONE = "Asia/Kolkata"


@pytest.fixture(scope="module")
def agent():
    """An hour that ended 10 minutes ago. Its first part has been summed, and the spike is later."""
    state, start = scratch_dir(), (int(time.time()) - 4200) // 600 * 600
    write_history(
        state, start=start, seconds=3600, slice=10, spike=SPIKE, limit=1_000_000, tenants=2
    )
    with Background("cat") as idle, Agent("-p", idle.pid, "--snapshot-dir", state) as agent:
        agent.start = start
        agent.span = lambda a, b: f"from={date(start + a)}&to={date(start + b)}"
        assert agent.ask(f"/snapshot?{agent.span(0, 60)}").headers["Backdraft-Step-Seconds"] == "10"
        yield agent


@pytest.fixture(scope="module")
def browser():
    with Browser(loopback=True) as browser:
        yield browser


def samples(page):
    return int(re.match(r"[\d,]+", page.text("#amount"))[0].replace(",", ""))


def with_text(page, selector, text):
    """The middle of the first element whose text begins so."""
    index = next(i for i, found in enumerate(page.texts(selector)) if found.startswith(text))
    box = page.each(selector, "e.getBoundingClientRect().toJSON()")[index]
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def download(browser, page, title):
    directory = scratch_dir()
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(directory))
    page.click("#download")
    page.click(with_text(page, "#download-formats a", title))
    page.press("Escape")
    return wait_for(
        lambda: [path for path in directory.glob("backdraft*") if path.suffix != ".crdownload"],
        "the download",
    )[0]


def test_a_spike_of_two_seconds_in_an_hour_is_one_click_away(browser, agent):
    with visit(browser, agent, "/") as page:
        assert lane_names(page)[::3] == ["All", "batch2"]
        page.choose("#lane-order", "spike")
        assert lane_names(page)[:2] == ["All", "batch2"]
        x, y = lane_point(page, agent, 1, agent.start + SPIKE)
        page.hover((x + 2, y))
        assert "Peak 1.00 CPUs" in page.text("#tooltip")
        follow(page, (x + 2, y))
        assert "rebuild_index" in functions(page) and lane_names(page) == ["All"]
        page.press("o")
        follow(page, with_text(page, "#lane-names button", "batch2"))
        assert (samples(page), functions(page)[0]) == (194, "rebuild_index")
        back(page)
        assert samples(page) > 194
        page.back()
        assert lane_names(page) == ["All"]
        back(page)
        assert lane_names(page)[1] == "batch2" and samples(page) == 0


def test_a_drag_opens_its_span_and_the_overview_zooms_around_it(browser, agent):
    with visit(browser, agent, "/") as page:
        ends = [lane_point(page, agent, 0, agent.start + at) for at in (3400, 3100)]
        follow(page, *ends)
        assert samples(page) == pytest.approx(300 * 97, abs=10 * 97)
        width = page.box("#open-spans div")["width"]
        assert width == pytest.approx(ends[0][0] - ends[1][0], abs=4)
        page.press("+")
        assert page.box("#open-spans div")["width"] == pytest.approx(4 * width, rel=0.05)
        page.click("#zoom-all")
        assert page.box("#open-spans div")["width"] == pytest.approx(width, abs=2)


def test_times_are_typed_and_shown_by_the_local_clock(browser, agent):
    def local(offset):
        return date(agent.start + offset + 19800)[:19]

    with visit(browser, agent, f"/?{agent.span(3300, 3310)}") as page:
        page.call("Emulation.setTimezoneOverride", timezoneId=ZONE)
        page.press("s")
        page.each("#span-from", f"e.value = '{local(SPIKE - 5)}'")
        page.each("#span-to", f"e.value = '{local(SPIKE + 5)}'")
        follow(page, "#span-form button")
        assert samples(page) == 970 + 194 and local(SPIKE - 5)[11:] in page.text("#choose-span")
        assert local(SPIKE)[11:] in page.each("#bars", "e.drawn.map((it) => it.text)")[0]
        follow(page, "#later")
        assert samples(page) == 970 and local(SPIKE + 15)[11:] in page.text("#choose-span")


def test_a_snapshot_is_marked_and_opens_its_time(browser, agent):
    agent.signal(signal.SIGUSR2)
    agent.wait_for_metric("backdraft_snapshots_saved_total")
    with visit(browser, agent, f"/?{agent.span(0, 60)}") as page:
        [title] = page.each("#snapshots button", "e.title")
        assert "Snapshot for signal" in title and title.endswith("-signal.bdr")
        follow(page, "#snapshots button")
        assert page.box("#open-spans div")["x"] > page.box("#lane-chart")["right"] - 40


@pytest.mark.parametrize("first, step", [(3300, 0), (0, 10)])
def test_a_download_holds_what_is_on_screen(browser, agent, first, step):
    with visit(browser, agent, f"/?{agent.span(first, first + 100)}") as page:
        assert page.each("#bars", "e.drawn[0].text")[0] in ("peak 1 CPU", "peak 1.1 CPUs")
        page.drag(instant(page, 0.23), instant(page, 0.57))
        assert samples(page) == pytest.approx(97 * (40 if step else 34), abs=0 if step else 20)
        page.choose("#container", "space0/pod1/web1")
        path = download(browser, page, "Folded")
        assert by_container(path.read_text()) == {"web1": samples(page)}
        stamp = time.strftime("%Y%m%dT%H%M", time.gmtime(agent.start + first + 22))
        assert re.fullmatch(rf"backdraft-node1-{stamp}\d\dZ-\d{{8}}T\d{{6}}Z\.folded", path.name)


def test_every_format_can_be_downloaded(browser, agent):
    known = re.search("choose from (.*) [(]", backdraft("report", "--format", "?????????").stderr)[
        1
    ]
    with visit(browser, agent, f"/?{agent.span(3300, 3310)}") as page:
        page.choose("#process", page.each("#process option", "e.value")[1])
        with browser.open(download(browser, page, "Page")) as saved:
            assert samples(saved) == samples(page) < 970
        links = page.each("#download-formats a", "e.pathname + e.search")
        assert {link.split("format=")[1] for link in links} == set(known.split(", "))
        for link in links:
            headers = agent.ask(link).headers
            assert int(headers["Backdraft-Samples"]) == samples(page)
            assert 'filename="backdraft-node1-' in headers["Content-Disposition"]


def test_two_spans_are_compared(browser, agent):
    with visit(browser, agent, f"/?{agent.span(SPIKE - 4, SPIKE + 6)}") as page:
        page.click("#compare")
        assert page.each("#compare-choices button", "e.disabled")[:3] == [False, True, True]
        follow(page, "#compare-choices button")
        assert functions(page)[0] == "rebuild_index" and "(+20" in page.text("#amount")
        assert page.texts("#open-spans span") == ["before", "after"]
        assert "rebuild_index" in download(browser, page, "Figure").read_text()
        follow(page, "#open-after")
        assert samples(page) == 970 + 194

        later = [lane_point(page, agent, 0, agent.start + at) for at in (3200, 3300)]
        follow(page, *later, modifiers=SHIFT)
        assert functions(page)[0] == "rebuild_index" and "gone" in page.text("#function-rows tr")
        back(page)
        page.press("C")
        page.click("#compare-choices > :last-child")
        follow(page, *later)
        assert "gone" in page.text("#function-rows tr")


def test_a_filter_that_matches_nothing_lists_what_there_is(browser, agent):
    with visit(browser, agent, f"/?{agent.span(SPIKE, SPIKE + 2)}&container=<b>db") as page:
        assert "matches container=<b>db" in page.text("#no-match")
        assert sorted(page.texts("#no-match button .name")) == ["batch2", "web0", "web1"]
        follow(page, with_text(page, "#no-match button", "batch2"))
        assert samples(page) == 194
        page.press("F")
        page.type("container=web*")
        follow(page, "#filter-form button")
        assert samples(page) == 388
        page.press("F")
        follow(page, "#filter-chips button")
        assert samples(page) == 194 and "rebuild_index" not in functions(page)


def test_labels_filter_and_group_the_page(browser, agent):
    span = agent.span(SPIKE, SPIKE + 2)
    truth = by_container(agent.get(f"/snapshot?{span}&group-by=label:tenant").decode())
    with visit(browser, agent, f"/?{span}&label=tenant=z") as page:
        assert sorted(page.texts("#no-match h3")) == ["Label role", "Label tenant"]
        follow(page, '#no-match [title="Show only label=tenant=a"]')
        assert samples(page) == max(truth.values()) > 194
        page.press("F")
        page.type("role=web")
        follow(page, "#filter-form button")
        assert samples(page) == max(truth.values()) - 194
        follow(page, "#chips button")
        page.choose("#group", "label:tenant")
        page.choose("#label", "role=web")
        assert rows(page)[1] in (["a", "b"], ["b", "a"])
        saved = by_container(download(browser, page, "Folded").read_text())
        assert sorted(saved.values()) == sorted([min(truth.values()), max(truth.values()) - 194])


def test_a_saved_copy_of_the_page_opens_offline(browser, agent, tmp_path):
    (tmp_path / "saved.html").write_bytes(agent.get(f"/?{agent.span(3300, 3310)}"))
    with browser.open(tmp_path / "saved.html") as page:
        assert samples(page) == 970 and page.text("#history") == ""


def test_the_page_opens_on_the_history_when_no_target_is_left(browser):
    state = scratch_dir()
    write_history(state, start=int(time.time()) - 600, seconds=60)
    with Background("cat") as idle, Agent("-p", idle.pid, "--snapshot-dir", state) as agent:
        idle.kill()
        agent.wait_for_log("every target has ended")
        with visit(browser, agent, "/") as page:
            page.load(lambda: page.call("Page.reload"))
            assert len(lane_names(page)) == 3 and "targets is running" in page.text("#incomplete")
