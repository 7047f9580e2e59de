"""The .NET runtimes that tests run, and the programs that they run in them."""

import contextlib
import functools
import json
import os
import re
import shutil
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from .build import BUILD, WORKLOADS, compile_library, scratch_dir
from .languages import installed
from .process import Background

VERSIONS = ["8", "9", "10"]
SOURCES = WORKLOADS / "dotnet"
# These turn off the SDK's telemetry, the debugger's pipes in /tmp, and the need for ICU.
SETTINGS = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_EnableDiagnostics_IPC": "0",
    "DOTNET_EnableDiagnostics_Debugger": "0",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def environment(**more):
    return {**os.environ, **SETTINGS, **more}


def dotnet(version):
    return installed(f"dotnet{version}", "lib/dotnet/dotnet")


def find(version, pattern):
    (path,) = dotnet(version).parent.glob(pattern)
    return path


def framework(version):
    return find(version, "shared/Microsoft.NETCore.App/*")


def compiler(output, sources, version="8", references=()):
    """The command for the SDK's C# compiler. `dotnet build` would be slow, and wants a network."""
    libraries = [*sorted(framework(version).glob("System*.dll")), *references]
    flags = ["-nologo", "-unsafe", "-optimize", f"-out:{output}", *(f"-r:{r}" for r in libraries)]
    return [dotnet("10"), find("10", "sdk/*/Roslyn/bincore/csc.dll"), *flags, *sources]


def _configure(assembly, **options):
    text = json.dumps({"runtimeOptions": options})
    assembly.with_suffix(".runtimeconfig.json").write_text(text)


def _build(name, sources, **options):
    output = scratch_dir() / name
    subprocess.run(compiler(output, sources, **options), env=environment(), check=True)
    oldest = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
    _configure(output, framework=oldest, rollForward="Major")
    return output


@functools.cache
def workload():
    """One assembly, which every version runs."""
    output = _build("Workload.dll", sorted(SOURCES.glob("*.cs")))
    shutil.copy(compile_library("dotnet/native.c"), output.parent)
    return output


def single_file():
    """The workload in one file with the runtime and its libraries."""
    model = find("10", "sdk/*/Microsoft.NET.HostModel.dll")
    bundler = _build(
        "Bundler.dll", [SOURCES / "bundler/Bundler.cs"], version="10", references=[model]
    )
    shutil.copy(model, bundler.parent)
    parts, folder = scratch_dir(), scratch_dir()
    included = [{"name": "Microsoft.NETCore.App", "version": framework("10").name}]
    _configure(Path(shutil.copy(workload(), parts)), includedFrameworks=included)
    host = find("10", "packs/*Host*/*/runtimes/*/native/singlefilehost")
    files = [*parts.iterdir(), *framework("10").glob("*.dll")]
    subprocess.run([dotnet("10"), bundler, host, folder, *files], env=environment(), check=True)
    for name in "libnative.so", "Workload.dll":
        shutil.copy(workload().parent / name, folder)
    return folder / "Workload"


def _code_loads(dump):
    at = struct.unpack_from("<I", dump, 8)[0]
    while at < len(dump):
        kind, length = struct.unpack_from("<II", dump, at)
        if kind == 0:
            start, size = struct.unpack_from("<QQ", dump, at + 32)
            yield start, size, dump[at + 56 : dump.index(0, at + 56)].decode(errors="replace")
        at += length


@contextlib.contextmanager
def stopped_at_end(version):
    """Gives a process that has passed all known points, and its code as (start, size, name)."""
    folder = scratch_dir()
    # .NET 10 gives up its jitdump file at the first stub, unless stubs are left out.
    settings = environment(
        DOTNET_PerfMapEnabled="2",
        DOTNET_PerfMapStubGranularity="4",
        DOTNET_PerfMapJitDumpPath=str(folder),
    )
    with Background(dotnet(version), workload(), "points", 0, "after", env=settings) as process:
        while process.readline() != "ready":
            assert process.running()
        yield process, list(_code_loads((folder / f"jit-{process.pid}.dump").read_bytes()))


Found = namedtuple("Found", "offsets from_file from_memory")


def read_process(pid, addresses=(), image=None):
    """What backdraft makes of a process: the offsets that it uses, and each address's two names.

    If `image` is given, the memory that it needed for them is saved there.
    """
    pattern = r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)$"
    maps = re.findall(pattern, Path(f"/proc/{pid}/maps").read_text(), re.M)
    maps = [(int(a, 16), int(b, 16), int(offset, 16), path) for a, b, offset, path in maps]
    ((start, end, offset, library),) = [each for each in maps if "libcoreclr.so" in each[3]]

    def line(address):
        files = [f"{address - a + at:x} {path}" for a, b, at, path in maps if a <= address < b]
        return f"{address:x} {files[0] if files else '0 -'}\n"

    argv = [BUILD / "tests/tools/read_dotnet", pid, library, start, end, offset, image]
    argv = [str(each) for each in argv if each is not None]
    output = subprocess.check_output(argv, input="".join(map(line, addresses)), text=True)
    rows = [row.split("\t") for row in output.splitlines()]
    names = [row[1:] for row in rows if row[0] == "code"]
    offsets = {(row[1], row[2]): int(row[3]) for row in rows if row[0] == "field"}
    return Found(offsets, [name for name, _ in names], [name for _, name in names])
