import itertools
import json
import stat
import zipfile

import numpy as np
import pytest
from sqlalchemy import select, update

from ivr.access import housekeeping
from ivr.access.records import Records
from ivr.audio.files import decode_audio, to_pcm
from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.store.keys import read_keys
from ivr.store.maintenance.rotation import add_key, rotate_key, sealed_columns
from ivr.store.queries.facts import take_turn
from ivr.store.queries.users import Concern
from ivr.store.tables import (
    Attempt,
    Base,
    EnrolmentCode,
    HeardAnswer,
    KeptAnswer,
    StoredReference,
    User,
    Voice,
    VoiceModel,
)
from ivr.store.vault import DamagedValue
from tests.access.callers import PIN, enrol, enrolled, rows, verify
from tests.access.sites import sqlite_only

KEEPING = "[privacy]\nkeep_audio_days = 7\n"


def sealed_values(service):
    with service.database.reading() as session:
        return [value for column in sealed_columns() for value in session.scalars(select(column)) if value]


def everything_stored(service):
    with service.database.reading() as session:
        values = [
            value for table in Base.metadata.sorted_tables for row in session.execute(select(table)) for value in row
        ]
    return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for value in values)


def test_no_audio_model_fingerprint_pin_or_code_is_stored_in_the_clear(open_site, caplog):
    service = open_site(KEEPING + "[access_points.default]\npin = true")
    ada, pin = service.people.add("Ada").number, "90817263"
    take = enrol(service, "ada", ada, new_pin=[pin], repeat_pin=[pin]).said[2]
    code = service.people.issue_code(ada).digits
    answer = verify(service, "ada", ada, pin=[pin]).said[1]
    heard = service.engines.of(service.vocabulary("digits")).hear(answer, ())
    stored = everything_stored(service) + caplog.text.encode()
    for secret in (
        to_pcm(take)[:32],
        to_pcm(answer)[:32],
        heard.fingerprint.to_bytes()[-32:],
        b'["english"',
        b"$argon2",
        pin.encode(),
        code.encode(),
    ):
        assert secret not in stored
    with service.database.reading() as session:
        user = session.scalar(select(User))
        assert service.vault.open(User.pin, user.id, user.pin).startswith(b"$argon2id$")


def test_a_sealed_value_opens_only_whole_and_in_its_own_place(service):
    with service.database.writing() as session:
        sealed = service.vault.seal(session, StoredReference.audio, 1, b"voice")
    assert service.vault.open(StoredReference.audio, 1, sealed) == b"voice"
    flipped = sealed[:-1] + bytes([sealed[-1] ^ 1])
    wrong = [(StoredReference.audio, 2, sealed), (KeptAnswer.audio, 1, sealed), (StoredReference.audio, 1, flipped)]
    for attempt in wrong + [(StoredReference.audio, 1, sealed[:length]) for length in range(len(sealed))]:
        with pytest.raises(DamagedValue):
            service.vault.open(*attempt)


def test_a_voice_moved_to_another_user_in_the_database_lets_nobody_in(service):
    ada, eve = service.people.get(service.people.add("Ada").number), service.people.get(enrolled(service, "eve"))
    with service.database.writing() as session:
        for table in (Voice, VoiceModel, StoredReference):
            session.execute(update(table).filter_by(user_id=eve.id).values(user_id=ada.id))
    assert verify(service, "eve", ada.number).outcome.result == "error"


@sqlite_only
def test_a_new_data_folder_is_private(tmp_path, empty_site):
    with Records.open(tmp_path / "new", create=True) as site:
        site.people.add("Ada")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (site.data, *site.data.iterdir())}
    assert modes.pop("new") == 0o700
    assert set(modes.values()) == {0o600}
    assert {"voicelatch.db", "voicelatch.db-wal", "voicelatch.key", "voicelatch.toml"} <= modes.keys()


class TestRotation:
    def test_leaves_nothing_under_the_old_key_while_another_node_runs(self, open_site):
        one, other = open_site(KEEPING), open_site(KEEPING)
        ada = enrolled(one, "ada")
        one.people.set_pin(ada, PIN)
        verify(other, "ada", ada)
        code, before = one.people.issue_code(ada).digits, sealed_values(one)
        (old,) = read_keys(one.vault.key_file)

        count, (retired,) = rotate_key(one.database, one.vault)

        assert count == len(before)
        assert verify(other, "ada", ada).outcome.result == "accepted"
        assert enrol(open_site(), "ada", enrolled(other, "bob"), code=[code]).outcome.user.number == ada
        (new,) = read_keys(one.vault.key_file)
        assert list(read_keys(retired)) == [old] != [new]
        assert {value[1:9] for value in sealed_values(one)} == {new}

    def test_that_is_interrupted_loses_nothing_and_is_finished_by_the_next(self, open_site, monkeypatch):
        service = open_site()
        ada, planned = enrolled(service, "ada"), add_key(service.database, service.vault)
        seal, calls = service.vault.seal, itertools.count()

        def seal_until_interrupted(*what):
            if next(calls) == 5:
                raise KeyboardInterrupt
            return seal(*what)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(service.vault, "seal", seal_until_interrupted)
            rotate_key(service.database, service.vault)
        assert len({value[1:9] for value in sealed_values(service)}) == 2
        assert verify(open_site(), "ada", ada).outcome.result == "accepted"
        rotate_key(service.database, service.vault)
        assert {value[1:9].hex() for value in sealed_values(service)} == {planned}


def test_answers_are_kept_only_if_the_site_asks_only_the_owners_and_only_for_a_time(open_site, time):
    plain, keeping = open_site(), open_site(KEEPING)
    ada = keeping.people.add("Ada").number
    assert enrol(keeping, "ada", ada).on("consent")[0].keeps_audio
    verify(plain, "ada", ada)
    verify(keeping, "eve", ada)
    assert rows(plain, KeptAnswer) == 0
    verify(keeping, "ada", ada)
    for days, count in ((6, 1), (1, 0)):
        time.advance(days=days)
        keeping.keep_house()
        assert rows(keeping, KeptAnswer) == count


def test_an_export_holds_the_users_own_data_and_is_logged(service, tmp_path):
    ada, _ = enrolled(service, "ada", external_id="S-1"), enrolled(service, "bob")
    answer = verify(service, "ada", ada).said[-1]
    assert service.recordings.export(service.people.get(ada), tmp_path / "ada.zip", actor="test") == 10 + 3 + 1
    with zipfile.ZipFile(tmp_path / "ada.zip") as archive:
        text = archive.read("person.json")
        facts = json.loads(text)
        assert np.array_equal(decode_audio(archive.read(facts["recordings"][-1]["file"]), "last.wav"), answer)
    assert (facts["person"]["external_id"], facts["calls"][0]["result"], b"bob" in text) == ("S-1", "accepted", False)
    assert service.audit.search()[0].action == "export"


def test_listening_is_logged_and_limited_to_that_users_references(service):
    ada, bob = (service.people.get(enrolled(service, name)).id for name in ("ada", "bob"))
    reference = service.recordings.references(ada)[0].id
    assert service.recordings.listen(ada, reference, actor="test").startswith(b"RIFF")
    assert (service.audit.search()[0].action, service.audit.search()[0].user.name) == ("listen", "ada")
    with pytest.raises(InputError):
        service.recordings.listen(bob, reference, actor="test")


def test_erasure_leaves_no_trace(open_site):
    service = open_site(KEEPING)
    for index in range(40):
        service.people.add(f"Neighbour {index}", external_id=f"N-{index}")
    bob = enrolled(service, "bob")
    others = set(sealed_values(service))
    ada = enrolled(
        service,
        "Zenobia Quux",
        number="918273",
        external_id="STAFF-7741",
        phone="5550199",
        groups=["zgroup"],
        admin=True,
    )
    service.people.set_pin(ada, PIN)
    service.people.issue_code(ada)
    service.people.update(ada, name="Zenobia Renamed")
    service.audit.note(f"user:{ada}", "enrol")
    home = Origin("5550199", "PJSIP/zenobia-00000001")
    for voice in ("Zenobia Quux", "eve"):
        verify(service, voice, ada, origin=home)
    service.challenges.issue(ada)
    traces = [value[-24:] for value in set(sealed_values(service)) - others]
    traces += [b"enobia", b"918273", b"STAFF-7741", b"5550199", b"zgroup"]

    service.people.erase(ada)

    stored = everything_stored(service) + b"".join(path.read_bytes() for path in service.data.glob("voicelatch.db*"))
    assert [trace for trace in traces if trace in stored] == []
    assert [(entry.user, entry.answers) for entry in service.log.search()] == [(None, ())] * 3
    assert rows(service, EnrolmentCode) == rows(service, HeardAnswer) == 0
    assert verify(service, "bob", bob).outcome.result == "accepted"


class TestExpiry:
    def test_an_idle_user_gets_the_full_notice_and_a_call_cancels_it(self, service, time):
        ada, bob = enrolled(service, "ada"), enrolled(service, "bob")
        time.advance(days=5000)
        service.keep_house()
        assert (service.notice().users, service.people.count("", Concern.EXPIRING)) == (2, 2)
        time.advance(days=29)
        service.keep_house()
        verify(service, "ada", ada)
        verify(service, "eve", bob)
        time.advance(days=1)
        service.keep_house()
        assert [(person.number, person.expires_at) for person in service.people.search()] == [(ada, None)]
        assert (service.audit.search()[0].actor, service.audit.search()[0].action) == ("housekeeping", "erase")

    def test_old_log_rows_go_and_a_shorter_setting_waits_out_the_notice(self, open_site, time):
        service = open_site()
        service.keep_house()
        for days in (200, 150, 20):
            verify(service, "eve", "111111")
            time.advance(days=days)
        assert service.notice().log_rows == 1
        service.keep_house()
        assert rows(service, Attempt) == 2
        hasty = open_site("[privacy]\nkeep_log_days = 1")
        for days, count in ((1, 2), (29, 2), (1, 0)):
            time.advance(days=days)
            hasty.keep_house()
            assert rows(service, Attempt) == count

    def test_a_trial_user_goes_after_an_idle_day(self, service, time):
        enrolled(service, "tim", trial=True), enrolled(service, "ada")
        time.advance(hours=25)
        service.keep_house()
        assert [person.name for person in service.people.search()] == ["ada"]

    def test_a_job_is_done_by_one_node_in_each_period(self, open_site, time):
        nodes = [open_site(), open_site()]
        for _ in range(2):
            assert [take_turn(node.database, "job", housekeeping.EVERY) for node in nodes] == [True, False]
            time.advance(hours=1)
