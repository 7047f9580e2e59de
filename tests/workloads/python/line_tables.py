"""Prints the line table of each function in some modules, and what CPython makes of it."""

import dis
import importlib.util
import json
import sys

MINOR = sys.version_info.minor


def functions(code):
    yield code
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            yield from functions(constant)


def lines_by_offset(code):
    if MINOR >= 10:
        return {
            at: line or 0 for start, end, line in code.co_lines() for at in range(start, end, 2)
        }
    starts, lines, line = dict(dis.findlinestarts(code)), {}, 0
    for at in range(0, len(code.co_code), 2):
        line = lines[at] = starts.get(at, line)
    return lines


for module in ("argparse", "asyncio.base_events", "typing"):
    with open(importlib.util.find_spec(module).origin, "rb") as file:
        for function in functions(compile(file.read(), module, "exec")):
            table = function.co_linetable if MINOR >= 10 else function.co_lnotab
            found = lines_by_offset(function)
            positions = [at // 2 if MINOR == 10 else at for at in found]
            print(json.dumps([function.co_firstlineno, table.hex(), positions, [*found.values()]]))
