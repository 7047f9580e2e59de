"""What backdraft knows of each Ruby agrees with that Ruby itself."""

import json
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, WORKLOADS, require, scratch_dir
from harness.arm64 import GCC
from harness.languages import capture_walk, replay_walk
from harness.rubies import CONDA, config, constants, layout, library, release, ruby

WITH_MJIT = CONDA[:2]


def output(*argv, **options):
    return subprocess.check_output([*map(str, argv)], text=True, **options)


@pytest.mark.parametrize("build", CONDA)
def test_offsets_are_those_of_the_headers(build):
    includes = [config(build, "rubyhdrdir"), config(build, "rubyarchhdrdir")]
    flags = [f"-I{path}" for path in includes]
    if build in WITH_MJIT:
        header = next(Path(includes[1]).glob("rb_mjit_min_header-*.h"))
        flags += [f'-DMJIT_HEADER_PATH="{header}"', f"-DMINOR={release(build)[1]}"]
    program = scratch_dir() / "layout"
    source = WORKLOADS / "ruby/layout.c.in"
    # The private header defines much of the VM, of which nothing is called.
    unused = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    output("gcc", "-w", "-O1", *unused, *flags, "-x", "c", source, "-o", program)
    true = {name: int(value) for name, value in map(str.split, output(program).splitlines())}

    known = constants() | layout(build)
    assert {name: known[name] for name in true} == true
    if build in WITH_MJIT:
        assert set(layout(build)) <= set(true)


@pytest.mark.parametrize("build", CONDA[2:])
def test_private_offsets_are_where_a_running_ruby_has_those_fields(build):
    found = json.loads(output(*ruby(build), WORKLOADS / "ruby/layout.rb"))
    known = layout(build)
    last_operator, first_other = found.pop("operators")
    assert last_operator < known["last_operator"] < first_other == last_operator + 2
    assert found == {name: [known[name]] for name in found}
    others = "string_embedded class_singleton_bit undefined nil last_operator first_serial"
    assert set(known) == {*found, *others.split()}


@pytest.mark.parametrize("build", CONDA)
def test_the_table_of_symbols_begins_as_expected(build):
    path = library(build)
    symbols = [line.split() for line in output("nm", path).splitlines()]
    start = next(int(row[0], 16) for row in symbols if row[-1] == "ruby_global_symbols")
    segments = [line.split() for line in output("readelf", "-lW", path).splitlines()]
    data = [row for row in segments if row[:1] == ["LOAD"]][-1]
    offset = start - int(data[2], 16) + int(data[1], 16)
    assert struct.unpack_from("<3Q", path.read_bytes(), offset) == (
        layout(build)["first_serial"],
        0,
        0,
    )


@pytest.mark.parametrize("machine", ["x86_64", "arm64"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_flag_of_the_collector_is_read_from_any_compiler_s_code(compiler, machine):
    target = "aarch64-linux-gnu" if machine == "arm64" else "x86_64-linux-gnu"
    cc = [f"{target}-gcc"] if compiler == "gcc" else ["clang", f"--target={target}"]
    require(cc[0], GCC, f"{target}-objcopy")
    built, code = scratch_dir() / "impostor.o", scratch_dir() / "code"
    source = WORKLOADS / "ruby/impostor.c"
    output(*cc, "-O2", "-fPIC", "-ffunction-sections", "-c", source, "-o", built)
    output(f"{target}-objcopy", "-Obinary", "-j.text.rb_during_gc", built, code)
    with code.open("rb") as file:
        assert output(BUILD / "tests/tools/ruby_gc_flag", machine, stdin=file) == "1296 20 32\n"


@pytest.mark.parametrize("build", ["system", *CONDA])
def test_a_walk_is_replayed_from_an_image_of_memory(build):
    code = "class Job\ndef self.run = 1.upto(1) {\nProcess.kill(:USR1, $$) }\nend\nJob.run"
    walk = capture_walk(
        *ruby(build), "--disable-gems", "-e", f"trap(:USR1, 'SYSTEM_DEFAULT');{code}"
    )
    assert walk.frames == [
        ("<main>", "-e", "5"),
        ("Job.run", "-e", "2"),
        ("Integer#upto", "", "0"),
        ("block in Job.run", "-e", "3"),
        ("Process.kill", "", "0"),
    ]
    assert replay_walk(walk.image) == walk.frames
