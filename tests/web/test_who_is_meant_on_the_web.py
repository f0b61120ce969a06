"""The console and the API say what is true of the right person, and change only what was meant."""

import csv
import html
import io
import re

import pytest

from ivr.outcomes import Origin
from tests.access.callers import enrolled, verify
from tests.access.sites import sqlite_only

pytestmark = sqlite_only


def details_form(page):
    """What a browser would send."""
    form = page.text.split("<h2>Details</h2>")[1].split("</form>")[0]
    texts = re.findall(r'name="(\w+)" value="([^"]*)"', form)
    ticks = re.findall(r'name="(\w+)" checked', form)
    return {name: html.unescape(value) for name, value in texts} | dict.fromkeys(ticks, "on")


def test_a_page_left_open_saves_only_what_was_edited_on_it(console):
    number = console.service.people.add('Ada "<&>', groups=["lab", "staff"], admin=True).number
    admin, page = console.browser(), f"/people/{number}"
    one, other = (details_form(admin.get(f"{page}/edit")) for _ in range(2))
    del one["admin"]
    admin.post(page, data=one | {"groups": "staff"})
    refused = admin.post(page, data=other | {"phone": "?"})
    admin.post(page, data=details_form(refused) | {"phone": "201"})
    admin.post(page, data=other | {"external_id": "S-1"})
    ada = console.service.people.get(number)
    assert (ada.name, ada.groups, ada.admin, ada.phone, ada.external_id) == (
        'Ada "<&>',
        ("staff",),
        False,
        "201",
        "S-1",
    )


def test_two_edits_of_one_field_are_shown_as_a_conflict(console):
    people = console.service.people
    number = people.add("Ada", groups=["lab", "staff"]).number
    admin, page = console.browser(), f"/people/{number}"
    stale = details_form(admin.get(f"{page}/edit"))
    people.update(number, groups=["staff"])
    refused = admin.post(page, data=stale | {"groups": "lab, staff, night", "phone": "201"})
    assert (refused.status_code, "groups: staff" in refused.text, people.get(number).phone) == (409, True, None)
    admin.post(page, data=details_form(refused))
    assert (people.get(number).groups, people.get(number).phone) == (("lab", "night", "staff"), "201")


def test_a_path_and_a_search_can_say_which_user(console):
    service, api = console.service, console.api()
    ada, bob = enrolled(service, "ada", number="482913"), enrolled(service, "bob", external_id="482913")
    verify(service, "ada", ada), verify(service, "bob", bob)
    admin = console.browser()
    theirs = re.search(r'href="([^"]+)">All their calls', admin.get(f"/people/{ada}").text)[1]
    assert re.findall(r'href="/log/(\d+)"', admin.get(theirs).text) == ["1"]
    assert api.patch("/users/external-id:482913", json={"external_id": "7"}).json()["number"] == bob
    assert api.delete("/users/external-id:7").status_code == 204
    assert api.get("/users/482913").json()["name"] == "ada"


@pytest.mark.parametrize("unenrolled", [False, True])
def test_answers_to_a_claim_with_no_voice_are_not_judged(console, unenrolled):
    enrolled(console.service, "ada")
    verify(console.service, "ada", console.service.people.add("Bob").number if unenrolled else "099999")
    page = console.browser().get("/log/1").text
    assert ("Not judged" in page, "badge good" in page) == (True, False)
    assert [answer["verdict"] for answer in console.api().get("/log/1").json()["answers"]] == ["not_judged"]


def test_the_logs_csv_has_a_call_in_progress_as_that(console):
    call = console.service.verification("default", Origin("201"))
    call.start()
    [row] = csv.DictReader(io.StringIO(console.browser().get("/log.csv").text))
    call.close()
    assert (row["result"], row["reason"]) == ("in progress", "")


@pytest.mark.parametrize("separator", ",;")
def test_a_name_in_the_logs_csv_is_no_formula_whatever_the_separator(console, separator):
    verify(console.service, "ada", console.service.people.add("x;=1+1;y").number)
    cells = [
        cell
        for row in csv.reader(io.StringIO(console.browser().get("/log.csv").text), delimiter=separator)
        for cell in row
    ]
    assert [cell.startswith("=") for cell in cells if "1+1" in cell] == [False]
