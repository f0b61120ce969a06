import json

import httpx2

from ivr.roles import Role
from tests.access.callers import verify
from tests.access.sites import sqlite_only
from tests.access.test_doubt import with_pin
from tests.access.test_watch import attack
from tests.web.consoles import bearer, served
from tests.web.test_webhooks import receiver  # noqa: F401


@sqlite_only
def test_an_administrator_lists_a_voice_and_sees_it_come_back(console):
    service, browser, viewer = console.service, console.browser(), console.browser(Role.VIEWER)
    ada = with_pin(service)
    verify(service, "eve", ada)
    call = service.log.search()[0].id
    assert "on the watchlist" in browser.get(f"/log/{call}").text
    assert viewer.submit(f"/alerts/calls/{call}/watch").status_code == 403
    assert "&lt;b&gt;" in browser.submit(f"/alerts/calls/{call}/watch", note="<b>").text
    assert browser.submit("/alerts/calls/1/watch").status_code == 422

    verify(service, "eve", ada)
    assert "1 open alert" in browser.get("/").text
    assert "sounded like a voice on the watchlist" in viewer.get("/alerts").text
    browser.submit("/alerts/1/dismiss")
    assert "open alert" not in browser.get("/").text

    service.engines.of(service.vocabulary("digits")).voice_stamp = "a newer network"
    assert "can match no call" in browser.get("/").text
    assert "Matches nothing" in browser.get("/alerts").text
    browser.submit("/alerts/voices/1/remove")
    assert service.watchlist.entries() == []


def test_an_attack_reaches_the_webhook_and_the_metrics(open_site, receiver):  # noqa: F811
    service = open_site(f"{receiver.settings}\nalerts = true")
    with_pin(service)
    with served(service) as console:
        attack(service)
        messages = [json.loads(receiver.got.get(timeout=30)[1]) for _ in range(5)]
        metrics = httpx2.get(f"{console.url}/metrics", headers=bearer(service), trust_env=False).text
    alerts = {(message["kind"], message["call"]) for message in messages if message["type"] == "alert"}
    assert alerts == {("attack", 4), ("many_users", 4)}
    assert "voicelatch_under_attack 1.0" in metrics
    assert 'voicelatch_open_alerts{kind="many_users"} 1.0' in metrics
