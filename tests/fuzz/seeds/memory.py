"""Images of processes' memory, in the form that tests/support/memory_image.h describes."""

import struct

from harness import WORKLOADS
from harness.binaries import sections
from harness.languages import capture_walk
from harness.nodejs import WALKED as NODE_SCRIPT
from harness.nodejs import nodejs
from harness.pythons import python
from harness.rubies import ruby

NOTES = 0xFFFF_8000_0000_0000
# For each walk, a command whose main thread sends itself SIGUSR1 from within a few calls.
WALKED = [
    ["/usr/bin/python3", "-S", "-c", "import os; (lambda: os.kill(os.getpid(), 10))()"],
    ["/usr/bin/php", "-n", "-d", "extension=posix", WORKLOADS / "php/walked.php"],
]


def image(runs):
    """From a mapping of addresses to the bytes that lie there."""
    return b"".join(struct.pack("<QI", at, len(data)) + data for at, data in runs.items())


# The outermost frame is that of a threading.Thread, so the walk goes on to read its name.
AS_PYTHON_THREAD = """
import atexit, os, threading
thread = threading.Thread()
thread._bootstrap_inner = lambda: os.kill(os.getpid(), 10)
atexit.register(thread._bootstrap)
"""


def python_table():
    for build in "3.13", "3.14", "3.14t", "3.15":
        start = sections(python(build))[".PyRuntime"][1]
        table = python(build).read_bytes()[start : start + 768]
        yield table[8:12] + table


IN_RUBY_BLOCK = """
trap(:USR1, "SYSTEM_DEFAULT")
Thread.current.name = "named"
class Job
  def self.run = 1.upto(1) { raise rescue eval("Process.kill(:USR1, $$)") }
end
Job.run
"""


def walks():
    for build in "system", "3.2", "4.0":
        yield capture_walk(*ruby(build), "--disable-gems", "-e", IN_RUBY_BLOCK).image.read_bytes()
    threads = [[python(build), "-S", "-c", AS_PYTHON_THREAD] for build in ("3.9", "3.14t", "3.15")]
    nodes = [[*nodejs(build), *NODE_SCRIPT] for build in ("18", "20", "24", "26")]
    for command in WALKED + threads + nodes:
        yield capture_walk(*command).image.read_bytes()
