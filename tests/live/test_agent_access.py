"""Whom the agent serves, and how much of it."""

import base64
import contextlib
import subprocess

import pytest
from harness import BACKDRAFT, Background, require, scratch_dir
from harness.agent import Agent, read_answer

TOKEN = "a-token:of-some-length"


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
    for path in ("/", "/snapshot", "/debug/pprof/profile", "/metrics", "/healthz/", "/other"):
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


def test_silent_clients_lock_no_one_out_and_are_sent_away(agent):
    silent = [agent.connect("GET /hea") for _ in range(70)]
    assert agent.metrics()["backdraft_http_connections"] <= 64
    assert agent.get("/snapshot") == b""
    assert read_answer(silent[0]).status == 429
    assert read_answer(silent[-1]).status == 408
    for connection in silent:
        connection.close()


def test_requests_for_profiles_are_limited_and_answered_at_the_end(idle):
    with Agent(*idle) as agent, contextlib.ExitStack() as stack:
        path = "/debug/pprof/profile?seconds=300"
        waiting = [stack.enter_context(agent.begin(path)) for _ in range(16)]
        agent.wait_for_metric("backdraft_http_profile_requests", 16)
        refusal = agent.ask("/snapshot")
        assert refusal.status == 429 and refusal.headers["Retry-After"]
        assert agent.get("/healthz")
        waiting.pop().close()
        agent.stop()
        assert {read_answer(connection).status for connection in waiting} == {200}
