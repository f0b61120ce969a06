"""Naming a user, the life of their codes, and the spellings of their phone."""

import pytest

from ivr.access.service import Service
from ivr.api import Voicelatch
from ivr.audio.files import encode_wav
from ivr.errors import InputError
from ivr.outcomes import Origin
from tests.access import fakes
from tests.access.callers import Caller, enrolled, verify
from tests.access.sites import sqlite_only

BY_CALLER_ID = '[access_points.default]\nidentify = "caller_id"\n'


@pytest.mark.parametrize("other", [{"name": "Bob", "external_id": "482913"}, {"name": "482913"}])
def test_a_text_that_fits_two_users_is_refused_until_it_says_which(service, other):
    ada, bob = service.people.add("Ada", number="482913"), service.people.add(**other)
    with pytest.raises(InputError, match=rf"number:482913 \(Ada\), number:{bob.number}"):
        service.people.find("482913")
    assert service.people.find("number:482913") == service.people.get("482913") == ada
    which = "External-ID: 482913" if bob.external_id else "name:482913"
    assert [service.people.find(which)] == [service.people.get(which)] == service.people.search(which) == [bob]


def test_one_user_may_fit_in_two_ways(service):
    assert service.people.add("Ada", number="482913", external_id="482913") == service.people.find("482913")


def test_a_drawn_number_is_nobodys_external_id(service, monkeypatch):
    service.people.add("Ada", number="300000", external_id="100000")
    draws = iter(["100000", "200000", "400000"])
    monkeypatch.setattr("ivr.access.people.users.draw_digits", lambda digits: next(draws))
    assert service.people.add("Bob", external_id="200000").number == "400000"


@sqlite_only
def test_the_python_api_can_say_which(service, monkeypatch):
    monkeypatch.setattr(Service, "open", lambda *_, **__: service)
    ada, _ = enrolled(service, "ada", number="482913"), enrolled(service, "bob", external_id="482913")
    with Voicelatch(service.data) as latch:
        outcome = latch.verify("external-id:482913", lambda phrase: encoded("bob", phrase))
        assert (outcome.result, outcome.user.name) == ("accepted", "bob")
        assert latch.verify("external-id:1", lambda phrase: encoded("bob", phrase)).result == "rejected"
        latch.erase("external-id:482913")
    assert [person.number for person in service.people.search()] == [ada]


def encoded(voice, phrase):
    return encode_wav(fakes.say(voice, phrase.split(", ")))


@pytest.mark.parametrize("ended_by", ["a code for one vocabulary", "recordings", "an administrator"])
def test_a_new_code_or_any_enrolment_ends_every_earlier_code(service, ended_by):
    boss, number = enrolled(service, "boss", admin=True), service.people.add("Ada").number
    first = service.people.issue_code(number).digits
    if ended_by == "recordings":
        service.enrol(number, "digits", fakes.references("ada", service.vocabulary("digits")))
    elif ended_by == "an administrator":
        service.people.set_pin(boss, "2580")
        assert Caller("boss", boss, whom_to_enrol=[number]).talk(service.administration()).ended == "enrolled/new_voice"
    else:
        service.people.issue_code(number, "digits")
    assert Caller("eve", code=[first]).talk(service.enrolment()).ended == "unidentified/wrong_code"


def identified(service, caller_id):
    return not verify(service, "ada", origin=Origin(caller_id)).on("number")


@sqlite_only
@pytest.mark.parametrize("country", ["", 'country = "GB"\n'])
@pytest.mark.parametrize("stored", ["+44 20 7946 0958", "+44 (0)20 7946 0958", "00442079460958", "020 7946 0958"])
def test_a_phone_is_known_in_any_spelling(open_site, country, stored):
    service = open_site(country + BY_CALLER_ID)
    enrolled(service, "ada", phone=stored)
    for caller_id in ("+442079460958", "442079460958", "00442079460958", "02079460958", "020 7946-0958"):
        assert identified(service, caller_id), caller_id
    for caller_id in ("+442179460958", "79460958", "60958", "%", ""):
        assert not identified(service, caller_id), caller_id


@pytest.mark.parametrize(
    ("country", "stored", "caller_id", "same"),
    [
        ("US", "(202) 555-0123", "12025550123", True),
        ("US", "+442079460958", "011442079460958", True),
        ("IT", "+39 06 6988 1234", "0669881234", True),
        ("DE", "+442079460958", "02079460958", False),
        ("GB", "+442079460958", "+492079460958", False),
        ("DE", "4930", "+4930", False),
        ("GB", "201", "0201", False),
        ("GB", "201", "201", True),
        ("GB", "desk_1", "desk_1", True),
    ],
)
def test_the_country_decides_and_extensions_stay_as_they_are(open_site, country, stored, caller_id, same):
    service = open_site(f'country = "{country}"\n{BY_CALLER_ID}')
    enrolled(service, "ada", phone=stored)
    assert identified(service, caller_id) is same


def test_a_phone_that_two_users_have_in_two_spellings_names_neither(open_site):
    service = open_site(BY_CALLER_ID)
    enrolled(service, "ada", phone="+442079460958"), enrolled(service, "bob", phone="02079460958")
    assert not identified(service, "+442079460958")


def caller_ids(service):
    return [entry.caller_id for entry in reversed(service.log.search())]


def test_erasing_finds_their_phone_in_any_spelling(service):
    ada, bob = enrolled(service, "ada", phone="+49 30 901820"), enrolled(service, "bob")
    for claim, caller_id in (
        ("", "+49 30 901 820"),
        (bob, "030901820"),
        ("999999", "004930901820"),
        (bob, "030901821"),
    ):
        verify(service, "ada", claim, origin=Origin(caller_id))
    service.people.erase(ada)
    assert caller_ids(service) == ["", "", "", "030901821"]


@pytest.mark.parametrize(("bobs_phone", "unclaimed"), [("030 901820", "+4930901820"), (None, "")])
def test_erasing_leaves_the_calls_of_others_who_use_the_phone(service, bobs_phone, unclaimed):
    ada, bob = enrolled(service, "ada", phone="+4930901820"), enrolled(service, "bob", phone=bobs_phone)
    for voice, claim in (("ada", ada), ("bob", bob), ("eve", bob), ("eve", "")):
        verify(service, voice, claim, origin=Origin("+4930901820"))
    service.people.erase(ada)
    assert caller_ids(service) == ["", "+4930901820", "+4930901820", unclaimed]
