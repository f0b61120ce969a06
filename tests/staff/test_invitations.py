"""Against a real SMTP server."""

import csv
import io
import re

import pytest

from ivr.access import housekeeping
from ivr.access.invitations.inviting import Invitations, Way
from ivr.access.invitations.mail import Mailer
from ivr.errors import InputError
from ivr.roles import Role
from ivr.store.staff_tables import Invitation
from tests.access.callers import DESK, Caller, enrolled, rows
from tests.access.sites import sqlite_only
from tests.staff.servers import free_ports, running_smtp
from tests.staff.test_imports import run
from tests.web.consoles import ANY_PORT, eventually, served

SITE = 'organisation = "Bäckerei {Example}, Ltd"\n[invitations]\ndial = "*88"\n'


def add(service, *names, **details):
    return [service.people.add(name, email=f"{name}@example.org", **details).number for name in names]


def invite(service, way=Way.MAIL, numbers=None):
    return Invitations(service).invite(way, numbers, actor="test")


def stages(service):
    return {each.name: each.stage for each in Invitations(service).progress()}


def enrol_with(service, voice, code):
    return Caller(voice, code=[code]).talk(service.enrolment("default", DESK)).outcome.result


def test_everybody_who_may_be_is_mailed_once_in_their_language_and_can_enrol(smtp, open_site):
    service = open_site(SITE + smtp.settings())
    add(service, "ada")
    add(service, "bo", language="de")
    add(service, "gone", suspended=True)
    add(service, "trial", trial=True)
    service.people.withdraw(*add(service, "no"))
    by_hand = service.people.issue_code(*add(service, "cy")).digits
    enrolled(service, "di", email="di@example.org")
    service.people.add("ed")
    left_out = "1 invited already, 1 enrolled, 1 without an e-mail address, 1 suspended, 1 declined"
    assert str(invite(service)) == f"Invited 2 users. Left out: {left_out}."
    assert stages(service)["ada"] == "queued"
    assert [Mailer(service).send_due().count for _ in range(2)] == [2, 0]
    assert invite(service).invited == 0

    [english], [german] = smtp.to("ada@example.org"), smtp.to("bo@example.org")
    assert english["From"].addresses[0].display_name == "Bäckerei {Example}, Ltd"
    assert english["Subject"] == "Bäckerei {Example}, Ltd: set up your voice sign-in"
    assert "Dial *88" in english.get_content()
    assert "Wählen Sie *88" in german.get_content()
    assert (
        enrol_with(service, "ada", smtp.code_for("ada@example.org")) == enrol_with(service, "cy", by_hand) == "enrolled"
    )
    assert {stage: count for stage, count in Invitations(service).counts().items() if count} == {
        "not_invited": 1, "invited": 1, "enrolled": 3, "declined": 1, "suspended": 1,
    }  # fmt: skip


@sqlite_only
def test_reminders_repeat_the_code_until_there_is_an_answer_or_it_expires(smtp, open_site, time):
    service = open_site(SITE + smtp.settings())
    names = ("slow", "enrols", "declines", "leaves", "erased", "cancelled")
    _, _, declines, leaves, erased, cancelled = add(service, *names)
    invite(service)
    Mailer(service).send_due()
    code = smtp.code_for("slow@example.org")
    assert code.encode() not in b"".join(path.read_bytes() for path in service.data.glob("voicelatch.*"))
    enrol_with(service, "enrols", smtp.code_for("enrols@example.org"))
    service.people.withdraw(declines)
    service.people.update(leaves, suspended=True)
    service.people.erase(erased)
    service.people.cancel_code(cancelled)
    for _ in range(16):
        time.advance(days=1)
        housekeeping.keep(service.store)
        Mailer(service).send_due()
    assert [len(smtp.to(f"{name}@example.org")) for name in names] == [3, 1, 1, 1, 1, 1]
    assert smtp.to("slow@example.org")[-1]["Subject"].startswith("Reminder")
    assert smtp.code_for("slow@example.org") == code
    assert (stages(service)["slow"], enrol_with(service, "slow", code)) == ("expired", "unidentified")
    assert rows(service, Invitation, Invitation.code.is_not(None)) == 0


@sqlite_only
def test_a_refused_address_is_shown_and_a_passing_refusal_is_tried_again(smtp, open_site, time):
    service = open_site(SITE + smtp.settings())
    add(service, "ada", "bad", "later", "zoë")
    smtp.replies = {"bad@example.org": "550 No such user", "later@example.org": "451 Try later"}
    invite(service)
    assert Mailer(service).send_due().count == 1
    assert [each.problem for each in Invitations(service).progress()][:3] == [None, "550 No such user", "451 Try later"]
    smtp.replies = {}
    time.advance(minutes=2)
    Mailer(service).send_due()
    assert stages(service) == {"ada": "invited", "bad": "undelivered", "later": "invited", "zoë": "undelivered"}


@sqlite_only
def test_mail_waits_for_a_server_that_can_be_trusted(smtp, open_site, time, certificate):
    service = open_site(SITE + smtp.settings())
    add(service, "ada")
    invite(service)
    faults = {"refused": {"port": free_ports(1)[0]}, "CERTIFICATE": {"ca_file": None}, "535": {"password": "wrong"}}
    for cause, changes in faults.items():
        assert cause in Mailer(open_site(SITE + smtp.settings(**changes))).send_due().stopped_by
        time.advance(hours=1)
    assert smtp.received == []
    with running_smtp(certificate, starttls=False) as other:
        assert Mailer(open_site(SITE + other.settings(security="tls"))).send_due().count == 1


@sqlite_only
def test_what_is_missing_is_named_before_any_code_is_issued(smtp, open_site):
    add(open_site(), "ada")
    for settings, cause in [
        ("", "what users dial"),
        (SITE, r"\[mail\]"),
        (SITE.partition("\n")[2] + smtp.settings(), "organisation"),
    ]:
        with pytest.raises(InputError, match=cause):
            invite(open_site(settings))
    service = open_site(SITE)
    (service.data / "invitations").mkdir()
    own = 'subject = "A"\nreminder = "B"\ndate = "%F"\nstand_in = "C"\ntext = "{code} {name.__class__}"'
    (service.data / "invitations/en.toml").write_text(own)
    with pytest.raises(InputError, match=r"en\.toml: text: .* is none of"):
        invite(service, Way.SLIPS)
    assert stages(service) == {"ada": "not_invited"}


@sqlite_only
def test_slips_and_tables_from_the_console_can_be_fetched_again(console):
    service, admin = console.service, console.browser()
    first, _ = (service.people.add(name).number for name in ("=<b>Ada", "Bo"))
    page = admin.submit("/invitations", way="slips", whom="selected", who=first, dial="100").text
    link = re.search(r"/invitations/\w+\.html", page)[0]
    slips = admin.get(link).text
    assert ("&lt;b&gt;Ada" in slips, "Bo" in slips, admin.get(link).text) == (True, False, slips)
    assert console.browser(Role.VIEWER).get(link).status_code == 403
    page = admin.submit("/invitations", way="csv", whom="selected", who=first).text
    [row] = csv.DictReader(
        io.StringIO(admin.get(re.search(r"/invitations/\w+\.csv", page)[0]).content.decode("utf-8-sig"))
    )
    assert (row["name"], row["dial"], row["user_number"]) == ("'=<b>Ada", "100", first)
    assert row["code"] in slips.replace(" ", "")
    assert enrol_with(service, "ada", row["code"]) == "enrolled"


@sqlite_only
def test_the_commands(smtp, open_site, tmp_path):
    service = open_site(SITE + smtp.settings())
    add(service, "ada", groups=["Night Shift"])
    add(service, "bo", "cy")
    assert "Sent 1 mail." in run(service, "invite", "--group", "night shift").output
    assert "cannot be written" in str(run(service, "invite", "--all", "--slips", tmp_path / "no/slips.html").exception)
    assert "Invited 1 user." in run(service, "invite", "bo", "--slips", tmp_path / "slips.html").output
    assert "Hello bo" in (tmp_path / "slips.html").read_text()
    assert run(service, "invitations").output.endswith("2 invited, 1 not invited\n")


@sqlite_only
def test_a_running_service_syncs_and_sends_by_itself(smtp, ldap, open_site, monkeypatch):
    monkeypatch.setattr("ivr.web.server._MAIL_SECONDS", 0.05)
    ldap.add("ada", "Ada", mail="ada@example.org")
    service = open_site(SITE + smtp.settings() + ldap.settings() + ANY_PORT)
    with served(service):
        eventually(service.people.count)
        invite(service)
        assert eventually(lambda: smtp.to("ada@example.org"))[0]["To"] == "ada@example.org"
