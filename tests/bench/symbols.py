"""Compares the symbolizer with llvm-symbolizer at random addresses of any files with DWARF.

    make c-tests && PYTHONPATH=tests /usr/bin/python3 tests/bench/symbols.py COUNT FILE...
"""

import resource
import sys

from harness.symbols import compare_with_llvm, sample_addresses, symbolize


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(count, *paths):
    for path in paths:
        addresses = sample_addresses(path, int(count))
        before = children_cpu_seconds()
        answers, warnings = symbolize(addresses, path)
        seconds = children_cpu_seconds() - before
        differences = compare_with_llvm(addresses, answers, path)
        print(
            f"{path}: {len(addresses)} addresses, {sum(map(len, answers))} frames,",
            f"{seconds:.2f} s of CPU, {sum(map(len, differences.values()))} differ",
            *warnings,
        )
        for kind, cases in differences.items():
            print(f"  {kind}: {len(cases)}")
            for address, ours, theirs in cases[:: len(cases) // 3 + 1]:
                print(f"    {address}\n      ours {[tuple(line[1:]) for line in ours]}")
                print(f"      LLVM {theirs}")


if __name__ == "__main__":
    main(*sys.argv[1:])
