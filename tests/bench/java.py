"""java.py cost|memory|mixed [SECONDS]: figures for docs/languages/java.md. Run as root.

cost    what a sample of a warm JVM costs, beside one of a C program with as many frames
memory  the agent's memory, with ten Jetty servers and ten Node servers that are kept busy in turn
mixed   the same, with two of the servers on each of five JDKs
"""

import contextlib
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).parent
sys.path[0] = str(HERE.parent)
from harness import Background, Cgroup, compile_workload  # noqa: E402
from harness.agent import Agent  # noqa: E402
from harness.java import RELEASES, SERVER, compile_java, jdk  # noqa: E402
from harness.java_programs import Jetty  # noqa: E402
from harness.languages import quality  # noqa: E402

DELIVERED = "backdraft_samples_delivered_total"
NODE_SERVER = """
const server = require("http").createServer((request, response) => {
  const items = Array.from({ length: 2000 }, (_, id) => ({ id, url: request.url + id }));
  response.end(require("util").inspect(items, { maxArrayLength: null }));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


def cost_of(command, rate, seconds, warming=0):
    """In µs for each sample: the agent's own CPU time, and the program's interruption."""
    with Background(*command) as program, contextlib.ExitStack() as running:
        program.readline()
        agent = running.enter_context(Agent("-F", rate, "-p", program.pid))
        # Until files and code have been read, which takes longer on a busy machine.
        agent.wait_for_metric(DELIVERED, min(rate, 3000))
        time.sleep(warming)
        spent, samples = agent.cpu_by_thread().total(), agent.metrics()[DELIVERED]
        time.sleep(seconds)
        spent = agent.cpu_by_thread().total() - spent
        samples = agent.metrics()[DELIVERED] - samples
        program.process.kill()
        gaps = list(map(int, program.process.stdout.read().split()))
    return spent / samples / 1000, statistics.median(gaps[len(gaps) // 2 :]) / 1000


def cost(seconds):
    flags = (*SERVER, "-Xbatch", "-XX:MaxRecursiveInlineLevel=0")
    java = (jdk(17), *flags, "-cp", compile_java(HERE / "Deep.java"), "Deep")
    for depth, rate in (20, 4999), (100, 4999), (100, 99):
        for name, command in ("C", [compile_workload(HERE / "deep.c")]), ("Java", java):
            own, gap = cost_of([*command, depth], rate, seconds)
            print(f"{depth:3} frames, {rate:4} Hz, {name:4}: agent {own:.1f} µs, gap {gap:.1f} µs")


def memory(seconds, releases=(17,) * 10):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Cgroup() as cgroup, contextlib.ExitStack() as running:
        agent = running.enter_context(Agent("--cgroup", cgroup.path))
        jetties = [running.enter_context(Jetty(each, wrap=cgroup.wrap)) for each in releases]
        node = cgroup.wrap("node", "-e", NODE_SERVER)
        nodes = [
            running.enter_context(Background(*node, stderr=subprocess.DEVNULL)) for _ in jetties
        ]
        ports = [int(each.readline()) for each in nodes]
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for jetty, port in zip(jetties, ports):
                jetty.load(1)
                opener.open(f"http://127.0.0.1:{port}/").read()
        print({part: f"{size / 1e6:.1f} MB" for part, size in agent.memory().items()})
        print(quality(agent.stacks("last=10m")))


def mixed(seconds):
    memory(seconds, RELEASES * 2)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 10)
