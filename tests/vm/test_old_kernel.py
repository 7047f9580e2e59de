"""Linux 5.10, whichever kernels the other tests run on: its verifier, and what it lacks."""

import pytest

from harness import MAIN, ROOT, WORKLOADS, compile_workload
from harness.cmocka import judge, program_for
from harness.container import Node
from harness.container_checks import is_whole_and_named, record_brief_containers
from harness.events import GETPPID, hits, ledgers, of_event
from harness.fallbacks import check_deep_stack_with_the_largest_limit, fallbacks_row
from harness.guest import SteadyGuest
from harness.nested import is_quick
from harness.puppet import SPIN, assert_true, puppet, storm
from harness.pythons import python

pytestmark = [pytest.mark.timeout(600), pytest.mark.unsanitized]


@pytest.fixture(scope="module")
def shared_guest():
    with SteadyGuest("5.10") as guest:
        yield guest


def test_the_doctor_names_the_fallbacks(guest):
    verdict, costs = fallbacks_row(guest.run)
    assert verdict == "limited"
    assert list(costs) == ["the compatible BPF object"]


def test_mappings_agree_with_proc_through_random_calls(request, guest):
    program = program_for(ROOT / "tests/live/test_mappings.c")
    case = {"BACKDRAFT_TEST_CASE": "mappings_agree_with_proc_through_random_calls"}
    result = guest.run(program, env=case, cwd=ROOT, check=False)
    judge(request.node, result.returncode, result.stdout + result.stderr)


@pytest.mark.statistical
def test_processes_that_live_3_ms_in_containers_that_are_gone_at_once(guest):
    with Node(guest=guest) as node:
        samples = record_brief_containers(node, "overlay-mixed", count=3 if is_quick() else 20)
    assert samples.share(is_whole_and_named) >= 0.99


@pytest.mark.statistical
def test_every_kind_of_event_at_once(guest):
    uprobe, kprobe = f"uprobe:{hits()}:probed", "kprobe:__x64_sys_getppid"
    events = ",".join([uprobe, kprobe, GETPPID, "cpu-clock/freq=250,name=clock/", "off-cpu"])
    run = guest.record("-e", events, "--", "sh", "-c", f"{hits()} 20 200; sleep 0.5")
    taken = {name: ledger["taken"] for name, ledger in ledgers(run).items()}
    assert taken[uprobe] == 20 and taken[kprobe] == taken[GETPPID] >= 40
    assert of_event(run, uprobe).share_exactly(*MAIN, "calling", "probed") == 1
    assert of_event(run, kprobe).within("asking").total == 40
    of_event(run, "clock").assert_true_stack(*MAIN, "spinning", samples=20)
    naps = of_event(run, "off-cpu").thread("sleep").where(lambda s: s.frames[-1] == "[sleep]_[k]")
    assert naps.total >= 450_000 and naps.share_whole() >= 0.99, naps


@pytest.mark.statistical
def test_short_processes_and_python_on_the_whole_machine(guest):
    script = f"{python('system')} -S {WORKLOADS / 'python/scenes.py'} forks; exec \"$@\""
    stacks = guest.record("-a", "-F", 499, "--", "sh", "-c", script, "-", *puppet(storm(30))).stacks
    # Emulated, the calls that rename the thread take a visible share of its 3 ms.
    assert_true(stacks, "alpha", *SPIN, share=0.9, samples=30)
    worker = stacks.within("worker (scenes.py)_[j]")
    assert worker.total >= 30, stacks
    assert worker.share(lambda stack: "forks (scenes.py)_[j]" in stack.frames) == 1


@pytest.mark.skipif(is_quick(), reason="takes the verifier long: run `make test-vm`")
def test_a_stack_spans_records_with_the_largest_limit(guest):
    check_deep_stack_with_the_largest_limit(guest.record)


def test_a_kernel_that_only_seems_new_gets_the_compatible_object_at_the_second_try(guest):
    before = """
        LC_ALL=C sed s/btf_trace_cpu_idle/btf_trace_ma_write/ /sys/kernel/btf/vmlinux >/tmp/types
        mount --bind /tmp/types /sys/kernel/btf/vmlinux
        trap 'umount /sys/kernel/btf/vmlinux; rm /tmp/types' EXIT
        ulimit -Sl 64
    """
    script = f"{compile_workload('split.c')} 200 >/dev/null; ulimit -l"
    run = guest.record("-F", 250, "--", "sh", "-c", script, before=before)
    assert "rejects the main BPF programs" in run.stderr
    assert run.stats["collector"]["backend"] == "bpf-compatible"
    run.stacks.assert_true_stack(*MAIN, "sixty", samples=10)
    # BPF maps count as locked memory there, so backdraft raises its own limit.
    assert run.stdout.strip() == "64"


def test_too_little_locked_memory_for_bpf_is_explained(guest):
    args = "--backend", "bpf", "--", "true"
    prefix = "setpriv", "--bounding-set=-sys_resource"
    refused = guest.record(*args, prefix=prefix, check=False)
    assert refused.status == 125 and "CAP_SYS_RESOURCE or `ulimit -l" in refused.stderr
    guest.record(*args, prefix=prefix, before="ulimit -l unlimited")


def test_the_perf_backend_says_that_it_cannot_leave_children_out(guest):
    run = guest.record("--backend", "perf", "--no-children", "--", "true", check=False)
    assert run.status == 125 and "before Linux 5.13" in run.stderr, run.stderr
