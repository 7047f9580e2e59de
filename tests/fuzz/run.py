"""Runs libFuzzer on each target in turn, and adds a line for each run to a ledger."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD

from .seeds import TARGETS, write_seeds

COLUMNS = "target wall_s cpu_s executions edges features corpus result".split()
# A parser that takes more than this for a few kilobytes has a fault, even under the sanitizers.
LIMITS = ["-timeout=60", "-malloc_limit_mb=256", "-rss_limit_mb=1024"]


def _last(pattern, text):
    return (re.findall(pattern, text) or ["0"])[-1]


def fuzz(target, seconds, fuzzer, directory):
    """Returns the ledger's line, as a list."""
    corpus, log = directory / "corpus" / target, directory / f"{target}.log"
    if not corpus.exists():
        write_seeds(target, corpus)
    argv = [fuzzer, f"-max_total_time={seconds}", f"-max_len={TARGETS[target][1]}", *LIMITS]
    argv += ["-print_final_stats=1", "-close_fd_mask=3", f"-artifact_prefix={directory}/{target}-"]
    settings = {
        "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=8",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        **os.environ,
        "BACKDRAFT_FUZZ": target,
    }
    began = time.monotonic()
    with open(log, "w") as output:
        child = subprocess.Popen([*argv, corpus], env=settings, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
    text = log.read_text(errors="replace")
    figures = (r"executed_units: (\d+)", r"cov: (\d+)", r"ft: (\d+)", r"corp: (\d+)")
    return [
        target,
        f"{time.monotonic() - began:.0f}",
        f"{usage.ru_utime + usage.ru_stime:.0f}",
        *(_last(pattern, text) for pattern in figures),
        f"FAILED: see {log}" if status else "ok",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--fuzzer", type=Path, default=BUILD / "fuzz/tests/fuzz/fuzzer")
    parser.add_argument("--directory", type=Path, default=BUILD / "fuzz/runs")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}: choose from {', '.join(TARGETS)}")
    print(*COLUMNS, sep="\t", flush=True)
    failed = False
    for target in options.targets or TARGETS:
        line = fuzz(target, options.seconds, options.fuzzer, options.directory)
        with open(options.directory / "ledger.tsv", "a") as ledger:
            print(*line, sep="\t", file=ledger)
        print(*line, sep="\t", flush=True)
        failed |= line[-1] != "ok"
    return failed


if __name__ == "__main__":
    sys.exit(main())
