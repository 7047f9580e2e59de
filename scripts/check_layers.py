"""Checks the includes under the current directory against the order of folders in layers.txt."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ORDER = Path("layers.txt")
# Where the build looks for a header that is not beside the file.
INCLUDE_PATH = (Path("user"), Path("user/include"), Path("bpf"), Path("vmlinux"))
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def read_ranks() -> dict[Path, int]:
    lines = (line.partition("#")[0] for line in ORDER.read_text().splitlines())
    return {Path(folder): rank for rank, line in enumerate(lines) for folder in line.split()}


def includes(source: Path) -> Iterator[tuple[int, Path]]:
    """The project's own headers that a file includes, each with its line's number."""
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            beside = (source.parent,) if '"' in match[0] else ()
            candidates = (folder / match[1] for folder in beside + INCLUDE_PATH)
            if header := next(filter(Path.is_file, candidates), None):
                yield number, Path(os.path.normpath(header))


def problems() -> Iterator[str]:
    ranks = read_ranks()
    sources = sorted({path for root in INCLUDE_PATH for path in root.rglob("*.[ch]")})
    folders = {source.parent for source in sources}
    for folder in sorted(folders - ranks.keys()):
        yield f"{folder}: this folder is not listed in {ORDER}"
    for folder in sorted(ranks.keys() - folders):
        yield f"{ORDER}: {folder} has no sources"
    for source in sources:
        if source.parent not in ranks:
            continue
        for number, header in includes(source):
            if ranks.get(header.parent, 0) > ranks[source.parent]:
                yield f"{source}:{number}: includes {header}, whose folder comes later in {ORDER}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
