"""Builds the programs of tests/workloads/symbols in many ways, and takes them apart."""

import contextlib
import functools
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from .build import ROOT, WORKLOADS, cache_dir, compile_workload, require, scratch_dir
from .process import Background, wait_for
from .symbols import run

SOURCES = WORKLOADS / "symbols"
DEBUGINFOD_URL = "http://127.0.0.1:8002"
LINKERS = ("bfd", "gold", "lld", "mold")
# Debian's has the table layout of Go 1.18.
GO = {"current": ROOT / ".tools" / "go" / "bin" / "go", "system": Path("/usr/bin/go")}


def layers(*flags, cc="gcc", linker="bfd"):
    """A copy of layers.c's program, alone in a directory. It exports its global functions."""
    require(f"ld.{linker}")
    exports = () if any(flag.startswith("-static") for flag in flags) else ("-rdynamic",)
    flags = (f"-fuse-ld={linker}", "-Wl,--build-id", *exports, *flags)
    return copy(compile_workload("symbols/layers.c", cc=cc, flags=flags))


def cxx_shop(*flags, cc="g++"):
    return compile_workload("symbols/shop.cc", cc=cc, flags=flags)


@functools.cache
def rust_shop(mangling):
    program = scratch_dir() / "shop"
    # The older mangling is the default where it is offered at all.
    flags = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
    run("rustc", "-O", "-g", *flags, SOURCES / "shop.rs", "-o", program)
    return program


def _go_cache():
    return os.environ.get("GOCACHE") or str(cache_dir("go"))


@functools.cache
def go_shop(release, mode="exe", linker=None, source=SOURCES / "go", arm64=False):
    """With its DWARF. A `linker` means cgo, and linking by gcc."""
    if not GO[release].exists():
        pytest.skip(f"needs {GO[release]}: run `sudo make test-deps`, with micromamba")
    program = scratch_dir() / "shop"
    settings = {"GOCACHE": _go_cache(), "GOPATH": _go_cache(), "GOTOOLCHAIN": "local", "CC": "gcc"}
    settings["CGO_ENABLED"] = "1" if linker else "0"
    if arm64:
        settings.update(GOARCH="arm64", CC="aarch64-linux-gnu-gcc")
    flags = [f"-buildmode={mode}", "-buildvcs=false"]
    if linker:
        require(f"ld.{linker}")
        flags.append(f"-ldflags=-linkmode=external -extldflags=-fuse-ld={linker}")
    environment = {**os.environ, **settings}
    environment.pop("GOROOT", None)
    run(GO[release], "build", *flags, "-o", program, cwd=source, env=environment)
    return program


def copy(source, target=None):
    target = target or scratch_dir() / source.name
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def stripped(program):
    result = copy(program)
    run("strip", result)
    return result


def without_section_headers(program):
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3C, 0, 0)
    result = copy(program)
    result.write_bytes(image)
    return result


def split(program, *options, link=False):
    """A stripped copy, and its debug file, which is elsewhere. `options` are objcopy's."""
    debug = scratch_dir() / f"{program.name}.debug"
    run("objcopy", "--only-keep-debug", *options, program, debug)
    binary = stripped(program)
    if link:
        run("objcopy", f"--add-gnu-debuglink={debug}", binary)
    return binary, debug


def with_mini_debug_info(program):
    """As Fedora does it: the embedded table has only the functions that .dynsym lacks."""
    binary, debug = split(program)
    exported = run("nm", "-D", "--defined-only", "-j", program).split()
    run("objcopy", "-g", *(f"--strip-symbol={name}" for name in exported), debug)
    run("xz", debug)
    run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", binary)
    return binary


def through_dwz(program, directory, link):
    """A copy in `directory`, with part of its DWARF in common.debug there, known as `link`."""
    first, twin = copy(program, directory / program.name), copy(program)
    run("dwz", "-m", directory / "common.debug", "-M", link, first, twin)
    return first


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def build_id_path(directory, program):
    name = build_id(program)
    return directory / ".build-id" / name[:2] / f"{name[2:]}.debug"


def sections(program):
    """The address, offset and size of each section, by name."""
    rows = re.findall(r"\] (\S+) +\w+ +(\w{16}) (\w+) (\w+)", run("readelf", "-SW", program))
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in rows}


def call_site(program, callee):
    """An address within the first call of `callee`."""
    return int(re.search(rf"(\w+):\s+call .*<{callee}>", disassembly(program))[1], 16) + 1


def disassembly(program, *options):
    return run("objdump", "-d", "--no-show-raw-insn", *options, program)


@contextlib.contextmanager
def debuginfod(directory, *build_ids):
    """Serves `directory` at DEBUGINFOD_URL, once it has these ids, until the block ends.

    The server listens on every address, so it gets a network of its own that has only loopback.
    This gives the words that run a command there.
    """
    require("debuginfod", "ip")
    unprivileged = os.geteuid() != 0
    unshare = ["unshare", "--net", *["--map-root-user"] * unprivileged]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs a network namespace")
    script = 'ip link set lo up && echo up && exec debuginfod -F -c1 -d :memory: "$0" >/dev/null'
    with Background(*unshare, "sh", "-c", script, directory, stderr=subprocess.DEVNULL) as server:
        server.expect("up")
        enter = ["nsenter", f"--target={server.pid}", "--net"]
        enter += ["--user", "--preserve-credentials"] * unprivileged

        def has(name):
            argv = [*enter, "debuginfod-find", "debuginfo", name]
            return not subprocess.run(argv, env=download_settings(), capture_output=True).returncode

        wait_for(lambda: all(map(has, build_ids)), "debuginfod to index its files")
        yield enter


def download_settings(url=DEBUGINFOD_URL):
    """An environment with an empty cache, and no proxy."""
    kept = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    return {**kept, "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(scratch_dir())}
