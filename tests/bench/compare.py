#!/usr/bin/python3
"""Measures backdraft beside its peers; see docs/performance.md. Run as root, on a quiet machine.

Each line gives a tool's median over the rounds with its bounds, and then those of its ratio to the
first tool in the same round.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from comparison import agent, build, huge, instructions, languages  # noqa: E402
from comparison import rate, sample, start, tax  # noqa: E402
from comparison.tools import CPUS, ToolFailed  # noqa: E402

ROWS = {
    "sample": sample.shallow,
    "deep": sample.deep,
    "fault": sample.fault,
    "tax": tax.tax,
    "instructions": instructions.instructions,
    "languages": languages.languages,
    "build": build.build,
    "start": start.start,
    "rate": rate.rate,
    "huge": huge.huge,
    "agent": agent.agent,
}


class Settings(argparse.Namespace):
    def rounds(self, usual):
        return self.round_count or (1 if self.quick else usual)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "".join(f"  {name:14}{row.__doc__}\n" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the default is all")
    parser.add_argument("--quick", action="store_true", help="only try the rows, in one round")
    parser.add_argument("--rounds", dest="round_count", type=int, metavar="N")
    parser.add_argument("--agent-seconds", type=int, default=45, metavar="N", help="for each load")
    settings = parser.parse_args(namespace=Settings())
    for name in set(settings.rows) - set(ROWS):
        parser.error(f"there is no row {name}; choose from {', '.join(ROWS)}")
    if os.geteuid():
        parser.error("this needs root")
    return settings


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{CPUS} CPUs, {model[1] if model else platform.machine()}, Linux {platform.release()}")
    print(f"load {os.getloadavg()[0]:.2f}", flush=True)
    subprocess.run("perf --version; bpftrace --version", shell=True)


def main():
    settings = parse_arguments()
    describe_machine()
    failed = []
    for name in settings.rows or ROWS:
        began = time.monotonic()
        print(f"\n== {name}: {ROWS[name].__doc__}", flush=True)
        try:
            ROWS[name](settings)
        except ToolFailed as failure:
            print(failure)
            failed.append(name)
        print(f"\n({time.monotonic() - began:.0f} s)", flush=True)
    if failed:
        sys.exit(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
