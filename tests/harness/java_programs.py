"""Real programs in Java: javac with much to compile, and Debian's Jetty under load."""

import functools
import socket
import subprocess
from pathlib import Path

from .build import WORKLOADS, lacks, scratch_dir
from .java import SERVER, compile_java, jdk
from .process import Background

JETTY = [f"jetty9-{name}" for name in "server servlet security http io util util-ajax".split()]
JARS = [Path(f"/usr/share/java/{name}.jar") for name in (*JETTY, "servlet-api")]


def javac(release, copies, flags=()):
    """A command that compiles copies of the workloads, each in a package of its own."""
    directory = scratch_dir()
    for number in range(copies):
        (directory / f"p{number}").mkdir()
        for source in (WORKLOADS / "java").glob("*.java"):
            text = f"package p{number};\n{source.read_text()}"
            (directory / f"p{number}" / source.name).write_text(text)
    options = [f"-J{flag}" for flag in (*SERVER, *flags)]
    return (jdk(release, "javac"), *options, "-nowarn", *directory.rglob("*.java"))


@functools.cache
def _site_path():
    if not all(jar.exists() for jar in JARS):
        lacks("Jetty 9")
    jars = ":".join(map(str, JARS))
    return f"{compile_java('-cp', jars, WORKLOADS / 'jetty/Site.java')}:{jars}"


class Jetty(Background):
    """It serves tests/workloads. `wrap` may put its command line within another."""

    PATHS = ["/", "/java/", "/java/Churn.java", "/missing", *["/jetty/Site.java"] * 16]

    def __init__(self, release, flags=(), wrap=lambda *argv: argv):
        argv = (jdk(release), *SERVER, "-Xmx128m", *flags, "-cp", _site_path(), "Site", WORKLOADS)
        super().__init__(*wrap(*argv), stderr=subprocess.DEVNULL)

    @functools.cached_property
    def port(self):
        return int(self.readline())

    def load(self, connections):
        """Each connection sends 100 requests at once. One in five asks for compression."""
        heads = [f"GET {path} HTTP/1.1\r\nHost: localhost\r\n" for path in self.PATHS]
        heads = [*(f"{head}Accept-Encoding: gzip\r\n" for head in heads), *heads * 4]
        requests = ("\r\n".join(heads) + "Connection: close\r\n\r\n").encode()
        for _ in range(connections):
            with socket.create_connection(("127.0.0.1", self.port), 60) as connection:
                connection.sendall(requests)
                with connection.makefile("rb") as answers:
                    assert answers.read().count(b"HTTP/1.1 200 OK") == 95
