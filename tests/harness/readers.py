"""Opens each output format in the tool that it is meant for, and returns what that tool saw.

Each reader gives a Counter from paths, (thread name, outermost, ..., innermost), to the weight that
folded output would show. `from_folded` gives the same from folded output, to compare them with.
"""

import base64
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from .browser import Browser
from .build import BUILD, ROOT, require, scratch_dir

FLAME_GRAPH_TOOLS = ("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def run_reader(*argv, quiet=True):
    """The output of a reader that must succeed and, if `quiet`, have no complaint."""
    require(str(argv[0]))
    # perf keeps a cache of binaries under HOME, and reads its settings there.
    environment = {**os.environ, "HOME": str(scratch_dir()), "LC_ALL": "C.UTF-8"}
    result = subprocess.run(
        list(map(str, argv)), env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert result.returncode == 0 and not (quiet and result.stderr), result.stderr
    return result.stdout.decode()


def npm_package(name):
    path = ROOT / ".tools" / "npm" / "node_modules" / name
    if not path.exists():
        pytest.skip(f"needs {name} from npm: run `sudo make test-deps`")
    return path


def write_profile(format_name, *args, lines=()):
    """A file from tests/tools/write_profile.c."""
    path = scratch_dir() / f"profile.{format_name}"
    with open(path, "wb") as output:
        result = subprocess.run(
            [BUILD / "tests" / "tools" / "write_profile", format_name, *map(str, args)],
            input="".join(f"{line}\n" for line in lines).encode(),
            stdout=output,
            stderr=subprocess.PIPE,
        )
    assert result.returncode == 0, result.stderr
    return path


def every_output():
    """A new file for each of these formats, by ending, and the options that ask for them."""
    directory = scratch_dir()
    endings = ("folded", "pb.gz", "data", "named.data", "speedscope.json", "trace.json")
    files = {ending: directory / f"profile.{ending}" for ending in endings}
    return files, [word for file in files.values() for word in ("-o", file)]


def mapped(paths, change):
    """The same weights, with each path changed. Paths that become equal are summed."""
    changed = Counter()
    for path, weight in paths.items():
        changed[tuple(change(path))] += weight
    return changed


def _without_semicolons(paths):
    return mapped(paths, lambda path: (name.replace(";", ":") for name in path))


def from_folded(file, event=None, suffixes=True):
    """Undoes the escapes that only folded output needs. `event` chooses one root of several."""

    def name(word):
        word = word if suffixes else re.sub(r"_\[[kji]\]$", "", word)
        return re.sub(r"\\x(20|23|5b)", lambda match: chr(int(match[1], 16)), word)

    paths = Counter()
    for line in Path(file).read_text().split("\n")[:-1]:
        text, weight = line.rsplit(" ", 1)
        words = text.split(";")
        if event is None or words.pop(0) == event:
            paths[tuple(map(name, words))] += int(weight)
    assert paths, f"{file} has no samples of {event}"
    return paths


def by_function(paths):
    """{name: (self, total)}, as a table of functions has them."""
    self_weight, total = Counter(), Counter()
    for path, weight in paths.items():
        self_weight[path[-1]] += weight
        total.update(dict.fromkeys(path, weight))
    return {name: (self_weight[name], total[name]) for name in total}


def pprof(file, *options):
    # The distribution's Go ships pprof built. Newer ones compile it first, which takes a minute.
    go = shutil.which("go", path="/usr/bin") or "go"
    return run_reader(go, "tool", "pprof", *options, file, quiet=False)


def from_pprof(file, sample_type, unit=None):
    """Names have no suffixes. Samples with no frames are not listed."""
    options = [f"-sample_index={sample_type}", *([f"-unit={unit}"] if unit else [])]
    paths = Counter()
    for trace in re.split(r"(?m)^-+\+-+\n", pprof(file, "-traces", *options))[1:-1]:
        thread = re.search(r"(?m)^ *thread:  (.*)$", trace)[1]
        leaf = re.search(r"(?m)^ *(\d+)\w*   (.*)$", trace)
        callers = [line[13:] for line in trace[leaf.end() :].split("\n")[1:-1]]
        names = [name.removesuffix(" (inline)") for name in (leaf[2], *callers)]
        paths[(thread, *reversed(names))] += int(leaf[1])
    return _without_semicolons(+paths)


def perf(command, file, *options):
    return run_reader("perf", command, "-i", file, *options)


def from_perf_script(file, event, period=1, options=("--no-inline",)):
    """`period` is what one unit of weight stands for. Thread names are cut to 15 bytes."""
    output = perf("script", file, "-F", "comm,period,event,ip,sym", "--max-stack=9000", *options)
    paths = Counter()
    for sample in output.split("\n\n")[:-1]:
        head, *chain = sample.split("\n")
        # The period fills 10 columns or more, which tells its padding from a name's last spaces.
        thread, amount, name = re.fullmatch(r"(.*) ([ \d]{9}\d|\d{11,}) +(\S+): ", head).groups()
        if name == event:
            names = [re.fullmatch(r"\t *[0-9a-f]+ (.*)", line)[1] for line in chain]
            paths[(thread, *reversed(names))] += int(amount) // period
    return _without_semicolons(paths)


def trace_tracks(file):
    """The threads that Chrome's importer finds, each with a name and a tree of slices."""
    engine = npm_package("@paulirish/trace_engine")
    tracks = json.loads(run_reader("node", ROOT / "tests/tools/read_trace.mjs", engine, file))
    return [track for track in tracks if track["name"] is not None]


def from_trace(tracks):
    def weight(piece):
        return sum(piece["args"].values())

    def walk(piece, path):
        path = (*path, re.sub(r"^([A-Z][A-Za-z]*) $", r"\1", piece["name"]))
        paths[path] += weight(piece) - sum(map(weight, piece["children"]))
        for child in piece["children"]:
            walk(child, path)

    paths = Counter()
    for track in tracks:
        for root in track["slices"]:
            walk(root, ())
    assert min(paths.values()) >= 0, "a slice weighs less than those within it"
    return _without_semicolons(+paths)


def from_speedscope_file(file, index=0, period=1):
    """By the format's schema, not by speedscope: it gives whole paths, which the page does not."""
    document = json.loads(Path(file).read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    profile = document["profiles"][index]
    assert profile["endValue"] == sum(profile["weights"])
    assert len(profile["samples"]) == len(profile["weights"])
    paths = Counter()
    for stack, weight in zip(profile["samples"], profile["weights"]):
        paths[tuple(names[frame] for frame in stack)] += weight // period
    return _without_semicolons(paths)


def speedscope_table(file):
    """{name: (self, total)} in milliseconds, from speedscope's Sandwich view of the first event."""
    page = npm_package("speedscope") / "dist/release/index.html"
    directory = scratch_dir()
    # speedscope's own command hands a local file to the page in this way.
    encoded = base64.b64encode(Path(file).read_bytes()).decode()
    (directory / "load.js").write_text(f"speedscope.loadFileFromBase64('p.json', '{encoded}')")
    with Browser(webgl=True) as browser:
        view = f"localProfilePath={directory}/load.js&view=sandwich"
        shown = browser.open(page, view, size=(1000, 6000))
        shown.wait_for("tr td + td + td")
        rows = shown.each("tr", "[...e.cells].map((cell) => cell.textContent)")

    def milliseconds(cell):
        number, unit = re.match(r"([\d.]+)(\w+) ", cell).groups()
        return round(float(number) * {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}[unit])

    table = {}
    for cells in rows:
        if len(cells) == 3 and cells[0].endswith("%)"):
            name = cells[2].replace(";", ":")
            before = table.get(name, (0, 0))
            table[name] = (before[0] + milliseconds(cells[1]), before[1] + milliseconds(cells[0]))
    return table


def flame_graph(file):
    """The SVG that flamegraph.pl draws, with no frame left out."""
    tool = next((t for t in FLAME_GRAPH_TOOLS if shutil.which(t) or Path(t).exists()), None)
    if not tool:
        pytest.skip("needs flamegraph.pl: run `sudo make test-deps`")
    return run_reader("perl", shutil.which(tool) or tool, "--minwidth=0", file)
