"""Programs that label their work, and the checks of what was recorded of them."""

import functools

from . import WORKLOADS, Stacks, backdraft, compile_library, compile_workload
from .binaries import go_shop, run, scratch_dir

NONE = "[unlabelled]"
SLOW_TRACE = "ab" * 16
TRUE_TENANTS = {"main.serveLarge": "large", "main.serveSmall": "small", "main.serveNobody": NONE}


@functools.cache
def tenants(release, mode="exe", linker=None, arm64=False):
    """Stripped."""
    program = scratch_dir() / "tenants"
    built = go_shop(release, mode, linker, WORKLOADS / "labels/go", arm64)
    run("aarch64-linux-gnu-strip" if arm64 else "strip", "-o", program, built)
    return program


def requests(*library_flags, cc="gcc"):
    """With flags, the SDK is a library that is built with them. Otherwise it is in the program."""
    sources, flags = ["labels/requests.c"], ["-pthread", f"-I{WORKLOADS}"]
    if not library_flags:
        flags.append("-Wl,--export-dynamic-symbol=otel_thread_ctx_v1")
        return compile_workload(*sources, "labels/sdk.c", flags=flags, cc=cc)
    library = compile_library("labels/sdk.c", flags=library_flags, cc=cc)
    return compile_workload(*sources, flags=flags, libs=[str(library)], cc=cc)


def reported(recording, *options):
    result = backdraft("report", recording, *options, "-o", "-")
    assert result.returncode == 0, result.stderr
    return Stacks.parse(result.stdout)


def by_label(recording, key, *options):
    """Each stack's `thread` is its value of the label."""
    return reported(recording, "--group-by", f"label:{key}", *options)


def assert_tenants_are_true(stacks):
    for function, tenant in TRUE_TENANTS.items():
        assert {stack.thread for stack in stacks.within(function)} == {tenant}, stacks


def assert_the_slow_request_is_found(recording):
    """In a recording of `wall`, whose weights are microseconds."""
    everything = reported(recording)
    slow = reported(recording, "--label", f"trace_id={SLOW_TRACE}")
    for function in "slow_work", "slow_wait":
        assert slow.within(function).total == everything.within(function).total > 0, slow
    assert slow.within("slow_wait").total >= 200_000
    assert slow.within("quick").total == slow.within("between").total == 0
    routes = by_label(recording, "http.route")
    for function, route in ("quick", "/quick"), ("slow_wait", "/slow"), ("between", NONE):
        assert {stack.thread for stack in routes.within(function)} == {route}, routes
    both = reported(recording, "--label", f"span_id={'cd' * 8},tenant=late")
    assert both.within("slow_work").total == slow.within("slow_work").total


def assert_a_guest_reads_labels(guest, go_program, opentelemetry_program):
    """A guest takes long to load the walk, so the Go program first runs once for nothing."""
    script = f"{go_program} sleep sleep sleep; {go_program} 10 sleep; {opentelemetry_program}"
    options = "-e", "wall", "-F", 199, "--group-by", "label:tenant"
    stacks = guest.record(*options, "--", "bash", "-c", script).stacks
    assert_tenants_are_true(stacks)
    assert stacks.within("main.sleepInKernel").thread("sleepy").total >= 200_000, stacks
    assert stacks.within("slow_wait").thread("late").total >= 200_000, stacks
