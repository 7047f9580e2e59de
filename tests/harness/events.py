"""For tests of -e: a workload with known numbers of events, and each event's share of a run."""

from dataclasses import replace

from .build import compile_workload
from .faults import require_invariant
from .stacks import Stack, Stacks

GETPPID = "syscalls:sys_enter_getppid"


def hits():
    """tests/workloads/events/hits.c"""
    return compile_workload("events/hits.c")


def of_event(run, name):
    """With several events, each folded line begins with its event."""
    return Stacks(
        Stack.parse(str(replace(stack, thread="")).removeprefix(";"))
        for stack in run.stacks.thread(name)
    )


def ledgers(run):
    """Each event's ledger by its name. All of them must close."""
    found = {event["name"]: event["samples"] for event in run.stats["events"]}
    for ledger in found.values():
        accounted = ledger["delivered"] + ledger["overwritten"] + ledger["dropped"]
        require_invariant(ledger["taken"] == accounted, f"the ledger does not close: {ledger}")
    return found
