"""A strict stand-in for a Pyroscope server or an OTLP receiver, on loopback."""

import contextlib
import re
import ssl
import subprocess
import threading
import time
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

from .build import require, scratch_dir
from .push_formats import read_otlp, read_pyroscope

PATHS = {"pyroscope": "/push.v1.PusherService/Push", "otlp": "/v1development/profiles"}
READERS = {"pyroscope": read_pyroscope, "otlp": read_otlp}

# A status of None closes the connection with no answer.
Reply = namedtuple("Reply", "status headers body", defaults=({}, b""))
Request = namedtuple("Request", "path headers body time status")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = receiver.replies.pop(0) if receiver.replies else receiver.otherwise
        if receiver.over_limit and reply.status == 200:
            reply = receiver.judge_each_series(self.headers, body)
        request = Request(self.path, self.headers, body, time.monotonic(), reply.status)
        receiver.requests.append(request)
        receiver.answering.wait()
        self.close_connection = reply.status is None
        if reply.status:
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def handle(self):
        with contextlib.suppress(OSError):  # the client gave up, or TLS failed
            super().handle()

    def log_message(self, *_):
        pass


class Receiver:
    """A context manager. It gives `replies` in turn and then `otherwise`, while `answering` is set.

    With `listening=False` it holds its port but refuses connections, until listen().
    `over_limit` is asked about the first row of each series. As in Pyroscope, the request fails
    with the status that it returns, and the other series are in `stored` all the same.
    """

    def __init__(
        self, kind, *replies, otherwise=Reply(200), tls=None, listening=True, over_limit=None
    ):
        self.kind, self.replies, self.otherwise, self.requests = kind, list(replies), otherwise, []
        self.over_limit, self.stored, self._lock = over_limit, [], threading.Lock()
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.receiver, self._server.request_queue_size = self, 64
        self._server.server_bind()
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.005,))
        self.base = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        self.url, self.endpoint = f"{kind}+{self.base}", self.base + PATHS[kind]
        if listening:
            self.listen()

    def listen(self):
        self._server.server_activate()
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()

    def judge_each_series(self, headers, body):
        status = 200
        with self._lock:
            for _, group in groupby(READERS[self.kind](headers, body), lambda row: row.series):
                rows = list(group)
                refusal = self.over_limit(rows[0])
                self.stored += [] if refusal else rows
                status = refusal or status
        return Reply(status)

    def rows(self):
        """Of the requests that it accepted. One that a real server would refuse fails the test."""
        accepted = [request for request in self.requests if request.status == 200]
        assert all(request.path == PATHS[self.kind] for request in accepted)
        return [row for r in accepted for row in READERS[self.kind](r.headers, r.body)]

    def counts(self, metrics, family, label=None):
        """Its number in the text of /metrics, or with `label` a Counter of those above zero."""
        own = rf'(?m)^backdraft_push_{family}{{receiver="{re.escape(self.endpoint)}"'
        if label is None:
            return int(re.search(own + r"} (\d+)$", metrics)[1])
        found = re.findall(own + rf',{label}="(\w+)"}} (\d+)$', metrics)
        assert found, metrics
        return +Counter({name: int(count) for name, count in found})


def paths(rows, kind=("samples", "count"), root=None, scale=1):
    """As readers.from_folded() gives them without suffixes; with the label `root` for a thread."""
    found = Counter()
    for row in rows:
        if kind in row.types:
            names = [row.labels.get(root, "[unnamed]")] if root else []
            path = tuple(name.replace(";", ":") for name in (*names, *row.frames))
            found[path] += row.types[kind] // scale
    return found


def by_pool(counts):
    """Paths that begin with a thread's name, with its numbers as OTLP is sent them."""
    found = Counter()
    for (thread, *frames), count in counts.items():
        found[(re.sub("[0-9]+", "*", thread), *frames)] += count
    return found


class Authority:
    """A new certificate authority, whose own certificate is in `file`."""

    def __init__(self):
        require("openssl")
        self.file, self._key = self._make("authority")

    @staticmethod
    def _make(name, *options):
        directory = scratch_dir()
        files = directory / "certificate.pem", directory / "key.pem"
        command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        options += ("-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1])
        subprocess.run([*command.split(), *options], check=True, capture_output=True)
        return files

    def issue(self, address="127.0.0.1"):
        """The files of a certificate and of its key."""
        extension = f"subjectAltName=IP:{address}"
        return self._make("leaf", "-CA", self.file, "-CAkey", self._key, "-addext", extension)

    def server(self, address="127.0.0.1", wants_certificate=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(address))
        if wants_certificate:
            context.load_verify_locations(self.file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context
