"""The agent's page shows what its address says, however it is loaded."""

import contextlib
import time
from datetime import datetime, timezone

import pytest
from harness import Background, compile_workload, scratch_dir, wait_for
from harness.agent import Agent
from harness.agent_page import back, follow, visit
from harness.browser import Browser
from harness.clock import Clock
from harness.viewer import instant

TOKEN = "a-token-for-the-page"


@contextlib.contextmanager
def watching(**options):
    token = scratch_dir() / "token"
    token.write_text(TOKEN)
    token.chmod(0o600)
    with Background(compile_workload("split.c"), 600_000) as target:
        with Agent("-p", target.pid, "-F", 997, "--token-file", token, **options) as agent:
            agent.headers["Authorization"] = f"Bearer {TOKEN}"
            wait_for(
                lambda: float(agent.ask("/snapshot").headers["Backdraft-Seconds"]) > 2, "a window"
            )
            yield agent


@pytest.fixture(scope="module")
def agent():
    with watching() as agent:
        yield agent


@pytest.fixture(scope="module")
def browser():
    with Browser(loopback=True) as browser:
        yield browser


def shown(page):
    return page.texts("#amount, #chips, #incomplete, #function-rows tr")


def test_a_span_holds_the_same_samples_after_f5_and_in_a_link(browser, agent):
    with visit(browser, agent, "/?last=1s") as page:
        page.drag(instant(page, 0.1), instant(page, 0.8))
        chosen, link = shown(page), page.evaluate("location.search + location.hash")
        assert not chosen[1].startswith("0 samples") and " to " in page.text("#chips")
        # By then `last=1s` holds none of the span.
        time.sleep(1)
        page.load(lambda: page.call("Page.reload"))
        assert shown(page) == chosen
    with visit(browser, agent, f"/{link}") as page:
        assert shown(page) == chosen
        follow(page, "#now")
        assert page.text("#chips") == "" and page.evaluate("location.search") not in link


def test_a_link_to_the_whole_window_lacks_nothing(browser, agent):
    with visit(browser, agent, "/?last=5m") as page:
        page.drag(instant(page, 0.1), instant(page, 0.8))
        page.load(lambda: page.call("Page.reload"))
        assert "from=" in page.evaluate("location.search") and page.text("#incomplete") == ""


def test_the_last_second_is_pinned_and_back_returns_to_it(browser, agent):
    with visit(browser, agent, "/?last=1s") as page:
        whole = shown(page)
        assert "last=" not in page.evaluate("location.search")
        page.drag(instant(page, 0.1), instant(page, 0.8))
        chosen = shown(page)
        page.click("#chips button")
        assert shown(page) == whole != chosen
        page.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")
        page.settle()
        assert shown(page) == chosen
        follow(page, "#now")
        assert shown(page) != chosen
        back(page)
        assert shown(page) == chosen


def test_a_span_that_has_left_the_window_shows_no_other_samples(browser, agent):
    then = int(time.time()) - 3600
    start, end = (
        datetime.fromtimestamp(t, timezone.utc).strftime("%FT%TZ") for t in (then, then + 9)
    )
    for query in ("", f"?from={start}&to={end}"):
        with visit(browser, agent, f"/{query}#range={then + 1}-{then + 2}") as page:
            assert page.text("#amount") == "0 samples"
            assert "holds nothing of the span" in page.text("#incomplete")
            assert ("holds nothing from before" in page.text("#incomplete")) == bool(query)


@pytest.mark.statistical
def test_from_and_to_reach_past_the_last_minute(browser):
    clock = Clock()
    with watching(prefix=clock.prefix) as agent:
        samples = int(agent.ask("/snapshot?from=0.5s&to=1.5s").headers["Backdraft-Samples"])
        clock.advance(90)
        with visit(browser, agent, "/?from=0.5s&to=1.5s") as page:
            assert samples and page.text("#amount").startswith(f"{samples:,} sample")
            assert " to " in page.text("#choose-span")


@pytest.mark.parametrize("route", ["/?", "/snapshot?format=html&"])
def test_filters_in_the_address_are_shown_and_can_be_lifted(browser, agent, route):
    with visit(browser, agent, f"{route}comm=<b>&comm=x*&last=2s") as page:
        assert page.texts("#amount, #chips") == ["0 samples", "Only comm=<b>, comm=x* ×"]
        follow(page, "#chips button")
        assert page.text("#amount") != "0 samples" and page.text("#chips") == ""
        assert "comm" not in page.evaluate("location.search")


def test_the_page_says_that_every_target_has_ended(browser):
    with Background(compile_workload("split.c"), 600_000) as target:
        with Agent("-p", target.pid, "-F", 997) as agent:
            wait_for(lambda: agent.stacks().total, "a sample")
            target.kill()
            agent.wait_for_log("every target has ended")
            with visit(browser, agent, "/") as page:
                assert page.text("#amount") != "0 samples"
                assert page.text("#incomplete") == "None of the agent's targets is running."
