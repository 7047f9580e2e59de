"""Reads what `report --annotate` prints."""

import re
from collections import namedtuple

from .build import WORKLOADS
from .command import backdraft

LINES_C = WORKLOADS / "annotate" / "lines.c"
Row = namedtuple("Row", "self total weight text")


def line_of(marker, source=LINES_C):
    lines = source.read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if f" {marker} line" in line)


def annotate(recording, function, *args, **options):
    result = backdraft("report", recording, "--annotate", function, *args, timeout=60, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def rows_under(title, text):
    """The rows of the first table whose last column has that title."""
    table = text.split(f"  {title}\n")[1].split("\n\n")[0]
    return [
        Row(*(float(re.sub("[^0-9.]", "", cell) or 0) for cell in cells), line[27:].strip())
        for line in table.splitlines()
        for cells in [(line[:8], line[8:16], line[16:25])]
    ]


def instructions_in(text):
    """By address."""
    rows = rows_under(" Address", text)
    found = ((re.match(r"([0-9a-f]+)  [| ]*(.*)", row.text), row) for row in rows)
    return {int(match[1], 16): row._replace(text=match[2]) for match, row in found if match}
