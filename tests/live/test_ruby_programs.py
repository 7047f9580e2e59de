"""Real programs in Ruby have whole stacks and named frames, and rbspy sees the same functions."""

import re
import signal
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from harness import WORKLOADS, Background, Recorder, Stacks, record, require, scratch_dir
from harness.languages import assert_quality, installed, longer, versions
from harness.rubies import config, ruby

OTHERS = ["system", "3.2", "3.3 --yjit", "3.4", "4.0 --yjit", "4.0 --zjit"]


def rdoc(build, *files, code="RDoc::RDoc.new.document(ARGV)"):
    """Documents files of Ruby's own library."""
    sources = [Path(config("3.2", "rubylibdir"), name) for name in files]
    run = ["-rrdoc/rdoc", "-e", code, "--"]
    return [*ruby(build), *run, "--quiet", "--output", scratch_dir() / "doc", *sources]


@pytest.mark.statistical
@pytest.mark.parametrize("build", versions(["3.4 --yjit"], OTHERS))
def test_rdoc(build):
    stacks = record("-F", 997, "--", *rdoc(build, "shellwords.rb", "tsort.rb")).stacks
    print(build, assert_quality(stacks))
    assert stacks.share(lambda stack: "RDoc::RDoc#document (rdoc.rb)_[j]" in stack.frames) > 0.2


@longer
@pytest.mark.statistical
@pytest.mark.parametrize("jit", [[], ["--yjit", "--yjit-exec-mem-size=8"]], ids=["plain", "yjit"])
def test_puma_with_workers_and_threads(jit):
    require("puma")
    options = ["--workers", 2, "--threads", "2:2", "--bind", "tcp://127.0.0.1:0", "--preload"]
    argv = [*ruby("system"), *jit, "/usr/bin/puma", *options, WORKLOADS / "ruby/shop.ru"]
    with Background(*argv) as puma:
        booted = ""
        while booted.count(") booted") < 2:
            line = puma.readline()
            assert line or puma.running(), booted
            booted += line + "\n"
        url = re.search(r"http://127\.0\.0\.1:\d+", booted)[0] + "/?count=300"
        pids = ",".join(re.findall(r"PID: (\d+)\) booted", booted))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with Recorder("-F", 997, "-p", pids) as recorder:
            recorder.wait_until_sampling()
            for _ in range(400):
                request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
                opener.open(request).read()
            stacks = recorder.stop().stacks
        puma.signal(signal.SIGTERM)
        puma.wait()
    print(jit, assert_quality(stacks))
    served = stacks.within("Shop#call (shop.ru)_[j]")
    assert served.total > 0.5 * stacks.total, stacks
    assert served.share(lambda stack: stack.thread.startswith("puma srv tp 00")) == 1


def own_shares(stacks, name_of):
    """The share of each method, with its blocks, in which the innermost code in a file lies."""
    counts = Counter()
    for stack in stacks:
        names = [name for name in map(name_of, stack.frames) if name]
        if names and any("watched" in frame for frame in stack.frames):
            counts[names[-1]] += stack.count
    return {name: count / counts.total() for name, count in counts.most_common()}


def method_in(label, path):
    """rbspy has classes for some versions only."""
    label = re.sub(r"^(?:block|rescue|ensure)(?: \(\d+ levels\))? in ", "", label)
    return re.sub(r"^[A-Z][\w:]*[#.]", "", label), Path(path).name


def our_method(frame):
    found = re.fullmatch(r"(.*) \((\S+\.rb)\)_\[j\]", frame)
    return found and method_in(*found.groups())


def rbspy_s_method(frame):
    found = re.fullmatch(r"(.*) - (/\S+\.rb):\d+", frame)
    return found and "[c function]" not in frame and method_in(*found.groups())


# With --on-cpu, rbspy does not notice that the program has exited.
WATCHED = """
def watched = RDoc::RDoc.new.document(ARGV.dup)
def again = FileUtils.rm_r(ARGV[ARGV.index("--output") + 1])
RDoc::RDoc.new.document(ARGV.dup)
finish = Time.now + 30
again && watched while Time.now < finish
Process.kill(:INT, Process.ppid)
"""


@longer
@pytest.mark.statistical
def test_the_hottest_methods_are_those_that_rbspy_finds():
    """Both watch one run. rbspy samples by the wall clock, so it is told to leave waits out.

    It counts one state many times when it has fallen behind. So its rate is low, and the first
    round, during which it attaches, is left out.
    """
    theirs = scratch_dir() / "rbspy.folded"
    options = ["--silent", "--on-cpu", "--rate", 49, "--format", "collapsed", "--file", theirs]
    spy = [installed("rbspy", "bin/rbspy"), "record", *options, "--raw-file", f"{theirs}.raw"]
    program = rdoc("3.3", "optparse.rb", "set.rb", code=WATCHED)
    run = record("-F", 997, "--", *spy, "--no-drop-root", "--", *program)
    ours = own_shares(run.stacks, our_method)
    lines = "".join(f"ruby;{line}\n" for line in theirs.read_text().splitlines())
    spied = Stacks.parse(lines)
    true = own_shares(spied, rbspy_s_method)

    hottest = list(true)[:10]
    for name in hottest:
        print(name, f"{ours.get(name, 0):.1%} {true[name]:.1%}")
    print("shared:", len(set(hottest) & set(list(ours)[:10])), "rbspy's samples:", spied.total)
    assert set(hottest[:5]) <= set(list(ours)[:10])
    assert all(abs(ours.get(name, 0) - true[name]) < 0.03 for name in hottest)
