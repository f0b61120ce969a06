"""A site's console and API: called in process, or served for real on a loopback port."""

import contextlib
import secrets
import time

from anyio.from_thread import start_blocking_portal
from starlette.testclient import TestClient

from ivr.access.operators.tokens import Tokens
from ivr.audio.files import encode_wav
from ivr.node.node import Node
from ivr.roles import Role
from ivr.web.app import create_app
from ivr.web.backend import Backend
from ivr.web.guard import SESSION_COOKIE
from ivr.web.server import serving

PASSWORD = "a password for tests"
ANY_PORT = '\n[web]\nlisten = "127.0.0.1:0"\n'


class Browser(TestClient):
    csrf = ""

    def submit(self, path, files=None, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields}, files=files)


class Console:
    def __init__(self, service):
        self.service = service
        self.backend = Backend(Node(service))
        self.app = create_app(self.backend)
        self.accounts, self.tokens = self.backend.accounts, self.backend.tokens

    def stranger(self, **options):
        return Browser(self.app, follow_redirects=False, **options)

    def browser(self, role=Role.ADMIN):
        self.accounts.add(role, PASSWORD, role, actor="test")
        session = self.accounts.sign_in(role, PASSWORD, "test")
        browser = Browser(self.app, cookies={SESSION_COOKIE: session})
        browser.csrf = self.accounts.by_session(session).csrf
        return browser

    def api(self, role=Role.ADMIN):
        return TestClient(self.app, base_url="http://testserver/api/v1", headers=bearer(self.service, role))


def bearer(service, role=Role.ADMIN):
    return {"Authorization": f"Bearer {Tokens(service.store).add(secrets.token_hex(4), role, actor='test')}"}


def uploads(recordings):
    return [("audio", (f"{place}.wav", encode_wav(samples))) for place, samples in enumerate(recordings)]


@contextlib.contextmanager
def served(service):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(serving(Node(service))) as console:
        yield console


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
