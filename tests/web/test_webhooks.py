import base64
import hashlib
import hmac
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.store.queries.outbox import LEASE, RETRY_AFTER, Outbox
from ivr.web.api.models import ResultMessage
from tests.access.callers import enrolled, verify
from tests.access.sites import sqlite_only
from tests.web.consoles import ANY_PORT, bearer, eventually, served

KEY = bytes(range(32))


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.got, self.statuses, self.answering = queue.Queue(), [], threading.Event()
        self.answering.set()
        self.url = f"http://127.0.0.1:{self.server_port}/results"
        self.settings = f'{ANY_PORT}[[web.webhooks]]\nurl = "{self.url}"\nkey = "{base64.b64encode(KEY).decode()}"\n'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got.put((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.answering.wait()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr("ivr.web.webhooks._POLL_SECONDS", 0.05)
    monkeypatch.setattr("ivr.web.webhooks.REPLY_SECONDS", 55)  # On a slow machine a held reply would time out.
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.answering.set()
        server.shutdown()


def test_each_result_is_signed_and_sent_once_by_two_nodes_and_delays_no_call(open_site, receiver):
    first, second = open_site(receiver.settings), open_site(receiver.settings)
    number = enrolled(first, "ada")
    receiver.answering.clear()
    with served(first) as console, served(second):
        for node in (first, second) * 3:
            assert verify(node, "ada", number).ended == "accepted/voice"
        receiver.answering.set()
        messages = [receiver.got.get(timeout=30) for _ in range(6)]
        outbox = Outbox(first.store, receiver.url)
        eventually(lambda: outbox.backlog().waiting == 0)
        metrics = httpx2.get(f"{console.url}/metrics", headers=bearer(first), trust_env=False).text
    outbox.add_missed()
    assert receiver.got.empty()
    assert outbox.take(9) == []
    assert sorted(json.loads(body)["id"] for _, body in messages) == [1, 2, 3, 4, 5, 6]
    headers, body = messages[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert base64.b64decode(headers["webhook-signature"][3:]) == hmac.new(KEY, signed, hashlib.sha256).digest()
    assert (json.loads(body)["result"], json.loads(body)["user"]["number"]) == ("accepted", number)
    assert 'reason="voice",result="accepted",via="call"} 3.0' in metrics


@sqlite_only
def test_a_failure_is_retried_after_a_restart_under_the_same_id(open_site, receiver, time):
    service, receiver.statuses = open_site(receiver.settings), [500]
    outbox = Outbox(service.store, receiver.url)
    with served(service):
        verify(service, "eve", "123456")
        assert eventually(lambda: outbox.backlog().problem) == "answered 500"
    time.advance(seconds=5)
    with served(service):
        eventually(lambda: outbox.backlog().waiting == 0)
    (first, body), (second, _) = receiver.got.queue
    assert first["webhook-id"] == second["webhook-id"]
    assert (json.loads(body)["reason"], outbox.backlog().problem) == ("wrong_voice", None)


def test_the_outbox_skips_old_and_trial_calls_outlives_a_node_and_gives_up(service, time):
    verify(service, "eve", "123456")
    outbox = Outbox(service.store, "any")
    verify(service, "eve", "123456", origin=Origin(via="browser"))
    verify(service, "eve", "123456")
    outbox.add_missed()
    assert [due.subject.id for due in outbox.take(9)] == [3]
    assert outbox.take(9) == []
    time.advance(seconds=LEASE.total_seconds())
    for _ in RETRY_AFTER:
        [due] = outbox.take(9)
        outbox.settle(due, "answered 500")
        time.advance(days=1)
    assert outbox.backlog().waiting == 0


@sqlite_only
def test_a_pilot_is_never_announced_as_accepted(open_site):
    service = open_site("[access_points.default]\npilot = true\n")
    verify(service, "ada", enrolled(service, "ada"))
    message = ResultMessage.of(service.log.get(1))
    assert (message.result, message.reason, message.user) == ("denied", "pilot", None)


@sqlite_only
def test_a_weak_key_is_refused(open_site):
    with pytest.raises(InputError, match=r"web\.webhooks\.key: must be at least 24 random bytes"):
        open_site('[[web.webhooks]]\nurl = "http://127.0.0.1:1/"\nkey = "secret"\n')
