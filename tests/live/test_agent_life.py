"""Reloads, automatic snapshots, stopping, and what must never hold up the drain."""

import contextlib
import http.server
import signal
import socket
import threading

import pytest
from harness import MAIN, Background, Stacks, backdraft, scratch_dir, wait_for
from harness.agent import Agent
from harness.container import Node, Running, labels_within, tenant
from harness.faults import require_invariant

SENT, GIVEN_UP = "push_sent_samples_total", "push_dropped_samples_total"
SAVED = "backdraft_snapshots_saved_total"
NOT_WRITTEN = 'backdraft_snapshots_given_up_total{cause="not_written"}'
HELD_BACK = 'backdraft_snapshots_given_up_total{cause="rate_limit"}'


@pytest.fixture
def worker():
    with Running(tenant("work")) as running:
        running.expect("ready")
        yield running


@pytest.fixture
def directory():
    return scratch_dir() / "snapshots"


def stacks_in(recording):
    return Stacks.parse(backdraft("report", recording, "-o", "-").stdout)


def ask_for_snapshot(agent, metric=SAVED):
    before = agent.metrics()[metric]
    agent.signal(signal.SIGUSR2)
    agent.wait_for_metric(metric, before + 1)


def assert_nothing_lost(agent, worker, frequency=997):
    before = agent.stacks().total
    worker.spin(1000)
    assert agent.stacks().total - before >= 0.8 * frequency
    metrics = agent.metrics()
    for fate in "overwritten", "dropped":
        require_invariant(metrics[f"backdraft_samples_{fate}_total"] == 0, metrics)


def test_a_bad_file_leaves_the_old_settings_running(worker, tmp_path):
    settings, token = tmp_path / "agent.conf", tmp_path / "token"
    base = f"pid = {worker.pid}\nlisten = 127.0.0.1:0\n"
    settings.write_text(base)
    with Agent("--config", settings, listen=None) as agent, socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        worker.spin(300)
        for line, complaint in (
            ("window = wide", "agent.conf:4: window"),
            ("cgroup = /no/such/cgroup", "/no/such/cgroup"),
            ("listen = 127.0.0.1:%d" % taken.getsockname()[1], "cannot listen"),
        ):
            settings.write_text(f"{base}allow-host = new.example\n{line}\n")
            assert not agent.reload() and complaint in agent.log()
            assert agent.ask("/healthz", Host="new.example").status == 403
        assert agent.metrics()["backdraft_last_reload_successful"] == 0

        settings.write_text(f"{base}token-file = {token}\n")
        for word in ("first-0123456789", "second-0123456789"):
            token.write_text(word)
            assert agent.reload() and agent.ask("/metrics").status == 401
            agent.headers = {"Authorization": f"Bearer {word}"}
            assert "work" in agent.stacks().names()
        assert agent.metrics()["backdraft_last_reload_successful"] == 1
    assert all(line.startswith("backdraft: ") for line in agent.log().splitlines())


@pytest.mark.statistical
def test_a_reload_changes_the_address_and_the_target(worker, tmp_path):
    settings = tmp_path / "agent.conf"
    with Background("cat") as idle:
        settings.write_text(f"pid = {idle.pid}\nlisten = 127.0.0.1:0")
        with Agent("--config", settings, listen=None) as agent:
            settings.write_text(f"pid = {worker.pid}\nlisten = 127.0.0.2:0\nwindow = 1m")
            assert agent.reload() and agent.address.startswith("127.0.0.2:")
            worker.spin(400)
            agent.stacks().within("work").assert_true_stack(*MAIN, "work")
            assert agent.metrics()["backdraft_window_seconds"] == 60


@pytest.mark.statistical
def test_a_spike_of_two_seconds_leaves_a_snapshot(directory):
    # The threshold is of the container's limit, which it reaches on a busy machine too.
    saving = ("--trigger", "cpu>50%", "--after", "1s", "--snapshot-dir", directory)
    with Node() as node, Agent(*node.target, *saving) as agent:
        web = node.container("web", hot="spike", cpus=0.2)
        with web.start() as running:
            running.spin(400)
            agent.wait_for_metric(SAVED)
    (snapshot,) = directory.glob("*.*")
    assert snapshot.name.endswith("Z-cpu.bdr") and "container web" in agent.log()
    stacks_in(snapshot).within("spike").assert_true_stack(*MAIN, "spike", samples=10)
    assert set(labels_within(snapshot, "spike")) == {web.labels}


def test_triggers_are_rate_limited_and_reloaded(worker, directory, tmp_path):
    settings = tmp_path / "agent.conf"
    # An agent that starts with no uprobe may give up the capability to set one.
    fixed = f"pid = {worker.pid}\nsnapshot-dir = {directory}\ntrigger = uprobe:{tenant('work')}"
    settings.write_text(f"{fixed}:main\n")
    with Agent("--config", settings) as agent:
        settings.write_text(f"{fixed}:work\n")
        assert agent.reload(), agent.log()
        worker.spin(1)
        agent.wait_for_metric(SAVED)
        wait_for(lambda: worker.spin(1) or agent.metrics()[HELD_BACK], "a further firing")
    assert len(list(directory.glob("*.*"))) == 1


def test_the_directory_stays_within_its_limit(worker, directory):
    directory.mkdir()
    (directory / "notes.txt").write_bytes(bytes(50_000))
    old = [directory / f"backdraft-2001010{day}T000000.000Z-oom.bdr" for day in (1, 2, 3)]
    for path in old:
        path.write_bytes(bytes(10 * 1024))
    with Agent("-p", worker.pid, "--snapshot-dir", directory, "--snapshot-limit", "30K") as agent:
        worker.spin(100)
        ask_for_snapshot(agent)
        assert agent.metrics()["backdraft_snapshots_removed_total"] == 1
    assert [path.exists() for path in old] == [False, True, True]
    assert len(list(directory.glob("*.*"))) == 4
    with Agent("-p", worker.pid, "--snapshot-dir", directory, "--snapshot-limit", "10") as agent:
        ask_for_snapshot(agent, NOT_WRITTEN)
    assert len(list(directory.glob("*.*"))) == 4


@pytest.mark.statistical
def test_a_full_disk_costs_only_the_snapshot(worker, directory):
    directory.mkdir()
    fill = 'mount -t tmpfs -o size=64k full "$0" && head -c 64k /dev/zero >"$0/fill" && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", fill, directory)
    with Agent("-p", worker.pid, "-F", 997, "--snapshot-dir", directory, prefix=prefix) as agent:
        seen = type(directory)(f"/proc/{agent.pid}/root{directory}")
        ask_for_snapshot(agent, NOT_WRITTEN)
        assert [path.name for path in seen.rglob("*") if path.is_file()] == ["fill"]
        assert_nothing_lost(agent, worker)
        (seen / "fill").unlink()
        ask_for_snapshot(agent)


@pytest.mark.statistical
def test_stalled_clients_hold_up_nothing(worker):
    with Agent("-p", worker.pid, "-F", 2999) as agent, contextlib.ExitStack() as stack:
        large = "/snapshot?format=perf"
        wait_for(lambda: worker.spin(500) or len(agent.get(large)) > 800_000, "a large answer", 90)
        for _ in range(4):
            stack.enter_context(agent.begin(large, receive_buffer=1024))
            stack.enter_context(agent.connect("GET / HT"))
            agent.begin("/").close()
        agent.wait_for_metric("backdraft_http_unread_bytes", 4 * 800_000)
        assert_nothing_lost(agent, worker, 2999)
        assert agent.metrics()["backdraft_http_unread_bytes"] >= 4 * 800_000
        stack.close()
        wait_for(lambda: not agent.metrics()["backdraft_http_unread_bytes"], "their answers to go")


@contextlib.contextmanager
def receiver(status):
    """A URL and the bodies sent to it. With a `status` of None, it never answers."""
    bodies, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            if status is None:
                over.wait()
                return
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"pyroscope+http://127.0.0.1:{server.server_port}", bodies
        finally:
            over.set()
            server.shutdown()


def pushed(agent, outcome):
    return sum(value for name, value in agent.metrics().items() if outcome in name)


@pytest.mark.statistical
def test_bad_receivers_hold_up_nothing(worker):
    with receiver(None) as (slow, held), receiver(400) as (refusing, _), receiver(200) as (good, _):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            down = "otlp+http://127.0.0.1:%d" % closed.getsockname()[1]
            urls = [f"--push={url}" for url in (slow, refusing, down, good)]
            timing = ("--push-interval=200ms", "--push-timeout=1s", "--push-backoff=1ms")
            with Agent("-p", worker.pid, "-F", 997, *urls, *timing) as agent:
                assert_nothing_lost(agent, worker)
                assert held, "nothing was sent to the receiver that never answers"
                total = agent.stacks().total
                wait_for(lambda: pushed(agent, SENT) == total, "each sample to be sent once")
                wait_for(lambda: pushed(agent, GIVEN_UP) >= total, "the refused to be counted")


@pytest.mark.statistical
def test_sigterm_flushes(worker, directory):
    with receiver(200) as (url, bodies):
        saving = ("--snapshot-dir", directory, "--after", "4m")
        with Agent("-p", worker.pid, "--push", url, "--push-interval", "2m", *saving) as agent:
            ask_for_snapshot(agent, "backdraft_triggers_total")
            worker.spin(400)
            assert not bodies
        assert len(bodies) == 1
    (snapshot,) = directory.glob("*.*")
    stacks_in(snapshot).within("work").assert_true_stack(*MAIN, "work")
