"""bystander.py ROUNDS BACKDRAFT...: what languages cost a native program. Run as root.

Compares builds of the command in turns, for the figures in docs/languages.md.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The sampler looks for interpreters only once it has seen one.
INTERPRETERS = "python3 -c 0; ruby -e 0; php -r ''; node -e 0"


def record(backdraft, directory, *arguments):
    return [backdraft, "record", "-o", directory / "out.folded", *map(str, arguments)]


def output(argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def verified_instructions(backdraft, directory):
    """Of the programs that are always loaded. A walk is not among them."""
    listing = output(record(backdraft, directory, "--", "sh", "-c", "cat /proc/$PPID/fdinfo/*; :"))
    return sum(map(int, re.findall(r"verified_insns:\s+(\d+)", listing)))


def start_ms(backdraft, directory):
    argv = record(backdraft, directory, "--", "true")
    usage = os.wait4(subprocess.Popen(argv, stderr=subprocess.DEVNULL).pid, 0)[2]
    return 1000 * (usage.ru_utime + usage.ru_stime)


def interruption_ns(backdraft, directory):
    script = f"{INTERPRETERS}; {directory / 'gaps'}"
    return int(
        output(record(backdraft, directory, "-F", 9973, "--", "sh", "-c", script)).split()[0]
    )


def collector_ns_per_sample(backdraft, directory):
    """The command reads backdraft's CPU time before and after it spins, to leave start-up out."""
    stats = directory / "stats.json"
    used = """awk '{ ns += $1 } END { printf "%.0f ", ns }' /proc/$PPID/task/*/schedstat"""
    spin = directory / "split"
    script = f"{spin} 20; sleep 2; {used}; {spin} 500; sleep 0.3; {used}"
    options = "-F", 9973, "--stats", stats
    argv = record(backdraft, directory, *options, "--", "sh", "-c", script)
    _, before, _, after = map(int, output(argv).split())
    return (after - before) / json.loads(stats.read_text())["samples"]["delivered"]


def main(directory, rounds, builds):
    tests = Path(__file__).parents[1]
    for source in tests / "bench/gaps.c", tests / "workloads/split.c":
        subprocess.run(["gcc", "-O2", source, "-o", directory / source.stem], check=True)
    for measure, times in (
        (verified_instructions, 1),
        (start_ms, 5 * rounds),
        (interruption_ns, rounds),
        (collector_ns_per_sample, rounds),
    ):
        rows = [[measure(build, directory) for build in builds] for _ in range(times)]
        for build, values in zip(builds, zip(*rows)):
            least, median = min(values), statistics.median(values)
            print(f"{measure.__name__:24} least {least:8.0f}  median {median:8.0f}  {build}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]), sys.argv[2:])
