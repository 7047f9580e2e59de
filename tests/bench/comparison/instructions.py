"""The cost of a sample and of the hooks, in a guest whose clock counts instructions.

It has no noise, but it also has no caches and no costly interrupts, and each word that the kernel
copies counts as an instruction.
"""

from harness.guest import SteadyGuest, quote

from .sample import DEEP_STACKS, copying_all, gaps
from .tax import EMPTY_HOOKS, TARGETS
from .tools import ALONE, OURS, PERF_BARE, PERF_G, program
from .turns import report

NS_PER_INSTRUCTION = 2
RATE = 4999


def instructions(settings):
    """Instructions for a sample, and for unsampled work, on Linux 6.1 in an emulator."""
    with SteadyGuest("6.1") as guest:

        def output(tool, rate, *command):
            # The tool must have finished starting, since it shares the one CPU.
            command = ("sh", "-c", 'sleep 3; exec "$@"', "sh", *command)
            return guest.shell("env -i PATH=$PATH " + quote(*tool.wrap(command, rate, None))).stdout

        for title, stack in {"1 KiB of stack": (1, 0), **DEEP_STACKS}.items():
            tools = (
                (copying_all(stack), OURS) if title in DEEP_STACKS else (PERF_BARE, OURS, PERF_G)
            )
            counts = {
                tool.name: [int(output(tool, RATE, gaps(), *stack).split()[0]) / NS_PER_INSTRUCTION]
                for tool in tools
            }
            report(f"Instructions of a sample under {title}", counts, "")
            if settings.quick:
                return
        results = {}
        for tool in ALONE, OURS, EMPTY_HOOKS:
            lines = output(tool, 1, program("chores.c"), 30).splitlines()
            results[tool.name] = [dict(line.split(":") for line in lines)]
        # An exec waits for the host's file system, and the guest's clock runs on meanwhile.
        for chore in (name for name in TARGETS if name != "fork and exec"):
            title = f"Instructions of unsampled work: {chore}"
            report(title, results, "", lambda times: float(times[chore]) / NS_PER_INSTRUCTION)
