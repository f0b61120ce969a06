import csv
import html
import io
import re
from datetime import timedelta

import pytest
from sqlalchemy import select

from ivr.access.steps import Problem, Topic
from ivr.audio.files import decode_audio
from ivr.outcomes import Origin, Reason, Result
from ivr.roles import Role
from ivr.scoring.checks.health import Health
from ivr.scoring.verdicts import Verdict
from ivr.store.queries.references import Recorded
from ivr.store.queries.users import Concern
from ivr.store.queries.voices import write_health
from ivr.store.tables import Voice
from ivr.web import explanations
from tests.access.callers import Caller, enrol, enrolled, verify
from tests.access.sites import sqlite_only
from tests.web.consoles import Console, eventually

SCRIPT = '<script>alert("1")</script>\''


def crawl(browser):
    """Every page that links lead to from the overview."""
    pages, waiting = {}, ["/", "/now", "/security/measured"]
    while waiting:
        if (path := waiting.pop()) not in pages and not path.startswith(("/api", "/log.csv")):
            response = browser.get(path)
            assert response.status_code == 200, path
            pages[path] = response.text
            waiting += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"]*)"', response.text))
    return pages


def calls_listed(browser, **query):
    return [int(call) for call in re.findall(r'href="/log/(\d+)"', browser.get("/log", params=query).text)]


def test_every_ending_has_plain_words():
    tables = {Result: "RESULTS", Reason: "REASONS", Verdict: "VERDICTS", Problem: "PROBLEMS", Topic: "TOPICS"}
    for kind, table in (tables | {Concern: "CONCERNS", Recorded: "SOURCES"}).items():
        assert set(kind) <= set(getattr(explanations, table))


@sqlite_only
@pytest.mark.parametrize("role", [Role.ADMIN, Role.VIEWER])
def test_an_empty_site_has_working_pages_and_quotes_no_rate(console, role):
    pages = crawl(console.browser(role))
    assert {"/people", "/log", "/security", "/administration"} <= set(pages)
    console.backend.measuring.close()
    assert "Impostors let in" not in pages["/security"]


def test_names_stay_text_on_every_page_and_in_the_export(console):
    service, admin = console.service, console.browser()
    number = service.people.add(SCRIPT, external_id=SCRIPT).number
    service.people.add(SCRIPT, trial=True)
    enrol(service, "ada", number)
    verify(service, "ada", number, origin=Origin(SCRIPT, SCRIPT))
    verify(service, "ada", number, point=SCRIPT)
    verify(service, "eve", enrolled(service, "=1+1"), origin=Origin("@SUM(A1)"))
    pages = crawl(admin) | {path: admin.get(path, params={"q": SCRIPT}).text for path in ("/people", "/log")}
    assert not [path for path, page in pages.items() if "<script>alert" in page]
    assert all(SCRIPT in html.unescape(pages[path]) for path in ("/people", f"/people/{number}", "/log", "/try"))
    rows = list(csv.DictReader(io.StringIO(admin.get("/log.csv").content.decode("utf-8-sig"))))
    assert (rows[0]["name"], rows[0]["caller_id"], rows[-1]["name"]) == ("'=1+1", "'@SUM(A1)", SCRIPT)


def test_the_export_counts_only_the_answers_that_are_still_kept(console):
    service = console.service
    ada, bob = enrolled(service, "Ada"), enrolled(service, "Bob")
    verify(service, "Ada", ada)
    verify(service, "Bob", bob)
    service.people.withdraw(ada)
    rows = csv.DictReader(io.StringIO(console.browser().get("/log.csv").text))
    assert {row["name"]: row["answers"] for row in rows} == {"Ada": "0", "Bob": "1"}


def test_the_log_is_searched_and_explained(console, time, monkeypatch):
    service = console.service
    ada, bob = enrolled(service, "Ada"), enrolled(service, "Bob")
    verify(service, "Ada", ada)
    verify(service, "Eve", ada, origin=Origin("555"))
    time.advance(days=1)
    verify(service, "Bob", bob)
    admin = console.browser()
    assert calls_listed(admin, q="", result="", since="") == [3, 2, 1]
    assert calls_listed(admin, q="aD") == [2, 1]
    assert calls_listed(admin, q="555") == calls_listed(admin, reason="wrong_voice") == [2]
    assert calls_listed(admin, q=ada, result="accepted", access_point="default") == [1]
    assert calls_listed(admin, since="2030-01-08") == [3]
    assert calls_listed(admin, until="2030-01-07") == [2, 1]
    assert calls_listed(admin, q="%") == []
    monkeypatch.setattr("ivr.web.pages.log._A_PAGE", 2)
    assert "?before=2" in admin.get("/log").text
    monkeypatch.setattr("ivr.web.pages.log._ROWS_A_QUERY", 2)
    assert [line[0] for line in admin.get("/log.csv").text.splitlines()[1:]] == ["3", "2", "1"]
    assert [line[0] for line in admin.get("/log.csv?q=aD").text.splitlines()[1:]] == ["2", "1"]
    story = admin.get("/log/2").text
    assert "not enough like the user" in story
    assert story.count("Another voice") == 2


def test_counts_follow_the_sites_days_and_wait_for_calls_to_end(open_site, time):
    console = Console(open_site('timezone = "Asia/Kolkata"'))
    service, statistics = console.service, console.backend.statistics
    ada = enrolled(service, "ada")
    time.advance(hours=6, minutes=29)
    verify(service, "ada", ada)
    (late := service.verification()).start()
    time.advance(minutes=2)  # past midnight there
    verify(service, "eve", ada)
    assert [call.id for call in service.log.in_progress()] == [2]
    assert [day.reasons.total() for day in statistics.by_day(3).values()] == [0, 1, 1]
    late.close()
    time.advance(hours=2)
    assert [day.count("accepted", "hangup") for day in statistics.by_day(2).values()] == [2, 0]
    assert sum(hour.reasons.total() for hour in statistics.by_hour(24).values()) == 3
    assert list(statistics.by_day(1)) == [time.now - timedelta(hours=2, minutes=1)]


def test_users_who_need_a_look_are_found(console):
    service, admin = console.service, console.browser()
    numbers = [enrolled(service, name) for name in ("goat", "suspect", "failing", "locked")]
    with service.database.writing() as session:
        goat, suspect, failing, _ = session.scalars(select(Voice).filter_by(vocabulary="digits").order_by(Voice.id))
        goat.goat = True
        for voice, strikes in ((suspect, 1), (failing, 2)):
            struck = voice.health | {"two": voice.health["two"] | {"strikes": strikes}}
            write_health(voice, Health(list(struck), struck))
    for _ in range(3):
        verify(service, "eve", numbers[3])
    service.people.add("new")
    for concern, name in {
        "goat": "goat",
        "failing_words": "failing",
        "locked": "locked",
        "not_enrolled": "new",
    }.items():
        assert [person.name for person in service.people.search("", Concern(concern))] == [name]
    assert "Failing words: 1 user" in admin.get("/").text
    assert "Hard to verify" in admin.get(f"/people/{numbers[0]}").text
    assert "Unlocked" in admin.submit(f"/people/{numbers[3]}/unlock").text
    assert verify(service, "locked", numbers[3]).ended == "accepted/voice"


@sqlite_only
def test_a_user_from_adding_to_erasing(console):
    service, admin = console.service, console.browser()
    refused = admin.submit("/people/new", name="Ada", phone="?")
    assert (refused.status_code, 'value="Ada"' in refused.text) == (422, True)
    page = admin.submit("/people/new", name="Ada", groups="Staff, night").url.path
    person = service.people.find("Ada")
    code = re.search(r'"secret">([\d ]+)<', admin.submit(f"{page}/code").text)[1].replace(" ", "")
    from_call = Caller("ada", code=[code]).talk(service.enrolment())
    assert (from_call.ended, person.groups) == ("enrolled/new_voice", ("night", "staff"))

    assert len(decode_audio(admin.get(f"{page}/references/1.wav").content, "reference")) == 1600
    assert [(each.actor, each.action) for each in service.audit.search(limit=1)] == [("account:admin", "listen")]
    admin.submit(f"{page}/suspend")
    admin.submit(page, name="Ada L.", expert="on")
    assert verify(service, "ada", person.number).ended == "denied/suspended"
    admin.submit(f"{page}/resume")
    assert verify(service, "ada", person.number).outcome.user.name == "Ada L."
    assert "[ami]" in admin.submit(f"{page}/ring", phone="201").text
    admin.submit(f"{page}/erase")
    assert admin.get(page).status_code == 404


@sqlite_only
def test_the_handset_does_not_reach_real_users(console):
    number = enrolled(console.service, "ada")
    with console.browser().websocket_connect(f"/try/line?kind=enrolment&user={number}&rate=8000") as line:
        assert "trial users only" in line.receive_json()["text"]
    assert console.service.log.search() == []


@sqlite_only
def test_closing_the_handset_hangs_up(console):
    number = console.service.people.add("ada", trial=True).number
    with console.browser().websocket_connect(f"/try/line?kind=enrolment&user={number}&rate=44100") as line:
        assert "1 agrees" in line.receive_json()["text"]
        assert len(line.receive_bytes()) > 16000
        line.send_bytes(b"odd")
        line.send_text("no key")
        line.close()
        eventually(lambda: console.service.log.get(1).result == "hangup")
    assert not console.backend.node.calls
