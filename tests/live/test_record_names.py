"""The options of `record` that decide where names come from, and which are shown."""

import signal
import socket

import pytest

from harness import (
    Recorder,
    backdraft,
    binaries,
    compile_library,
    compile_workload,
    record,
    scratch_dir,
    wait_for,
)


@pytest.fixture(scope="module")
def stripped():
    """A stripped program, and its debug file."""
    return binaries.split(compile_workload("split.c", flags=("-g", "-Wl,--build-id")))


@pytest.fixture
def silent_server():
    """A listening socket that never answers, and an environment that names it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server, binaries.download_settings(f"http://127.0.0.1:{server.getsockname()[1]}")


def test_missing_symbols_are_explained_and_debug_dir_supplies_them(stripped):
    program, debug = stripped
    run = record("--", program, 100)
    assert "sixty" not in run.stacks.names() and "--debug-dir" in run.stderr
    assert "sixty" in record("--debug-dir", debug.parent, "--", program, 100).stacks.names()


def test_downloaded_names_reach_the_streamed_recording(stripped):
    program, debug = stripped
    path = scratch_dir() / "run.bdr"
    with binaries.debuginfod(debug.parent, binaries.build_id(program)) as enter:
        run = record("-o", path, program, 100, prefix=enter, env=binaries.download_settings())
    assert "sixty" in run.stacks.names()
    assert ";sixty" in backdraft("report", path, "-o", "-").stdout


def test_no_debuginfod_asks_no_server(stripped, silent_server):
    server, environment = silent_server
    record("--no-debuginfod", stripped[0], 50, env=environment)
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()


def test_a_silent_server_costs_only_the_timeout(stripped, silent_server):
    run = record("--debuginfod-timeout", "300ms", stripped[0], 50, env=silent_server[1])
    assert "gave up" in run.stderr and run.stacks.total > 0


def test_ctrl_c_skips_the_downloads_and_still_saves(stripped, silent_server):
    server, environment = silent_server
    with Recorder("--debuginfod-timeout", "1h", stripped[0], 50, env=environment) as recorder:
        with server.accept()[0]:
            recorder.signal(signal.SIGINT)
            assert recorder.finish().stacks.total > 0


@pytest.fixture
def mute_client():
    """A file that appears once the client is asked, and an environment with that client."""
    library = compile_library("symbols/mute_client.c", name="libdebuginfod.so.1")
    asked = scratch_dir() / "asked"
    environment = binaries.download_settings(f"file://{scratch_dir()}")
    return asked, {**environment, "LD_LIBRARY_PATH": str(library.parent), "ASKED": str(asked)}


def test_the_timeout_holds_with_a_client_that_never_calls_back(stripped, mute_client):
    asked, environment = mute_client
    run = record("--debuginfod-timeout", "300ms", stripped[0], 50, env=environment)
    assert asked.exists() and "gave up" in run.stderr and run.stacks.total > 0


def test_ctrl_c_holds_with_a_client_that_never_calls_back(stripped, mute_client):
    asked, environment = mute_client
    with Recorder("--debuginfod-timeout", "1h", stripped[0], 50, env=environment) as recorder:
        wait_for(asked.exists, "the download")
        recorder.signal(signal.SIGINT)
        assert recorder.finish().stacks.total > 0


@pytest.mark.parametrize("flags", [[], ["--no-inline"], ["--no-dwarf"]], ids=str)
def test_inlined_frames_are_shown_unless_refused(flags):
    names = record(*flags, compile_workload("cli/inlined.c", flags=("-g",))).stacks.names()
    assert "main" in names and any(name.startswith("inner") for name in names) == (not flags)
