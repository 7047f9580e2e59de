"""The true stacks of workloads/unwind/shapes.c, on any architecture."""

from .stacks import MAIN, THREAD, Frames

SOURCES = ("unwind/shapes.c", "unwind/by_hand.S")
FLAGS = ("-fno-builtin", "-fno-stack-clash-protection")
ONE_FRAME = Frames("[^;]*")
TRAMPOLINE = Frames(r"__restore(?:_rt)?|__kernel_rt_sigreturn|\[(?:libc\.so|ld-musl)[^;]*\]")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
DEEP = ("deep", *["recurse"] * 400, "burn")

TRUE_STACKS = {
    "deep": (*MAIN, *DEEP),
    "large": (*MAIN, "large", "burn"),
    "untouched": (*MAIN, "untouched", "burn"),
    "on_signal": (*MAIN, "on_signal", "interrupted", TRAMPOLINE, "handler", "burn"),
    "on_signal_in_leaf": (*MAIN, "on_signal_in_leaf", "trap", TRAMPOLINE, "handler", "burn"),
    "on_alternate_stack": (
        *(*MAIN, "on_alternate_stack", "interrupted"),
        *(TRAMPOLINE, "handler", "burn"),
    ),
    "coroutine": (Frames(r"__start_context|\[libc[^;]*\]"), "coroutine_body", "burn"),
    "thread": (*THREAD, "thread_body", "burn"),
    "prologues": (*MAIN, "prologues", "brief"),
    "realigned": (*MAIN, "realigned", "realign", "brief"),
    "assembly": (
        *(*MAIN, "assembly", "frame_in_register", "first_by_hand", "frame_by_expression"),
        *("second_by_hand", "return_in_register", "burn"),
    ),
}


def assert_all_lead_to(stacks, function, main=MAIN):
    """For samples that fall anywhere under `function`, which main calls."""
    spinning = stacks.where(lambda stack: "main" in stack.frames or not stack.whole)
    assert spinning.total >= 100, stacks
    true = spinning.share_exactly(*main, function, ...)
    assert true >= 0.99, stacks
