"""Real programs in Java have whole stacks and named frames, and JDK Flight Recorder agrees."""

import json
import re
import subprocess
from collections import Counter

import pytest

from harness import Recorder, record, scratch_dir
from harness.java import j, jdk, releases
from harness.java_programs import Jetty, javac
from harness.languages import assert_quality, longer

pytestmark = [pytest.mark.timeout(900), pytest.mark.statistical]

METHOD = re.compile(r"[\w$.]+\.[\w$<>]+_\[j\]")
HANDLE = j("org.eclipse.jetty.server.Server.handle")


@pytest.mark.parametrize("release", releases(17))
def test_javac(release):
    stacks = record("-F", 997, "--", *javac(release, 10)).stacks
    print(release, assert_quality(stacks, whole=0.995))
    assert stacks.within(*j("com.sun.tools.javac.Main.main")).total > 0.2 * stacks.total, stacks


@longer
@pytest.mark.parametrize("release", [8, 17, 25])
def test_a_warm_jetty_from_the_first_second(release):
    with Jetty(release) as jetty:
        jetty.load(150)
        with Recorder("-F", 1999, "-d", "1s", "-p", jetty.pid) as recorder:
            while recorder.running():
                jetty.load(1)
            first = recorder.finish().stacks
        with Recorder("-F", 1999, "-p", jetty.pid) as recorder:
            recorder.wait_until_sampling()
            jetty.load(150)
            stacks = recorder.stop().stacks
    print(release, "first second:", assert_quality(first, whole=0.995, samples=100))
    print(release, "in all:", assert_quality(stacks, whole=0.995))
    assert stacks.within(*HANDLE).total > 0.2 * stacks.total, stacks


def flight_recorder(file):
    """Flags for Java 17 and later, with which it samples Java code and records nothing else."""
    sampling = "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms"
    return [f"-XX:StartFlightRecording=filename={file},settings=none,{sampling}", "-Xlog:disable"]


def shares(counts):
    return {name: count / counts.total() for name, count in counts.most_common()}


def their_counts(file):
    argv = [jdk(25, "jfr"), "print", "--json", "--stack-depth", "1", file]
    counts = Counter()
    for event in json.loads(subprocess.check_output(argv))["recording"]["events"]:
        if event["type"] == "jdk.ExecutionSample":
            method = event["values"]["stackTrace"]["frames"][0]["method"]
            holder = re.sub(r"[+/.]0x.*", "", method["type"]["name"]).replace("/", ".")
            counts[f"{holder}.{method['name']}"] += 1
    return counts


def our_counts(stacks):
    """Flight Recorder sees only threads that run Java code, and counts a stub for its caller."""
    counts = Counter()
    for stack in stacks:
        methods = [frame[: -len("_[j]")] for frame in stack.frames if METHOD.fullmatch(frame)]
        is_its_own = any(name.startswith("jdk.jfr.") for name in methods)
        if methods and stack.frames[-1].endswith("_[j]") and not is_its_own:
            counts[methods[-1]] += stack.count
    return counts


def run_javac(flags):
    return record("-F", 1999, "--", *javac(25, 150, flags)).stacks


def run_jetty(flags):
    """Without these flags, each profiler has its own guess at where inlined locks belong."""
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", *flags]
    with Jetty(25, flags) as jetty, Recorder("-F", 1999, "-p", jetty.pid) as recorder:
        jetty.load(200)
        jetty.send()
        jetty.wait()
        return recorder.stop().stacks


@longer
@pytest.mark.parametrize("run", [run_javac, run_jetty])
def test_the_hottest_methods_are_those_that_flight_recorder_finds(run):
    """Both watch one run."""
    file = scratch_dir() / "recording.jfr"
    counts = our_counts(run(flight_recorder(file))), their_counts(file)
    ours, theirs = map(shares, counts)
    hottest = dict.fromkeys([*list(theirs)[:10], *list(ours)[:10]])
    for name in hottest:
        print(f"{ours.get(name, 0):6.2%} {theirs.get(name, 0):6.2%} {name}")
    print("shared:", 20 - len(hottest), "samples:", *(each.total() for each in counts))
    assert counts[1].total() >= 500
    assert all(abs(ours.get(name, 0) - theirs.get(name, 0)) < 0.03 for name in hottest)
