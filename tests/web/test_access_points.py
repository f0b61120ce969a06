"""Access points that are made in the console."""

import pytest
from pydantic import Field

from ivr.access.points import AccessPoints, as_written, version
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.roles import Role
from ivr.settings import AccessPoint
from ivr.store.database import DatabaseError
from ivr.store.live.access_points import InForce
from ivr.web.setup import forms
from tests.access.callers import enrolled, verify
from tests.access.sites import sqlite_only
from tests.calls.foreign import form_of, problem
from tests.web.consoles import Console

EVERYTHING = {
    "vocabulary": "numbers",
    "language": "de",
    "identify": "caller_id",
    "false_acceptance": "0.003%",
    "rule": "hits",
    "hits": 3,
    "pin": False,
    "pin_instead": True,
    "groups": ["staff", "night-shift"],
    "hours": ["Mon-Fri 07:00-19:00", "Sat,Sun"],
    "pilot": True,
    "door": {"dtmf": "12#", "gap_ms": 500},
    "dialplan": {"verify": "*501", "accepted": "ext-queues,400,1", "refused": "0"},
}


def fill_in(browser, path, **typed):
    return browser.post(path, data=form_of(browser.get(path).text, path) | typed)


def test_a_change_holds_on_another_node_from_its_next_call_and_is_audited(open_site):
    here, there = open_site(), open_site()
    browser, number = Console(here).browser(), enrolled(here, "otto")
    assert verify(there, "otto", number, "door").ended == "error/unknown_access_point"

    assert "Saved door" in fill_in(browser, "/access-points/new", name="Door", **{"door.dtmf": "4711"}).text
    assert verify(there, "otto", number, "door").outcome.dtmf.dtmf == "4711"
    fill_in(browser, "/access-points/edit/door", groups="Staff, guards", **{"door.dtmf": "4712"})
    assert verify(there, "otto", number, "door").ended == "denied/not_in_group"
    assert verify(there, "otto", number).outcome.result == "accepted"
    browser.submit("/access-points/remove/door")
    assert verify(there, "otto", number, "door").ended == "error/unknown_access_point"

    removed, changed, added = [each for each in here.audit.search() if "access point" in each.action]
    assert (changed.actor, changed.detail) == ("account:admin", 'door: door.dtmf changed; groups = ["staff", "guards"]')
    assert "guards" in removed.detail and "4711" not in added.detail


@sqlite_only
def test_a_call_fails_if_it_cannot_learn_the_rules(service, monkeypatch):
    number = enrolled(service, "otto")

    def away(_):
        raise DatabaseError("away")

    monkeypatch.setattr(InForce, "follow", away)
    assert verify(service, "otto", number).ended == "error/database"


@sqlite_only
def test_a_mistake_is_named_with_what_was_typed_and_changes_nothing(console):
    browser = console.browser()
    for typed, message in [
        ({"name": "front door"}, "letters, digits"),
        ({"name": "DEFAULT", "pin": "true"}, "already"),
        ({"false_acceptance": "0.1"}, "Security level: write a percentage"),
        ({"hours": "weekdays"}, "Only in these hours:"),
        ({"groups": " , "}, "Only these groups:"),
        ({"vocabulary": "klingon"}, "klingon"),
        ({"language": "xx"}, 'no sound in "xx"'),
        ({"keypad": ""}, "no keypad"),
        ({"door.tone_ms": "300"}, "Keys that open the door:"),
        ({"dialplan.verify": "_X."}, "Extension to verify:"),
        ({"dialplan.enrol": "7", "dialplan.verify": "7"}, "used twice"),
        ({"dialplan.accepted": "a,b,1)\nexten => 1,1,System(x"}, "If accepted, go to:"),
        ({"dialplan.accepted": "${EXTEN}"}, "If accepted, go to:"),
        ({"dialplan.verify": "7", "dialplan.refused": "7"}, "round for ever"),
    ]:
        response = fill_in(browser, "/access-points/new", **{"name": "kept"} | typed)
        assert response.status_code == 422 and message in problem(response), typed
        assert form_of(response.text, "/access-points/new")["name"] == typed.get("name", "kept")
    assert "at least one" in problem(browser.submit("/access-points/remove/default"))
    assert console.service.settings.access_points == {"default": AccessPoint()}


@sqlite_only
def test_a_second_tab_cannot_bring_old_rules_back(console):
    browser, path = console.browser(), "/access-points/edit/default"
    old_tab = form_of(browser.get(path).text, path)
    fill_in(browser, path, groups="staff")
    assert "Somebody else has changed" in problem(browser.post(path, data=old_tab | {"pin": "true"}))
    assert console.service.settings.access_points["default"].groups == ("staff",)


@sqlite_only
def test_those_of_the_file_are_read_only_and_a_viewer_sees_no_door_code(open_site):
    console = Console(open_site('[access_points.door]\ndoor = { dtmf = "4711" }'))
    admin, viewer = console.browser(), console.browser(Role.VIEWER)
    assert "4711" in (page := admin.get("/access-points/edit/door").text) and ">Save<" not in page
    assert "4711" not in viewer.get("/access-points/edit/door").text
    for path in ("/access-points/edit/door", "/access-points/remove/door", "/access-points/new"):
        assert "changed only there" in problem(admin.submit(path, name="door", keypad="on"))
        assert viewer.submit(path, name="other", keypad="on").status_code == 403
    assert viewer.get("/pbx").url.path == "/pbx/check"

    fill_in(admin, "/access-points/new", name="default")
    assert console.backend.access_point(None) == "door"  # as for a program that has never named one


@sqlite_only
def test_the_file_neither_hides_the_consoles_rules_nor_takes_default_away(service, open_site):
    service.store.in_force.settle()
    assert list(open_site("[access_points.door]").settings.access_points) == ["default", "door"]
    open_site("[access_points.default]\npin = true").store.in_force.settle()
    assert list(open_site("[access_points.door]").settings.access_points) == ["door"]  # not `default` with no PIN
    with pytest.raises(InputError, match="none in the console"):
        open_site("[access_points]")
    AccessPoints(open_site("[access_points.door]").store).save("vault", {"groups": "staff"}, actor="test")
    with pytest.raises(InputError, match=r"access_points\.vault: the console has"):
        open_site("[access_points.vault]")
    with open_site("[access_points]") as site, Records.open(site.data) as records:
        assert records.settings.access_points == {"vault": AccessPoint(groups="staff")}


@sqlite_only
def test_extensions_are_fixed_on_saving_only_once_the_kind_of_pbx_is_known(open_site):
    def offered(settings):
        page = Console(open_site(settings)).browser(Role.VIEWER if settings else Role.ADMIN)
        return form_of(page.get("/access-points/edit/default").text, "/access-points/edit/default")["dialplan.verify"]

    assert (offered(""), offered('[ami]\nsecret = "s"\n[pbx]\nfreepbx = true')) == ("", "*58200")


def test_the_form_keeps_every_value():
    point = AccessPoint.model_validate(EVERYTHING)
    assert as_written(point) == EVERYTHING
    assert version(AccessPoint.model_validate(forms.table_from(forms.typed_for(point)))) == version(point)
    assert forms.table_from(forms.typed_for(AccessPoint())) == {}


def test_a_new_key_gets_a_field_of_its_own_kind(monkeypatch):
    class Later(AccessPoint):
        chime: bool = Field(default=True, title="Sound a chime")
        ring_seconds: int | None = None

    monkeypatch.setattr(forms, "AccessPoint", Later)
    added = [(each.label, each.kind) for each in forms.inputs({})["More"][-2:]]
    assert added == [("Sound a chime", "check"), ("Ring seconds", "number")]
    typed = forms.typed_for(Later()) | {"chime": "", "ring_seconds": "9"}
    assert Later.model_validate(forms.table_from(typed)) == Later(chime=False, ring_seconds=9)
