"""Asks the symbolizer, and LLVM's as an oracle, what is at the addresses of a file."""

import collections
import json
import os
import random
import re
import subprocess

from .build import BUILD, require

SYMBOLIZE = BUILD / "tests" / "tools" / "symbolize"

Line = collections.namedtuple("Line", "name system_name file line")
Symbol = collections.namedtuple("Symbol", "name start size")


def run(*argv, **options):
    """The standard output of a program that must succeed."""
    require(str(argv[0]))
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{' '.join(map(str, argv))[:300]}\n{result.stderr[-4000:]}"
    return result.stdout


def _as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def symbolize(addresses, *args, prefix=(), env=None):
    """The Lines at each address, innermost first, and the warnings. See symbolize.c for `args`."""
    result = subprocess.run(
        [*prefix, SYMBOLIZE, *args],
        env=env,
        input=_as_input(addresses),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    answers = [[]]
    for text in result.stdout.split("\n")[:-1]:
        if text:
            *strings, line = text.split("\t")
            answers[-1].append(Line(*strings, int(line)))
        else:
            answers.append([])
    return answers[:-1], result.stderr.splitlines()


def functions(path):
    """The functions that have a size, by nm."""
    rows = re.findall(r"^(\w+) (\w+) [tTwWi] (.*)", run("nm", "-S", path), re.MULTILINE)
    return [Symbol(name, int(start, 16), int(size, 16)) for start, size, name in rows]


def sample_addresses(path, count, seed=1):
    """Addresses within the functions of a file, each byte as likely as any other."""
    chance, symbols = random.Random(seed), functions(path)
    chosen = chance.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return sorted({symbol.start + chance.randrange(symbol.size) for symbol in chosen})


def _ask_llvm(path, addresses, names):
    options = ["--output-style=JSON", "--no-demangle", f"--functions={names}", f"--obj={path}"]
    text = run("llvm-symbolizer", *options, input=_as_input(addresses))
    return [json.loads(line)["Symbol"] for line in text.splitlines()]


def _same_inlined_name(ours, linkage, short):
    if linkage.startswith(("_Z", "_R")) or linkage == ours.system_name:
        return ours.system_name == linkage
    return f"::{ours.name}".endswith((f"::{short}", f"::{short.split('<')[0]}"))


def _same_file(ours, theirs):
    # LLVM 14 repeats a relative compilation directory: ./malloc/./malloc/malloc.c.
    ours, theirs = os.path.normpath(ours), os.path.normpath(re.sub(r"^(\./.+/)\1", r"\1", theirs))
    return ours == theirs


def _plain(name):
    """Without a version, or what Go's linker adds to assembly functions."""
    return name.split("@")[0].removesuffix(".abi0")


def _difference(ours, theirs, short, starts):
    """What sets our answer apart from LLVM's, or None."""
    if not ours:
        return "unnamed"
    real = _plain(theirs[-1]["FunctionName"])
    if real != ours[-1].system_name and not starts[real] & starts[ours[-1].system_name]:
        return "function"
    if len(ours) != len(theirs):
        return "depth"
    for line, other, plain in zip(ours[:-1], theirs, short):
        if not _same_inlined_name(line, other["FunctionName"], plain["FunctionName"]):
            return "inlined name"
    if [line.line for line in ours] != [other["Line"] for other in theirs]:
        return "line"
    # Without a line, LLVM falls back on the symbol table's file names.
    if any(a.line and not _same_file(a.file, b["FileName"]) for a, b in zip(ours, theirs)):
        return "file"
    return None


def compare_with_llvm(addresses, answers, reference):
    """Our differences from llvm-symbolizer on `reference`, by kind. Aliases count as one name."""
    starts = collections.defaultdict(set)
    for symbol in functions(reference):
        starts[_plain(symbol.name)].add(symbol.start)
    linkage, short = (_ask_llvm(reference, addresses, names) for names in ("linkage", "short"))
    differences = collections.defaultdict(list)
    for address, ours, theirs, plain in zip(addresses, answers, linkage, short, strict=True):
        if kind := _difference(ours, theirs, plain, starts):
            theirs = [(line["FunctionName"], line["FileName"], line["Line"]) for line in theirs]
            differences[kind].append((hex(address), ours, theirs))
    return dict(differences)
