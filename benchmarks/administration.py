"""Rolling out, access points, the help desk and the watchlist, by page, API and command, at two sizes.

    python -m benchmarks.administration

The usual size is 500 users from a list and 500 from OpenLDAP, 100,000 log rows, 10 access points, 10 conversations at
the help desk and 20 watched voices. The other is ten times all of these. The log, the conversations and the watched
voices are made up. An action's time includes the page that follows it. There is no PBX to tell of a named caller.
"""

import re
import tempfile
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
from anyio.from_thread import start_blocking_portal

from benchmarks.interfaces import command, print_table, recording, timed
from benchmarks.populating import after_enrolment, fill_log, populate
from benchmarks.speech_sets import folder
from ivr.access.desk.calls import DeskCalls
from ivr.access.desk.states import Connection
from ivr.access.operators.accounts import Accounts
from ivr.access.service import Service
from ivr.node.node import Node
from ivr.roles import Role
from ivr.sandbox.voices import recorded_voices
from ivr.store.queries.watch.voices import watch
from ivr.web.server import serving
from tests.calls.foreign import form_of
from tests.calls.test_roll_out import fill
from tests.staff.servers import make_certificate, running_ldap
from tests.web.consoles import ANY_PORT, PASSWORD, bearer

SETTINGS = (
    'organisation = "Example Ltd"\n[invitations]\ndial = "*88"\n[scoring]\npublished_model = "none"\n'
    "[access_points.default]\n[access_points.help-desk]\ndesk = true\n" + ANY_PORT
)
once = partial(timed, times=1)


class Browser(httpx2.Client):
    def page(self, path):
        return self.get(path).raise_for_status().text

    def submit(self, page, action, files=None, **typed):
        return self.post(action, data=form_of(page, action) | typed, files=files).raise_for_status().text


def seen(page):
    return re.search(r'name="seen" value="([^"]*)"', page)[1]


def lists(browser, data, count):
    rows = "".join(f"Listed user {n};L-{n};{40000 + n};team {n // 50}\n" for n in range(count))
    (file := data.parent / "staff.csv").write_text("Name;Staff number;Phone;Groups\n" + rows)
    command("user import", file, "--data", data)
    command("user undo-import", "--data", data)
    form, upload = browser.page("/people/import"), {"file": (file.name, file.read_bytes())}
    preview = timed("Page: preview a list", lambda: browser.submit(form, "/people/import", upload))
    filled = {
        "content": re.findall(r'name="content" value="([^"]*)"', preview),
        "column": ["name", "external_id", "phone", "groups"],
    }
    preview = browser.post("/people/import", data=form_of(preview, "/people/import") | filled).text
    done = once("Page: import it", lambda: browser.submit(preview, "/people/import", seen=seen(preview), **filled))
    assert f"Added {count:,} users" in done


def directory(browser, data):
    preview = timed("Page: preview the directory", lambda: browser.page("/people/directory"), 3)
    once("Page: its first sync", lambda: browser.submit(preview, "/people/directory", seen=seen(preview)))
    command("directory sync", "--data", data, job="`directory sync`, with no change")


def invitations(browser, data):
    command("invite --group", "team 1", "--csv", data.parent / "codes.csv", "--data", data, job="`invite`: 100 users")
    form = browser.page("/invitations")
    page = once("Page: invite everybody", lambda: browser.submit(form, "/invitations", whom="everybody", way="slips"))
    slips = re.search(r"/invitations/\w+\.html", page)[0]
    timed("Page: their slips", lambda: browser.page(slips), 3)
    timed("Page: how far each has got", lambda: browser.page("/invitations"))
    command("invitations", "--data", data)


def access_points(browser, count):
    form, names = browser.page("/access-points/new"), (f"door-{n}" for n in range(count))

    def add():
        return browser.submit(form, "/access-points/new", name=next(names))

    for _ in range(count - 5):
        add()
    timed("Page: add an access point", add)
    timed("Page: the dialplan for all of them", lambda: browser.page("/pbx/voicelatch.conf"))


def help_desk(browser, api, calls, refresh, count):
    connections = [
        Connection(f"17.{n}", "help-desk", f"PJSIP/trunk-{n:08x}", str(40000 + n), f"PJSIP/{1000 + n}-{n:08x}")
        for n in range(count)
    ]
    calls.follow(connections, ())
    timed("A node reads the help desk's calls", refresh)
    timed("Page: all of those calls", lambda: browser.page("/desk"))
    assert len(timed("API: all of those calls", lambda: api("GET", "/desk/calls"))["calls"]) == count
    found = timed("API: search for a caller", lambda: api("GET", "/desk/calls/17.0/users?q=user+49"))
    users = iter(found["users"])
    timed("API: name a caller", lambda: api("PUT", "/desk/calls/17.0/user", json={"user": next(users)["number"]}), 3)


def watchlist(browser, api, service, owners, count):
    engine, rng = service.engines.of(service.vocabulary("digits")), np.random.default_rng(0)
    size = len(engine.hear(owners[0][1].takes["one"][0], ("one",)).voice)
    with service.database.writing() as session:
        for call, vector in enumerate(rng.standard_normal((count, size)), 1):
            watch(session, service.vault, engine.voice_stamp, vector / np.linalg.norm(vector), call, None)
    timed("Page: alerts and the watchlist", lambda: browser.page("/alerts"))
    issued = [(api("POST", "/challenges", json={"user": user.number}), voice) for user, voice in owners]
    uploads = iter(
        [
            (challenge["id"], [("audio", ("a.wav", recording(voice, each["words"]))) for each in challenge["phrases"]])
            for challenge, voice in issued
        ]
    )
    timed(
        "API: a challenge's answers",
        lambda: api("POST", f"/challenges/{(up := next(uploads))[0]}/answers", files=up[1]),
    )


def whole_site(data, scale, voices):
    with (
        Service.open(data, create=True) as service,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(node := Node(service))) as console,
        Browser(base_url=console.url, trust_env=False, follow_redirects=True, timeout=300) as browser,
        httpx2.Client(base_url=f"{console.url}/api/v1", headers=bearer(service), trust_env=False) as http,
    ):

        def api(method, path, **body):
            return http.request(method, path, **body).raise_for_status().json()

        users = populate(service, voices, len(voices))
        fill_log(service, users, 100_000 * scale)
        Accounts(service.store).add("admin", PASSWORD, Role.ADMIN, actor="benchmark")
        browser.post("/sign-in", data={"name": "admin", "password": PASSWORD})
        lists(browser, data, 500 * scale)
        directory(browser, data)
        invitations(browser, data)
        access_points(browser, 10 * scale)
        help_desk(browser, api, DeskCalls(service), partial(portal.call, node.desk.feed.refresh), 10 * scale)
        once("Page: the whole log as CSV", lambda: browser.page("/log.csv"))
        watchlist(browser, api, service, list(zip(users, map(after_enrolment, voices), strict=True)), 20 * scale)


def main():
    voices = recorded_voices(folder() / "callers.csv")
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch, running_ldap(make_certificate(Path(scratch))) as server:
            fill(ldap := server.branch(), 500 * scale)
            (data := Path(scratch, "data")).mkdir()
            (data / "voicelatch.toml").write_text(SETTINGS + ldap.settings(sync_minutes="0"))
            whole_site(data, scale, voices)
    print_table()


if __name__ == "__main__":
    main()
