"""What old kernels need, forced on this one. `make test-fallbacks` does so for all live tests."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import MAIN, ROOT, Recorder, compile_workload, record, require, wait_for
from harness.events import GETPPID, hits, ledgers
from harness.fallbacks import FORCED, check_deep_stack_with_the_largest_limit, fallbacks_row
from harness.nested import NestedRun, is_quick, kernel_tests
from harness.puppet import puppet, storm


def test_the_compatible_object_loads_and_gives_each_event_its_own_entry():
    probes = [f"{GETPPID}/name=probe{n},period={n}/" for n in range(1, 14)]
    events = ",".join(["wall", *probes, f"uprobe:{hits()}:probed/name=calls/"])
    # The hits towards a period are counted on each CPU.
    run = record("-e", events, "--", "taskset", "-c", 0, hits(), 50, prefix=FORCED)
    assert run.stats["collector"]["backend"] == "bpf-compatible"
    taken = {name: ledger["taken"] for name, ledger in ledgers(run).items()}
    assert taken.pop("wall") > 0 and taken.pop("calls") == 50
    # The last, unfinished period may have had its sample.
    for n in range(1, 14):
        assert taken.pop(f"probe{n}") in {100 // n, -(-100 // n)}
    assert not taken


def test_without_a_switch_the_main_object_is_used():
    prefix = ["env", "-u", "BACKDRAFT_BPF"]
    run = record("--", compile_workload("split.c"), 300, prefix=prefix)
    has_maple_tree = b"btf_trace_ma_write" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    assert run.stats["collector"]["backend"] == ("bpf" if has_maple_tree else "bpf-compatible")
    run.stacks.assert_true_stack(*MAIN, "sixty")


def test_a_stack_spans_records_with_the_largest_limit():
    check_deep_stack_with_the_largest_limit(lambda *args: record(*args, prefix=FORCED))


def entries(pid, name):
    """How many a BPF map of that process holds."""
    texts = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    for number in {n for text in texts for n in re.findall(r"map_id:\s+(\d+)", text)}:
        if bpftool("show", "id", number)["name"] == name:
            return len(bpftool("dump", "id", number))
    raise AssertionError(f"no map is named {name}")


def bpftool(*args):
    return json.loads(subprocess.check_output(["bpftool", "-j", "map", *args]))


@pytest.mark.unsanitized
def test_address_spaces_end_with_their_processes():
    require("bpftool")
    script = f"fork [ spin 20 say alive listen ] join {storm(40)} say done listen"

    def holds(count):
        try:
            spaces, owners = (entries(recorder.pid, m) for m in ("spaces", "owned_spaces"))
        except FileNotFoundError:
            return False
        # backdraft noted itself as an owner when it started.
        return (spaces, owners) == (count, count + 1)

    with Recorder("--", *puppet(script), prefix=FORCED) as recorder:
        recorder.wait_for_output("alive")
        wait_for(lambda: holds(2), "a living child to have an address space")
        recorder.send()
        recorder.wait_for_output("done")
        wait_for(lambda: holds(1), "the children's address spaces to end")
        recorder.send()
        recorder.finish()


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "switches, named",
    [
        (FORCED[1:], ["the compatible BPF object", "mappings from perf", "lookups by a thread"]),
        (["BACKDRAFT_MAPPINGS=perf"], ["mappings from perf"]),
    ],
)
def test_the_doctor_names_each_fallback_and_its_cost(switches, named):
    verdict, costs = fallbacks_row(
        lambda *argv: subprocess.run(["env", *switches, *argv], capture_output=True, text=True)
    )
    assert verdict == "limited" and set(named) <= set(costs) and all(costs.values())


@pytest.fixture(scope="module")
def nested(request):
    run = NestedRun(request, timeout=120)
    result = subprocess.run([*FORCED, *run.command], cwd=ROOT, capture_output=True, text=True)
    run.output = result.stdout + result.stderr
    return run


@pytest.mark.unsanitized
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("live_test", kernel_tests(quick=is_quick()))
def test_live(nested, live_test):
    nested.judge(live_test)
