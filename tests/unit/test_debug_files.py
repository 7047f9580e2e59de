"""Where debug files are found, where they are not, and what a report fetches later."""

import http.server
import os
import socket
import threading

import pytest
from harness import scratch_dir
from harness.binaries import (
    DEBUGINFOD_URL,
    build_id,
    build_id_path,
    call_site,
    copy,
    debuginfod,
    download_settings,
    layers,
    split,
    through_dwz,
)
from harness.symbols import symbolize

INLINED = ["inner", "middle", "outer"]


class Case:
    """A stripped program at /app/layers in a root of its own, and its debug file, elsewhere."""

    def __init__(self, *flags, original=None):
        self.original = original or layers("-g", *flags)
        self.address = call_site(self.original, "leaf")
        self.root = scratch_dir()
        binary, self.debug = split(self.original, link=True)
        self.binary = copy(binary, self.root / "app" / "layers")

    def _ask(self, *args, **options):
        (lines, *_), messages = symbolize([self.address], *args, **options)
        self.progress = [text for text in messages if text.startswith("progress:")]
        return [line.name for line in lines], [text for text in messages if "warning:" in text]

    def now(self, *args):
        return self._ask("--root", self.root, *args, "/app/layers")

    def later(self, *args, **options):
        return self._ask("--later", *args, build_id(self.binary), **options)

    def assert_refused(self, why):
        names, warnings = self.now()
        assert names == ["outer"]
        assert len(warnings) == 1 and why in warnings[0], warnings


@pytest.mark.parametrize("ids", ["sha1", "none"])
@pytest.mark.parametrize("place", ["app", "app/.debug", "usr/lib/debug/app"])
def test_debuglink(place, ids):
    case = Case(f"-Wl,--build-id={ids}")
    assert case.now() == (["outer"], [])
    copy(case.debug, case.root / place / "layers.debug")
    assert case.now() == (INLINED, [])


@pytest.mark.parametrize("ids", ["sha1", "none"])
def test_another_builds_debug_file_is_refused(ids):
    case, other = Case(f"-Wl,--build-id={ids}"), Case(f"-Wl,--build-id={ids}", "-O1")
    copy(other.debug, case.root / "app" / "layers.debug")
    case.assert_refused("another build")


def test_the_build_id_directory_of_the_processs_root():
    case = Case()
    copy(case.debug, case.root / "store" / "file")
    link = build_id_path(case.root / "usr/lib/debug", case.original)
    link.parent.mkdir(parents=True)
    link.symlink_to("/store/file")
    assert case.now() == (INLINED, [])


@pytest.mark.parametrize("layout", ["id", "cache", "layers.debug", "layers", "app/layers.debug"])
def test_debug_dir(layout):
    case, directory = Case(), scratch_dir()
    by_id = {
        "id": build_id_path(directory, case.original),
        "cache": directory / build_id(case.original) / "debuginfo",
    }
    copy(case.debug, by_id.get(layout, directory / layout))
    assert case.now("--debug-dir", scratch_dir(), "--debug-dir", directory) == (INLINED, [])
    assert case.later("--debug-dir", directory) == (INLINED, [])


@pytest.mark.parametrize("style", ["absolute", "relative", "directory"])
def test_a_link_does_not_lead_out_of_the_root(style):
    case = Case()
    if style == "directory":
        (case.root / "app" / ".debug").symlink_to(case.debug.parent)
    else:
        climb = "../" * 20 if style == "relative" else ""
        (case.root / "app" / "layers.debug").symlink_to(f"{climb}{case.debug}")
    case.assert_refused("leads nowhere within its root")


def test_a_debuglink_with_a_path_is_refused():
    case = Case()
    copy(case.debug, case.root / "ers.debug")
    case.binary.write_bytes(case.binary.read_bytes().replace(b"layers.debug", b"../ers.debug"))
    case.assert_refused("is a path")


@pytest.mark.parametrize("kind", ["fifo", "directory", "device", "text", "cut", "huge"])
def test_what_is_no_debug_file_gets_one_warning(kind):
    case = Case("-Wl,--build-id=none") if kind == "huge" else Case()
    for place in ("app", "app/.debug"):
        path = case.root / place / "layers.debug"
        path.parent.mkdir(exist_ok=True)
        if kind == "fifo":
            os.mkfifo(path)
        elif kind == "directory":
            path.mkdir()
        elif kind == "device":
            path.symlink_to("/dev/zero")
        elif kind == "text":
            path.write_text("not found\n")
        else:
            os.truncate(copy(case.debug, path), 1000 if kind == "cut" else 1 << 40)
    # In our own root, where there are devices.
    (lines,), warnings = symbolize([case.address], case.binary)
    assert [line.name for line in lines] == ["outer"]
    assert len(warnings) == 1 and "layers.debug" in warnings[0]


def test_dwzs_file_is_looked_for_in_the_root_alone():
    outside = scratch_dir()
    case = Case(original=through_dwz(layers("-g"), outside, outside / "common.debug"))
    copy(case.debug, case.root / "app" / "layers.debug")
    case.assert_refused("common.debug")
    copy(outside / "common.debug", case.root / str(outside)[1:] / "common.debug")
    assert case.now() == (INLINED, [])


def test_dwzs_file_relative_to_where_a_build_id_link_leads():
    directory = scratch_dir()
    case = Case(original=through_dwz(layers("-g"), directory, "../../../.dwz/common"))
    tree = case.root / "usr/lib/debug"
    copy(directory / "common.debug", tree / ".dwz" / "common")
    copy(case.debug, tree / "opt/app/bin/layers.debug")
    link = build_id_path(tree, case.original)
    link.parent.mkdir(parents=True)
    link.symlink_to("../../opt/app/bin/layers.debug")
    assert case.now() == (INLINED, [])


def test_files_of_any_name_are_found_by_build_id():
    directory = scratch_dir()
    case = Case(original=through_dwz(layers("-g"), directory, "/nowhere"))
    case.original.unlink()
    for name in ("a", "z"):
        copy(case.binary, directory / name)
    copy(Case("-O1").debug, directory / "layers.debug")
    os.mkfifo(directory / "fifo")
    (directory / "circle").symlink_to(".")
    assert case.later("--debug-dir", directory) == (["outer"], [])
    copy(case.debug, directory / "deep" / "down" / "anything")
    assert case.later("--debug-dir", directory) == (INLINED, [])


def test_a_missing_directory_is_reported():
    names, warnings = Case().later("--debug-dir", scratch_dir() / "typo")
    assert names == [] and len(warnings) == 1 and "typo" in warnings[0]


def test_a_crafted_build_id_is_no_path():
    case, directory = Case(), scratch_dir()
    copy(case.debug, directory / "debuginfo")
    (directory / "given").mkdir()
    arguments = ["--later", "--debug-dir", directory / "given", "../.", "x" * 500]
    assert symbolize([case.address], *arguments) == ([[], []], [])


# The environment's servers are asked through elfutils' client, and others directly.
either_client = pytest.mark.parametrize("in_environment", [True, False])


@either_client
def test_debuginfod(in_environment):
    served = scratch_dir()
    case = Case(original=through_dwz(layers("-g"), served, "/usr/lib/debug/.dwz/common"))
    settings = download_settings(DEBUGINFOD_URL * in_environment)
    with debuginfod(served, build_id(case.original), build_id(served / "common.debug")) as enter:
        options = {"prefix": enter, "env": settings}
        assert case.later(**options) == ([], [])
        assert Case("-O1").later("--urls", DEBUGINFOD_URL, **options) == ([], [])
        assert case.later("--urls", DEBUGINFOD_URL, **options) == (INLINED, [])
        assert case.progress[0].startswith("progress: /gone/program")


@either_client
def test_one_deadline_covers_all_downloads_and_spoils_no_later_one(in_environment):
    case, settings = Case(), download_settings("")
    others = [f"{number:040x}" for number in range(50)]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        settings["DEBUGINFOD_URLS"] = url * in_environment
        arguments = ["--later", "--urls", url, "--deadline", "300", build_id(case.original)]
        answers, messages = symbolize([case.address], *arguments, *others, env=settings)
        assert not any(answers)
        (warning,) = (text for text in messages if "warning" in text)
        assert "gave up after 0.3 s" in warning
    with Serving(case.debug) as url:
        settings["DEBUGINFOD_URLS"] = url * in_environment
        assert case.later("--urls", url, env=settings) == (INLINED, [])


def test_a_server_that_is_down_gets_one_warning():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        names, warnings = Case().later("--urls", url, "abcdef", env=download_settings(""))
    assert names == [] and len(warnings) == 1 and "refused" in warnings[0]


def test_servers_are_asked_in_turn():
    case = Case()
    with Serving(case.debug) as url:
        urls = f" file://{scratch_dir()}  {url}/ "
        assert case.later("--urls", urls, env=download_settings("")) == (INLINED, [])


def test_a_download_of_another_build_is_refused():
    with Serving(Case("-O1").debug) as url:
        names, warnings = Case().later("--urls", url, env=download_settings(""))
    assert names == [] and len(warnings) == 1 and "another file" in warnings[0]


class Serving(http.server.HTTPServer):
    """Answers every request with one file."""

    def __init__(self, path):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(path.read_bytes())

        super().__init__(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{self.server_port}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
