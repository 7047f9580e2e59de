"""The library as `make install-library` leaves it, and programs built against that alone."""

import functools
import os
import subprocess

from .build import BUILD, ROOT, require, scratch_dir


def output_of(*argv, **options):
    """What a command prints. It must succeed."""
    require(str(argv[0]))
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{argv}\n{result.stdout}{result.stderr}"
    return result.stdout


def make_library(target, *settings):
    """Runs a target of mk/library.mk, apart from any make that runs the tests."""
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    # Whatever has changed since, the build under test is what gets installed.
    fixed = [f"O={BUILD}", "--old-file=library", "LDCONFIG=:"]
    output_of("make", "-C", ROOT, target, *fixed, *settings, env=environment)


@functools.cache
def prefix():
    directory = scratch_dir()
    make_library("install-library", f"PREFIX={directory}")
    return directory


def environment():
    """One in which pkg-config and the dynamic linker find it."""
    lib = prefix() / "lib"
    return {**os.environ, "PKG_CONFIG_PATH": str(lib / "pkgconfig"), "LD_LIBRARY_PATH": str(lib)}


def flags(*args):
    return output_of("pkg-config", "--cflags", "--libs", *args, env=environment()).split()


def build(source, *options, cc="gcc"):
    program = scratch_dir() / source.stem
    output_of(cc, "-Wall", "-Wextra", "-Werror", source, *options, "-o", program)
    return program


def needed_by(binary):
    """The names of the shared libraries, without their versions."""
    lines = output_of("readelf", "--dynamic", binary).splitlines()
    return {line.split("[")[1].split(".so")[0] for line in lines if "(NEEDED)" in line}
