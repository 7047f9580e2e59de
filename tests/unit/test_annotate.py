"""`report --annotate` and `--source`, on made-up samples in real binaries."""

import functools
import os
import re
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from harness import backdraft, compile_workload, require, scratch_dir
from harness.annotate import LINES_C, annotate, instructions_in, line_of, rows_under
from harness.bdr import WALL_START, Burst, write_recording
from harness.binaries import copy, download_settings, run, split

BUILD_ID = "ab" * 20  # of /srv/app, in every made-up recording
BEFORE, AFTER = WALL_START // 10**9 - 100, WALL_START // 10**9 + 100
WEIGHTS = {"cool": 3, "hot": 87, "inlined": 6}


class Scene:
    """lines.c as if it was built in /gone. `self.directory` has the source, and the binary."""

    def __init__(self, cc="gcc", name="lines.c"):
        self.directory = scratch_dir()
        self.source = copy(LINES_C, self.directory / name)
        os.utime(self.source, (BEFORE, BEFORE))
        flags = ["-g", f"-Wl,--build-id=0x{BUILD_ID}", f"-fdebug-prefix-map={self.directory}=/gone"]
        program = compile_workload(self.source, cc=cc, flags=[*flags, "-xc"], name="app")
        self.binary = copy(program, self.directory / "app")
        self.symbols = split_for(cc, self.binary)
        objdump = cc.replace("gcc", "objdump") if "gcc" in cc else "objdump"
        self.code, first, line = {}, {}, 0
        for text in run(objdump, "-dlzw", "--disassemble=work", self.binary).splitlines():
            if match := re.match(rf"/gone/{name}:(\d+)", text):
                line = int(match[1])
            elif match := re.match(r" *(\w+):\t.*?\t(\S+)", text):
                self.code[int(match[1], 16)] = match[2]
                first.setdefault("call" if "<called>" in text else line, int(match[1], 16))
        self.call, self.hot = first["call"], first[line_of("hot")]
        bursts = [Burst(hex(first[line_of(key)]), count) for key, count in WEIGHTS.items()]
        bursts.append(Burst(f"{self.call + 1:#x};called", 4))
        unnamed = write_recording(self.directory / "unnamed.bdr", *bursts)
        self.recording = self.directory / "named.bdr"
        backdraft("report", unnamed, "--debug-dir", self.symbols, "-o", self.recording, check=True)
        self.maps = [f"--map-path={top}={self.directory}" for top in ("/gone", "/srv/")]

    def annotate(self, *args, function="work", **options):
        return annotate(self.recording, function, *args, **options)


def split_for(cc, binary):
    """A directory that has only the debug file."""
    directory = scratch_dir()
    objcopy = cc.replace("gcc", "objcopy") if "gcc" in cc else "objcopy"
    run(objcopy, "--only-keep-debug", binary, directory / "app.debug")
    return directory


@pytest.fixture(scope="module")
def scene():
    return Scene()


def test_lines_have_their_shares_and_inlined_code_is_under_its_call(scene):
    text = scene.annotate(*scene.maps)
    assert rows_under("Hottest lines", text)[0][:3] == (87, 87, 87)
    rows = rows_under(" Line", text)
    marked = [
        (match[1], *row[:2]) for row in rows if (match := re.search(r"(\w+) line ", row.text))
    ]
    assert marked == [
        ("cool", 3, 3),
        ("hot", 87, 87),
        ("idle", 0, 0),
        ("inlining", 0, 6),
        ("inlined", 6, 6),
        ("calling", 0, 4),
    ]
    assert "| inlined, inlined from lines.c" in text
    assert "This file" not in text and "another file" not in text


def test_a_function_that_is_only_inlined_shows_its_own_instructions(scene):
    text = scene.annotate(*scene.maps, "--asm", function="inlined")
    shown = instructions_in(text)
    assert sum(row.self for row in shown.values()) == 100
    assert scene.hot not in shown and "work, in /srv/app" in text


@pytest.mark.parametrize("cc", ["x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"])
def test_instructions_are_objdumps_and_a_call_has_its_callees_weight(cc):
    scene = Scene(cc)
    text = scene.annotate(*scene.maps, "--asm")
    shown = instructions_in(text)
    assert {at: row.text.split()[0] for at, row in shown.items()} == scene.code
    assert shown[scene.hot].self == 87
    assert shown[scene.call][:2] == (0, 4) and shown[scene.call].text.endswith("<called>")
    assert re.search(rf"hot line \*/\n.* {scene.hot:x}  ", text)


def test_without_the_files_the_lines_keep_their_numbers(scene):
    text = scene.annotate("--asm")
    assert rows_under("Hottest lines", text)[0].text == f"lines.c:{line_of('hot')}"
    assert "/gone/lines.c: This file was not found" in text
    assert f"/srv/app was not found with build id {BUILD_ID}" in text
    assert "hot line" in scene.annotate("--source-dir", scene.directory)
    assert "hot line" not in scene.annotate(f"--map-path=/gon={scene.directory}/")


def test_another_build_is_not_disassembled(scene):
    other = copy(compile_workload(LINES_C, flags=["-Wl,--build-id"]), scratch_dir() / "app")
    text = scene.annotate("--asm", f"--map-path=/srv={other.parent}")
    assert "no longer has build id" in text and "Address" not in text


def test_a_missing_objdump_is_named(scene):
    assert "install binutils" in scene.annotate(*scene.maps, "--asm", env={"PATH": "/gone"})


def test_a_source_that_may_have_changed_is_marked(scene):
    source = copy(LINES_C)
    os.utime(source, (AFTER, AFTER))
    assert "newer than the recording" in scene.annotate("--source-dir", source.parent)
    os.utime(source, (BEFORE, BEFORE))
    binary = copy(scene.binary)
    os.utime(binary, (BEFORE - 100, BEFORE - 100))
    found = "--source-dir", source.parent, f"--map-path=/srv={binary.parent}"
    assert "newer than its binary" in scene.annotate(*found)


def test_a_checksum_overrules_the_time():
    scene = Scene("clang")
    os.utime(scene.source, (AFTER, AFTER))
    assert "This file" not in scene.annotate(*scene.maps)
    scene.source.write_text(LINES_C.read_text().replace("87", "78"))
    os.utime(scene.source, (BEFORE, BEFORE))
    assert "This file differs" in scene.annotate(*scene.maps)
    assert "This file" not in scene.annotate(*scene.maps, "--source-dir", LINES_C.parent)


def huge(path):
    path.touch()
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize(
    "make, remark",
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
        (lambda path: path.symlink_to("/proc/self/status"), "not a regular file"),
        (lambda path: path.write_bytes(b"\0" * 99), "not a regular file"),
        (huge, "too large"),
    ],
)
def test_only_regular_files_of_text_are_read(scene, make, remark):
    path = scratch_dir() / "lines.c"
    make(path)
    assert remark in scene.annotate("--source-dir", path.parent)


def test_a_source_stays_text_however_it_was_saved(scene):
    path = scratch_dir() / "lines.c"
    saved = LINES_C.read_bytes().replace(b"hot line", b"hot \x1b[2J\xe9" + b"x" * 9999)
    path.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n"))
    text = scene.annotate("--source-dir", path.parent)
    assert r"hot \x1b[2J\xe9xxx" in rows_under("Hottest lines", text)[0].text
    assert r"\x0d" not in text and len(text) < 5000


def test_debuginfod_supplies_the_binary_its_lines_and_its_source(scene):
    require("debuginfod-find")
    served = scratch_dir()
    top = served / "buildid" / BUILD_ID
    binary, debug = split(scene.binary)
    copy(binary, top / "executable")
    copy(debug, top / "debuginfo")
    copy(LINES_C, top / "source" / "gone" / "lines.c")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        settings = download_settings(f"http://127.0.0.1:{server.server_port}")
        refused = scene.annotate("--asm", "--no-debuginfod", env=settings)
        text = scene.annotate("--asm", env=settings)
        server.shutdown()
    assert "hot line" not in refused and "Address" not in refused
    assert instructions_in(text)[scene.hot].self == 87
    assert re.search(rf"hot line \*/\n.* {scene.hot:x}  ", text) and "This file" not in text


def test_a_page_takes_only_files_that_are_named_like_source():
    scene = Scene(name="credentials")
    assert "hot line" in scene.annotate(*scene.maps)
    page = scene.directory / "page.html"
    result = backdraft("report", scene.recording, "--source", *scene.maps, "-o", page)
    assert "source from 0 of the 1 files" in result.stderr


@pytest.mark.parametrize(
    "args, message",
    [
        (["--asm"], "--asm needs --annotate"),
        (["--source"], "--source needs an HTML output"),
        (["--annotate=work", "--map-path=/gone"], "is not FROM=TO"),
        (["--annotate=work", "--tree"], "only one"),
        (["--annotate=wrok"], "did you mean 'work'"),
    ],
)
def test_mistakes_are_explained(scene, args, message):
    result = backdraft("report", scene.recording, *args)
    assert result.returncode and message in result.stderr
