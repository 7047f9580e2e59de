"""Leaving a profiler on at 97 Hz with every CPU busy. The tools watch the same load at once.

The agent is scraped after each interval. bpftrace names and prints its stacks as often. perf only
writes its records to /dev/null. The time of the samples themselves is in none of the figures.
The agent's memory includes its rings and BPF maps; the peers' is what is resident.
"""

import contextlib
import re
import subprocess
import time
from pathlib import Path

from harness import Background, Cgroup, compile_workload
from harness.agent import Agent

from .build import compilation
from .languages import java, node, python
from .tools import BPFTRACE, CPUS, ENVIRONMENT, PERF_DWARF
from .turns import report

RATE = 97
INTERVAL = 15
PYTHON_JOB = "import json, decimal; json.dumps([str(decimal.Decimal(n)) for n in range(200000)])"
MB = 1e6


def cpu_seconds(process):
    """Of all its threads, past and present, by the clock that clock_getcpuclockid() gives."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def start_peers(stack, cgroup, loads, interval):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": ENVIRONMENT}
    script = BPFTRACE.script(RATE, f"cgroup == {cgroup.path.stat().st_ino}")
    pids = ",".join(str(load.pid) for load in loads)
    commands = {
        BPFTRACE.name: ("bpftrace", "-e", f"{script} i:s:{interval} {{ print(@); clear(@); }}"),
        PERF_DWARF.name: (*PERF_DWARF.record(RATE), "-o", "-", "-p", pids),
    }
    return {
        name: stack.enter_context(Background(*command, **quiet))
        for name, command in commands.items()
    }


def watch(title, commands, target, settings):
    interval = 1 if settings.quick else INTERVAL
    with Cgroup() as cgroup, contextlib.ExitStack() as stack:
        loads = [
            stack.enter_context(Background(*cgroup.wrap(*command), stdout=subprocess.DEVNULL))
            for command in commands
        ]
        ours = Agent("--cgroup", cgroup.path)
        stack.callback(ours.kill)
        tools = {"backdraft agent": ours, **start_peers(stack, cgroup, loads, interval)}
        shares = {name: [] for name in tools}
        time.sleep(min(5, 2 * interval))
        for _ in range(1 if settings.quick else max(1, settings.agent_seconds // interval)):
            began, before = time.monotonic(), {name: cpu_seconds(tools[name]) for name in tools}
            time.sleep(interval)
            ours.metrics()
            machine = CPUS * (time.monotonic() - began)
            for name, tool in tools.items():
                shares[name].append(100 * (cpu_seconds(tool) - before[name]) / machine)
        for name in [name for name, tool in tools.items() if not tool.running()]:
            print(f"left out: {name} has ended")
            del tools[name], shares[name]
        peaks = {name: [peak_bytes(tool) / MB] for name, tool in tools.items()}
        peaks["backdraft agent"] = [ours.memory()["peak"] / MB]
    report(f"{title}: share of the machine", shares, "%", target=target)
    report(f"{title}: peak memory", peaks, " MB", target="50 MB", ratios=False)


def agent(settings):
    """The agent at 97 Hz, under spinners, under short processes, and on a mixed host."""
    churn = ("sh", "-c", f"while :; do \"$@\"; /usr/bin/python3 -c '{PYTHON_JOB}'; done", "sh")
    churn += compilation("base")
    watch("Always on, spinners", [(compile_workload("split.c"), 10**9)] * CPUS, "0.05%", settings)
    watch("Always on, gcc and Python", [churn] * CPUS, "0.15%", settings)
    watch("Always on, those with Java and Node", [churn, java(), node(), python()], "", settings)
