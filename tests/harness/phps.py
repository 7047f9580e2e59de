"""The builds of PHP that tests run, their headers, and an extension for each."""

import functools
import gzip
import re
import subprocess
from pathlib import Path

import pytest

from .build import BUILD, ROOT, compile_library, lacks
from .languages import installed, longer
from .protobuf import decode
from .push_formats import PYROSCOPE

# "system" is the distribution's own, which is stripped. 8.4 is that of Debian 13.
QUICK = ["system", "7.4", "8.5"]
OTHERS = ["8.0", "8.1", "8.4"]

CACHED = ("opcache.enable=1", "opcache.enable_cli=1", "opcache.file_update_protection=0")
MODES = {
    "plain": ("opcache.enable=0",),
    "opcache": (*CACHED, "opcache.jit=disable"),
    "tracing": (*CACHED, "opcache.jit=tracing", "opcache.jit_buffer_size=16M"),
    "function": (*CACHED, "opcache.jit=function", "opcache.jit_buffer_size=16M"),
}


def configurations(*quick, modes=MODES, since=(7, 4)):
    """Runs a test with each build in each mode. `make test` runs the `quick` ones, as 8.5-plain."""
    cases = [
        pytest.param(
            build,
            mode,
            id=f"{build}-{mode}",
            marks=() if f"{build}-{mode}" in quick else longer,
        )
        for build in QUICK + OTHERS
        for mode in modes
        if build == "system" or version(build) >= since
        if build != "7.4" or mode in ("plain", "opcache")
    ]
    return pytest.mark.parametrize(("build", "mode"), cases)


@functools.cache
def debian_root(suite, *packages, headers=()):
    """A root with these packages and all that they need. It is kept in the build directory."""
    root = BUILD / "php" / "-".join((suite, *packages))
    done = root / "unpacked"
    if not done.exists():
        for directory in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / directory).mkdir(parents=True, exist_ok=True)
            if not (root / directory).is_symlink():
                (root / directory).symlink_to(f"usr/{directory}")
        unpack = [ROOT / "scripts/debian-packages"]
        needed = ["-d", "-o", "^(php|lib|zlib|tzdata|nginx|dokuwiki)"]
        if subprocess.run([*unpack, *needed, suite, root, *packages]).returncode:
            lacks(f"the packages of Debian {suite}")
        if headers:
            subprocess.run([*unpack, suite, root, *headers], check=True)
        done.touch()
    return root


def prefix(build):
    if build == "8.4":
        return debian_root("trixie", "php8.4-cli", headers=("php8.4-dev",)) / "usr"
    if build != "system":
        return installed(f"php{build}", "bin/php").parents[1]
    if not Path("/usr/bin/php").exists():
        lacks("php")
    return Path("/usr")


def program(build):
    """The start of a command line. Another suite's PHP needs that suite's C library."""
    if build != "8.4":
        return [prefix(build) / "bin/php"]
    (loader,) = prefix(build).glob("lib/*-linux-gnu/ld-linux*")
    return [loader, "--library-path", loader.parent, prefix(build) / "bin/php8.4"]


@functools.cache
def _constant(build, name):
    text = subprocess.check_output([*program(build), "-n", "-r", f"echo {name};"], text=True)
    # conda pads the paths that it rewrites.
    return text.split("\0")[0]


def version(build):
    text = _constant(build, "PHP_VERSION") if build == "system" else build
    return tuple(map(int, text.split(".")[:2]))


def include_flags(build):
    found = [*prefix(build).glob("include/php/**/main/php.h")]
    if not found:
        lacks(f"the headers of PHP {build}")
    return [f"-I{found[0].parents[1] / part}" for part in ("", "main", "Zend", "TSRM")]


def extension(build):
    """tests/workloads/php/native.c.in, compiled for the build."""
    return compile_library("php/native.c.in", flags=(*include_flags(build), "-xc"), name="c.so")


def settings(build, mode):
    """The options that give a mode, whatever the build's php.ini says."""
    options = list(MODES[mode])
    if mode != "plain" and version(build) < (8, 5):
        directory = Path(_constant(build, "PHP_EXTENSION_DIR"))
        if build == "8.4":
            directory = prefix(build) / directory.relative_to("/usr")
        options.append(f"zend_extension={directory}/opcache.so")
    return ["-n", *(word for option in options for word in ("-d", option))]


def php(build, mode="plain", native=False):
    """A command line that lacks only the script."""
    loaded = ["-d", f"extension={extension(build)}"] if native else []
    return [*program(build), *settings(build, mode), *loaded]


def layout(build):
    """The build's column in the table of user/runtime/php/php.c."""
    source = (ROOT / "user/runtime/php/php.c").read_text()
    columns = [tuple(map(int, pair)) for pair in re.findall(r"\bVERSION\((\d), (\d)\)", source)]
    rows = re.findall(r"\.(\w+) += BY_VERSION\((.*)\)", source)
    cells = {name: row.split(",")[columns.index(version(build))].strip() for name, row in rows}
    return {name: int(value) for name, value in cells.items() if value != "NONE"}


def php_lines(path):
    """For each sample of a pprof file: its weight, and its PHP frames from the outermost on.

    A frame is its name without the file, its path and its line.
    """
    profile = decode(PYROSCOPE, "Profile", gzip.decompress(path.read_bytes()))
    text = profile.strings
    for sample in profile.samples:
        frames = []
        for place in (profile.locations[index - 1] for index in reversed(sample.locations)):
            if place.mapping and text[profile.mappings[place.mapping - 1].path] == "[php]":
                for line in place.lines:
                    function = profile.functions[line.function - 1]
                    name = text[function.system_name or function.name]
                    frames.append((name, text[function.file], line.line))
        yield sample.values[0], tuple(frames)
