"""Stripped Go comes out true, also where its runtime switches stacks."""

import re

import pytest

from harness import WORKLOADS, Frames, record
from harness.binaries import GO, go_shop, stripped

pytestmark = [
    pytest.mark.statistical,
    pytest.mark.timeout(600),
    pytest.mark.parametrize("release", GO),
]

MAIN = ("runtime.goexit", "runtime.main", "main.main")
IN_VDSO = re.compile(r"^(__vdso_|\[vdso|__kernel_)")
RUNTIME = Frames(r"runtime\.[^;]*")
INTO_C = (Frames(r"main\._Cfunc_c_work"), Frames(r"runtime\.cgocall"))
INTO_C += (Frames(r"runtime\.asmcgocall"), Frames(r"_cgo_\w+_Cfunc_c_work|c_work"))
INTO_GO = ("calledBack", "crosscall2", RUNTIME, Frames(r"_cgoexp_\w+|main\.calledBack[^;]*"))

builds = pytest.mark.parametrize("build", [("exe", None), ("pie", "bfd")], ids=["pure", "cgo-pie"])


def profile(shape, release, build, strip=stripped):
    program = strip(go_shop(release, *build, WORKLOADS / "go"))
    stacks = record("-F", 2999, "--no-inline", "--", program, shape).stacks
    assert stacks.share_whole() >= 0.99, stacks.where(lambda stack: not stack.whole)
    return stacks


def assert_under(stacks, function, *pattern):
    inside = stacks.within(function)
    assert inside.total >= 10, stacks
    untrue = inside.where(lambda it: not (it.whole and it.matches(*pattern, function, ...)))
    assert untrue.total <= 0.01 * inside.total, "\n".join(map(str, untrue))


@builds
def test_deep_goroutine(release, build):
    true = (*MAIN, "main.deep", *["main.recurse"] * 400)
    assert_under(profile("deep", release, build), "main.burn", *true)


@builds
def test_the_vdso_continues_into_the_goroutine(release, build):
    stacks = profile("clock", release, build)
    in_vdso = stacks.where(lambda stack: any(map(IN_VDSO.search, stack.user)))
    in_vdso = in_vdso.where(lambda stack: "runtime.nanotime1" not in stack.frames)
    assert in_vdso.total >= 100, stacks
    assert in_vdso.share_exactly(*MAIN, "main.clock", Frames(r"time\.\w+"), ...) >= 0.99, in_vdso


@builds
def test_growing_a_stack_is_charged_to_the_function_that_needs_it(release, build):
    stacks = profile("growth", release, build).within("runtime.newstack")
    stacks = stacks.within("runtime.copystack").where(lambda stack: "main.grow" in stack.frames)
    calls = (Frames(r"main\.growth[^;]*"), "main.grow", ..., "runtime.morestack", RUNTIME)
    assert_under(stacks, "runtime.copystack", "runtime.goexit", *calls)


@builds
def test_the_system_stack_continues_into_the_goroutine(release, build):
    stacks = profile("allocation", release, build).within("runtime.(*mheap).alloc.func1")
    # The collector's workers and the runtime's start allocate too.
    starts = {"runtime.schedinit", "runtime.doInit", "runtime.gcBgMarkWorker"}
    stacks = stacks.within("runtime.makeslice").where(lambda stack: not starts & {*stack.frames})
    calls = ("main.allocation", RUNTIME, "runtime.systemstack")
    assert_under(stacks, "runtime.(*mheap).alloc.func1", *MAIN, *calls)


@builds
def test_the_scheduler_belongs_to_no_goroutine(release, build):
    stacks = profile("yielding", release, build).within("runtime.gosched_m")
    assert_under(stacks, "runtime.schedule", "runtime.mcall", "runtime.gosched_m", RUNTIME)
    yielded = stacks.where(lambda stack: stack.user[:1] != ("runtime.mcall",))
    assert yielded.share_exactly("runtime.goexit", ..., "runtime.mcall", RUNTIME, ...) == 1


@builds
def test_a_signal_handler_continues_into_what_it_interrupted(release, build):
    stacks = profile("signals", release, build)
    handled = stacks.within("runtime.sigtramp")
    assert handled.total >= 10, handled
    assert handled.share_whole() == 1, handled.where(lambda stack: not stack.whole)
    # The runtime also sends this signal itself, wherever a goroutine has run for long.
    sent = (*MAIN, "main.signals", "syscall.Tgkill", ..., "runtime.sigtramp", ...)
    assert handled.share_exactly(*sent) >= 0.7, handled


@builds
def test_a_fault_is_charged_to_its_function(release, build):
    calls = ("main.fault", "main.load", "runtime.sigpanic", RUNTIME)
    stacks = profile("fault", release, build)
    assert_under(stacks, "main.burn", *MAIN, *calls, Frames(r"main\.(?:fault\.\w+|rescue)"))


@builds
def test_preempted_goroutines(release, build):
    stacks = profile("preemption", release, build).within("main.preempted")
    assert stacks.share_exactly("runtime.goexit", "main.preempted", ...) >= 0.99, stacks


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_c_under_go(release, mode):
    stacks = profile("foreign", release, (mode, "bfd"), strip=str)
    assert_under(stacks, "c_burn", *MAIN, "main.foreign", *INTO_C)


def test_go_under_c_under_go(release):
    stacks = profile("callback", release, ("pie", "bfd"), strip=str)
    assert_under(stacks, "c_burn", *MAIN, "main.callback", *(*INTO_C, *INTO_GO) * 2, *INTO_C)


def test_every_instruction_between_go_and_c(release):
    stacks = profile("crossings", release, ("pie", "bfd"), strip=str)
    assert_under(stacks, "crosscall2", *MAIN, "main.crossings", *INTO_C, "calledBack")
    assert_under(stacks, "runtime.cgocall", *MAIN, "main.crossings", INTO_C[0])
