"""The agent's page in real Chromium, and the webhook, following changes that another node makes."""

import json

from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from ivr.access.desk.calls import DeskCalls
from ivr.access.operators.accounts import Accounts
from ivr.node.node import Node
from ivr.roles import Role
from ivr.web.server import serving
from tests.access.callers import enrolled
from tests.access.sites import sqlite_only
from tests.web.consoles import PASSWORD
from tests.web.test_browser import page  # noqa: F401
from tests.web.test_help_desk import CALL, SETTINGS, on_demand
from tests.web.test_webhooks import receiver  # noqa: F401

pytestmark = sqlite_only


def test_the_page_follows_the_call_and_forgets_it_when_the_service_goes(open_site, page, receiver, time):  # noqa: F811
    service = open_site(f"{SETTINGS}{receiver.settings}desk = true\n")
    enrolled(service, "ada", external_id="7041")
    Accounts(service.store).add("agent", PASSWORD, Role.AGENT, extension="1002", actor="test")
    node, patiently = Node(service), {"timeout": 60_000}
    with start_blocking_portal() as portal:
        feed = portal.start_task_soon(node.desk.feed.run)
        with portal.wrap_async_context_manager(serving(node)) as console:
            page.goto(console.url)
            page.get_by_label("Name").fill("agent")
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            expect(page.locator("#desk")).to_contain_text("Nobody is on the line", **patiently)

            DeskCalls(service).follow([CALL], ())
            page.get_by_role("searchbox").fill("704")
            on_demand(service, "ada", hang_up_at=0)
            expect(page.locator("#desk")).to_contain_text("No result", **patiently)
            page.keyboard.type("1\n")  # The update has kept the text and the focus.
            page.get_by_role("button", name="Choose ada").click()
            expect(page.locator("#desk")).to_contain_text("By the agent", **patiently)

            message = next(
                each
                for each in iter(lambda: json.loads(receiver.got.get(timeout=60)[1]), None)
                if each["type"] == "desk"
            )
            assert (message["id"], message["user"]["external_id"], message["state"]) == (CALL.id, "7041", "unverified")

            on_demand(service, "ada")
            expect(page.locator("#desk strong")).to_have_text("Verified", **patiently)
            node.draining = True
            portal.call(node.desk.feed.stir)
        feed.cancel()
    expect(page.locator("#desk")).to_have_text(
        "The service does not answer. Treat every caller as not verified.", **patiently
    )
