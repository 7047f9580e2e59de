"""The examples, built against the installed library and run on real containers."""

import json
import re
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from harness import MAIN, ROOT, Background, Stacks, compile_workload, scratch_dir
from harness.agent import read_answer, sockets_of
from harness.build import cache_dir
from harness.container import Node
from harness.library import build, environment, flags, needed_by, output_of
from harness.readers import from_pprof

pytestmark = pytest.mark.unsanitized

# Its standard library comes built.
GO = shutil.which("go", path="/usr/bin") or "go"


@pytest.mark.statistical
@pytest.mark.parametrize("package", ["backdraft", "backdraft-bundled"])
def test_embed_prints_each_sample_once_under_its_container(package):
    program = build(ROOT / "examples/embed.c", *flags(package))
    assert ("libbackdraft" in needed_by(program)) == (package == "backdraft")
    with Node() as node:
        web = node.container(hot="serve")
        options = {"env": environment(), "stderr": subprocess.PIPE}
        with Background(program, "-i", 1, "-c", node.cgroup, **options) as embed:
            assert "embed: sampling\n" in iter(embed.process.stderr.readline, "")
            with web.start() as running:
                running.spin(500)
                lines = [embed.readline()]
                running.spin(500)
            embed.signal(signal.SIGTERM)
            lines += embed.process.stdout.read().splitlines()
            assert embed.wait() == 0
            delivered = re.search(r"(\d+) of \1 samples", embed.process.stderr.read())[1]
    assert sum(int(line.split()[-1]) for line in lines) == int(delivered)
    inside = [line.split(";", 1)[1] for line in lines if line.startswith(f"{web.id[:12]};")]
    Stacks.parse("\n".join(inside)).within("serve").assert_true_stack(*MAIN, "serve", samples=50)


def test_the_manual_s_program_works():
    source = scratch_dir() / "first.c"
    source.write_text(re.search(r"(?s)```c\n(.*?)```", (ROOT / "docs/library.md").read_text())[1])
    program = build(source, *flags("backdraft"))
    with Background(compile_workload("split.c"), 60_000) as busy:
        folded = output_of(program, busy.pid, env=environment())
    assert "sixty" in Stacks.parse(folded).names()


@pytest.fixture(scope="module")
def go():
    cache = str(cache_dir("go"))
    settings = {"GOCACHE": cache, "GOPATH": cache, "GOFLAGS": "-buildvcs=false", "CC": "gcc"}
    options = {
        "cwd": ROOT / "examples/go",
        "env": {**environment(), **settings, "CGO_ENABLED": "1"},
    }
    return lambda *args: output_of(GO, *args, **options)


@pytest.mark.timeout(300)
def test_the_go_package_passes_its_own_tests(go):
    assert go("test", "-vet=off", "-v", ".").count("--- PASS") == 4


@pytest.mark.timeout(300)
def test_the_go_example_serves_pprof_by_container(go):
    program = scratch_dir() / "pprofserver"
    go("build", "-o", program, "./pprofserver")
    with Node() as node:
        command = program, "-listen", "127.0.0.1:0", "-cgroup", node.cgroup, "-host-root", node.root
        with Background(*command, env=environment(), stderr=subprocess.STDOUT) as server:
            url = next(line.split()[-1] for line in server.process.stdout if "serving on" in line)

            def get(path):
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with direct.open(url + path) as response:
                    return response.read()

            for name in "web", "db":
                with node.container(name, hot=f"{name}_work").start() as running:
                    running.spin(500)
            assert json.loads(get("/containers")) == ["db", "web"]
            for name in "web", "db":
                path = scratch_dir() / "profile.pb.gz"
                path.write_bytes(get(f"/debug/pprof/profile?container={name}&seconds=200"))
                stacks = from_pprof(path, "samples")
                hot = {(frame, stack[i]) for stack in stacks for i, frame in enumerate(stack[1:])}
                work = {pair for pair in hot if pair[0] in ("web_work", "db_work")}
                assert work == {(f"{name}_work", "main")}
            with pytest.raises(urllib.error.HTTPError, match="400"):
                get("/debug/pprof/profile?seconds=-1")
            for path in "/containers", "/debug/pprof/profile":
                with sockets_of(65534):
                    connection = socket.create_connection(("127.0.0.1", url.rsplit(":", 1)[1]))
                connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost:1\r\n\r\n".encode())
                assert read_answer(connection).status == 403
