"""Real programs under Node have whole stacks and named frames, and V8's profiler agrees."""

import itertools
import json
import re
import subprocess
import time
from collections import Counter

import pytest
from harness import ROOT, WORKLOADS, Background, Recorder, lacks, record, scratch_dir
from harness.languages import assert_quality, longer
from harness.nodejs import builds, js, nodejs

TSC = ROOT / "node_modules/typescript/lib/tsc.js"
SERVER = WORKLOADS / "node/server.js"

# V8's profiler gives the collector to no function, and has stopped by the time it writes its file.
UNSEEN_BY_V8 = re.compile("Heap::CollectGarbage|RunAtExitCallbacks")
# It samples by the wall clock. A write wakes the client, which may then take the server's CPU.
WAITING = {"writeGeneric", "writevGeneric"}

pytestmark = [pytest.mark.statistical, pytest.mark.timeout(600)]


def tsc():
    """Checks the viewer's source."""
    return [TSC if TSC.exists() else lacks("TypeScript"), "--project", ROOT / "user/viewer"]


def describe(found):
    return f"{found.samples} samples, {found.whole:.2%} whole, {found.named:.2%} named"


@builds()
def test_the_typescript_compiler(build, figure):
    stacks = record("-F", 997, "--", *nodejs(build), *tsc()).stacks
    figure(describe(assert_quality(stacks, whole=0.995)))
    assert stacks.share(lambda s: any("checkSourceFile " in name for name in s.frames)) > 0.05


def load(port, requests):
    subprocess.run([*nodejs("system"), SERVER, port, str(requests)], check=True)


@builds("22")
def test_a_warm_http_server_from_the_first_second(build, figure):
    with Background(*nodejs(build), SERVER) as server:
        port = server.readline()
        load(port, 3000)
        with Background(*nodejs("system"), SERVER, port, 10**9):
            stacks = record("-F", 4999, "-d", 1, "-p", server.pid).stacks
    figure(describe(assert_quality(stacks, whole=0.995, samples=100)))
    assert stacks.within(js("render", "server.js")).total > 0.05 * stacks.total, stacks


def our_shares(stacks):
    """By innermost function of JavaScript."""
    counts = Counter()
    for stack in stacks:
        names = re.findall(r"([^;]*) \([^ ;]*\)_\[j\]", ";".join(stack.frames))
        if names and not any(map(UNSEEN_BY_V8.search, stack.frames)):
            counts[re.sub(r"\(anonymous.*", "", names[-1]).split(".")[-1]] += stack.count
    return shares_of(counts)


def v8_s_shares(path, since):
    """`since` is by the monotonic clock."""
    profile = json.loads(path.read_text())
    times = itertools.accumulate(profile["timeDeltas"])
    start = since * 1e6 - profile["startTime"]
    samples = [sample for sample, at in zip(profile["samples"], times) if at >= start]
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node for node in nodes.values() for child in node.get("children", ())}
    counts = Counter()
    for node in map(nodes.get, samples):
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node:
            counts[node["callFrame"]["functionName"].split(".")[-1]] += 1
    return shares_of(counts)


def shares_of(counts):
    """Functions with no name would all count as one, so they are not listed."""
    kept = Counter({name: count for name, count in counts.items() if name not in WAITING})
    return {name: count / kept.total() for name, count in kept.most_common() if name}


def compile_typescript(command):
    return record("-F", 1999, "--", *command, *tsc()).stacks, 0


def serve_http(command):
    with Background(*command, SERVER) as server:
        port = server.readline()
        with Recorder("-F", 1999, "-p", server.pid) as recorder:
            recorder.wait_until_sampling()
            since = time.monotonic()
            load(port, 15000)
            stacks = recorder.stop().stacks
        server.process.stdin.close()
        server.wait()
    return stacks, since


@longer
@pytest.mark.parametrize("run", [compile_typescript, serve_http])
@pytest.mark.parametrize("build", ["20", "26"])
def test_the_hottest_functions_are_those_of_node_s_own_profiler(build, run, figure):
    """Both watch one run."""
    directory = scratch_dir()
    flags = ["--cpu-prof", f"--cpu-prof-dir={directory}", "--cpu-prof-name=v8.json"]
    stacks, since = run([*nodejs(build), *flags])
    ours, theirs = our_shares(stacks), v8_s_shares(directory / "v8.json", since)
    hottest = dict.fromkeys([*list(theirs)[:10], *list(ours)[:10]])
    for name in hottest:
        figure(f"{name:40} {ours.get(name, 0):6.1%} {theirs.get(name, 0):6.1%}")
    figure(f"{20 - len(hottest)} of the ten hottest are the same")
    assert all(abs(ours.get(name, 0) - theirs.get(name, 0)) < 0.05 for name in hottest)
