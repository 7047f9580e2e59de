"""The interactive page, in both browsers. tests/tools/write_scene.c describes the profile."""

import collections
import itertools
import math
import random
import re

import pytest
from harness import scratch_dir
from harness.browser import SHIFT, Browser
from harness.firefox import Firefox
from harness.viewer import (
    amount,
    colour,
    frame,
    from_folded,
    instant,
    on_track,
    open_viewer,
    rows,
    tooltip,
    written_by,
)


@pytest.fixture(scope="module", params=[Browser, Firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param() as browser:
        yield browser


@pytest.fixture(scope="module")
def scene():
    return written_by("write_scene", "html")


@pytest.fixture
def page(browser, scene):
    with open_viewer(browser, scene) as page:
        yield page


@pytest.mark.in_firefox
def test_graph_shows_stacks_widest_first_with_a_colour_for_each_kind(page):
    assert page.text("#amount") == "1,100 samples ≈ 1.10 s"
    assert rows(page)[:2] == [["all"], ["web", "worker"]]
    assert rows(page)[4] == ["parse", "write", "script", "walk"]
    assert page.text("#legend") == "User Kernel JIT Inlined Cut stack Loss"
    user, kernel, jit, inlined = (colour(page, n) for n in ("serve", "vfs_write", "script", "hash"))
    assert (max(user), max(jit), max(kernel)) == (user[0], jit[1], kernel[2])
    assert inlined[1] > user[1] + 20


def test_hover_gives_weights_binary_file_and_line(page):
    text = tooltip(page, frame(page, "parse"))
    assert "User · /usr/bin/app Total 36.4% 400 samples ≈ 400 ms Self 27.3% 300 samples" in text
    assert "All its calls 45.5% 500 samples" in text
    assert re.search(r"parse\.c:\d+", text)


def test_zoom_is_in_the_address_and_back_undoes_it(browser, scene, page):
    page.click(frame(page, "write"))
    zoomed = [["all"], ["web"], ["main"], ["serve"], ["write"], ["vfs_write"]]
    assert rows(page) == zoomed
    fragment = page.evaluate("location.hash")[1:]
    page.back()
    assert rows(page)[1] == ["web", "worker"]
    with open_viewer(browser, scene, fragment, motion=True) as shared:
        assert rows(shared) == zoomed
        shared.press("Escape")
        assert rows(shared)[1] == ["web", "worker"]


def test_search_counts_each_sample_once(page):
    for query, answer in [
        ("^(walk|parse)$", "54.5% matched"),
        ("worker", "9.1% matched"),
        ("Walk", "no match"),
        ("[truncated]", "1.8% matched"),
        ("vfs_write_[k]", "18.2% matched"),
        (" hash_[i] ", "9.1% matched"),
        ("^(vfs_)?write_[k]", "18.2% matched"),
        ("parse_[k]", "no match"),
        ("walk(", "no match, as plain text"),
    ]:
        page.press("Escape", "/")
        page.type(query)
        assert page.text("#matched") == answer


def test_matches_are_coloured_listed_and_visited_widest_first(page):
    before = colour(page, "parse")
    page.press("/")
    page.type("pars")
    assert before != colour(page, "parse") != colour(page, "serve")
    assert page.texts("#function-rows .function") == ["parse"]
    page.press("Enter")
    assert rows(page)[3:] == [["serve"], ["parse"], ["hash"]]
    assert page.text("#matched") == "1 of 2 · 45.5% matched"
    page.press("Enter")
    assert page.text("#matched") == "2 of 2 · 45.5% matched"
    assert rows(page)[3:] == [["walk"], ["walk"], ["walk"], ["parse"]]


def test_inverted_icicle_order_and_inlined_views(page):
    assert frame(page, "all")[1] > frame(page, "main")[1]
    page.click("#icicle")
    assert frame(page, "all")[1] < frame(page, "main")[1]
    page.click("#inverted")
    assert rows(page)[1] == ["parse", "vfs_write", "compact", "hash", "main", "script", "walk"]
    assert rows(page)[2][:3] == ["serve", "walk", "write"]
    page.click("#inlined")
    assert "Total 45.5% 500 samples" in tooltip(page, frame(page, "parse"))
    page.click("#order")
    assert rows(page)[1] == ["compact", "main", "parse", "script", "vfs_write", "walk"]


def test_recursion_can_be_collapsed(page):
    page.click("#recursion")
    page.click(frame(page, "walk"))
    assert rows(page)[3:] == [["walk"], ["parse"]]
    assert "Self 9.1% 100 samples" in tooltip(page, frame(page, "walk"))


def test_table_counts_recursion_once_and_leads_to_callers_and_callees(page):
    page.click("th.total")
    assert page.texts("#function-rows tr")[0] == "9.1% 100 98.2% 1,080 main app"
    assert "9.1% 100 18.2% 200 walk app" in page.texts("#function-rows tr")
    page.click("#function-rows tr:nth-child(3)")
    assert page.text("#details h3") == "parse"
    assert page.texts(".callers .entry") == ["80.0% serve", "20.0% walk"]
    page.click(".callers .entry:last-of-type")
    assert page.texts(".callees .entry") == ["50.0% parse"]


def test_a_function_can_be_merged_or_hidden(page):
    page.click("#details header button")
    assert rows(page)[1:3] == [["parse"], ["serve", "walk"]]
    page.click("#details header button:nth-of-type(2)")
    assert rows(page)[1:] == [["parse"], ["hash"]]
    page.press("h")
    assert (amount(page), page.text("#chips")) == (600, "Without parse ×")


@pytest.mark.in_firefox
def test_dragging_over_a_spike_shows_only_that_span(page):
    page.drag(instant(page, 0.41), instant(page, 0.47))
    assert 116 <= amount(page) <= 124
    assert "Total 50.0%" in tooltip(page, frame(page, "compact"))
    page.drag(instant(page, 0.44), instant(page, 0.14))
    assert rows(page)[1] == ["web"] and 58 <= amount(page) <= 62
    page.press("z")
    assert tooltip(page, instant(page, 0.5)).startswith("0.14")
    page.click(".chip button")
    page.click(instant(page, 0.9))
    assert amount(page) == 1100


def test_loss_and_cut_stacks_show_where_they_happened(page):
    assert page.text("#ledger") == "50 samples overwritten1.8% cut stacks"
    assert "50 samples overwritten" in tooltip(page, instant(page, 0.72))
    assert "Cut stacks 50.0%" in tooltip(page, instant(page, 0.49))
    assert re.search(r"Load 1 CPU User", quiet := tooltip(page, instant(page, 0.2)))
    assert "overwritten" not in quiet and "Cut" not in quiet
    page.choose("#process", "db (200)")
    assert "Cut stack Total 20.0%" in tooltip(page, frame(page, "[truncated]"))


def test_each_event_has_its_own_ledger_and_unit(page):
    page.choose("#event", "page-faults")
    losses = ["3 samples dropped", "7 samples discarded by hardware", "throttled for 40.0 ms"]
    assert page.texts("#ledger .bad") == losses
    assert "overwritten" not in tooltip(page, instant(page, 0.72))
    assert losses[2] in tooltip(page, instant(page, 0.32))
    page.choose("#event", "off-cpu")
    assert page.texts("#amount, #ledger .good") == ["nothing lost", "all stacks whole", "800 ms"]
    page.evaluate("location.hash += '&range=0-0.35'")
    page.click("#ledger")
    assert page.text("#amount") == "250 ms"
    assert "Taken 1,150 13 1" in page.texts("#ledger-body tr")


def test_filters_and_groups(page):
    page.choose("#group", "pod.container")
    assert rows(page)[1:3] == [["prod/shop", "[no pod]"], ["prod/shop/nginx", "postgres"]]
    page.choose("#group", "process.thread")
    page.choose("#container", "postgres")
    assert rows(page)[1:3] == [["db (200)"], ["worker (201)", "worker (202)"]]
    for thread, samples in [("worker", 100), ("worker (202)", 50)]:
        page.choose("#thread", thread)
        assert amount(page) == samples
    page.evaluate("location.hash += '&pod=prod/shop'")
    page.settle()
    assert page.text("#empty") == "No samples pass these filters."


def test_keyboard_alone(page):
    page.press("ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight")
    assert page.text("#tooltip h3") == "walk"
    page.press("Enter")
    assert rows(page)[3] == ["walk"]
    page.press("Backspace")
    assert rows(page)[3] == ["serve", "walk"]
    page.press("Escape", "?")
    assert "Zoom to a frame" in page.text("#help")
    page.press("Escape")
    page.each("#bars", "e.focus()")
    page.press("ArrowRight")
    page.press("ArrowRight", modifiers=SHIFT)
    assert amount(page) == 120


def test_theme_follows_the_system_until_chosen(browser, scene):
    with open_viewer(browser, scene, dark=True) as page:
        assert max(colour(page, "all")) < 100
        page.press("d")
        assert min(colour(page, "all")) > 200


def test_narrow_window_does_not_overflow(browser, scene):
    with open_viewer(browser, scene, "range=0.1-0.6&search=a", size=(380, 760)) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.box("#flames")["height"] > 120 and rows(page)[0] == ["all"]


def test_a_mangled_address_still_shows_the_profile(browser, scene):
    fragment = "range=9-x&magnify=5-6&zoom=%zz&event=no&focus=1&hide=zzzzzzz&sort=?&function=."
    with open_viewer(browser, scene, fragment) as page:
        assert amount(page) == 1100 and rows(page)[1] == ["web", "worker"]


def test_empty_incomplete_and_damaged_pages_say_so(browser, scene):
    with open_viewer(browser, written_by("write_scene", "html", "empty")) as page:
        page.press("ArrowUp", "Enter", "n", "i", "h", "m", "Escape")
        assert page.text("#empty").startswith(
            "This profile has no samples of cpu-clock. The target"
        )
        assert page.text("#incomplete") == ""
    with open_viewer(browser, written_by("write_scene", "html", "incomplete")) as page:
        assert "incomplete" in page.text("#incomplete") and amount(page) == 1100
    cut = scratch_dir() / "cut.html"
    cut.write_bytes(scene.read_bytes()[:-300])
    with open_viewer(browser, cut) as page:
        assert "cut short or damaged" in page.text("#status")


def test_folded_input_has_no_timeline_and_promises_nothing(browser):
    deep = ";".join(f"f{depth}" for depth in range(3000))
    path = from_folded("report", "html", f"app;main;work 5000000000\napp;{deep} 6000000000\n")
    with open_viewer(browser, path) as page:
        assert page.text("#amount") == "11,000,000,000 samples"
        assert page.box("#timeline")["height"] == 0 and page.text("#ledger") == "no ledger"
        page.each("#graph", "e.scrollTop = 0")
        page.settle()
        assert rows(page)[-1] == ["f2999"]


def test_a_long_trunk_is_scrolled_past(browser):
    trunk = "app;" + "".join(f"layer{depth};" for depth in range(80))
    path = from_folded("report", "html", f"{trunk}left 6\n{trunk}right 4\n")
    with open_viewer(browser, path) as page:
        assert rows(page)[-1] == ["left", "right"] and ["all"] not in rows(page)
        page.press("a")
        assert rows(page)[-1] == ["left", "right"]


@pytest.mark.in_firefox
def test_the_wheel_zooms_freely_in_the_address(browser, scene, page):
    for _ in range(3):
        point = frame(page, "all")
        for _ in range(3):
            page.pinch(point, -40)
        page.settle()
    magnified = [["web"], ["main"], ["serve"], ["parse"]]
    assert rows(page)[1:5] == magnified
    with open_viewer(browser, scene, page.evaluate("location.hash")[1:]) as shared:
        assert rows(shared)[1:5] == magnified
    assert re.fullmatch(r"Zoomed to 4\.\d% of the graph ×", page.text("#chips"))
    page.press("Escape")
    assert rows(page)[1] == ["web", "worker"]
    page.back()
    assert rows(page)[1:5] == magnified


def settings(page):
    return [pair.split("=")[0] for pair in page.evaluate("location.hash")[1:].split("&") if pair]


@pytest.mark.in_firefox
def test_each_change_is_one_step_that_back_undoes(page):
    def view():
        pressed = page.each("[aria-pressed=true], [aria-selected=true], [aria-sort]", "e.innerText")
        return rows(page), pressed, page.texts("#amount, #matched"), colour(page, "all")

    changes = [
        lambda: page.click("th.total"),
        lambda: page.click("#function-rows tr:nth-child(2)"),
        lambda: page.press("d"),
        lambda: page.press("T"),
        lambda: page.choose("#group", "process"),
        lambda: page.drag(instant(page, 0.1), instant(page, 0.6)),
        lambda: page.press("/", "w", "a", "l"),
        lambda: page.press("Enter"),
    ]
    views = []
    for change in changes:
        views.append(view())
        change()
        assert view() != views[-1]
    for expected in reversed(views):
        page.back()
        assert view() == expected
    assert settings(page) == []


def test_escape_takes_back_the_latest_setting_and_leaves_the_layout(page):
    page.press("i", "t")
    page.choose("#thread", "worker")
    page.press("a")
    page.choose("#group", "process")
    page.each("#group", "e.focus()")
    left = ["inverted", "table", "thread", "order", "group"]
    for key in "group", "order", "thread", "inverted":
        page.press("Escape")
        left.remove(key)
        assert settings(page) == left


def test_details_leave_a_function_that_the_search_filters_out(page):
    page.click("#function-rows tr")
    assert page.text("#details h3") == "parse"
    page.press("/")
    page.type("walk")
    assert page.text("#details h3") == "walk"
    page.click(".callers .entry")
    assert page.text("#details h3") == "main"
    page.back()
    page.press("h")
    assert page.text("#chips") == "Without walk ×"


def test_the_menus_shares_leave_out_what_is_hidden(page):
    page.click("#function-rows tr")
    page.press("h")
    assert "web (100) – 83.3%" in page.each("#process option", "e.text")


def test_focus_never_drops_to_the_page(page):
    def focused():
        return page.evaluate("document.activeElement.id || document.activeElement.innerText")

    page.click("th.total button")
    assert focused() == "Total"
    page.click("#function-rows tr:nth-child(3)")
    page.click("#details header button:nth-of-type(3)")
    assert focused() == "Hide"
    for button in ".chip button", ".callees .entry":
        page.click(button)
        assert focused() == "graph"
    page.click("#function-rows tr")
    page.press("t")
    assert focused() == "graph"


@pytest.mark.in_firefox
def test_a_pattern_that_never_ends_leaves_the_page_working(browser):
    stacks = f"main;{'a_long_name_' * 5}x 3\nmain;handle_irq 1\n"
    with open_viewer(browser, from_folded("report", "html", stacks)) as page:
        page.evaluate(r"location.hash = 'search=' + encodeURIComponent('^(\\w+_?)+_irq$')")
        page.settle()
        assert page.text("#matched") == "no match, as plain text: the pattern is too slow"
        page.press("/")
        page.type(r"^\w+_irq$")
        assert page.text("#matched") == "25.0% matched"


@pytest.fixture(scope="module")
def threads():
    return written_by("write_scene", "html", "threads")


@pytest.mark.in_firefox
def test_tracks_show_running_and_waiting_and_a_drag_selects_thread_and_span(browser, threads):
    producer, consumer = "producer (101)", "consumer (102)"
    with open_viewer(browser, threads) as page:
        assert page.texts("#track-names button") == [producer, consumer]
        canvas, colours = page.box("#track-bars"), {}
        for thread, share, state in [
            (producer, 0.2, "Running"),
            (producer, 0.7, "Blocked"),
            (consumer, 0.2, "Blocked"),
            (consumer, 0.45, "Waiting for a CPU"),
            (consumer, 0.7, "Running"),
        ]:
            x, y = on_track(page, thread, share)
            assert tooltip(page, (x, y)).endswith(f"{state} 100%")
            area = f"{x - canvas['x']}, {y - canvas['y']}, 1, 1"
            pixel = page.each("#track-bars", f"`${{e.getContext('2d').getImageData({area}).data}}`")
            assert colours.setdefault(state, pixel[0]) == pixel[0]
        assert len(set(colours.values())) == 3

        page.drag(on_track(page, consumer, 0.6), on_track(page, consumer, 0.8))
        assert rows(page)[1:] == [["consumer"], ["main"], ["digest"], ["store"]]
        assert 198 <= amount(page) <= 202
        assert page.texts("#track-names [aria-pressed=true]") == [consumer]
        page.click(on_track(page, producer, 0.7))
        assert rows(page)[1:] == [["producer"], ["main"], ["[I/O]"]]
        page.back()
        page.back()
        assert page.text("#amount") == "2.00 s"


def test_tracks_join_a_timer_and_waits_and_follow_the_filters(page):
    assert tooltip(page, on_track(page, "web (100)", 0.2)).endswith("Running 100%")
    assert tooltip(page, on_track(page, "db (200)", 0.2)).endswith("Blocked 100%")
    assert tooltip(page, on_track(page, "worker (201)", 0.2)).endswith("No samples")
    page.choose("#container", "postgres")
    assert page.texts("#track-names button") == ["worker (201)", "worker (202)", "db (200)"]
    page.click("#track-names button")
    assert amount(page) == 50


def test_each_language_has_its_name_and_its_colour(browser, threads):
    with open_viewer(browser, threads) as page:
        assert page.text("#legend") == "User Kernel Java Python Ruby"
        assert "fetch Python" in tooltip(page, frame(page, "fetch"))
        colours = [colour(page, name) for name in ("main", "fetch", "digest", "store")]
        assert all(math.dist(*two) > 25 for two in itertools.combinations(colours, 2))


@pytest.mark.parametrize("width", [800, pytest.param(1280, marks=pytest.mark.in_firefox), 1920])
def test_nothing_covers_or_crowds_out_anything_else(browser, scene, width):
    fragment = "range=0.1-0.6&magnify=0-0.9&thread=web&view=0-0.5&search=a.|b"
    with open_viewer(browser, scene, fragment, size=(width, 800)) as page:
        page.each("#title", "e.textContent = 'a long command '.repeat(40)")
        page.press("m")
        parts = "#top > *, .menus label, #search, #matched, #chips > *, .switches > *"
        boxes = [box for box in page.each(parts, "e.getBoundingClientRect().toJSON()") if box["x"]]
        assert max(box["right"] for box in boxes) <= width
        for a, b in itertools.combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["x"], b["x"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["y"], b["y"])) < 1, (a, b)
        assert (
            page.each("#ledger, .lines .keep-end", "e.scrollWidth > e.clientWidth") == [False] * 2
        )
        assert page.box("#facts")["width"] > 230 and page.box("th.function")["width"] > 220


@pytest.mark.in_firefox
def test_names_stay_text(browser):
    with open_viewer(browser, written_by("write_scene", "html", "names")) as page:
        assert page.evaluate("document.title") == "<b>scene</b>"
        assert page.text("#only-event").startswith("</script><!--<img src=x>&amp;")
        names = page.each("#function-rows .function", "e.textContent")
        assert len(names) == amount(page) and any("</script>" in name for name in names)
        for container in page.each("#container option", "e.value")[1:]:
            page.choose("#container", container)
            assert amount(page) == 1
        assert page.each("script, img, #title *", "e.tagName") == ["SCRIPT", "SCRIPT"]
        policy = page.each("meta[http-equiv]", "e.content")[0]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


@pytest.mark.parametrize("inverted", [False, True])
def test_random_frames_weigh_what_the_folded_output_says(browser, inverted):
    shape = ("random", 7, 20000, 1500, 1, 0)
    weights = collections.Counter()
    for line in written_by("write_profile", "folded", *shape).read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        path = stack.split(";")[:: -1 if inverted else 1]
        for depth in range(len(path)):
            weights[tuple(path[: depth + 1])] += int(count)

    chance = random.Random(1)
    html = written_by("write_profile", "html", *shape)
    suffixes = {"Kernel": "_[k]", "JIT": "_[j]", "Inlined": "_[i]"}
    with open_viewer(browser, html, "inverted=1" * inverted) as page:
        path = ()
        while len(path) < 12 and any(other[:-1] == path for other in weights):
            page.press("ArrowUp", *["ArrowRight"] * chance.randrange(3))
            name, kind = page.text("#tooltip h3"), page.each("#tooltip .swatch", "e.title")[0]
            path += (name + suffixes.get(kind, ""),)
            assert f" {weights[path]:,} sample" in page.texts("#tooltip tr")[0]
            page.press("Enter")
        assert len(path) >= 3


@pytest.mark.in_firefox
def test_comparison_colours_changes_and_keeps_what_vanished(browser):
    before = "a;main;slower 2000\na;main;faster 4000\na;main;same 3000\na;main;old 1500\n"
    after = "a;main;slower 4000\na;main;faster 2000\na;main;same 3010\na;main;fresh 1400\n"
    with open_viewer(browser, from_folded("diff", "html", before, after)) as page:
        assert rows(page)[-1] == ["same", "faster", "slower", "old", "fresh"]
        for name, sign in [("slower", 1), ("fresh", 1), ("faster", -1), ("old", -1), ("same", 0)]:
            red, _, blue = colour(page, name)
            assert (red > blue + 20) - (blue > red + 20) == sign, name
        assert re.search(r"Total 1,500 0 −1,500 ± [\d,]+ gone", tooltip(page, frame(page, "old")))
        table = page.texts("#function-rows tr")
        assert "+2,000 +100% 2,000 4,000 slower +2,000 +100% 2,000 4,000" in table[:2]
        assert table[4].startswith("+10 within noise 3,000 3,010 same")
        page.choose("#width", "after")
        assert rows(page)[-1] == ["slower", "same", "faster", "fresh"]
        page.click("#search")
        page.type("er$")
        assert page.text("#matched") == "57.6% matched"


def test_comparison_says_what_changed_even_if_the_totals_agree(browser):
    steady = "".join(f"a;main;steady{i} {{{i % 2}}}\n" for i in range(30))
    before = steady.format(1000, 1010) + "a;main;load;copy 9000\na;main;save;copy 3000\n"
    after = steady.format(1010, 1000) + "a;main;load;copy 3000\na;main;save;copy 9000\n"
    with open_viewer(browser, from_folded("diff", "html", before, after)) as page:
        changes = ["load −6,000 in its calls", "save +6,000 in its calls"]
        assert page.texts("#verdict > *") == ["2 functions changed", *changes]
        assert page.texts("#function-rows .function")[:2] == ["load", "save"]
    with open_viewer(browser, from_folded("diff", "html", before, before)) as page:
        assert page.text("#verdict") == "No function changed beyond noise"


def test_names_that_do_not_fit_the_lists_show_what_tells_them_apart(browser):
    scope = "a_rather_long_namespace::with_another::AndALongerClassWithinIt::"
    stacks = f"main;{scope}first;work 2\nmain;{scope}second;work 1\n"
    # Whether the first and the last character of an element's text lie within it.
    ends_shown = """[0, e.textContent.length - 1].map((at) => {
      const range = new Range(), text = e.firstChild.firstChild;
      range.setStart(text, at), range.setEnd(text, at + 1);
      const [letter, box] = [range, e].map((each) => each.getBoundingClientRect());
      return letter.left >= box.left - 1 && letter.right <= box.right + 1;
    })"""
    with open_viewer(browser, from_folded("report", "html", stacks), "function=work") as page:
        assert page.texts(".callers .name") == [f"{scope}first", f"{scope}second"]
        for names in ".callers .keep-end", "#function-rows [title*='::'] .keep-end":
            assert page.each(names, ends_shown) == [[False, True]] * 2
