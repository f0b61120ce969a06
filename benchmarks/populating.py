"""Large sites from a few real voices: a few users enrol, and the rest get copies of their rows."""

from datetime import timedelta

from sqlalchemy import insert, select

from ivr import clock
from ivr.sandbox.site import enrol_without_a_call
from ivr.sandbox.voices import CallerVoice
from ivr.store.queries.voices import id_words_changed
from ivr.store.tables import ID_WORD, Attempt, StoredReference, Voice, VoiceModel
from ivr.vocabulary import TAKES_A_WORD

_LOG_BATCH = 20_000


def twin(voice, skipped=0):
    """The same takes, with only the first `skipped` of each word used."""
    fresh = CallerVoice(voice.name, voice.takes, voice.id_word)
    fresh.used.update(dict.fromkeys(voice.takes, skipped))
    return fresh


def after_enrolment(voice):
    return twin(voice, TAKES_A_WORD)


def populate(service, voices, count, *, with_a_voice=None):
    """Users with these voices in turn. All have an ID word; all have a voice too, or only the first `with_a_voice`."""
    users = service.people.add_all([{"name": f"User {n}", "external_id": f"S-{n}"} for n in range(count)])
    for user, voice in zip(users, voices, strict=False):
        enrol_without_a_call(service, user.number, twin(voice))
    _copy(service, "digits", users[len(voices) : with_a_voice], (VoiceModel, StoredReference))
    _copy(service, ID_WORD, users[len(voices) :], (VoiceModel,))
    return users


def _copy(service, vocabulary, users, tables):
    with service.database.writing() as session:
        originals = session.scalars(select(Voice).filter_by(vocabulary=vocabulary).order_by(Voice.id)).all()
        made = {"vocabulary": vocabulary, "stamp": originals[0].stamp, "enrolled_at": clock.now()}
        copies = [Voice(user_id=user.id, **made) for user in users]
        session.add_all(copies)
        session.flush()
        for table in (each.__table__ for each in tables):
            for first, original in enumerate(originals):
                rows = session.execute(select(table).filter_by(voice_id=original.id)).mappings().all()
                for copy in copies[first :: len(originals)]:
                    session.execute(
                        insert(table), [_given_to(copy, row, table, service.vault, session) for row in rows]
                    )
        id_words_changed(session)


def _given_to(voice, row, table, vault, session):
    resealed = {
        column.name: vault.seal(session, column, voice.user_id, vault.open(column, row["user_id"], row[column.name]))
        for column in table.columns
        if column.info
    }
    kept = {name: value for name, value in row.items() if name != "id"}
    return kept | resealed | {"voice_id": voice.id, "user_id": voice.user_id}


def fill_log(service, users, count):
    answers = [{"words": "four nine one", "verdict": "match", "score": 9.1, "flaw": None}]
    same = {"kind": "verification", "via": "call", "access_point": "default", "channel": "PJSIP/door-1", "seconds": 6.0}
    same |= {"result": "accepted", "reason": "voice", "answer_count": 1, "answers": answers}
    first, gap = clock.now() - timedelta(days=300), timedelta(days=300) / count
    for start in range(0, count, _LOG_BATCH):
        rows = [
            same | {"started_at": first + row * gap, "user_id": users[row % len(users)].id, "caller_id": str(row % 500)}
            for row in range(start, min(start + _LOG_BATCH, count))
        ]
        with service.database.writing() as session:
            session.execute(insert(Attempt.__table__), rows)
