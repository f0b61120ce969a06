import html
import json
import re
import zipfile

import pytest
from typer.testing import CliRunner

from ivr.access import housekeeping
from ivr.access.people.users import Conflict
from ivr.access.staff.imports import Imports, MassChange
from ivr.access.staff.lists import read_list
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.store.staff_tables import ImportedChange
from tests.access.callers import enrol, enrolled, rows, verify
from tests.access.sites import sqlite_only


def imported(service, table, **options):
    return Imports(service.store).apply(read_list(table.encode(), "staff"), "staff", actor="test", **options).plan


def everybody(service, *keys):
    return sorted(tuple(getattr(person, key) for key in ("name", *keys)) for person in service.people.search())


def run(service, *arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--data", str(service.data)])


@sqlite_only
@pytest.mark.parametrize(
    ("first", "second", "after"),
    [
        (
            "name,id,phone\nAda A,00123,0305550100",
            "name,id,phone\nAda A,123,305550100",
            [("Ada A", "00123", "0305550100")],
        ),
        ("name,id\nAda A,123", "name,id\nAda A,00123", [("Ada A", "00123", None)]),
        ("name,phone\nAda A,201", "name,phone\nAda A,202", [("Ada A", None, "202")]),
        ("name,phone\nAda A,201", "name,phone\nAda A,", [("Ada A", None, "201")]),
        ("name\nJo Müller", "name,id,phone\nMueller Jo,7,201", [("Mueller Jo", "7", "201")]),
        ("name,id\nAda A,1", "name,id\nAda B,1", [("Ada B", "1", None)]),
        ("name,mail\nAda A,a@example.org", "name,mail\nAda B,A@example.org", [("Ada B", None, None)]),
        ("name,id\nJo E,1", "name,id\nJo E,2", [("Jo E", "1", None), ("Jo E", "2", None)]),
        ("name,group\nJo E,sales", "name,group\nJo E,it\nJo E,sales", [("Jo E", None, None)] * 2),
        ("name\nJo E\nJo E", "name\nJo E", [("Jo E", None, None)]),
    ],
)
def test_a_second_list_finds_the_same_people(service, first, second, after):
    imported(service, first)
    imported(service, second)
    assert everybody(service, "external_id", "phone") == after
    assert imported(service, second).changes == []


@sqlite_only
@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("name,id\nNew One,5\nBo Other,1", "line 3: .*has another name"),
        ("name,id\nNew One,5\nNew Two,5", "line 3: .*also in line 2"),
        ("name,phone\nJo E,203", r"Is Jo E user \d+ or \d+"),
        ("name,mail\nAda A,other@example.org", r"Is Ada A user \d+"),
        ("name,id,user number\nAda A,1,100001", "cannot be changed"),
    ],
)
def test_doubt_about_who_is_meant_saves_nothing(service, second, cause):
    imported(service, "name,id,phone,mail,user number\nAda A,1,,a@example.org,100000\nJo E,,201,,\nJo E,,202,,")
    before = service.people.search()
    with pytest.raises(InputError, match=cause):
        imported(service, second)
    assert service.people.search() == before


def test_a_complete_list_suspends_leavers_and_resumes_only_those(service):
    ada, bob, eve = (enrolled(service, name) for name in ("ada", "bob", "eve"))
    service.people.add("trial", trial=True)
    service.people.update(eve, suspended=True)
    assert imported(service, "name\nada").changes == []
    assert imported(service, "name\nada", complete=True).counts == {"suspend": 1}
    assert [verify(service, *who).ended for who in (("ada", ada), ("bob", bob))] == [
        "accepted/voice",
        "denied/suspended",
    ]
    assert imported(service, "name\nbob").changes == []
    assert imported(service, "name\nada\nbob\neve", complete=True).counts == {"resume": 1}
    assert everybody(service, "suspended") == [("ada", False), ("bob", False), ("eve", True), ("trial", False)]


@sqlite_only
def test_a_mass_suspension_must_be_the_one_that_was_seen(service):
    imported(service, "name\n" + "\n".join(f"Person {letter}" for letter in "ABCDEFGH"))
    short = "name\nPerson A"
    with pytest.raises(MassChange, match="7 of 8") as held:
        imported(service, short, complete=True)
    service.people.add("Newcomer")
    with pytest.raises(Conflict):
        imported(service, short, complete=True, seen=held.value.plan.digest)
    assert service.people.count("", "suspended") == 0


def test_undoing_takes_back_the_import_and_nothing_since(service):
    imported(service, "name,id,phone,group\nAda A,1,201,a\nBo B,2,202,b\nCy C,3,203,c")
    before = everybody(service, "phone", "groups", "suspended", "left_at")
    imported(service, "name,id,phone,group\nAda Z,1,301,z\nBo B,2,302,b\nDi D,4,,\nEd E,5,,", complete=True)
    service.people.update("external-id:2", phone="999")
    enrol(service, "ed", service.people.find("5").number)
    told = Imports(service.store).undo(actor="test")
    assert told == "Removed 1 user and restored 2. Kept 2 who have enrolled, called or been changed since."
    expected = [before[0], ("Bo B", "999", ("b",), False, None), before[2], ("Ed E", None, (), False, None)]
    assert everybody(service, "phone", "groups", "suspended", "left_at") == expected
    assert service.people.count("ada a") == 1
    with pytest.raises(InputError, match="no such import"):
        Imports(service.store).undo(2, actor="test")
    assert imported(service, "name,id\nDi D,4").counts == {"add": 1}


@sqlite_only
def test_earlier_details_are_exported_erased_and_forgotten(service, time, tmp_path):
    imported(service, "name,id,phone,mail\nAda Early,007,201,\nBo B,,202,bo@example.org\nCy C,3,203,")
    imported(service, "name,id,phone\nAda Late,007,201\nCy C,3,204")
    service.recordings.export(service.people.find("007"), tmp_path / "ada.zip", actor="test")
    assert (
        json.loads(zipfile.ZipFile(tmp_path / "ada.zip").read("person.json"))["imports"][1]["before"]["name"]
        == "Ada Early"
    )
    for who in ("external-id:007", "name:Bo B"):
        service.people.erase(who)
    assert b"Early" not in b"".join(path.read_bytes() for path in service.data.glob("voicelatch.*"))
    again = imported(service, "name,id,phone,mail\nAda Other,7,,\nBo B,,999,bo@example.org")
    assert (again.changes, len(again.left_out)) == ([], 2)
    for _ in range(2):
        housekeeping.keep(service.store)
        time.advance(days=31)
    assert rows(service, ImportedChange) == 0


@sqlite_only
def test_the_commands(service, tmp_path):
    (file := tmp_path / "staff.csv").write_text("Name;Floor;Telefonn\nAda;2;201\n")
    assert 'Is the column "Telefonn" the phone' in str(run(service, "user", "import", file).exception)
    dry = run(service, "user", "import", file, "--column", "Telefonn=phone", "--dry-run").output
    assert all(part in dry for part in ('Not used: "Floor"', "phone 201", "Would add 1 user."))
    assert service.people.count() == 0
    added = run(service, "user", "import", file, "--column", "3=unused", "--json").stdout
    assert json.loads(added) == [{"number": service.people.find("Ada").number, "name": "Ada", "external_id": None}]
    assert "staff.csv  Added 1 user." in run(service, "user", "imports").output
    assert run(service, "user", "undo-import").output == "Removed 1 user and restored 0.\n"


@sqlite_only
def test_the_console_previews_corrects_imports_and_undoes(console):
    def fields(page):
        found = re.findall(r'name="(name|content|seen)" value="([^"]*)"', page.text)
        return {key: html.unescape(value) for key, value in found}

    admin, people = console.browser(), console.service.people
    table = "\ufeffStaff\r\n\r\nName;Office;Groups\r\n<b>Zoë;201;a, b\r\n;;\r\nBob;;\r\n"
    first = admin.submit("/people/import", {"file": ("staff.csv", table.encode())})
    assert "Would add 2 users." in first.text
    assert "<b>" not in first.text
    unseen = admin.submit("/people/import", **fields(first), column=["name", "phone", "groups"])
    assert (unseen.status_code, people.count()) == (409, 0)
    assert "Added 2 users." in admin.submit("/people/import", **fields(unseen), column=["name", "phone", "groups"]).text
    assert everybody(console.service, "phone", "groups") == [("<b>Zoë", "201", ("a", "b")), ("Bob", None, ())]
    assert [action.action for action in console.service.audit.search(text="import")] == ["import"]
    assert "Removed 2 users" in admin.submit("/people/import/1/undo").text
