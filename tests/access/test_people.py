from datetime import timedelta

import pytest

from ivr.access.people.users import Taken
from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.store.queries.users import NoSuchUser
from tests.access.callers import enrolled, verify


def test_a_user_is_found_by_number_external_id_or_name_in_any_case(service):
    zoe = service.people.add("  Zoë   Ärger ", external_id="S-1")
    assert {service.people.find(who).id for who in (zoe.number, "S-1", "ZOE\u0308 ärger")} == {zoe.id}
    namesake = service.people.add("Zoë Ärger")
    with pytest.raises(InputError, match=f"number:{zoe.number} .* number:{namesake.number}"):
        service.people.find("Zoë Ärger")
    with pytest.raises(NoSuchUser):
        service.people.find("Zo\0")


def test_a_search_takes_its_text_as_text(service):
    names = ["100% Bob", "<script>", "a_b", "Ärger", "O'Neil; DROP TABLE users"]
    service.people.add_all([{"name": name} for name in names])
    for text, found in (("%", "100% Bob"), ("_", "a_b"), ("äRG", "Ärger"), ("'", names[-1]), ("<s", "<script>")):
        assert ([person.name for person in service.people.search(text)], service.people.count(text)) == ([found], 1)
    assert service.people.search(limit=2, offset=1) == service.people.search()[1:3]


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"name": " "}, "cannot be empty"),
        ({"name": "x" * 101}, "at most 100"),
        ({"name": "a\x1b[2J"}, "control characters"),
        ({"name": "a", "phone": "1&2"}, "not a phone number"),
        ({"name": "a", "email": "a@b.org\r\nBcc: c@d.org"}, "not one e-mail address"),
        ({"name": "a", "language": "Klingon"}, "two-letter code"),
        ({"name": "a", "groups": ["?!"]}, "no letter or digit"),
        ({"name": "a", "external_id": "S-1"}, "belongs to another user"),
    ],
)
def test_one_bad_row_adds_nobody(service, details, message):
    with pytest.raises(InputError, match=message):
        service.people.add_all([{"name": "Ada", "external_id": "S-1"}, details])
    assert service.people.count() == 0


def test_numbers_and_external_ids_are_one_users_own(service):
    service.people.add("Ada", number="123456", external_id="S-1")
    with pytest.raises(Taken):
        service.people.add("Bob", number="123456")
    with pytest.raises(Taken):
        service.people.update(service.people.add("Bob").number, external_id="S-1")
    with pytest.raises(InputError, match="6 digits"):
        service.people.add("Eve", number="012345")


@pytest.mark.parametrize(
    "pin", ["", "123", "1111", "3456", "9876", "12a4", "\u0662\u0665\u0668\u0660", "2580258025802"]
)
def test_a_weak_pin_is_refused(service, pin):
    with pytest.raises(InputError, match="4 to 12 digits"):
        service.people.set_pin(service.people.add("Ada").number, pin)


def test_every_change_is_logged_with_who_made_it(service):
    ada = service.people.add("Ada", actor="a").number
    service.people.update(ada, name="Ada King", suspended=True, actor="b")
    service.people.set_pin(ada, "2580", actor="c")
    service.people.issue_code(ada, actor="d")
    service.people.unlock(ada, actor="e")
    service.people.erase(ada, actor="f")
    assert [(each.actor, each.action, each.detail) for each in reversed(service.audit.search())] == [
        ("a", "add", "erased user 1"),
        ("b", "update", "erased user 1: name, suspended on"),
        ("c", "set PIN", "erased user 1"),
        ("d", "issue code", "erased user 1"),
        ("e", "unlock", "erased user 1"),
        ("f", "erase", "erased user 1"),
    ]


def test_the_log_is_filtered_and_paged(service, time):
    ada, began = service.people.get(enrolled(service, "ada")), time.now
    for voice in ("ada", "eve", "ada", "eve"):
        verify(service, voice, ada.number, origin=Origin(f"{voice}\r\n\0"))
        time.advance(hours=1)

    def found(**filters):
        return [entry.id for entry in service.log.search(**filters)]

    assert found(user_id=ada.id) == [4, 3, 2, 1]
    assert found(result="rejected") == found(caller_id="eve") == [4, 2]
    assert (
        found(before=4, limit=2) == found(since=began + timedelta(hours=1), until=began + timedelta(hours=3)) == [3, 2]
    )
    assert found(since=time.now) == found(until=began) == found(access_point="lab") == []


@pytest.mark.parametrize("given", ["de", "DE", "de-CH", "de_DE", "Deutsch", "German (Austria)"])
def test_a_language_is_stored_as_its_code(service, given):
    assert service.people.add("Ada", language=given).language == "de"


def test_a_search_finds_people_as_their_details_are_typed(service):
    details = {
        "external_id": "É-1001",
        "phone": "+49 30 555-0199",
        "email": "zm@example.org",
        "groups": ["Night Shift"],
    }
    service.people.add_all([{"name": "Zoë Müller", **details}, {"name": "Bo Other", "groups": ["night"]}])
    typed = ["zoe", "muller", "Mueller", "Müller, Zoë", "É-1001", "e-1001", "+49 (30) 555 0199", "030/5550199", "ZM@"]
    for text in [*typed, "group:Night Shift"]:
        assert [person.name for person in service.people.search(text)] == ["Zoë Müller"], text
    assert service.people.groups() == {"night-shift": 1, "night": 1}
