"""Measures the tables of docs/performance.md: `make bench-scale [ROWS='cpus sizes lengths']`."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.build import BUILD
from harness.replay import replay

RUNS = 3
THREADS_PER_CPU = 196
USUAL = {"cpus": 32, "samples_per_cpu": 3125, "processes": 500, "threads": 5000}
LARGER = {
    "usual": {},
    "10× samples": {"samples_per_cpu": 31_250},
    "10× stacks": {"stacks": 100_000},
    "10× processes and threads": {"processes": 5000, "threads": 50_000},
    "10× mappings": {"mappings": 300},
}


def table(*headings):
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


def spread(values):
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def per_sample(run, ns):
    return ns / 1000 / (run.samples - run.overwritten)


def measure_cpus(directory):
    table("CPUs", "threads", "stacks", "µs a sample", "of that, draining", "lost", "memory")
    hosts = [(cpus, THREADS_PER_CPU * cpus, 10_000) for cpus in (2, 32, 128, 256)]
    for cpus, threads, stacks in [*hosts, (256, 256, 100), (32, 32, 1)]:
        size = {
            "threads": threads,
            "processes": threads // 10 if stacks > 1 else 1,
            "stacks": stacks,
        }
        runs = [
            replay(directory / "host.bdr", cpus=cpus, samples_per_cpu=4000, **size)
            for _ in range(RUNS)
        ]
        assert all(run.whole + run.overwritten == run.taken for run in runs)
        row(
            *(cpus, f"{threads:,}", f"{stacks:,}"),
            spread([per_sample(run, run.cpu_ns) for run in runs]),
            f"{statistics.median(per_sample(run, run.reading_ns) for run in runs):.1f}",
            f"{sum(run.overwritten for run in runs) / sum(run.samples for run in runs):.1%}",
            megabytes(max(run.memory for run in runs)),
        )
    print(f"\nA sample is {runs[0].sample_bytes:,} bytes, and {runs[0].depth} frames deep.")


def report(recording, name):
    command = [BUILD / "backdraft", "report", recording, "-o", recording.with_name(name)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, child.returncode, used = os.wait4(child.pid, 0)
    assert child.returncode == 0
    return f"{used.ru_utime + used.ru_stime:.2f} s, {megabytes(used.ru_maxrss * 1024)}"


def measure_sizes(directory):
    formats = {"folded": "out.folded", "HTML": "out.html", "pprof": "out.pb.gz"}
    table("", "`record`", "the file", *(f"`report` as {name}" for name in formats))
    for name, change in LARGER.items():
        recording = directory / "host.bdr"
        run = replay(recording, **{**USUAL, **change})
        seconds = (run.warming_cpu_ns + run.cpu_ns + run.final_cpu_ns) / 1e9
        row(
            name + (f" ({run.overwritten:,} lost)" if run.overwritten else ""),
            f"{seconds:.2f} s, {megabytes(run.final_memory)}",
            f"{recording.stat().st_size / 1e6:.1f} MB",
            *(report(recording, file) for file in formats.values()),
        )


def measure_lengths(directory):
    """With the limit that `record` sets."""
    table("samples", "memory", "rows at the end", "lost")
    for seconds in 40, 120:
        size = {"cpus": 64, "samples_per_cpu": 997 * seconds, "stacks": 1000, "threads": 128}
        run = replay(directory / "host.bdr", sample_limit=2_000_000, **size)
        row(f"{run.samples:,}", megabytes(run.final_memory), f"{run.rows:,}", run.overwritten)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"cpus": measure_cpus, "sizes": measure_sizes, "lengths": measure_lengths}
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
