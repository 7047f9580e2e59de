"""The JDKs that tests run, and the programs in tests/workloads/java."""

import functools
import re
import subprocess
from pathlib import Path

from .build import BUILD, WORKLOADS, require, scratch_dir
from .languages import installed, versions

RELEASES = (8, 11, 17, 21, 25)
UNNAMED = "[java]_[j]"
# Without these, a JVM with one CPU or little memory takes another collector.
SERVER = ("-XX:+AlwaysActAsServerClassMachine", "-XX:ActiveProcessorCount=2")


def releases(*usual, among=RELEASES):
    """Parameters for a test: `make test` runs the usual ones, `make test-languages` the rest."""
    return versions(usual, [each for each in among if each not in usual])


def jdk(release, program="java"):
    """Java 17 stands for the system's own, whichever that is."""
    if release == 17:
        # The JDKs in .tools come first on PATH.
        require(f"/usr/bin/{program}")
        return Path("/usr/bin", program).resolve()
    return installed("jdk" if release == 25 else f"jdk{release}", f"bin/{program}").resolve()


def compile_java(*arguments):
    """Compiles for Java 8, so that every release runs the classes. Returns their directory."""
    directory = scratch_dir()
    quick = ("-J-XX:TieredStopAtLevel=1", "-nowarn", "-Xlint:-options")
    subprocess.run(
        [jdk(17, "javac"), *quick, "--release", "8", "-d", directory, *arguments], check=True
    )
    return directory


@functools.cache
def classes():
    return compile_java(*(WORKLOADS / "java").glob("*.java"), *(WORKLOADS / "jit").glob("*.java"))


def java(release, *arguments, flags=()):
    return (jdk(release), *SERVER, *flags, "-cp", classes(), *arguments)


@functools.cache
def unknown_java(release):
    """A copy of a JDK whose tables lack a field, as those of some later release will."""
    home, copy = jdk(release).parents[1], scratch_dir() / "jdk"
    subprocess.run(["cp", "-rs", home, copy], check=True)
    # Each of these finds the others by its own path.
    for path in copy / "bin/java", *copy.rglob("libjli.so"), *copy.rglob("server/libjvm.so"):
        contents = path.read_bytes().replace(b"_scope_decode_offset\0", b"_scope_decode_OFFSET\0")
        path.unlink()
        path.write_bytes(contents)
        path.chmod(0o755)
    return copy / "bin/java"


def j(*names):
    return tuple(f"{name}_[j]" for name in names)


def line_of(file, comment):
    """The number of the line of a workload that ends with the comment."""
    lines = (WORKLOADS / "java" / file).read_text().splitlines()
    return 1 + next(n for n, line in enumerate(lines) if line.endswith(f"// {comment}"))


def replay(*images, tool="tools/replay_java"):
    """Walks images, given as bytes. Returns the fields of each line, and the notices."""
    directory = scratch_dir()
    paths = [directory / str(number) for number in range(len(images))]
    for path, image in zip(paths, images):
        path.write_bytes(image)
    run = subprocess.run(
        [BUILD / "tests" / tool, *paths], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 0, run.stderr
    return [line.split("\t") for line in run.stdout.splitlines()], run.stderr


def tour_command(program, flags):
    """Tour, with the methods named `slow` kept in the interpreter."""
    flags = (
        "-Xbatch",
        "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=exclude,Tour::*slow",
        *flags,
    )
    flags += (
        "-XX:CompileCommand=dontinline,Tour::t_catch*",
        "-XX:CompileCommand=exclude,Tour::main",
    )
    return (program, *flags, "-cp", classes(), "Tour", "2" if "-Xint" in flags else "20000")


def judge_tour(output):
    """Sorts the lines that step_java has printed for Tour into true, cut and wrong ones."""
    verdicts = {"true": [], "cut": [], "wrong": []}
    for line in output.splitlines():
        _, ending, _, *frames = line.split("\t")
        names = [frame.rpartition(" ")[0] for frame in frames]
        own = [name.rpartition(".")[2] for name in names if name.startswith("Tour")]
        path = own[1:] if own[:1] == ["main"] else own
        # t_slow is the one method with a `t_` that main calls.
        callers = [name.rpartition("_")[0] if name != "t_slow" else "" for name in path]
        is_true = all(a == b for a, b in zip(callers[1:], path))
        if ending == "whole" and own:
            is_true &= own[0] == "main" and callers[:1] in ([], [""])
        is_named = "[java]" not in names
        verdict = "cut" if ending != "whole" or not is_named else "true"
        verdicts["wrong" if is_named and not is_true else verdict].append(line)
    return verdicts


def assert_tour(output, flag, may_be_cut=r"\t\w+Blob :0$"):
    """Only while the JVM is replacing frames may a stack be cut, or have a frame with no name."""
    verdicts = judge_tour(output)
    print({verdict: len(lines) for verdict, lines in verdicts.items()})
    assert not verdicts["wrong"], "\n".join(verdicts["wrong"][:10])
    others = [line for line in verdicts["cut"] if not re.search(may_be_cut, line)]
    assert not others, "\n".join(others[:10])
    assert len(verdicts["true"]) >= 1000 and "Tour.t_plain_slow_plain" in output
    assert flag == "-Xint" or "I2C/C2I adapters" in output
