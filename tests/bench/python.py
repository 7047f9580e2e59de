"""python.py agreement|slowdown|bystander [ROUNDS]: figures for docs/measurements.md. Run as root.

agreement  backdraft and py-spy watch one Sphinx build, and list their ten hottest functions
slowdown   that build alone, under backdraft and under py-spy, in turns, both at 100 Hz
bystander  how long each sample holds up a C program, with and without a Python in the same run
"""

import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])
from harness import BACKDRAFT, ROOT, Stacks  # noqa: E402

TOOLS = ROOT / ".tools/python-bench/bin"
MODULES = "argparse logging pathlib tarfile threading unittest zipfile".split()
# Times itself, so that neither profiler's start or end counts.
BUILD = """
import sys, time
start = time.monotonic()
from sphinx.cmd.build import main
main(["-Q", "-E", "-C", "-D", "extensions=sphinx.ext.autodoc", sys.argv[1], sys.argv[1] + "/out"])
print("seconds", time.monotonic() - start)
"""


def build(directory):
    pages = (f"{name}\n{'=' * 20}\n.. automodule:: {name}\n   :members:\n" for name in MODULES)
    (directory / "index.rst").write_text("\n".join(pages))
    return [TOOLS / "python3", "-c", BUILD, directory]


def under_backdraft(directory, rate):
    return [BACKDRAFT, "record", "-F", str(rate), "-o", directory / "backdraft.folded", "--"]


def under_py_spy(directory, rate, *options):
    output = ("-f", "raw", "-o", directory / "py-spy.folded")
    return [TOOLS / "py-spy", "record", "-r", str(rate), *output, *options, "--"]


def run(command):
    """py-spy that falls behind its rate keeps the program stopped, and may never end."""
    limited = ["timeout", "--signal=KILL", "120", *command]
    result = subprocess.run(limited, capture_output=True, text=True)
    if result.returncode == -9:
        sys.exit(f"gave up on {command[0]} after 120 s: use a quieter machine")
    return result.stdout


def self_shares(path, pattern):
    """By the innermost Python function and its file's name, since py-spy gives no class."""
    counts = Counter()
    for stack in Stacks.parse(path.read_text()):
        found = [match for frame in stack.frames if (match := re.fullmatch(pattern, frame))]
        if found:
            counts[f"{found[-1][1]} ({Path(found[-1][2]).name})"] += stack.count
    return Counter({name: 100 * count / counts.total() for name, count in counts.items()})


def agreement(directory, _):
    run(under_backdraft(directory, 997) + under_py_spy(directory, 499) + build(directory))
    ours = self_shares(directory / "backdraft.folded", r"(?:\S*\.)?(\S+) \((.*)\)_\[j\]")
    theirs = self_shares(directory / "py-spy.folded", r"(\S+) \((.*?)(?::\d+)?\)")
    tops = [[name for name, _ in shares.most_common(10)] for shares in (ours, theirs)]
    for name in dict.fromkeys(tops[0] + tops[1]):
        print(f"{ours[name]:6.2f}% {theirs[name]:6.2f}%  {name}")
    print(len(set(tops[0]) & set(tops[1])), "of 10 are the same")


def slowdown(directory, rounds):
    ways = {
        "alone": [],
        "backdraft": under_backdraft(directory, 100),
        "py-spy": under_py_spy(directory, 100),
    }
    seconds = {name: [] for name in ways}
    for _ in range(rounds):
        for name, prefix in ways.items():
            seconds[name].append(
                float(re.search(r"seconds (\S+)", run(prefix + build(directory)))[1])
            )
    for name, times in seconds.items():
        print(f"{name:22} least {min(times):.2f} s, median {statistics.median(times):.2f} s")


def bystander(directory, rounds):
    program = directory / "gaps"
    subprocess.run(["gcc", "-O2", Path(__file__).with_name("gaps.c"), "-o", program], check=True)
    ways = {"no Python": f"{program}", "after a Python": f"/usr/bin/python3 -c pass; {program}"}
    gaps = {name: [] for name in ways}
    for _ in range(rounds):
        for name, script in ways.items():
            printed = run(under_backdraft(directory, 9973) + ["sh", "-c", script])
            gaps[name].append(int(printed.split()[0]))
    for name, times in gaps.items():
        print(f"{name:15} median {statistics.median(times)} ns, from {min(times)} to {max(times)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 5)
