"""What watching a warm program costs at 100 Hz, beside the profilers made for its language.

Each program reads the clock in a loop under 30 calls, and prints after each second how many µs of
it went missing. That is the time taken from the program. All other threads of the program and of
the tool, together, are the CPU time beside it. Both count only once all has warmed up.
"""

import functools
from pathlib import Path

from harness import BACKDRAFT, Background, Cgroup, scratch_dir
from harness.java import SERVER, compile_java, jdk
from harness.languages import installed
from harness.nodejs import nodejs
from harness.rubies import ruby

from .tools import ENVIRONMENT, ToolFailed
from .turns import report, take_turns

RATE = 100
WARMING_SECONDS = 3
SECONDS = 3

PYTHON = """
from time import monotonic_ns as now
def spin():
    lost, last = 0, now()
    end = last + 10**9
    while last < end:
        time = now()
        lost, last = lost + (time - last if time - last > 4000 else 0), time
    return lost
def descend(depth):
    return descend(depth - 1) if depth else spin()
while True:
    print(descend(30) // 1000, flush=True)
"""
RUBY = """
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
def spin
  lost, last = 0, now
  stop = last + 10**9
  while last < stop
    time = now
    lost += time - last if time - last > 4000
    last = time
  end
  lost
end
def descend(depth) = depth > 0 ? descend(depth - 1) : spin
$stdout.sync = true
loop { puts descend(30) / 1000 }
"""
JAVASCRIPT = """
function spin() {
  let lost = 0;
  for (let last = performance.now(), end = last + 1000, time; last < end; last = time)
    if ((time = performance.now()) - last > 0.004) lost += time - last;
  return lost;
}
const descend = (depth) => (depth ? descend(depth - 1) : spin());
for (;;) require("fs").writeSync(1, Math.round(descend(30) * 1000) + "\\n");
"""
JAVA = """
public class Spin {
    static long spin() {
        long lost = 0;
        for (long last = System.nanoTime(), end = last + 1000000000, time; last < end; last = time)
            if ((time = System.nanoTime()) - last > 4000) lost += time - last;
        return lost;
    }
    static long descend(int depth) { return depth > 0 ? descend(depth - 1) : spin(); }
    public static void main(String[] arguments) { for (;;) System.out.println(descend(30) / 1000); }
}
"""


@functools.cache
def java_classes():
    source = scratch_dir() / "Spin.java"
    source.write_text(JAVA)
    return compile_java(source)


def java(*flags):
    return (jdk(21), *SERVER, "-Xlog:disable", *flags, "-cp", java_classes(), "Spin")


def node(*flags):
    return (*nodejs("24"), *flags, "-e", JAVASCRIPT)


def python():
    return (installed("python-bench", "bin/python3"), "-c", PYTHON)


def subjects():
    """For each language, its program alone and then under each peer."""
    sampling = f"+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period={1000 // RATE}ms"
    recording = f"-XX:StartFlightRecording=filename=out.jfr,settings=none,{sampling}"
    yield "Java 21", java(), {"JDK Flight Recorder": java(recording)}
    profiling = ("--cpu-prof", f"--cpu-prof-interval={10**6 // RATE}")
    yield "Node 24", node(), {"node --cpu-prof": node(*profiling)}
    spy = (installed("python-bench", "bin/py-spy"), "record", "-r", RATE, "-o", "out.svg")
    modes = {"py-spy": (), "py-spy --native": ("-n",), "py-spy --nonblocking": ("--nonblocking",)}
    yield "Python 3.12", python(), {name: (*spy, *f, "--", *python()) for name, f in modes.items()}
    script = (*ruby("3.3"), "-e", RUBY)
    spy = (installed("rbspy", "bin/rbspy"), "record", "--silent", "--no-drop-root", "-r", RATE)
    yield "Ruby 3.3", script, {"rbspy": (*spy, "-f", "out.svg", "--raw-file", "raw", "--", *script)}


class Watched:
    def __init__(self, name, command):
        self.name, self.command = name, command

    def measure(self, seconds):
        """In ms a second: the time taken from the program, and the CPU time beside it."""
        options = {"cwd": scratch_dir(), "env": ENVIRONMENT}
        with Cgroup() as cgroup, Background(*cgroup.wrap(*self.command), **options) as job:
            self.lost(job, WARMING_SECONDS)
            before = cpu_by_thread(cgroup)
            lost = self.lost(job, seconds)
            spent = sorted(ns - before.get(tid, 0) for tid, ns in cpu_by_thread(cgroup).items())
        return sorted(lost)[seconds // 2] / 1000, sum(spent[:-1]) / 1e6 / seconds

    def lost(self, job, seconds):
        figures = []
        while len(figures) < seconds:
            if not (line := job.process.stdout.readline()):
                raise ToolFailed(f"{self.name} has ended")
            figures += [int(line)] if line.strip().isdigit() else []
        return figures


def cpu_by_thread(cgroup):
    processes = (cgroup.path / "cgroup.procs").read_text().split()
    tasks = (task for pid in processes for task in Path(f"/proc/{pid}/task").iterdir())
    return {task.name: int((task / "schedstat").read_text().split()[0]) for task in tasks}


def languages(settings):
    """Java, Node, Python and Ruby at 100 Hz, beside their own profilers."""
    for title, alone, peers in subjects():
        ours = (BACKDRAFT, "record", "-q", "-F", RATE, "-o", "out.bdr", "--", *alone)
        commands = {"no profiler": alone, "backdraft": ours, **peers}
        tools = [Watched(*each) for each in commands.items()]
        seconds = 1 if settings.quick else SECONDS
        results = take_turns(tools, settings.rounds(3), lambda tool: tool.measure(seconds))
        for index, what in enumerate(("time taken from the program", "CPU time beside it")):
            report(f"{title}: {what}", results, " ms/s", lambda pair: pair[index], ratios=False)
