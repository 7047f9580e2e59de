"""The line that holds most of a function's time ranks first, here and in other tools."""

import base64
import re
import subprocess
import sys
import zlib

import pytest
from harness import BACKDRAFT, backdraft, compile_workload, require, scratch_dir
from harness.annotate import LINES_C, annotate, instructions_in, line_of, rows_under
from harness.binaries import copy
from harness.browser import Browser
from harness.readers import perf, pprof
from harness.sudo import as_sudoer
from harness.viewer import open_viewer

HOT = f"lines.c:{line_of('hot')}"


def recorded(*command):
    path = scratch_dir() / "profile.bdr"
    backdraft("record", "-F", 999, "-o", path, "--", *command, check=True)
    return path


def exported(recording, name, *args):
    path = scratch_dir() / name
    backdraft("report", recording, "-o", path, *args, check=True)
    return path


@pytest.fixture(scope="module")
def recording():
    return recorded(compile_workload(LINES_C, flags=["-g", "-Wl,--build-id"]), 1000)


def test_the_hot_line_ranks_first_in_report_and_in_pprof(recording, figure):
    require("go")
    first = rows_under("Hottest lines", annotate(recording, "work"))[0]
    assert first.text.startswith(HOT) and "hot line" in first.text
    assert first.total == pytest.approx(87, abs=8)
    top = pprof(exported(recording, "p.pb.gz"), "-lines", "-top", "-sample_index=samples")
    flat, _, _, cumulative, _, function, place = top.split("cum%\n")[1].split("\n")[0].split()
    assert function == "work" and place.endswith(HOT) and int(cumulative) == first.weight
    figure(f"a line of 87%: {first.total}% in report, {flat} of its samples flat in pprof")


def test_instructions_agree_with_perf_annotate(recording, figure):
    require("perf", "objdump")
    text = annotate(recording, "work", "--asm")
    total = int(re.search(r"of the profile \(([\d,]+)", text)[1].replace(",", ""))
    ours = instructions_in(text)
    listing = perf("annotate", exported(recording, "p.data"), "--stdio", "-n", "-s", "work")
    rows = re.findall(r"(?m)^ +(\d+) +: +([0-9a-f]+): +(\S+)", listing)
    theirs = {int(address, 16): (int(count), name) for count, address, name in rows}
    assert sum(count for count, _ in theirs.values()) > total / 2
    assert {at: row.text.split()[0] for at, row in ours.items()} == {
        at: name for at, (_, name) in theirs.items()
    }
    for address, (count, _) in theirs.items():
        assert ours[address].self == pytest.approx(100 * count / total, abs=0.1)
    figure(f"{len(theirs)} instructions agree with perf annotate")


def test_a_binary_without_a_build_id_is_checked_by_its_code_segment():
    program = copy(compile_workload(LINES_C, flags=["-g", "-Wl,--build-id=none"]))
    recording = recorded(program, 100)
    text = annotate(recording, "work", "--asm")
    assert "has no build id" in text and instructions_in(text)
    copy(compile_workload(LINES_C, flags=["-O0", "-Wl,--build-id=none"]), program)
    assert "is another build now" in annotate(recording, "work", "--asm")


def payload(page):
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', page.read_text())[1]
    return zlib.decompress(base64.b64decode(packed))


def test_only_a_page_that_asks_for_source_holds_it(recording):
    beside = scratch_dir() / "again.bdr"
    assert b"hot line" in payload(exported(recording, "p.html", "--source", "-o", beside))
    assert b"hot line" not in payload(exported(beside, "p.html"))
    assert b"hot line" not in payload(exported(recording, "p.html", "--annotate", "work"))


def test_the_viewer_shows_the_same_lines(recording):
    rows = rows_under(" Line", annotate(recording, "work"))
    path = exported(recording, "p.html", "--source")
    with Browser() as browser, open_viewer(browser, path) as page:
        page.click("#details header button")
        assert page.texts(".hottest button")[0] == HOT
        assert "hot line" in page.text(".source-row[aria-current]")
        assert "inlined line" in page.text(".sampled code.inlined")
        cells = "[...e.children].slice(0, 3).map((cell) => parseFloat(cell.textContent) || 0)"
        shown = page.each(".source-row.sampled", cells)
    printed = [[*row[:2], int(row.text.split()[0])] for row in rows if row.total]
    assert sum(shown, []) == pytest.approx(sum(printed, []), abs=0.11)


def test_python_has_lines_and_no_instructions():
    script = LINES_C.with_suffix(".py")
    text = annotate(recorded(sys.executable, script), "work (lines.py)", "--asm")
    hot = rows_under("Hottest lines", text)[0]
    assert "hot line" in hot.text and hot.total == pytest.approx(87, abs=10)
    assert "No instructions" in text


def test_under_sudo_a_source_is_read_as_the_caller(recording):
    source, page = copy(LINES_C), scratch_dir() / "page.html"
    argv = [copy(BACKDRAFT), "report", recording, "--annotate=work", "--source", "-o", page]
    argv += [f"--map-path={LINES_C.parent}={source.parent}"]
    # The recorded path itself must not be there to fall back on.
    hidden = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs none {LINES_C.parent} && "$@"', "-"]

    def shown(*prefix):
        result = subprocess.run([*hidden, *prefix, *argv], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return "hot line" in result.stdout, b"hot line" in payload(page)

    assert shown(*as_sudoer(), "sudo") == (True, True)
    source.chmod(0o640)
    assert shown(*as_sudoer(), "sudo") == (False, False)
    assert shown() == (True, True)
