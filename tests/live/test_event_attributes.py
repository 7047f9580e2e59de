"""Hardware events cannot be run without counters, so their attributes are compared with perf's."""

import json
import os
import re
import subprocess

import pytest
from harness import BUILD, require, scratch_dir

PERF_NAMES = {
    "sample_period": r"\{ sample_period, sample_freq \}",
    "config1": r"\{ bp_addr, config1 \}",
    "config2": r"\{ bp_len, config2 \}",
}
MADE_UP_PMU = {
    "type": "42",
    "cpus": "0",
    "format/event": "config:0-7,32-35",
    "format/umask": "config:8-15",
    "format/edge": "config:18",
    "format/cmask": "config:24-31",
    "format/ldlat": "config1:0-15",
    "format/far": "config2:4-63",
    "events/slow-loads": "event=0xcd,umask=0x1,ldlat=3",
    "events/slow-loads.scale": "1",
}


@pytest.fixture(scope="module")
def with_pmu():
    """A command's prefix: it sees the made-up PMU, in a mount namespace of its own."""
    devices = scratch_dir()
    for name, content in MADE_UP_PMU.items():
        (devices / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
        (devices / "toy" / name).write_text(content + "\n")
    script = f'mount --bind {devices} /sys/bus/event_source/devices && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, "sh"


def run_tool(event, prefix=(), period=0, frequency=0):
    argv = [*prefix, BUILD / "tests/tools/event_attr", str(period), str(frequency), event]
    return subprocess.run(argv, capture_output=True, text=True)


def assert_as_perf(event, prefix=(), period=0, frequency=0):
    require("perf")
    result = run_tool(event, prefix, period, frequency)
    assert result.returncode == 0, result.stderr
    ours = json.loads(result.stdout)

    rate = ["-c", str(period)] if period else ["-F", str(frequency or 4000)]
    directory = scratch_dir()
    argv = [
        *prefix,
        "perf",
        "record",
        "-vv",
        "-N",
        "-B",
        "--no-bpf-event",
        *rate,
        "-e",
        event,
        "true",
    ]
    environment = {**os.environ, "HOME": str(directory)}
    result = subprocess.run(argv, cwd=directory, env=environment, capture_output=True)
    log = result.stderr.decode(errors="replace")
    assert "perf_event_attr:" in log, log
    first = log.split("perf_event_attr:")[1].split("-----")[0]

    def theirs(name):
        found = re.search(rf"(?m)^  {PERF_NAMES.get(name, name)} +(\w+)", first)
        return int(found[1], 0) if found else 0

    if not re.search(r":\w*[GH]", event):
        # perf's own default depends on its version, and on the other modifiers.
        assert ours.pop("exclude_guest") == 1
    assert ours == {name: theirs(name) for name in ours}


@pytest.mark.parametrize(
    "event",
    """cycles cpu-cycles instructions cache-references cache-misses branches branch-misses
    bus-cycles stalled-cycles-frontend idle-cycles-backend ref-cycles
    L1-dcache-loads L1-dcache-load-misses L1-icache-prefetch-misses LLC-stores dTLB-store-misses
    iTLB-load-misses branch-loads node-prefetches l1d-miss r1a8 r5301cb:u
    cycles:u cycles:k cycles:h cycles:uk cycles:p cycles:upp cycles:ppp cycles:G cycles:H cycles:ID
    cycles/period=100003/ instructions/freq=99/u""".split(),
)
def test_a_generic_event_is_what_perf_makes_of_it(event):
    assert_as_perf(event)


@pytest.mark.parametrize("rate", [{"period": 100003}, {"frequency": 499}])
def test_a_rate_is_as_perfs_and_yields_to_an_events_own(rate):
    assert_as_perf("cycles", **rate)
    assert_as_perf("cycles/period=7919/", **rate)


@pytest.mark.parametrize(
    "event",
    """toy/event=0x3c/ toy/event=0xabc,umask=7,edge,cmask=2/kpp toy/slow-loads/
    toy/slow-loads,cmask=3/ toy/config=0x1234,config1=5,config2=6/ toy/far=0x123,period=1000/
    toy/r1a8/""".split(),
)
def test_a_pmus_terms_are_what_perf_makes_of_them(event, with_pmu):
    assert_as_perf(event, with_pmu)


def test_an_alias_needs_no_pmu_and_yields_to_a_later_term(with_pmu):
    def ours(event):
        return json.loads(run_tool(event, with_pmu).stdout)

    assert ours("slow-loads:p") == ours("toy/slow-loads/p")
    assert ours("toy/slow-loads,ldlat=30/")["config1"] == 30


@pytest.mark.parametrize(
    "event, cure",
    [
        ("tyo/event=1/", "no PMU 'tyo': did you mean 'toy'?"),
        ("toy/umsk=1/", "did you mean 'umask'?"),
        ("toy/slow-load/", "did you mean 'slow-loads'?"),
        ("slow-lods", "did you mean 'slow-loads'?"),
        ("toy/umask=256/", "has only 8 bits"),
        ("toy/umask=-1/", "needs a number"),
        ("toy/event=1", "lacks the slash"),
    ],
)
def test_a_mistaken_pmu_event_names_the_cure(event, cure, with_pmu):
    result = run_tool(event, with_pmu)
    assert result.returncode == 1 and cure in result.stderr
