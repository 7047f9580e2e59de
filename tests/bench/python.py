"""python.py agreement|slowdown [ROUNDS]: figures for docs/languages/python.md. Run as root.

agreement  backdraft and py-spy watch ROUNDS Sphinx builds, and list their ten hottest functions
slowdown   that build alone, under backdraft and under py-spy, in turns, both at 100 Hz
"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])
from harness import BACKDRAFT, ROOT, py_spy  # noqa: E402

TOOLS = ROOT / ".tools/python-bench/bin"
MODULES = "argparse logging pathlib tarfile threading unittest zipfile".split()
# Times itself, so that neither profiler's start or end counts.
BUILD = """
import sys, time
start = time.monotonic()
from sphinx.cmd.build import main
source, rounds = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1
for _ in range(rounds):
    main(["-Q", "-E", "-C", "-D", "extensions=sphinx.ext.autodoc", source, source + "/out"])
print("seconds", time.monotonic() - start)
"""


def build(directory):
    pages = (f"{name}\n{'=' * 20}\n.. automodule:: {name}\n   :members:\n" for name in MODULES)
    (directory / "index.rst").write_text("\n".join(pages))
    return [TOOLS / "python3", "-c", BUILD, directory]


def under_backdraft(directory, rate):
    return [BACKDRAFT, "record", "-F", str(rate), "-o", directory / "backdraft.folded", "--"]


def under_py_spy(directory, rate):
    output = ("-f", "raw", "-o", directory / "py-spy.folded")
    return [TOOLS / "py-spy", "record", "-r", str(rate), *output, "--"]


def run(command):
    """py-spy that falls behind its rate keeps the program stopped, and may never end."""
    limited = ["timeout", "--signal=KILL", "120", *command]
    result = subprocess.run(limited, capture_output=True, text=True)
    if result.returncode == -9:
        sys.exit(f"gave up on {command[0]} after 120 s: use a quieter machine")
    return result.stdout


def agreement(directory, rounds):
    """The first build fills the page cache. Then one process makes several."""
    run(build(directory))
    print(py_spy.describe(py_spy.compare([*build(directory), rounds], within="main")))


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 5)
