"""library.py CLOCK SECONDS: real work for any build, with programs from the standard library."""

import argparse
import ast
import difflib
import inspect
import pprint
import sys
import textwrap
import time

SOURCE = inspect.getsource(argparse.HelpFormatter)


def work():
    clock = getattr(time, sys.argv[1])
    end = clock() + float(sys.argv[2])
    while clock() < end:
        text = ast.unparse(ast.parse(SOURCE))
        list(difflib.unified_diff(SOURCE.split(), text.split()))
        pprint.pformat(textwrap.wrap(text))


work()
