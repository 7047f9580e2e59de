"""Without a token, the agent goes by the user who owns the connection."""

import contextlib
import re
import signal
import socket
import struct

import pytest
from harness import Background, require, wait_for
from harness.agent import Agent, read_answer, sockets_of
from harness.receiver import Receiver
from harness.unprivileged import as_nobody

STRANGER, CALLER, MEMBER, PRIMARY_MEMBER, NOBODY = 61001, 61002, 61003, 61004, 65534
PRIVATE = ("/", "/snapshot", "/snapshot?format=bdr", "/debug/pprof/profile?seconds=1ms", "/targets")
PRIVATE += ("/diff?before-to=-1ms", "/values", "/overview")
REFUSED = 'backdraft_http_refused_total{cause="user"}'


@pytest.fixture(scope="module")
def idle():
    with Background("cat") as process:
        yield ("-p", process.pid)


def status_for(user, agent, path="/snapshot"):
    with sockets_of(user):
        connection = agent.begin(path)
    return read_answer(connection).status


def require_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "127.0.0.9:0", "[::1]:0"])
def test_only_root_and_whoever_called_sudo_may_read(idle, listen):
    if "::" in listen:
        require_ipv6()
    sudo = ("env", f"SUDO_UID={CALLER}", f"SUDO_GID={CALLER}")
    with Agent(*idle, listen=listen, prefix=sudo) as agent:
        for path in PRIVATE:
            statuses = [status_for(user, agent, path) for user in (0, CALLER, STRANGER, NOBODY)]
            assert statuses == [200, 200, 403, 403], path
        assert {status_for(STRANGER, agent, path) for path in ("/metrics", "/healthz")} == {200}
        with sockets_of(STRANGER):
            connection = agent.begin("/")
        assert b"--allow-group" in read_answer(connection).body


def test_the_agents_own_user_may_read_and_names_no_caller():
    prefix = ("env", f"SUDO_UID={CALLER}", f"SUDO_GID={CALLER}", *as_nobody())
    with Background("cat", user=NOBODY, group=NOBODY) as idle:
        with Agent("-p", idle.pid, prefix=prefix) as agent:
            assert [status_for(user, agent) for user in (0, NOBODY, CALLER)] == [200, 200, 403]


def test_the_members_of_a_group_may_read_until_a_reload(idle, tmp_path):
    require("unshare")
    users = {"stranger": (STRANGER, 1), "member": (MEMBER, 1), "primary": (PRIMARY_MEMBER, 61000)}
    lines = (f"{name}:x:{user}:{group}::/:/bin/sh\n" for name, (user, group) in users.items())
    (tmp_path / "passwd").write_text("".join(lines))
    (tmp_path / "group").write_text("readers:x:61000:member\n")
    settings = tmp_path / "agent.conf"
    settings.write_text("allow-group = readers\n")
    bind = 'for name in passwd group; do mount --bind "$0/$name" /etc/$name; done; exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-ec", bind, tmp_path)
    with Agent(*idle, "--config", settings, prefix=prefix) as agent:
        statuses = [status_for(user, agent) for user in (MEMBER, PRIMARY_MEMBER, STRANGER, CALLER)]
        assert statuses == [200, 200, 403, 403]
        settings.write_text("allow-group = raeders\n")
        assert not agent.reload() and "no group called 'raeders'" in agent.log()
        settings.write_text("")
        assert agent.reload() and status_for(MEMBER, agent) == 403


@pytest.mark.parametrize("way", ["mapped", "bound to the device", "shut down"])
def test_other_ways_to_connect_show_the_same_owner(idle, way):
    def status(user):
        with sockets_of(user):
            connection = socket.socket(socket.AF_INET6 if way == "mapped" else socket.AF_INET)
        if way == "bound to the device":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        connection.connect(("::ffff:" * (way == "mapped") + "127.0.0.1", agent.port))
        connection.sendall(b"GET /snapshot HTTP/1.1\r\nHost: localhost\r\n\r\n")
        if way == "shut down":
            connection.shutdown(socket.SHUT_WR)
        return read_answer(connection).status

    if way == "mapped":
        require_ipv6()
    with Agent(*idle) as agent:
        assert [status(0), status(STRANGER)] == [200, 403]


@pytest.mark.parametrize("reset", [False, True])
def test_a_socket_that_has_closed_is_not_taken_for_roots(idle, reset):
    with Agent(*idle) as agent, contextlib.ExitStack() as stack:
        agent.signal(signal.SIGSTOP)
        with sockets_of(STRANGER):
            connection = agent.begin("/snapshot")
        address = connection.getsockname()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        connection.close()
        if reset:  # the kernel then answers with whatever listens there
            stack.enter_context(socket.create_server(address))
        agent.signal(signal.SIGCONT)
        agent.wait_for_metric(REFUSED)


def test_a_strangers_metrics_hold_no_names(idle):
    with Receiver("otlp") as receiver, Agent(*idle, "--push", f"{receiver.url}/team") as agent:
        wait_for(lambda: b"/team" in agent.get("/metrics"), "the receiver's metrics")
        with sockets_of(STRANGER):
            connection = agent.begin("/metrics")
        text = read_answer(connection).body.decode()
    labels = re.findall(r'(\w+)="(.*?)"', text)
    of_our_own = {"cause", "state", "result", "limit", "outcome", "version", "backend", "mappings"}
    assert {pair for pair in labels if pair[0] not in of_our_own} == {("receiver", "1")}


def test_a_token_admits_any_user_and_root_needs_it_too(idle, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef")
    with Agent(*idle, "--token-file", tmp_path / "token") as agent:
        assert status_for(0, agent) == 401
        request = "GET /snapshot HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n"
        with sockets_of(STRANGER):
            connection = agent.connect(request % "0123456789abcdef")
        assert read_answer(connection).status == 200
