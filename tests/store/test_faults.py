"""Whatever fails, and whenever: nobody gets in unlogged, and an enrolment is whole or absent."""

import itertools
import random
import sqlite3
import threading

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, text

from benchmarks.resetting import reset_limits
from ivr.access.records import Records
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.outcomes import Result
from ivr.store.keys import new_key, write_keys
from ivr.store.tables import Attempt, Base, EnrolmentCode, StoredReference, Voice, VoiceModel
from tests.access import fakes
from tests.access.callers import PIN, Caller, enrol, enrolled, rows, verify
from tests.access.sites import postgres_only, sqlite_only

EVERY_STEP = '[access_points.default]\nidentify = "id_word"\npin = true\n'


class FailingDatabase:
    """Fails the chosen statement or commit of the call; with `stays_away`, all after it too, on any thread."""

    def __init__(self, service):
        self._error, self._first, self._stays_away, self.seen = (
            service.database.engine.dialect.loaded_dbapi.OperationalError,
            None,
            False,
            0,
        )
        for moment in ("before_cursor_execute", "commit"):
            event.listen(service.database.engine, moment, self._maybe_fail)

    def fail_at(self, first, stays_away=False):
        self._first, self._stays_away, self.seen = first, stays_away, 0

    def _maybe_fail(self, *_):
        own = threading.current_thread() is threading.main_thread()
        self.seen += own
        if self._first and ((own and self.seen == self._first) or (self._stays_away and self.seen >= self._first)):
            raise self._error("the disk is full")


def enrolment_state(service, number):
    person = service.people.get(number)
    counts = [
        rows(service, table, table.user_id == person.id)
        for table in (Voice, VoiceModel, StoredReference, EnrolmentCode)
    ]
    return (*counts, person.has_pin, person.consent_at is not None)


ABSENT, WHOLE = (0, 0, 0, 1, False, False), (2, 2, 13, 0, True, True)


def test_a_fault_at_any_statement_of_an_enrolment_leaves_it_whole_or_absent(open_site):
    service = open_site(EVERY_STEP)
    database, number = FailingDatabase(service), service.people.add("Ada").number
    code, rng = service.people.issue_code(number).digits, random.Random(1)
    for statement in itertools.count(1):
        database.fail_at(statement, stays_away=rng.random() < 0.5)
        result = Caller("ada").talk(service.enrolment(code=code)).outcome.result
        service.drain()
        database.fail_at(None)
        assert (result, enrolment_state(service, number)) in (("error", ABSENT), ("enrolled", WHOLE))
        if result == "enrolled":
            break
    assert statement > 30


@pytest.mark.parametrize("voice", ["ada", "eve"])
def test_a_fault_at_any_statement_of_a_verification_lets_nobody_in(open_site, voice):
    service = open_site(EVERY_STEP + "[scoring]\nadaptation = false")
    ada, database, rng = enrolled(service, "ada"), FailingDatabase(service), random.Random(2)
    service.people.set_pin(ada, PIN)
    service.warm_up()
    for statement in itertools.count(1):
        reset_limits(service)
        database.fail_at(statement, stays_away=rng.random() < 0.5)
        caller = verify(service, voice, id_word=[fakes.say("ada", ("ada",))])
        reached = database.seen >= statement
        database.fail_at(None)
        accepted = voice == "ada" and not reached
        assert (
            (caller.outcome.result == "accepted")
            == accepted
            == bool(rows(service, Attempt, Attempt.result == "accepted"))
        )
        assert accepted or not caller.on("challenge") or service.people.get(ada).failures == 1
        if not reached:
            break
    assert statement > 20


@pytest.mark.parametrize("kind", ["enrolment", "verification", "administration"])
def test_a_hang_up_at_every_step_is_logged_and_changes_nothing(open_site, kind):
    service = open_site(EVERY_STEP)
    boss, ada = enrolled(service, "boss", admin=True), service.people.add("Ada").number
    service.people.set_pin(boss, PIN)
    code = service.people.issue_code(ada).digits
    for step in itertools.count():
        reset_limits(service)
        replies = {"code": [code], "whom_to_enrol": [ada], "new_id_word": [fakes.say("ada", ("ada",))] * 3}
        caller = Caller("boss", boss, hang_up_at=step, **replies).talk(getattr(service, kind)())
        if len(caller.asked) <= step:
            break
        assert (caller.ended, service.log.search()[0].result) == ("hangup/hung_up", "hangup")
        assert enrolment_state(service, ada) == ABSENT
    assert step >= 3
    assert caller.outcome.result in ("enrolled", "accepted")
    assert rows(service, Attempt, Attempt.seconds.is_(None)) == 0


def test_a_call_whose_node_dies_stays_in_the_log_as_a_failure(service):
    ada, conversation = enrolled(service, "ada"), service.verification()
    conversation.start()
    conversation.reply(ada)
    (entry,) = service.log.search()
    assert (entry.result, entry.reason, entry.seconds, service.people.get(ada).failures) == (
        "error",
        "interrupted",
        None,
        1,
    )
    assert conversation.close(Result.ACCEPTED).result == "error"


def test_a_fault_in_scoring_is_an_error(service, monkeypatch):
    ada = enrolled(service, "ada")
    monkeypatch.setattr(fakes.Model, "compare", lambda *_: 1 / 0)
    assert verify(service, "ada", ada).ended == "error/fault"


@sqlite_only
def test_a_full_database_refuses_an_enrolment_and_takes_it_once_there_is_room(service):
    number, engine = service.people.add("Ada").number, service.database.engine

    def allow_little_growth(connection: sqlite3.Connection, *_):
        connection.execute(f"PRAGMA max_page_count={pages + 3}")

    with service.database.reading() as session:
        pages = session.scalar(text("PRAGMA page_count"))
    event.listen(engine, "checkout", allow_little_growth)
    assert enrol(service, "ada", number).ended == "error/database"
    assert enrolment_state(service, number) == ABSENT
    event.remove(engine, "checkout", allow_little_growth)
    engine.dispose()
    assert enrol(service, "ada", number).ended == "enrolled/new_voice"


@postgres_only
def test_calls_fail_while_postgres_is_away_and_succeed_when_it_is_back(service, postgres):
    ada = enrolled(service, "ada")

    def stop_the_server(ask):
        postgres.stop()
        return fakes.say("ada", ask.phrase.words)

    try:
        assert verify(service, "ada", ada, challenge=[stop_the_server]).ended == "error/database"
        assert verify(service, "ada", ada).ended == "error/database"
        with pytest.raises(InputError, match=r"The database postgresql://.* cannot be used"):
            service.check_database()
        service.keep_house()
    finally:
        postgres.start()
    assert verify(service, "ada", ada).ended == "accepted/voice"


class TestStartUp:
    def test_the_migrations_make_the_schema_that_the_tables_describe(self, service):
        with service.database.reading() as session:
            assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (lambda path: write_keys(path, [new_key()]), "the wrong key for this database"),
            (lambda path: path.write_bytes(b"\xff\xfe rubbish"), "holds no Voicelatch key"),
            (lambda path: path.unlink(), "key file .* cannot be read"),
        ],
    )
    def test_stops_for_a_wrong_key(self, service, spoil, message):
        spoil(service.vault.key_file)
        with pytest.raises(InputError, match=message):
            Records.open(service.data, create=True)

    def test_stops_for_a_newer_schema(self, service):
        with service.database.writing() as session:
            session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(InputError, match="schema 9999, from a newer release"):
            Records.open(service.data)

    @sqlite_only
    def test_stops_for_a_damaged_or_missing_database(self, service):
        service.close()
        service.database.file.write_bytes(b"rubbish" * 1000)
        with pytest.raises(InputError, match="file is not a database"):
            Records.open(service.data, create=True)
        service.database.file.unlink()
        assert verify(service, "ada", "111111").ended == "error/database"
        with pytest.raises(InputError, match="is missing, though its key is here"):
            Records.open(service.data, create=True)

    def test_stops_for_a_damaged_model(self, tmp_path):
        (tmp_path / "worlds/english").mkdir(parents=True)
        (tmp_path / "worlds/english/world.json").write_text("{")
        with pytest.raises(InputError, match="worlds/english"):
            Service.open(tmp_path, create=True)


@sqlite_only
def test_the_journal_shrinks_after_a_large_transaction(service):
    journal = service.database.file.with_name(f"{service.database.file.name}-wal")
    with service.database.writing() as session:
        session.execute(text("CREATE TABLE large AS SELECT zeroblob(40000000)"))
    largest = journal.stat().st_size
    service.people.add("Ada")
    assert journal.stat().st_size <= 2**25 < largest
