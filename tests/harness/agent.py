"""`backdraft agent` in the background, on a port of loopback that the kernel chooses.

    with Agent("-p", pid) as agent:
        stacks = agent.stacks("last=10s")
        assert agent.metrics()["backdraft_samples_dropped_total"] == 0
"""

import contextlib
import ctypes
import http.client
import os
import re
import signal
import socket
from collections import Counter, namedtuple
from pathlib import Path

from .build import BACKDRAFT, scratch_dir
from .faults import require_no_sanitizer_report
from .process import Background, wait_for
from .stacks import Stacks

Answer = namedtuple("Answer", "status headers body")


def _with_settings(option, argument):
    return Path(argument).read_text(errors="replace") if option == "--config" else str(argument)


class Agent(Background):
    """Leaving the `with` block sends SIGTERM, and fails unless the agent ends well.

    `prefix` is a command that runs backdraft. With `listen=None` the settings give the address.
    Unless the arguments or their settings name a directory, history goes to a new one.
    """

    def __init__(self, *args, listen="127.0.0.1:0", prefix=()):
        self.directory = scratch_dir()
        self.headers = {}
        address = ("--listen", listen) if listen else ()
        if "snapshot-dir" not in " ".join(map(_with_settings, ("", *args), args)):
            args = ("--snapshot-dir", self.directory / "state", *args)
        with open(self.directory / "log", "w") as log:
            super().__init__(
                *prefix, BACKDRAFT, "agent", *address, *args, stderr=log, cwd=self.directory
            )
        self._log = open(self.directory / "log", "rb")
        try:
            self.wait_for_log("serving http://")
        except BaseException:
            self.kill()
            raise

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.stop()
        finally:
            print(self.log())
            self.kill()

    def stop(self):
        self.signal(signal.SIGTERM)
        status = self.wait()
        require_no_sanitizer_report(self.log())
        assert status == 0, self.log()

    def log(self):
        """Through a descriptor that is open already, so that it works within sockets_of()."""
        fd = self._log.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def wait_for_log(self, text, count=1):
        wait_for(lambda: self.log().count(text) >= count or not self.running(), repr(text), 60)
        assert self.log().count(text) >= count, self.log()

    def reload(self):
        """Returns whether the new settings were taken."""
        before = len(self.log())
        self.signal(signal.SIGHUP)
        verdict = wait_for(
            lambda: re.search("reloaded the settings|did not reload", self.log()[before:]),
            "the reload",
        )
        return verdict[0].startswith("reloaded")

    @property
    def address(self):
        return re.findall(r"serving http://(\S+)/", self.log())[-1]

    @property
    def url(self):
        return f"http://{self.address}"

    @property
    def port(self):
        return int(self.address.rsplit(":", 1)[1])

    def connect(self, request="", receive_buffer=None):
        """A socket on which `request` has been sent as it is."""
        host = self.address.rsplit(":", 1)[0].strip("[]")
        connection = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        connection.settimeout(60)
        if receive_buffer:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        connection.connect((host, self.port))
        connection.sendall(request.encode())
        return connection

    def begin(self, path, **options):
        """A socket on which `path` has been asked for."""
        return self.connect(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n", **options)

    def ask(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, path, body, {**self.headers, **headers})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        answer = self.ask(path)
        assert answer.status == 200, answer
        return answer.body

    def stacks(self, query=""):
        return Stacks.parse(self.get(f"/snapshot?{query}").decode())

    def metrics(self):
        """Values by name, with the labels as they are written."""
        lines = self.get("/metrics").decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}

    def wait_for_metric(self, name, least=1):
        wait_for(lambda: self.metrics()[name] >= least, f"{name} to reach {least}", 60)

    def descriptor_details(self):
        texts = []
        for path in Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                texts.append(path.read_text())
        return "\n".join(texts)

    def memory(self):
        """In bytes. Rings and maps count once each, which they do not in RSS."""
        status, smaps = (
            Path(f"/proc/{self.pid}/{name}").read_text() for name in ("status", "smaps")
        )
        peak, resident = (
            int(re.search(rf"{name}:\s*(\d+)", status)[1]) * 1024 for name in ("VmHWM", "VmRSS")
        )
        shared = re.findall(r"anon_inode:(\S+)\nSize: *(\d+).*?\nRss: *(\d+)", smaps, re.S)
        maps = re.findall(r"map_flags:.*?memlock:\s*(\d+)", self.descriptor_details(), re.S)
        parts = {
            "process": resident - sum(int(rss) * 1024 for _, _, rss in shared),
            "perf rings": sum(int(size) * 1024 for kind, size, _ in shared if "perf" in kind),
            "BPF maps": sum(map(int, maps)),
        }
        now = sum(parts.values())
        return {**parts, "now": now, "peak": now + max(0, peak - resident), "peak RSS": peak}

    def cpu_by_thread(self):
        """Nanoseconds, by the threads' names."""
        spent = Counter()
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            name = (task / "comm").read_text().strip()
            spent[name] += int((task / "schedstat").read_text().split()[0])
        return spent


@contextlib.contextmanager
def sockets_of(user):
    """The sockets that this thread makes meanwhile belong to that user id."""
    setfsuid = ctypes.CDLL(None).setfsuid
    before = setfsuid(user)
    try:
        yield
    finally:
        setfsuid(before)


def read_answer(connection):
    """The answer on a socket from Agent.connect(), which is then closed."""
    with connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Answer(response.status, response.headers, response.read())
