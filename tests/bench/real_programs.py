"""The share of whole stacks in real programs under load, with perf sampling the same run.

    make && sudo PYTHONPATH=tests /usr/bin/python3 tests/bench/real_programs.py [NAME...]

It needs perf, clang, rustc, Go, postgresql, redis-server, nginx and wrk. Servers listen on unix
sockets or loopback, and end with the run.
"""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT, WORKLOADS, Background, Recorder, scratch_dir, wait_for
from harness.binaries import GO

SECONDS = 8
RATE = 499
PERF_STACK_SIZES = (8192, 65528)  # its default, and its limit
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
# Generous to perf: stripped programs have no `_start`, so the frames next to it count too.
ENTRY = re.compile(r"\b_*(start|libc_start_\w+|start_thread|clone3?|dl_start\w*|GI___clone3?)\b")
GO_ENTRY = re.compile(r"runtime\.(goexit|mstart|rt0_go|mcall|morestack|clone)\b")


def run(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([str(word) for word in command], check=True, **quiet, **options)


def postgresql(directory):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data, options = directory / "data", {"cwd": directory, **NOBODY}
    run(programs / "initdb", "--no-sync", "-D", data, **options)

    def load():
        wait_for((directory / ".s.PGSQL.5432").exists, "PostgreSQL to listen")
        time.sleep(2)
        pgbench = (programs / "pgbench", "-h", directory)
        run(*pgbench, "-i", "postgres", **options)
        run(*pgbench, "-c", 4, "-T", SECONDS, "postgres", **options)

    settings = ("-c", "listen_addresses=", "-c", "fsync=off", "-k", directory)
    return (programs / "postgres", "-D", data, *settings), load


def redis(directory):
    path = directory / "socket"

    def load():
        wait_for(path.exists, "Redis to listen")
        run("redis-benchmark", "-s", path, "-n", 40000, "-P", 4, "-r", 10000)

    return ("redis-server", "--port", 0, "--unixsocket", path, "--save", ""), load


def nginx(directory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shutil.copy(ROOT / "user" / "include" / "backdraft.h", directory / "index.html")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (directory / "nginx.conf").write_text(
        "daemon off; pid pid; worker_processes 2; events {} http { access_log off; gzip on; "
        + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; root {directory}; }} }}"
    )

    def load():
        wait_for((directory / "pid").exists, "nginx to listen")
        for encoding in ("gzip", "identity"):
            header = f"Accept-Encoding: {encoding}"
            run("wrk", "-t", 1, "-d", SECONDS // 2, "-H", header, f"http://127.0.0.1:{port}/")

    return ("/usr/sbin/nginx", "-p", directory, "-e", "log", "-c", "nginx.conf"), load


def clang(directory):
    for part in ("include", "base", "binary", "event", "unwind"):
        shutil.copytree(ROOT / "user" / part, directory / part)
    sources = sorted(directory.glob("unwind/**/*.c"))
    return ("clang", "-O2", "-g", "-D_GNU_SOURCE", "-I.", "-Iinclude", "-c", *sources), None


def rust(directory):
    source = shutil.copy(WORKLOADS / "unwind" / "tally.rs", directory)
    return (
        "sh",
        "-ec",
        f"for level in 0 1 2 3; do rustc -g -Copt-level=$level {source}; done",
    ), None


def go(directory):
    """Go's formatter and the library under it, from an empty cache."""
    toolchain = shutil.copytree(GO["current"].resolve().parents[1], directory / "go")
    settings = ("GOCACHE", "GOPATH", "HOME")
    environment = (*(f"{name}={directory / name}" for name in settings), "CGO_ENABLED=0")
    return ("env", *environment, toolchain / "bin/go", "build", "-o", "gofmt", "cmd/gofmt"), None


def perf_share(data):
    script = ("perf", "script", "-i", data, "-F", "tid,ip,sym", "--no-inline", "--max-stack=4096")
    text = subprocess.run(script, capture_output=True, text=True, errors="replace").stdout
    whole = total = 0
    for sample in text.strip().split("\n\n"):
        frames = [line.split(None, 1) for line in sample.splitlines()[1:]]
        user = [frame[-1] for frame in frames if not re.fullmatch("ffff.{12}", frame[0])]
        total += 1
        whole += not user or any(ENTRY.match(name) or GO_ENTRY.match(name) for name in user[-3:])
    print(f"perf took {total} samples", file=sys.stderr)
    return whole / total


def start_perf(stack, pid, data, size):
    options = ("-q", "-N", "-e", "cpu-clock", "-F", RATE, "-m", "16M", "-o", data, "-p", pid)
    perf = stack.enter_context(Background("perf", "record", *options, f"--call-graph=dwarf,{size}"))
    wait_for(lambda: data.exists() and data.stat().st_size, "perf to begin")
    return perf


def measure(program):
    directory = scratch_dir()
    command, load = program(directory)
    files = [scratch_dir() / "perf.data" for _ in PERF_STACK_SIZES]
    options = {"cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with contextlib.ExitStack() as stack:
        # It waits at a gate until every profiler has attached.
        gate = ("sh", "-c", 'read _; exec "$@"', "sh")
        job = stack.enter_context(Background(*gate, *command, **options, **NOBODY))
        perfs = [start_perf(stack, job.pid, *pair) for pair in zip(files, PERF_STACK_SIZES)]
        recorder = stack.enter_context(Recorder("-F", RATE, "--no-inline", "-p", job.pid))
        recorder.wait_until_sampling()
        job.send()
        if load:
            load()
            job.process.terminate()
        assert job.process.wait() == 0, f"{command[0]} failed"
        recording = recorder.finish()
        for perf in perfs:
            perf.process.terminate()
            perf.process.wait()
    shares = [recording.stacks.share_whole(), *map(perf_share, files)]
    cells = (program.__name__, f"{recording.stacks.total:,}", *(f"{s:.2%}" for s in shares))
    print("|", " | ".join(cells), "|", flush=True)
    causes = {cause: n for cause, n in recording.stats["stacks"]["cut_by"].items() if n}
    if causes:
        print(causes, recording.stacks.where(lambda stack: not stack.whole), file=sys.stderr)


def main(*names):
    print("| program | samples | backdraft | perf, 8 KiB | perf, 64 KiB |\n|---|---|---|---|---|")
    for program in (postgresql, redis, nginx, clang, rust, go):
        if not names or program.__name__ in names:
            measure(program)


if __name__ == "__main__":
    main(*sys.argv[1:])
