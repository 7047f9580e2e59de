"""Receivers that are down, slow or refusing hold nothing up, and every sample is accounted for."""

import email.utils
import socket
import subprocess
import time
from collections import Counter

import pytest
from harness import require, wait_for
from harness.clock import Clock
from harness.pusher import Pusher
from harness.receiver import PATHS, Receiver, Reply, paths

RETRIED = {"pyroscope": {408, 429, 500, 502, 503, 504}, "otlp": {429, 502, 503, 504}}
HOUR_NS = 3600 * 10**9


@pytest.mark.parametrize("kind", PATHS)
def test_which_statuses_are_tried_again(kind):
    for status in (400, 401, 404, 408, 422, 429, 500, 502, 503, 504):
        reply = Reply(status, body=b"no\nway")
        with Receiver(kind, reply) as receiver, Pusher(receiver) as pusher:
            pusher.deliver(5)
            again = status in RETRIED[kind]
            assert pusher.fates(receiver) == {"sent" if again else "refused": 5}, status
            assert [r.body for r in receiver.requests] == [receiver.requests[0].body] * (1 + again)
            assert f"HTTP {status}: no\\x0away\n" in pusher.log()
            assert ("working again" in pusher.log()) == again


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"listening": False}, "unreachable"),
        ({"otherwise": Reply(None)}, "unreachable"),
        ({"otherwise": Reply(503)}, "unavailable"),
    ],
)
def test_it_gives_up_after_ten_tries_and_logs_once(options, cause):
    with Receiver("otlp", **options) as receiver, Pusher(receiver) as pusher:
        pusher.deliver(5)
        assert pusher.fates(receiver) == {cause: 5}
        assert pusher.counts(receiver, "requests_total", "outcome") == {cause: 10}
        assert len(pusher.log().splitlines()) == 1


def test_a_request_that_a_slow_receiver_has_is_not_sent_again():
    with Receiver("otlp") as receiver:
        with Pusher(receiver, timeout_ns=10**10, clock=Clock(stopped=True)) as pusher:
            receiver.answering.clear()
            pusher.add(count=5)
            pusher.submit()
            wait_for(lambda: receiver.requests, "the request")
            pusher.advance(11)
            wait_for(lambda: pusher.fates(receiver) == {"timeout": 5}, "the time-out")
            assert pusher.flush() and len(receiver.requests) == 1
            assert "may have stored" in pusher.log()


def test_a_time_out_before_the_request_was_sent_is_tried_again():
    with socket.create_server(("127.0.0.1", 0)) as silent, Receiver("otlp") as receiver:
        receiver.url = "otlp+https://127.0.0.1:%d" % silent.getsockname()[1]
        receiver.endpoint = receiver.url.removeprefix("otlp+") + PATHS["otlp"]
        with Pusher(receiver, timeout_ns=5_000_000) as pusher:
            pusher.deliver(5)
            assert pusher.fates(receiver) == {"timeout": 5}
            assert pusher.counts(receiver, "requests_total", "outcome") == {"timeout": 10}


def test_waits_double_up_to_five_minutes():
    def tries_after(seconds):
        """A try that was due has started by the time that the other receiver has its sample."""
        sent = pusher.fates(well).get("sent", 0)
        pusher.add()
        pusher.advance(seconds)
        wait_for(lambda: pusher.fates(well) == {"sent": sent + 1}, "the other receiver")
        return len(busy.requests)

    def concluded():
        return pusher.counts(busy, "requests_total", "outcome").total()

    with Receiver("otlp", otherwise=Reply(503)) as busy, Receiver("otlp") as well:
        with Pusher(busy, well, backoff_ns=10**10, clock=Clock(stopped=True)) as pusher:
            tries_after(0)
            for tries, longest in enumerate((10, 20, 40, 80, 160, 300, 300), 1):
                wait_for(lambda: concluded() == tries, "the next try")
                assert tries_after(longest / 2 - 0.001) == tries
                tries_after(longest / 2 + 0.001)
            wait_for(lambda: concluded() == 8, "the last try")


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_even_by_a_flush(as_date):
    with Receiver("otlp") as receiver, Pusher(receiver, clock=Clock(stopped=True)) as pusher:
        when = email.utils.formatdate(time.time() + 1000, usegmt=True) if as_date else 1000
        receiver.replies += [Reply(429, {"Retry-After": 600}), Reply(503, {"Retry-After": when})]
        pusher.add()
        pusher.submit()
        assert not pusher.flush(500)  # at once, since nothing more can be done by then
        pusher.advance(599)
        assert not pusher.flush(0.5) and len(receiver.requests) == 1
        pusher.advance(1)
        assert not pusher.flush(500) and not pusher.flush(500)
        assert len(receiver.requests) == 2 and pusher.fates(receiver) == {"queued": 1}
        pusher.finish()
        assert "gave up 1 samples that were still queued" in pusher.log()


def test_what_has_waited_for_an_hour_is_given_up():
    with Receiver("otlp", Reply(503, {"Retry-After": 3600})) as receiver:
        with Pusher(receiver, clock=Clock(stopped=True)) as pusher:
            pusher.add(count=5)
            pusher.submit()
            assert not pusher.flush()
            pusher.add(count=2)
            pusher.advance(3599)
            assert not pusher.flush(0.5) and pusher.fates(receiver) == {"queued": 7}
            pusher.advance(2)
            assert pusher.flush() and pusher.fates(receiver) == {"expired": 5, "sent": 2}


def add_services(pusher, count):
    for index in range(count):
        pusher.add(f"f{index}", count=index + 1, pid=index + 1, comm=f"service-{index}")
    return {(f"f{index}",): index + 1 for index in range(count)}


@pytest.mark.parametrize("kind", PATHS)
@pytest.mark.parametrize("status", [429, 400])
def test_a_limit_on_some_series_stores_the_others_once(kind, status):
    seen = Counter()

    def over_limit(row):
        seen[row.frames] += 1
        return row.frames in limited and seen[row.frames] <= 2 and status

    limited = {("f3",), ("f11",)}
    with Receiver(kind, over_limit=over_limit) as receiver, Pusher(receiver) as pusher:
        expected = add_services(pusher, 20)
        pusher.deliver()
        refused = {"refused": sum(map(expected.pop, limited))} if status == 400 else {}
        assert paths(receiver.stored) == expected
        assert pusher.fates(receiver) == {"sent": sum(expected.values()), **refused}


def test_a_series_that_is_always_refused_holds_up_no_other():
    def over_limit(row):
        return row.frames == ("f0",) and 429

    with Receiver("otlp", over_limit=over_limit) as receiver:
        with Pusher(receiver, backoff_ns=10**9, clock=Clock(stopped=True)) as pusher:
            expected = add_services(pusher, 5)
            pusher.submit()
            wait_for(lambda: pusher.counts(receiver, "requests_total", "outcome"), "the refusal")
            pusher.advance(1)
            wait_for(lambda: pusher.fates(receiver) == {"sent": 14, "queued": 1}, "the others")
    del expected[("f0",)]
    assert paths(receiver.stored) == expected


def test_the_series_of_a_profile_do_not_wait_for_each_others_replies():
    with Receiver("pyroscope") as receiver, Pusher(receiver) as pusher:
        add_services(pusher, 40)
        pusher.deliver()
        receiver.answering.clear()
        add_services(pusher, 40)
        pusher.submit()
        wait_for(lambda: len(receiver.requests) == 40 + 32, "32 requests at once")
        assert not pusher.flush(0.05) and len(receiver.requests) == 40 + 32
        receiver.answering.set()
        assert pusher.flush() and pusher.fates(receiver) == {"sent": 40 * 41}


def test_the_newest_profiles_outlast_an_outage():
    with Receiver("pyroscope", listening=False) as receiver:
        with Pusher(receiver, backoff_ns=HOUR_NS, queue_bytes=2000) as pusher:
            for index in range(30):
                pusher.add(f"f{index}")
                pusher.submit()
                assert not pusher.flush() and pusher.counts(receiver, "queued_bytes") <= 2000
                assert sum(pusher.fates(receiver).values()) == index + 1
            receiver.listen()
            assert pusher.flush()
            kept = paths(receiver.rows())
            fates = pusher.fates(receiver)
    assert len(kept) >= 2 and list(kept) == [(f"f{i}",) for i in range(30 - len(kept), 30)]
    assert fates == {"sent": len(kept), "queue_full": 30 - len(kept)}


def test_a_stalled_receiver_holds_up_neither_the_caller_nor_another():
    with Receiver("pyroscope") as stalled, Receiver("otlp") as well:
        stalled.answering.clear()
        with Pusher(stalled, well, queue_bytes=2000, timeout_ns=HOUR_NS) as pusher:
            for index in range(1, 31):
                pusher.add(f"f{index}")
                pusher.submit()
                wait_for(lambda: pusher.fates(well) == {"sent": index}, "the other receiver")
            assert not pusher.flush(0.05)
            fates = pusher.fates(stalled)
            assert fates.keys() == {"queued", "queue_full"} and sum(fates.values()) == 30
            stalled.answering.set()
            assert pusher.flush()
            first, *rest = [row.frames[0] for row in stalled.rows()]
            assert first == "f1" and rest == [f"f{i}" for i in range(31 - len(rest), 31)]
            stalled.answering.clear()
            pusher.add()
            pusher.submit()
            wait_for(lambda: len(stalled.requests) == len(rest) + 2, "a request to end with")


def test_a_flood_is_accounted_for():
    with Receiver("otlp") as receiver, Pusher(receiver) as pusher:
        pusher.ask("random", 1, 50000, 5000, 1, 0)
        pusher.submit()
        for _ in range(50):
            pusher.add()
            pusher.submit()
        assert sum(pusher.fates(receiver).values()) == 50050
        assert pusher.flush()
        fates = pusher.fates(receiver)
        assert fates.pop("sent") + fates.pop("queue_full", 0) == 50050 and not fates


@pytest.mark.parametrize(
    "reply, fate, logged",
    [
        (Reply(200, body=b"\x0a\x08\x08\x02\x12\x04late"), "partly_rejected", "rejected: late"),
        (Reply(200, body=b"\x0a\x06\x12\x04soon"), "sent", "warning: HTTP 200: soon"),
        (Reply(200, body=b"\x0a\x00"), "sent", ""),
        (Reply(200, body=b"\xff" * 100_000), "sent", ""),
        (Reply(400, body=b"\x08\x03\x12\x03bad"), "refused", "gave up: HTTP 400: bad"),
        (Reply(200, {"Content-Type": "text/html"}, b"<p>Log in"), "refused", "a web page"),
    ],
    ids=["partial", "warning", "empty", "garbage", "status", "page"],
)
def test_otlp_replies(reply, fate, logged):
    with Receiver("otlp", reply) as receiver, Pusher(receiver) as pusher:
        pusher.deliver(5)
        assert pusher.fates(receiver) == {fate: 5} and len(receiver.requests) == 1
        assert pusher.counts(receiver, "rejected_profiles_total") == 2 * (fate == "partly_rejected")
        assert logged in pusher.log() and bool(logged) == bool(pusher.log())


def test_requests_shrink_after_one_was_too_large():
    with Receiver("otlp", Reply(413)) as receiver, Pusher(receiver) as pusher:
        for _ in range(2):
            for index in range(50):
                pusher.add(f"f{index}_{'x' * 2000}", count=100)
            pusher.deliver()
        assert pusher.fates(receiver) == {"too_large": 5000, "sent": 5000}
        assert len(receiver.requests) >= 3


def test_new_settings_keep_the_queues_of_receivers_that_stay():
    with Receiver("otlp", listening=False) as stays, Receiver("otlp", listening=False) as goes:
        with Pusher(goes, stays, backoff_ns=HOUR_NS) as pusher:
            pusher.add(count=5)
            pusher.submit()
            assert not pusher.flush()
            stays.listen()
            assert pusher.complaint(urls="nonsense")
            assert pusher.fates(goes) == {"queued": 5}
            pusher.configure(stays)
            pusher.deliver(2)
            assert pusher.fates(stays) == {"sent": 7}
            assert f"{goes.endpoint}: gave up 5 samples" in pusher.log()


def test_promtool_accepts_the_metrics():
    require("promtool")
    with Receiver("otlp") as one, Receiver("pyroscope") as two, Pusher(one, two) as pusher:
        pusher.deliver(1)
        metrics = pusher.ask("metrics")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
