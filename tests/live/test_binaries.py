"""Every kind of binary and debug file, recorded for real: true stacks, and no wrong name."""

import os
import re

import pytest
from harness import MAIN, Frames, Recorder, backdraft, record, scratch_dir
from harness.binaries import (
    GO,
    LINKERS,
    build_id,
    build_id_path,
    copy,
    cxx_shop,
    debuginfod,
    download_settings,
    go_shop,
    layers,
    rust_shop,
    sections,
    split,
    stripped,
    through_dwz,
    with_mini_debug_info,
    without_section_headers,
)
from harness.stacks import Stacks
from harness.symbols import functions

MS = 200
NAMED = ("outer", "leaf")
INLINED = ("outer", "middle_[i]", "inner_[i]", "leaf")


def unnamed(program, original, function):
    """How a function without a symbol is shown."""
    (start,) = (symbol.start for symbol in functions(original) if symbol.name == function)
    return f"[{program.name}+{start:#x}]"


def assert_spins_in(stacks, *pattern):
    """The workload's time is all in the last function, so a wrong name for it shows as a lack."""
    stacks.assert_true_stack(*pattern, samples=100)
    running = stacks.where(lambda stack: stack.user and not stack.kernel)
    assert running.share_ending(pattern[-1]) >= 0.95, running
    # What calls the last function calls nothing else.
    if isinstance(pattern[-2], str):
        for stack in stacks.within(pattern[-2]):
            assert stack.user[stack.user.index(pattern[-2]) + 1 :] in ((), pattern[-1:]), stack


def warnings_of(recording):
    return [line for line in recording.stderr.splitlines() if "warning" in line]


def check(program, *frames, options=(), **settings):
    recording = record(*options, "--", program, MS, **settings)
    assert_spins_in(recording.stacks, *MAIN, *frames)
    return [line for line in warnings_of(recording) if program.name in line]


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
@pytest.mark.parametrize("linker", LINKERS)
def test_linkers(linker, kind):
    assert check(layers("-g", kind, linker=linker), *INLINED) == []


@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_musl(kind):
    stacks = record("--", layers("-g", kind, cc="musl-gcc"), MS).stacks
    assert_spins_in(stacks, "_start", ..., "main", *INLINED)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_dwarf(cc, version):
    assert check(layers(version, cc=cc), *INLINED) == []


def test_no_inline():
    assert check(layers("-g"), *NAMED, options=["--no-inline"]) == []


@pytest.mark.parametrize("strip", [stripped, without_section_headers])
def test_a_stripped_function_is_unnamed(strip):
    program = strip(original := layers())
    assert check(program, "outer", unnamed(program, original, "leaf")) == []


def test_mini_debug_info():
    assert check(with_mini_debug_info(layers("-g")), *NAMED) == []


@pytest.mark.parametrize("method", ["none", "zlib", "zstd"])
def test_debuglink(method):
    program, debug = split(layers("-g"), f"--compress-debug-sections={method}", link=True)
    copy(debug, program.parent / ".debug" / debug.name)
    assert check(program, *INLINED) == []


def test_dwz():
    assert check(through_dwz(layers("-g"), scratch_dir(), "common.debug"), *INLINED) == []


@pytest.mark.parametrize("loose", [False, True])
def test_debug_dir(loose):
    program, debug = split(layers("-g"))
    directory = scratch_dir()
    copy(debug, directory / "some" / "file" if loose else build_id_path(directory, program))
    assert check(program, *INLINED, options=["--debug-dir", directory]) == []


def test_a_report_names_what_the_server_could_not():
    program, debug = split(original := layers("-g"))
    saved = scratch_dir() / "run.bdr"
    check(program, "outer", unnamed(program, original, "leaf"), options=["-o", saved])
    program.unlink()
    report = backdraft("report", saved, "--debug-dir", debug.parent, "--format=folded", "-o", "-")
    assert report.returncode == 0, report.stderr
    assert_spins_in(Stacks.parse(report.stdout), *MAIN, *INLINED)


def test_debuginfod():
    program, debug = split(original := layers("-g"))
    with debuginfod(debug.parent, build_id(program)) as enter:
        settings = {"prefix": enter, "env": download_settings()}
        bare = ("outer", unnamed(program, original, "leaf"))
        assert check(program, *bare, options=["--no-debuginfod"], **settings) == []
        assert check(program, *INLINED, **settings) == []


def in_root(root, program):
    """Records a static program, as /app/layers in `root`."""
    copy(program, root / "app" / "layers")
    return record("--", "chroot", root, "/app/layers", MS)


def test_the_build_id_directory_of_the_processs_own_root():
    program, debug = split(layers("-g", "-static"))
    root = scratch_dir()
    copy(debug, build_id_path(root / "usr/lib/debug", program))
    assert_spins_in(in_root(root, program).stacks, *MAIN, *INLINED)


def test_a_link_out_of_the_root_is_not_followed():
    program, debug = split(original := layers("-g", "-static"), link=True)
    root = scratch_dir()
    (root / "app").mkdir()
    (root / "app" / debug.name).symlink_to(debug)
    recording = in_root(root, program)
    assert_spins_in(recording.stacks, ..., *(unnamed(program, original, name) for name in NAMED))
    assert len(warnings_of(recording)) == 1 and "leads nowhere" in recording.stderr


@pytest.mark.parametrize("kind", ["fifo", "device", "cut", "other build"])
def test_an_unusable_debug_file_gives_one_warning(kind):
    program, debug = split(original := layers("-g"), link=True)
    place = program.parent / debug.name
    if kind == "fifo":
        os.mkfifo(place)
    elif kind == "device":
        os.mknod(place, 0o20666, os.stat("/dev/zero").st_rdev)
    elif kind == "cut":
        os.truncate(copy(debug, place), 3000)
    else:
        copy(split(layers("-g", "-O1"))[1], place)
    assert len(check(program, "outer", unnamed(program, original, "leaf"))) == 1


def overwrite(program, section, skip=0):
    _, offset, size = sections(program)[section]
    with open(program, "r+b") as file:
        file.seek(offset + skip)
        file.write(b"\xfe" * (size - skip))


def test_a_truncated_program_gives_one_warning():
    program = copy(original := layers("-g"))
    os.truncate(program, sections(program)[".comment"][1])
    assert len(check(program, "outer", unnamed(program, original, "leaf"))) == 1


def test_a_corrupt_symbol_table_gives_one_warning():
    program = copy(original := layers())
    overwrite(program, ".strtab")
    assert len(check(program, "outer", unnamed(program, original, "leaf"))) == 1


@pytest.mark.parametrize(
    "section, skip", [(".debug_info", 0), (".debug_info", 200), (".debug_line", 0)]
)
def test_corrupt_dwarf_gives_one_warning(section, skip):
    program = layers("-g")
    overwrite(program, section, skip)
    assert len(check(program, *NAMED)) == 1


def test_a_huge_program():
    program = layers("-g")
    os.truncate(program, 1 << 40)
    assert check(program, *INLINED) == []


def test_a_debug_file_that_is_rewritten_gives_no_wrong_name():
    program, debug = split(layers("-g"), link=True)
    debug = copy(debug, program.parent / debug.name)
    impostor = split(layers("-g", *(f"-D{name}=wrong_{name}" for name in ("leaf", "inner"))))[1]
    images = [impostor.read_bytes(), debug.read_bytes()]
    with Recorder("--", program, 4 * MS) as recorder:
        while recorder.running():
            images.reverse()
            debug.write_bytes(images[0])
        recording = recorder.finish()
    assert recording.stacks.within("outer").total > 500
    assert not any("wrong" in name for name in recording.stacks.names())
    assert len(warnings_of(recording)) <= 1


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_cxx(cc):
    lambda_ = Frames(r"shop::Cart::total::\{lambda[^;]*::operator\(\)_\[i\]")
    inner = ("(anonymous namespace)::Till::ring_[i]", "(anonymous namespace)::count")
    assert check(cxx_shop("-gdwarf-5", cc=cc), "shop::Cart::total", lambda_, *inner) == []


@pytest.mark.statistical
@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust(mangling):
    stacks = record("--", rust_shop(mangling), 1_000_000_000).stacks
    own = ("shop::main", "<shop::Cart as shop::Priced>::total", "shop::ring_[i]", "shop::count")
    assert_spins_in(stacks, *MAIN, ..., *own)
    assert not any(re.search(r"^_[RZ]|::h[0-9a-f]{16}|\$", name) for name in stacks.names())


@pytest.mark.statistical
@pytest.mark.timeout(600)
@pytest.mark.parametrize("mode, linker", [("exe", None), ("pie", None), ("pie", "bfd")])
@pytest.mark.parametrize("release", GO)
def test_stripped_go(release, mode, linker):
    stacks = record("--", stripped(go_shop(release, mode, linker))).stacks
    own = ("main.main", "main.(*cart[...]).total", "main.ring_[i]", "main.count")
    assert stacks.where(lambda stack: stack.user).share_ending("main.count") >= 0.9
    stacks.assert_true_stack("runtime.goexit", "runtime.main", *own, samples=100)
