"""Every page of the console in Chromium, on a site with made-up users and calls."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from ivr import clock
from ivr.access import tradeoff
from ivr.access.invitations.inviting import Invitations, Way
from ivr.access.operators.accounts import Accounts
from ivr.access.operators.tokens import Tokens
from ivr.outcomes import Origin
from ivr.roles import Role
from ivr.store.queries.facts import locked_fact
from tests.access.callers import enrol, enrolled, verify
from tests.web.consoles import ANY_PORT, PASSWORD

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
]
SITE = (
    'organisation = "Example Ltd"\ntimezone = "Europe/Berlin"\n[invitations]\ndial = "*88"\n'
    '[scoring]\npublished_model = "none"\n[access_points.default]\n'
    '[access_points.lab]\ngroups = "lab"\n[access_points.side-door]\npilot = true\n'
    "[access_points.help-desk]\ndesk = true\n" + ANY_PORT
)
STAFF_LIST = "Vorname;Name;Personalnummer;Raum\nZoë;Example;0017;4\nNew;Sample;0099;5\n".encode()
AXE = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
"""Its default rules, and the one of WCAG 2.2 that is off by default."""


@contextmanager
def browser_page():
    if not (chromium := os.environ.get("VOICELATCH_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs Chromium: install it, or set VOICELATCH_CHROMIUM")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        yield page


def sign_in(page, service, url):
    Accounts(service.store).add("admin", PASSWORD, Role.ADMIN, actor="cli:root")
    page.goto(f"{url}/sign-in")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).first.click()


def preview(page, url, name, content):
    page.goto(f"{url}/people/import")
    page.get_by_label("Staff list").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    press(page, "Preview")


def fill(service):
    """Returns the pages of users and calls that each look different."""
    details = {"phone": "201", "email": "zoe@example.org", "external_id": "0017", "groups": ["staff", "night-shift"]}
    zoe = service.people.add("Zoë Example", **details).number
    enrol(service, "zoe", zoe)
    sam, kim = enrolled(service, "Sam Sample", phone="201"), enrolled(service, "Kim Specimen", suspended=True)
    tim = enrolled(service, "Tim Trial", trial=True)
    for point in ("default", "default", "side-door", "lab"):
        verify(service, "zoe", zoe, point)
    for _ in range(4):
        verify(service, "eve", sam)
    verify(service, "Kim Specimen", kim)
    verify(service, "Tim Trial", tim, origin=Origin(via="browser"))
    for number in ("100001", "100002", "100003"):
        verify(service, "mallory", number)
    service.watchlist.add(6, "Tried the help desk", actor="cli:root")
    others = service.people.add_all([{"name": f"Example user {n}", "external_id": f"E-{n}"} for n in range(6)])
    service.people.withdraw(others[0].number)
    Invitations(service).invite(Way.SLIPS, {each.number for each in others[:3]}, actor="cli:root")
    Accounts(service.store).add("colleague", PASSWORD, Role.VIEWER, actor="cli:root")
    Tokens(service.store).add("crm", Role.VERIFIER, actor="cli:root")
    _made_up_levels(service)
    users = [f"/people/{number}" for number in (zoe, sam, others[0].number, others[1].number)]
    return [*users, "/log/2", "/log/5", "/log/6", "/log/9"]


def _made_up_levels(service):
    levels = [
        tradeoff.Level(false_acceptance=level, owners_refused=n, owners_asked_more=3 * n, impostors_accepted=4 - 2 * n)
        for n, level in enumerate(tradeoff.USUAL_LEVELS)
    ]
    measured = tradeoff.TradeOff(measured_at=clock.now(), users=30, calls=100, levels=levels)
    with service.database.writing() as session:
        locked_fact(session, tradeoff._fact("digits")).value = measured.model_dump_json()


def tour(page, url, chosen=()):
    """Opens each page in turn, and yields its name: the chosen ones, and one of each kind that links lead to."""
    waiting, kinds = ["/", *chosen, "/sign-in", "/nowhere", "/log?since=0026-01-01"], set()
    while waiting:
        path = waiting.pop(0)
        status = page.goto(url + path).status
        assert status == 200 or path == "/nowhere" or "0026" in path, f"{path} gives {status}"
        kinds.add(_kind(path))
        links = page.eval_on_selector_all("a[href^='/']:not([download])", "all => all.map(a => a.getAttribute('href'))")
        yield path
        for link in (re.sub("[?#].*", "", link) for link in links):
            if _kind(link) not in {*kinds, *map(_kind, waiting)} and not re.search(r"\.(json|csv|conf|py)$", link):
                waiting.append(link)
    preview(page, url, "staff.csv", STAFF_LIST)
    yield "/people/import, a preview"
    for path in chosen[:1]:
        page.goto(url + path)
        press(page, "Issue a code")
        yield f"{path}, a new code"


def _kind(path):
    return re.sub(r"/([0-9a-f]{16}|\d+)|(?<=/edit)/.*", "/N", path)


def violations(page):
    """Of axe-core, with everything unfolded."""
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate("options => axe.run(options).then(results => results.violations)", AXE)
    return [f"{rule['id']}: {node['html'][:150]}" for rule in found for node in rule["nodes"]]
