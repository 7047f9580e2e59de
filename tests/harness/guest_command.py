"""What scripts/guest runs: one command in a guest of its own."""

import argparse
import sys

import pytest

from .build import ROOT
from .guest import Guest


def main():
    parser = argparse.ArgumentParser(prog="scripts/guest")
    parser.add_argument("-k", "--kernel", default="6.1")
    parser.add_argument("-t", "--timeout", type=int, default=600, help="in seconds")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    try:
        with Guest(options.kernel) as guest:
            argv = options.program, *options.arguments
            result = guest.run(*argv, check=False, cwd=ROOT, timeout=options.timeout)
    except (AssertionError, pytest.skip.Exception) as failure:
        return str(failure)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
