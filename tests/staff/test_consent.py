from ivr.access import housekeeping
from ivr.access.records import Records
from ivr.store.tables import HeardAnswer, KeptAnswer, StoredReference, Voice, VoiceModel
from tests.access.callers import enrol, enrolled, rows, verify
from tests.access.sites import sqlite_only
from tests.staff.test_imports import run


def test_withdrawing_deletes_the_voice_and_keeps_the_user(open_site):
    service = open_site("[privacy]\nkeep_audio_days = 7")
    number = enrolled(service, "ada", groups=["staff"])
    verify(service, "ada", number)
    tables = (Voice, VoiceModel, StoredReference, HeardAnswer, KeptAnswer)
    assert all(rows(service, table) for table in tables)
    service.people.withdraw(number)
    assert not any(rows(service, table) for table in tables)
    person, [call] = service.people.get(number), service.log.search()
    assert (person.status, person.groups, person.consent_at) == ("declined", ("staff",), None)
    assert (call.user.name, call.score, call.answers) == ("ada", None, ())
    assert verify(service, "ada", number).outcome.result != "accepted"


@sqlite_only
def test_a_refusal_shows_everywhere(console):
    service, admin, api = console.service, console.browser(), console.api()
    ada, bo, cy = (enrolled(service, name) for name in ("ada", "bo", "cy"))
    admin.submit(f"/people/{ada}/withdraw")
    api.delete(f"/users/{bo}/voice")
    run(service, "user", "withdraw", cy)
    assert api.get("/users", params={"only": "declined"}).json()["total"] == 3
    assert api.get("/users", params={"only": "not_enrolled"}).json()["total"] == 0
    assert run(service, "user", "list").output.count("declined") == 3
    assert all(">Declined</span>" in admin.get(page).text for page in ("/people", f"/people/{ada}", "/invitations"))


@sqlite_only
def test_a_restore_does_not_bring_a_withdrawn_voice_back(service, tmp_path):
    ada, bo = enrolled(service, "ada"), enrolled(service, "bo")
    service.people.withdraw(bo)
    enrol(service, "bo", bo)
    assert run(service, "backup", tmp_path / "site.zip").exit_code == 0
    service.people.withdraw(ada)
    service.close()
    (service.data / "voicelatch.db").rename(tmp_path / "lost.db")
    assert run(service, "restore", tmp_path / "site.zip", "--key", service.vault.key_file).exit_code == 0
    with Records.open(service.data) as restored:
        assert [bool(person.enrolments) for person in restored.people.search()] == [False, True]


def test_each_access_point_keeps_its_calls_for_its_own_time(open_site, time):
    points = "[access_points.door]\nkeep_log_days = 2\n[access_points.desk]\n[access_points.vault]\nkeep_log_days = 99"
    service = open_site(f"[privacy]\nkeep_log_days = 8\nnotice_days = 3\n{points}")
    number = enrolled(service, "ada")
    for point in service.settings.access_points:
        verify(service, "ada", number, point)
    assert service.notice().log_rows == 1
    left = []
    for _ in range(10):
        housekeeping.keep(service.store)
        left.append(len(service.log.search()))
        time.advance(days=1, minutes=1)
    assert left == [3] * 3 + [2] * 5 + [1] * 2
    assert service.log.search()[0].access_point == "vault"
