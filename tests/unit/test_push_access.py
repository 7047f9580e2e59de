"""Push settings, credentials and TLS."""

import base64
import os
import re

import pytest
from harness.pusher import Pusher
from harness.receiver import Authority, Receiver, Reply

SECRET = "s3cr3t-0f-the-day"
BASIC = base64.b64encode(f"me:{SECRET}".encode()).decode()
CREDENTIALS = {
    "token_file": (f"{SECRET}\n", "Authorization", f"Bearer {SECRET}"),
    "basic_auth_file": (f"me:{SECRET}\r\n", "Authorization", f"Basic {BASIC}"),
    "headers_file": (f"# a key\n\nX-Api-Key:  {SECRET}\nX-B: 1 2\n", "X-Api-Key", SECRET),
}


@pytest.fixture
def secret_file(tmp_path):
    return tmp_path / "secret"


@pytest.fixture(scope="module")
def authority():
    return Authority()


def assert_no_secret(text):
    assert SECRET[:8] not in text and BASIC[:8] not in text


@pytest.mark.parametrize(
    "url, endpoint",
    [
        ("http://127.0.0.1:4040", "http://127.0.0.1:4040/push.v1.PusherService/Push"),
        ("http://[::1]:4318/", "http://[::1]:4318/v1development/profiles"),
        ("otlp+https://localhost:4040/a/", "https://localhost:4040/a/v1development/profiles"),
        ("pyroscope+https://localhost", "https://localhost/push.v1.PusherService/Push"),
        ("http://localhost/v1development/profiles", "http://localhost/v1development/profiles"),
    ],
)
def test_a_url_chooses_its_protocol(url, endpoint):
    with Pusher() as pusher:  # with no profile, it contacts nobody
        assert pusher.complaint(urls=url) == "" and pusher.flush()
        assert set(re.findall(r'receiver="(.*?)"', pusher.ask("metrics"))) == {endpoint}


def test_bad_settings_are_explained(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    cases = [
        ({"urls": "http://localhost:1"}, "begin the URL with pyroscope+ or otlp+"),
        ({"urls": f"otlp+http://me:{SECRET}@localhost"}, "put credentials in a file"),
        ({"urls": f"otlp+http://localhost/?key={SECRET}"}, "put credentials in a file"),
        *(({"urls": url}, "cannot push to") for url in ("", "otlp+file:///a", "otlp+http://")),
        ({"urls": 'otlp+http://localhost/"'}, "cannot push to"),
        ({"urls": ["http://localhost:4318", "otlp+http://localhost:4318/"]}, "given twice"),
        ({"urls": [f"otlp+http://localhost:{i + 1}" for i in range(9)]}, "more than 8"),
        *(({"labels": text}, "bad push label") for text in ("", "a", "a=", "=b", "a-b=c", "__a=b")),
        ({"labels": "a=" + "x" * 2049}, "bad push label"),
        ({"labels": ["a.b=1", "a_b=2"]}, "given twice"),
        ({"labels": "service_name=x"}, "one that backdraft sets"),
        ({"labels": [f"a{i}=1" for i in range(21)]}, "more than 20"),
        ({"service": "a\x1bb"}, "bad service name"),
        ({"tenant": "a\rX: 1"}, "bad tenant"),
        ({"ca_file": tmp_path / "none"}, "No such file"),
        ({"token_file": tmp_path / "fifo"}, "not a regular file"),
        ({"key_file": __file__}, "needs --push-cert-file"),
        ({"token_file": __file__, "basic_auth_file": __file__}, "choose one"),
    ]
    with Pusher() as pusher:
        for settings, expected in cases:
            complaint = pusher.complaint(**settings)
            assert expected in complaint, settings
            assert_no_secret(complaint)


@pytest.mark.parametrize(
    "setting, text, expected",
    [
        ("token_file", "\n", "must hold a token"),
        ("token_file", f"{SECRET}\nX-Other: 1", "on one line"),
        ("basic_auth_file", SECRET, "USER:PASSWORD"),
        ("headers_file", f"A: 1\n{SECRET}", "line 2"),
        ("token_file", f"{SECRET}\u00a0", "not ASCII"),
        ("headers_file", f"A: {SECRET}\fB: 1", "line 1"),
        ("headers_file", f"content-length: {SECRET}", "already set"),
    ],
)
def test_a_bad_secret_file_is_not_quoted(secret_file, setting, text, expected):
    secret_file.write_text(text)
    with Pusher() as pusher:
        complaint = pusher.complaint(**{setting: secret_file})
    assert expected in complaint and str(secret_file) in complaint
    assert_no_secret(complaint)


@pytest.mark.parametrize("setting", CREDENTIALS)
def test_a_secret_goes_to_its_receiver_and_nowhere_else(secret_file, setting):
    text, header, value = CREDENTIALS[setting]
    secret_file.write_text(text)
    with Receiver("pyroscope") as elsewhere, Receiver("pyroscope") as receiver:
        receiver.replies += [
            Reply(503, body=f"who is {value[:-3]}...?".encode()),
            Reply(307, {"Location": elsewhere.endpoint}),
        ]
        with Pusher(receiver, tenant="team-a", **{setting: secret_file}) as pusher:
            pusher.deliver(5)
            assert pusher.fates(receiver) == {"refused": 5} and not elsewhere.requests
            assert "withheld" in pusher.log() and "redirect" in pusher.log()
            assert_no_secret(pusher.log() + pusher.ask("metrics"))
        headers = receiver.requests[0].headers
    assert headers.get_all(header) == [value] and headers["X-Scope-OrgID"] == "team-a"
    assert "Expect" not in headers


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("setting", CREDENTIALS)
def test_a_secret_is_the_same_however_it_was_saved(secret_file, setting, ending):
    text, header, value = CREDENTIALS[setting]
    secret_file.write_bytes(ending.join(text.splitlines() + [""]).encode("utf-8-sig"))
    with Receiver("otlp") as receiver, Pusher(receiver, **{setting: secret_file}) as pusher:
        pusher.deliver(1)
    assert receiver.requests[0].headers.get_all(header) == [value]


@pytest.mark.parametrize("setting", CREDENTIALS)
def test_a_secret_in_utf16_is_refused_by_name(secret_file, setting):
    secret_file.write_text(CREDENTIALS[setting][0], "utf-16")
    with Pusher() as pusher:
        assert "UTF-16" in pusher.complaint(**{setting: secret_file})


def test_a_token_may_be_replaced_or_vanish(secret_file):
    secret_file.write_text("old")
    with Receiver("otlp") as receiver, Pusher(receiver, token_file=secret_file) as pusher:
        pusher.deliver(1)
        secret_file.unlink()
        pusher.deliver(5)
        secret_file.write_text("new")
        pusher.deliver(1)
        assert pusher.fates(receiver) == {"sent": 2, "credentials": 5}
    assert [r.headers["Authorization"] for r in receiver.requests] == ["Bearer old", "Bearer new"]


def test_loopback_bypasses_a_proxy(monkeypatch):
    with Receiver("otlp") as proxy, Receiver("otlp") as receiver:
        monkeypatch.setenv("http_proxy", proxy.base)
        monkeypatch.setenv("no_proxy", "example.invalid")
        with Pusher(receiver) as pusher:
            pusher.deliver(1)
        assert receiver.rows() and not proxy.requests


def test_tls_with_a_client_certificate(authority):
    certificate, key = authority.issue()
    with Receiver("otlp", tls=authority.server(wants_certificate=True)) as receiver:
        with Pusher(receiver, ca_file=authority.file) as pusher:
            pusher.deliver(5)
            # The server's alert may be lost to its reset of the connection.
            assert pusher.fates(receiver) in ({"tls": 5}, {"unreachable": 5})
            pusher.configure(
                receiver, ca_file=authority.file, certificate_file=certificate, key_file=key
            )
            pusher.deliver(2)
        assert [row.types for row in receiver.rows()] == [{("samples", "count"): 2}]


@pytest.mark.parametrize("fault", ["system's authorities", "other authority", "other address"])
def test_an_untrusted_server_gets_nothing(authority, fault):
    tls = authority.server("127.0.0.2" if fault == "other address" else "127.0.0.1")
    trusted = {"other authority": Authority().file, "other address": authority.file}.get(fault, "")
    with Receiver("pyroscope", tls=tls) as receiver, Pusher(receiver, ca_file=trusted) as pusher:
        pusher.deliver(5)
        assert pusher.fates(receiver) == {"tls": 5} and not receiver.requests
        assert "certificate" in pusher.log()


def test_the_authorities_may_be_replaced(authority, secret_file):
    secret_file.write_text(Authority().file.read_text())
    with Receiver("otlp", tls=authority.server()) as receiver:
        with Pusher(receiver, ca_file=secret_file) as pusher:
            pusher.deliver(5)
            secret_file.write_text(authority.file.read_text())
            pusher.deliver(2)
            assert pusher.fates(receiver) == {"tls": 5, "sent": 2}
