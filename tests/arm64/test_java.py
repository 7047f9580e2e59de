"""Java's frames, with Debian's JDK 17."""

import os

import pytest

from harness.build import BUILD
from harness.guest import fetch, quote
from harness.java import SERVER, assert_tour, classes, tour_command
from live.test_java import assert_scene_split

# docs/languages/java.md lists the two places that are cut only on arm64.
MAY_BE_CUT = r"\t(\w+Blob|Interpreter :0\tStubRoutines|I2C/C2I adapters) :0$"

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def java():
    root = BUILD / "arm64-java"
    home = root / "usr/lib/jvm/java-17-openjdk-arm64"
    if not home.exists():
        only = ("-d", "-o", "^openjdk")
        fetch("debian-packages", "-a", "arm64", *only, "bookworm", root, "openjdk-17-jre-headless")
    for link in home.rglob("*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/etc"):
            link.unlink()
            link.symlink_to(f"{root}{target}")
    return home / "bin/java"


def test_time_is_split_60_30_10(guest, java):
    """The guest is so slow that it could not keep up with samples of the JVM's start."""
    command = quote(java, *SERVER, "-Xmx64m", "-cp", classes(), "Scenes", "awaited", 600_000)
    start = (
        f"cd $(mktemp -d); mkfifo ready; {command} </dev/null >ready & export JVM=$!; read <ready"
    )
    attach = ("bash", "-c", 'exec "$@" -p $JVM', "bash")
    run = guest.record("-F", 299, "-d", "24s", before=start, prefix=attach, timeout=1500)
    print(run.stderr, run.stacks)
    assert_scene_split(run.stacks)


@pytest.mark.parametrize("flag", ["-Xint", "-Xmixed"])
def test_no_instruction_gets_a_wrong_stack(guest, java, flag):
    stepper = BUILD / "arm64/tests/tools/step_java"
    command = tour_command(java, (*SERVER, "-Xmx64m", flag))
    assert_tour(guest.run(stepper, "/tmp/image", *command).stdout, flag, MAY_BE_CUT)
