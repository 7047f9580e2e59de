"""Hardware trace, from a test PMU that writes through the kernel's real AUX interface."""

import os
import re
from collections import Counter

import pytest
from harness import BUILD, compile_workload
from harness.aux import FULL, WRITTEN, Trace, build_module, is_all_packets, makers
from harness.faults import require_invariant
from harness.guest import quote
from harness.readers import perf, run_reader

RUNNERS = ("north", "east", "south", "west")
CONTAINER = "c0ffee00" * 8
KIB = 1024

slow = pytest.mark.skipif(
    not os.environ.get("BACKDRAFT_THOROUGH"), reason="runs in `make test-aux`"
)


def slow_case(*values):
    return pytest.param(*values, marks=slow)


@pytest.fixture(scope="module")
def module(kernel, shared_guest):
    if kernel not in ("6.1", "6.12"):
        pytest.skip("the test PMU is built for the kernels 6.1 and 6.12")
    yield build_module(kernel)
    # Events are freed a little after their last descriptor is closed.
    shared_guest.shell(f"while [ -e {FULL} ]; do rmmod test_pmu || sleep 0.1; done", timeout=60)


@pytest.fixture(autouse=True)
def loaded(module, guest):
    """For each test, since a guest that has died is replaced by a new one."""
    guest.shell(f"[ -e {FULL} ] || insmod {module}")


def relay():
    return compile_workload("aux/relay.c")


def runners(output):
    """The tid of each runner."""
    found = dict(re.findall(rf"(?m)^({'|'.join(RUNNERS)}) (\d+)$", output))
    assert len(found) == len(RUNNERS), output
    return {name: int(tid) for name, tid in found.items()}


def assert_every_byte_is_with_its_maker(trace):
    threads = trace.threads()
    assert trace.ledger["unattributed"] == 0
    require_invariant(sum(thread.size for thread in threads.values()) == trace.made, threads)
    for tid, thread in threads.items():
        stream = trace.stream(tid)
        require_invariant(len(stream) == thread.size and is_all_packets(stream), thread)
        require_invariant(set(makers(stream)) <= {tid}, thread)
    return threads


@pytest.mark.parametrize(
    "event, shape, backend",
    [
        ("test_trace/burst=2/", (), "bpf"),
        slow_case("arm_spe_test/ts_enable=0,pad,burst=2,period=100000/", (), "perf"),
        ("arm_spe_test/context,burst=2,period=100000/", ("nested",), "bpf"),
    ],
    ids=["opaque", "bare-packets", "nested-threads"],
)
def test_threads_that_share_a_cpu_get_their_own_bytes(guest, event, shape, backend):
    options = ("-e", event, "--aux-size", "32K")
    trace = Trace.record(guest, *options, "--", relay(), 400, 128 * KIB, *shape, backend=backend)
    threads = assert_every_byte_is_with_its_maker(trace)
    assert trace.made > 3 * 32 * 1024, "the area has not wrapped"
    assert (trace.ledger["padding"] > 0) == ("pad" in event)
    for name, tid in runners(trace.run.stdout).items():
        assert threads[tid].name == name and threads[tid].chunks >= 20


@slow
def test_opaque_trace_of_threads_whose_events_are_swapped_is_never_guessed(guest, kernel, figure):
    trace = Trace.record(
        guest, "-e", "test_trace//", "--", relay(), 400, 0, "nested", backend="bpf"
    )
    right, _ = trace.judge()
    share = trace.ledger["attributed"] / trace.made
    assert right > 0
    assert share == 1 or not kernel.startswith("6.12")
    figure(f"opaque trace of nested threads on {kernel}: {share:.1%} attributed")


# On CPU 0 the kernel leaves the event enabled, and only the hardware stopped.
@pytest.mark.parametrize(
    "target, cpu", [((), 0), slow_case((), 1), slow_case(("-a",), 1)], ids=["0", "1", "machine"]
)
def test_a_stalled_reader_is_told_of_truncation_and_tracing_resumes(guest, target, cpu):
    script = f"""
        spin() {{
            for ((i = 0; i < 500; i++)); do :; done
            read -ra written <{WRITTEN} && now=${{written[{cpu}]}}
        }}
        kill -STOP $PPID
        until spin && read -r full <{FULL} && ((${{full:{cpu}:1}})); do :; done
        spin
        printf resumed >/proc/self/comm
        kill -CONT $PPID
        enough=$((now + 4 * 16384))
        while spin && ((now < enough && SECONDS < 90)); do :; done
    """
    options = ("-e", "arm_spe_test/context,burst=8,period=200000/u", "--aux-size", "16K")
    command = ("taskset", "-c", cpu, "bash", "-c", script)
    trace = Trace.record(
        guest, *target, *options, "--", *command, prefix=("taskset", "-c", 1 - cpu)
    )
    assert trace.ledger["truncations"] > 0 and trace.ledger["stopped_ns"] > 0
    assert "by a full buffer" in trace.run.stderr and "by a full buffer" in trace.report("--aux")
    assert_every_byte_is_with_its_maker(trace)
    assert sum(t.size for t in trace.threads("--comm", "resumed").values()) > 2 * 16 * 1024


@slow
def test_lost_records_cost_attribution_and_no_bytes(guest):
    script = f"kill -STOP $PPID; {relay()} 600; kill -CONT $PPID; {relay()} 200"
    options = ("-e", "test_trace/period=400000/", "--aux-size", "1M")
    trace = Trace.record(guest, *options, "--", "taskset", "1", "sh", "-c", script)
    right, unattributed = trace.judge()
    assert right > 0 and unattributed > 0
    assert trace.ledger["lost_records"] > 0 and trace.ledger["written"] == trace.made


@slow
def test_partial_chunks_and_collisions_are_counted_and_spoil_no_sample(guest):
    trace = Trace.record(
        guest, "-e", "arm_spe_test/faulty,period=100000/", "--", relay(), 150, 32 * KIB
    )
    assert trace.ledger["partials"] > 0 and trace.ledger["collisions"] > 0
    assert trace.ledger["attributed"] == trace.made
    packets, _ = trace.judge()
    assert trace.run.stats["events"][0]["total"] == packets
    assert len(perfs_records(trace.export(), "i1i")["instructions"]) == packets


@pytest.mark.parametrize(
    "options, terms",
    [
        (("-a",), ""),
        slow_case(("-a",), "ts_enable=0,context,"),
        slow_case(("--last", "60s"), ""),
        (("-a", "--last", "60s"), ""),
        slow_case(("-a", "--last", "60s"), "sizes,context,"),
    ],
    ids=["machine", "machine-context", "overwrite", "machine-overwrite", "announced-overwrite"],
)
def test_packets_find_their_thread_where_chunks_do_not(guest, kernel, figure, options, terms):
    event = f"arm_spe_test/{terms}burst=2,period=200000/"
    trace = Trace.record(
        guest, *options, "-e", event, "--aux-size", "64K", "--", relay(), 250, 128 * KIB
    )
    right, unattributed = trace.judge()
    share = right / (right + unattributed)
    assert right > 1000 and share >= 0.95
    if "--last" in options:
        assert trace.ledger["overwritten"] > 0 and trace.ledger["written"] <= trace.made
    else:
        assert trace.ledger["written"] == trace.made
    threads = trace.threads()
    for name, tid in runners(trace.run.stdout).items():
        assert "--last" in options and "-a" in options or threads[tid].name == name
    figure(f"{' '.join(options)} {event} on {kernel}: {share:.2%} of {right + unattributed} right")


@slow
def test_packets_with_no_time_and_no_context_stay_unattributed(guest):
    event = "arm_spe_test/ts_enable=0,period=200000/"
    trace = Trace.record(guest, "-a", "-e", event, "--", relay(), 50, 8 * KIB)
    _, unattributed = trace.judge()
    assert unattributed > 100
    assert not trace.run.stacks.names() & set(RUNNERS)


def perfs_records(export, kinds):
    """By event: (tid, pc, address, latency, time, function), as perf's decoder gives them."""
    fields = "hw:tid,time,event,addr,weight,ip,sym"
    options = (f"--itrace={kinds}", "--ns", "-G", "-F", fields)
    # It warns where the records have no context ids, and then takes each stream's thread.
    lines = run_reader("perf", "script", "-i", export, *options, quiet=False)
    row = r"(?m)^ *(\d+) +(\d+)\.(\d{9}): +(\S+): +(\w+)(?: \S+)? +(\d+) +([0-9a-f]+) (\S+)$"
    records = {}
    for tid, whole, fraction, event, address, latency, pc, name in re.findall(row, lines):
        numbers = int(tid), int(pc, 16), int(address, 16), int(latency), int(whole + fraction)
        records.setdefault(event, []).append((*numbers, name))
    return records


def our_records(trace):
    heading, *lines = trace.report("--aux-records").splitlines()
    return [dict(zip(heading.split("\t"), line.split("\t"))) for line in lines]


@pytest.mark.parametrize(
    "terms, backend", [("", "bpf"), slow_case("context,", "perf")], ids=["bare", "context"]
)
def test_perf_decodes_the_export_as_we_do(guest, terms, backend):
    event = f"arm_spe_test/{terms}period=200000,name=spe/"
    trace = Trace.record(
        guest, "-e", event, "-e", "cpu-clock", "--", relay(), 100, 32 * KIB, backend=backend
    )
    export = trace.export()
    dump = perf("report", export, "-D")
    ours = our_records(trace)
    assert len(ours) == trace.judge()[0] > 500
    assert "PERF_RECORD_AUXTRACE_INFO type: 4" in dump and "Bad packet" not in dump
    assert dump.count(" VA 0x") == len(ours)

    theirs = perfs_records(export, "i1ifmtb")
    for name in ("instructions", "l1d-miss", "llc-miss", "tlb-miss", "branch-miss"):
        address = "target" if name == "branch-miss" else "data"
        wanted = [r for r in ours if name == "instructions" or name in r["events"].split(",")]
        assert wanted and Counter(record[:4] for record in theirs[name]) == Counter(
            (int(r["tid"]), int(r["pc"], 0), int(r[address], 0), int(r["latency"])) for r in wanted
        )
    times = zip(
        sorted(r[4] for r in theirs["instructions"]), sorted(int(r["time_ns"]) for r in ours)
    )
    assert max(abs(a - b) for a, b in times) < 1000

    # The samples are ordinary ones, in the same functions as perf's, and with the same weights.
    for name, tid in runners(trace.run.stdout).items():
        for event, source in [("spe", "instructions"), ("spe-latency", "instructions")] + [
            (f"spe-{miss}-miss", f"{miss}-miss") for miss in ("l1d", "llc", "tlb", "branch")
        ]:
            inside = [r for r in theirs[source] if r[0] == tid and r[5] == name]
            weight = sum(r[3] for r in inside) if event == "spe-latency" else len(inside)
            assert weight_of(trace, event, name) == weight, (event, name)
        assert weight_of(trace, "spe", name) > 5


def weight_of(trace, event, runner):
    folded = trace.report("-e", event, "--comm", runner, "--format", "folded")
    return sum(map(int, re.findall(rf"(?m)^{runner};\[truncated\];{runner} (\d+)$", folded)))


def test_perf_follows_intel_pt_thread_by_thread(guest):
    trace = Trace.record(guest, "-e", "intel_pt/period=200000/u", "--", relay(), 50, 32 * KIB)
    export = trace.export()
    dump = perf("report", export, "-D")
    assert "PERF_RECORD_AUXTRACE_INFO type: 1" in dump and "Bad packet" not in dump
    assert dump.count("PSBEND") == trace.judge()[0]
    branches = perf("script", export, "--itrace=b", "-G", "-F", "comm,tid,ip,sym")
    seen = set(re.findall(rf"(?m)^ *(\w+) +(\d+) +[0-9a-f]+ ({'|'.join(RUNNERS)})$", branches))
    assert seen == {(name, str(tid), name) for name, tid in runners(trace.run.stdout).items()}


@slow
def test_chunks_carry_their_container(guest):
    group = f"/sys/fs/cgroup/docker-{CONTAINER}.scope"
    # Perf events see cgroups only once some controller has been enabled.
    script = f"""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control && mkdir {group}
        sh -c 'echo $$ >{group}/cgroup.procs; exec {relay()} 30'
        rmdir {group}
    """
    trace = Trace.record(guest, "-e", "test_trace//", "--", "sh", "-c", script, backend="bpf")
    inside = trace.threads("--container", CONTAINER[:12])
    assert 0 < len(inside) < len(trace.threads())
    for name, tid in runners(trace.run.stdout).items():
        assert inside[tid].name == f"{name} in {CONTAINER}"


@pytest.mark.parametrize(
    "event, window",
    [slow_case("test_trace//", 0), ("arm_spe_test/period=500000/", 600)],
    ids=["all", "window"],
)
def test_the_library_gives_running_threads_chunks_once_across_snapshots(guest, event, window):
    result = guest.shell(
        f"""
        : >/tmp/runners
        {relay()} 1000000 >>/tmp/runners &
        until (($(wc -l </tmp/runners) == 4)); do sleep 0.1; done
        echo 0 >{WRITTEN}
        {quote(BUILD / "tests/tools/aux_chunks", event)} $! {window}
        cat {WRITTEN} && cat /tmp/runners >&2
        """
    )
    *lines, kept, made = result.stdout.splitlines()
    chunks = [line.split(" ") for line in lines]
    assert len(chunks) == int(kept) and sum(len(chunk[4]) // 2 for chunk in chunks) == sum(
        map(int, made.split())
    )
    for tid, name, start, end, data in chunks:
        assert int(start) <= int(end)
        assert name == "[unattributed]" or set(makers(bytes.fromhex(data))) <= {int(tid)}
    assert {(name, str(tid)) for name, tid in runners(result.stderr).items()} <= {
        (chunk[1], chunk[0]) for chunk in chunks
    }


@slow
def test_the_limit_bounds_what_is_kept_and_not_the_samples(guest):
    options = ("-e", "arm_spe_test/period=100000/", "--aux-limit", "16K")
    trace = Trace.record(guest, *options, "--", relay(), 100, 32 * KIB)
    kept = sum(thread.size for thread in trace.threads().values())
    assert 0 < kept <= 16 * KIB < trace.made and kept + trace.ledger["unkept"] == trace.made
    assert trace.run.stats["events"][0]["total"] >= trace.made // 48
    assert "--aux-limit" in trace.run.stderr


def test_what_cannot_be_traced_gets_a_clear_error(guest):
    for options, words in [
        (("-e", "arm_spe_test/contex/"), "has no term or event 'contex': did you mean 'context'"),
        (("-e", "arm_spe_test/burst=256/"), "has only 8 bits"),
        (("-e", "arm_spe_test/freq=99/"), "has no frequency"),
        (("-e", "arm_spe_test/unsupported/"), "lacks one of its terms"),
        (("-e", "software/config=0/", "--aux-size", "1M"), "software/config=0/ has no AUX area"),
        (("-e", "arm_spe_test//", "-e", "intel_pt//"), "both hardware trace"),
        (("-e", "intel_pt//", "--aux-size", "2G"), "at most 1G"),
        (("-e", "intel_pt//", "--cgroup", "/sys/fs/cgroup"), "record with -a"),
    ]:
        run = guest.record("--backend", "perf", *options, "--", "true", check=False)
        assert run.status == 125 and words in " ".join(run.stderr.split()), run.stderr
