"""From a refusal to its remedy, and from a count to its calls."""

import html
import re
from dataclasses import replace

import pytest

from ivr.access import tradeoff
from ivr.outcomes import Origin, Reason, Result
from ivr.roles import Role
from ivr.store.queries.users import Concern
from ivr.web.remedies import remedies
from tests.access.callers import enrol, enrolled, verify
from tests.access.sites import sqlite_only
from tests.web.consoles import Console
from tests.web.test_pages import calls_listed

TRIAL = Origin(via="browser")
SUCCESSES = ("voice", "pin_only", "new_voice", "top_up")


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@sqlite_only
def test_every_reason_has_advice_of_its_own(open_site):
    service = open_site('[access_points.default]\ngroups = "staff"\nhours = "Sun"')
    verify(service, "ada")
    person = replace(service.people.add("ada"), locked_until=None)
    states = {Reason.TOO_MANY_FAILURES: {"locked_until": person.created_at}, Reason.SUSPENDED: {"suspended": True}}
    [call], point = service.log.search(), service.settings.access_points["default"]
    refusals = [reason for reason in Reason if reason != "pin" and not reason.startswith(SUCCESSES)]
    advice = {
        reason: remedies(replace(call, reason=reason), replace(person, **states.get(reason, {})), point)[0].advice
        for reason in refusals
    }
    assert [reason for reason in refusals if "cause has gone" in advice[reason]] == []
    assert advice[Reason.OUTSIDE_HOURS] == "default is open Sun."
    assert remedies(replace(call, result=Result.ACCEPTED), person, point) == []


@sqlite_only
def test_the_remedy_is_on_the_call_and_the_user_until_it_is_applied(open_site):
    console = Console(open_site('[access_points.default]\ngroups = ["staff", "night"]'))
    service, admin, viewer = console.service, console.browser(), console.browser(Role.VIEWER)
    ada = enrolled(service, "ada", groups=["sales"])
    pages = "/log/1", f"/people/{ada}"
    verify(service, "ada", ada)
    assert all("default admits the groups: staff, night. Theirs are: sales." in admin.get(page).text for page in pages)
    assert "Edit their groups" not in viewer.get("/log/1").text
    service.people.update(ada, groups=["staff"])
    assert all("The cause has gone" in admin.get(page).text for page in pages)

    for _ in range(4):
        verify(service, "eve", ada)
    assert "it sounded like somebody else" in admin.get("/log/2").text
    locked = admin.get("/log/5").text
    assert "Locked until" in locked
    admin.submit(re.search(r'action="(\S+/unlock)"', locked)[1])
    assert verify(service, "ada", ada).ended == "accepted/voice"
    assert "did not get in" not in admin.get(pages[1]).text


def test_whoever_keeps_failing_is_named_until_they_pass(console, time):
    service = console.service
    numbers = {name: enrolled(service, name) for name in ("ada", "bo", "cy")}
    for name, voices in {"ada": "xxx", "bo": ["x", "x", "bo", "y"], "cy": ["y", "y", "y", "cy"]}.items():
        for voice in voices:
            verify(service, voice if voice == name else name + voice, numbers[name])
            time.advance(hours=7)
    assert [each.name for each in service.people.search("", Concern.KEEPS_FAILING)] == ["ada"]
    admin = console.browser()
    assert "Refused again and again: ada ." in text_of(admin.get("/"))
    enrol(service, "ada", numbers["ada"])
    assert "again and again" not in admin.get("/").text


@sqlite_only
def test_the_first_steps_stay_until_a_real_user_has_passed(console):
    service, admin = console.service, console.browser()
    verify(service, "tim", enrolled(service, "tim", trial=True), origin=TRIAL)
    page = admin.get("/").text
    assert (page.count('class="done"'), "No verifications in this period" in page) == (1, True)
    ada = enrolled(service, "ada")
    verify(service, "eve", ada)
    assert admin.get("/").text.count('class="done"') == 4
    verify(service, "ada", ada)
    assert "First steps" not in admin.get("/").text


def test_each_count_on_the_overview_leads_to_as_many_calls(open_site, time):
    console = Console(
        open_site('timezone = "Asia/Kolkata"\n[access_points.default]\n[access_points.new]\npilot = true')
    )
    service = console.service
    ada, tim = enrolled(service, "ada"), enrolled(service, "tim", trial=True)
    for days in (9, 2, 0):
        for voice, point in [("eve", "default"), ("ada", "default"), ("ada", "new")]:
            verify(service, voice, ada, point)
        verify(service, "tim", tim, origin=TRIAL)
        time.advance(days=days, minutes=20)
    enrol(service, "ada", ada)
    admin = console.browser()
    for query, calls in [("days=1", 2), ("days=7", 4), ("days=7&pilot=1", 2), ("days=30", 6)]:
        page = admin.get(f"/?{query}").text
        counted = re.findall(r'href="(/log\?[^"]*)"><span.*?<strong>(?:\S+ <small>)?(\d+)<', page, re.DOTALL)
        assert int(counted[0][1]) == calls
        for row in re.findall(r'<th scope="row"><a href="(/log\?[^"]*)"(.*?)</tr>', page, re.DOTALL):
            counted.append((row[0], sum(map(int, re.findall(r'class="number[^>]*>(\d+)<', row[1])))))
        assert len(counted) >= 6
        for link, count in counted:
            assert admin.get(html.unescape(link)).text.count('href="/log/') == int(count), link
    assert [len(calls_listed(admin, purpose=each)) for each in ("live", "pilot", "trial", "enrolment")] == [6, 3, 3, 1]


def test_a_call_refused_before_the_claim_is_found_by_its_caller(open_site, time):
    console = Console(open_site('country = "DE"\n[access_points.default]\nhours = "Sun"'))
    service, admin = console.service, console.browser()
    service.people.add("Zoë Müller", phone="+49 30 5550199")
    for caller_id in ("0305550199", "4930555", "49305550199"):
        assert verify(service, "zoe", origin=Origin(caller_id)).ended == "denied/outside_hours"
    for typed in ("zoe", "Müller Zoë", "030 / 555 01 99", "+49 (0)30 5550199"):
        assert calls_listed(admin, q=typed) == [3, 1], typed


@sqlite_only
def test_the_log_pages_both_ways_and_counts(console, monkeypatch):
    monkeypatch.setattr("ivr.web.pages.log._A_PAGE", 2)
    admin, ada = console.browser(), enrolled(console.service, "ada")
    for _ in range(5):
        verify(console.service, "ada", ada)
    page, seen = admin.get("/log?q=ada").text, []
    for button in ("Older", "Older", "Newer", "Newer"):
        page = admin.get("/log" + html.unescape(re.search(rf'href="([^"]*)">{button}<', page)[1])).text
        seen.append("".join(re.findall(r'href="/log/(\d+)"', page)))
    assert (seen, "5 calls. Times are" in page, "Newer" in page) == (["32", "1", "32", "54"], True, False)


@sqlite_only
def test_odd_input_gets_a_message_in_place(console):
    admin = console.browser()
    for query, message in [
        ({"since": "0026-01-05"}, "The year under From is 0026"),
        ({"until": "5.1.2030"}, "under To is not a date"),
        ({"since": "2030-02-01", "until": "2030-01-31"}, "From is later than"),
    ]:
        page = admin.get("/log", params=query | {"q": "typed"}).text
        assert (message in page, 'value="typed"' in page, "No call matches" in page) == (True, True, False)
    ada = enrolled(console.service, "ada")
    assert admin.get(f"/people/{ada}/code/cancel").url.path == f"/people/{ada}"


@pytest.mark.parametrize(
    ("stopped", "impostors", "recommended"),
    [((0, 0, 0), 0, 0.0001), ((0, 5, 6), 0, 0.001), ((0, 30, 50), 0, 0.001), ((0, 1, 50), 9, 0.0001)],
)
def test_the_recommended_level_is_the_strictest_that_users_can_bear(stopped, impostors, recommended, time):
    levels = [
        tradeoff.Level(false_acceptance=level, owners_refused=0, owners_asked_more=count, impostors_accepted=let_in)
        for level, count, let_in in zip(tradeoff.USUAL_LEVELS, stopped, (impostors, impostors, 0), strict=True)
    ]
    measured = tradeoff.TradeOff(measured_at=time.now, users=21, calls=100, levels=levels)
    assert measured.recommended.false_acceptance == recommended
