"""Whom the agent serves, and how much of it."""

import base64
import contextlib
import signal
import socket
import struct
import subprocess

import pytest
from harness import BACKDRAFT, Background, require, scratch_dir, wait_for
from harness.agent import Agent, read_answer
from harness.clock import EVENT_LOOP, Clock
from harness.container import Running, tenant

TOKEN = "a-token:of-some-length"
HELD = "backdraft_http_profile_requests"


@pytest.fixture(scope="module")
def idle():
    with Background("cat") as process:
        yield ("-p", process.pid)


@pytest.fixture(scope="module")
def agent(idle):
    with Agent(*idle, "--allow-host", "node.example") as agent:
        yield agent


@pytest.fixture(scope="module")
def guarded(idle):
    path = scratch_dir() / "token"
    path.write_text(TOKEN + "\n")
    with Agent(*idle, "--token-file", path) as agent:
        yield agent


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def test_the_default_is_loopback_and_another_address_is_refused(idle):
    require("unshare")
    with Agent(*idle, listen=None, prefix=("unshare", "--net")) as agent:
        assert agent.address == "127.0.0.1:7071"
    argv = ["unshare", "--net", BACKDRAFT, "agent", *idle, "--listen", "0.0.0.0:7071"]
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=30)
    assert result.returncode == 2 and "--token-file" in result.stderr


@pytest.mark.parametrize("offer", [f"Bearer {TOKEN}", f"bearer  {TOKEN}", basic(f"me:{TOKEN}")])
def test_the_token_opens(guarded, offer):
    answer = guarded.ask("/metrics", Authorization=offer)
    assert answer.status == 200 and TOKEN.encode() not in answer.body


@pytest.mark.parametrize(
    "offer",
    [
        *("", "Bearer", TOKEN, f"Digest {TOKEN}", "Basic !", basic(TOKEN), basic(":")),
        *(f"Bearer {wrong}" for wrong in (TOKEN[:-1], TOKEN + "x", TOKEN.upper())),
        pytest.param("Bearer " + TOKEN * 200, id="long"),
        pytest.param(basic(":" + TOKEN * 200), id="long-basic"),
    ],
)
def test_nothing_else_does(guarded, offer):
    assert guarded.ask("/snapshot", Authorization=offer).status == 401
    assert TOKEN[:8] not in guarded.log()


def test_only_health_needs_no_token(guarded):
    for path in (
        "/",
        "/snapshot",
        "/debug/pprof/profile",
        "/diff",
        "/values",
        "/overview",
        "/targets",
        "/metrics",
        "/healthz/",
        "/other",
    ):
        assert guarded.ask(path).status == 401
    assert guarded.ask("/healthz").status == 200


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:7071", "Node.Example:80"])
def test_known_hosts(agent, host):
    assert agent.ask("/metrics", Host=host).status == 200


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.example", "127.0.0.1.example", "localhost:1@x", "[::1", ""]
)
def test_other_hosts(agent, host):
    answer = agent.ask("/metrics", Host=host)
    assert answer.status == 403 and b"--allow-host" in answer.body


def test_other_routes_and_methods(agent):
    assert agent.ask("/other").status == 404
    assert agent.ask("/snapshot", "DELETE").status == 405
    assert read_answer(agent.connect("GET /metrics HTTP/1.0\r\n\r\n")).status == 403
    assert read_answer(agent.connect("nonsense\r\n\r\n")).status == 400


def test_the_size_of_a_request_is_limited(agent):
    start = "POST / HTTP/1.1\r\nHost: localhost\r\n"
    assert read_answer(agent.connect(start + "Content-Length: 9\r\n\r\n")).status == 413
    assert read_answer(agent.connect(start + f"Filler: {'x' * 17000}\r\n\r\n")).status in (400, 413)


def test_one_request_is_served_on_a_connection(agent):
    request = "GET /healthz HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n"
    with agent.connect(request * 3) as connection:
        assert connection.makefile().read().count("200 OK") == 1


def test_silent_clients_lock_no_one_out_and_are_sent_away(idle):
    clock = Clock(EVENT_LOOP)
    with Agent(*idle, prefix=clock.prefix) as agent, contextlib.ExitStack() as stack:
        silent = [stack.enter_context(agent.connect("GET /hea")) for _ in range(70)]
        assert agent.metrics()["backdraft_http_connections"] <= 64
        assert agent.get("/snapshot") == b""
        assert read_answer(silent[0]).status == 429
        clock.advance(10)
        assert agent.get("/healthz")
        assert read_answer(silent[-1]).status == 408


def wait_for_held(agent, count):
    wait_for(lambda: agent.metrics()[HELD] == count, f"{count} requests under way")


def begin_many(agent, stack, count, path="/debug/pprof/profile?seconds=300", **options):
    """In batches, since those whose requests are not read yet count as silent."""
    connections, before = [], agent.metrics()[HELD]
    for begun in range(1, count + 1):
        connections.append(stack.enter_context(agent.begin(path, **options)))
        if begun % 32 == 0 or begun == count:
            wait_for_held(agent, before + begun)
    return connections


def test_requests_for_profiles_are_limited_and_answered_at_the_end(idle):
    with Agent(*idle) as agent, contextlib.ExitStack() as stack:
        waiting = begin_many(agent, stack, 511)
        assert agent.ask("/snapshot").status == 200
        wait_for_held(agent, 511)
        waiting += begin_many(agent, stack, 1)
        refusal = agent.ask("/snapshot")
        assert refusal.status == 429 and refusal.headers["Retry-After"]
        assert agent.get("/healthz")
        # One that has ended its sending keeps its place until another needs it.
        waiting[7].shutdown(socket.SHUT_WR)
        wait_for(lambda: agent.ask("/snapshot").status == 200, "it to give way")
        assert read_answer(waiting.pop(7)).status == 408
        for connection in waiting[16:]:
            connection.close()
        wait_for_held(agent, 16)
        agent.stop()
        assert {read_answer(connection).status for connection in waiting[:16]} == {200}


@pytest.mark.statistical
def test_few_profiles_of_the_past_are_made_at_once(idle):
    with Agent(*idle) as agent:
        agent.signal(signal.SIGSTOP)
        connections = [agent.begin("/snapshot") for _ in range(60)]
        agent.signal(signal.SIGCONT)
        statuses = [read_answer(connection).status for connection in connections]
    assert set(statuses) == {200, 429} and statuses.count(200) >= 16


@pytest.mark.parametrize("way", ["close", "reset", "more bytes"])
def test_clients_that_hang_up_keep_no_place(idle, way):
    with Agent(*idle) as agent, contextlib.ExitStack() as stack:
        for connection in begin_many(agent, stack, 16):
            linger = struct.pack("ii", way == "reset", 0)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            connection.sendall(b"x" * 50_000 * (way == "more bytes"))
            connection.close()
        wait_for_held(agent, 0)
        assert agent.ask("/snapshot").status == 200


def test_clients_that_stall_give_way():
    large = "/snapshot?format=perf"
    with Running(tenant("work")) as worker, contextlib.ExitStack() as stack:
        worker.expect("ready")
        agent = stack.enter_context(Agent("-p", worker.pid, "-F", 9999))
        wait_for(lambda: worker.spin(200) or len(agent.get(large)) > 800_000, "a large answer", 90)
        wait_for_held(agent, 0)
        with contextlib.ExitStack() as clients:
            for stalled in range(1, 21):
                clients.enter_context(agent.begin(large, receive_buffer=1024)).recv(1)
                wait_for_held(agent, stalled)
            assert agent.ask(large).status == 200
            wait_for_held(agent, 20)
            begin_many(agent, clients, 512 - 20)
            wait_for(lambda: agent.ask(large).status == 200, "one to give way")
            assert agent.metrics()['backdraft_http_refused_total{cause="slow_client"}'] == 1
