"""Users' enrolments, the models that are derived from them, and the site's adapted worlds."""

from collections.abc import Sequence

from sqlalchemy import Select, bindparam, delete, distinct, func, insert, select
from sqlalchemy.orm import Session

from ivr import clock
from ivr.scoring.checks.health import Health
from ivr.store.queries.facts import locked_fact
from ivr.store.tables import ID_WORD, PublishedVectors, SiteWorld, StoredReference, User, Voice, VoiceModel
from ivr.store.vault import Vault

ID_WORDS_FACT = "id words"

# Every call runs these, and building a statement takes longer than running it.
_REAL_VOICES = select(Voice).join(User).where(~User.trial)
_VOICE_OF = select(Voice).filter_by(user_id=bindparam("user"), vocabulary=bindparam("vocabulary"))
_LONGEST_ENROLLED = (
    _REAL_VOICES.with_only_columns(Voice.id)
    .where(Voice.vocabulary == bindparam("vocabulary"), Voice.stamp == bindparam("stamp"))
    .order_by(Voice.id)
    .limit(bindparam("most"))
)
_MODEL = select(VoiceModel.model).join(Voice).where(Voice.id == bindparam("voice"), Voice.stamp == bindparam("stamp"))
_ADAPTED_WORLDS = select(SiteWorld.id).filter_by(vocabulary=bindparam("vocabulary")).order_by(SiteWorld.id)


def voice_of(session: Session, user_id: int, vocabulary: str) -> Voice | None:
    return session.scalar(_VOICE_OF, {"user": user_id, "vocabulary": vocabulary})


def vocabularies_of(session: Session, user_id: int | None = None) -> Sequence[str]:
    """Those in which a user has enrolled, or anybody has."""
    query = select(Voice.vocabulary).distinct()
    return session.scalars(query if user_id is None else query.filter_by(user_id=user_id)).all()


def some_user(session: Session, choice: int) -> User | None:
    """The same choice gives the same one for as long as it can, since user numbers are drawn at random and stay."""
    real, start = select(User).where(~User.trial).order_by(User.number).limit(1), str(100_000 + choice % 900_000)
    return session.scalar(real.where(User.number >= start)) or session.scalar(real)


def voice_by_id(session: Session, voice_id: int, *, for_update: bool = False) -> Voice | None:
    return session.get(Voice, voice_id, with_for_update=for_update, populate_existing=True)


def _of_real_users(vocabulary: str) -> Select[Voice]:
    return _REAL_VOICES.where(Voice.vocabulary == vocabulary)


def longest_enrolled(session: Session, vocabulary: str, stamp: str, most: int) -> Sequence[int]:
    return session.scalars(_LONGEST_ENROLLED, {"vocabulary": vocabulary, "stamp": stamp, "most": most}).all()


def most_revised(session: Session, vocabulary: str, most: int) -> Sequence[Voice]:
    return session.scalars(_of_real_users(vocabulary).order_by(Voice.version.desc(), Voice.id).limit(most)).all()


def heard_in_several_calls(session: Session, vocabulary: str, most: int) -> Sequence[Voice]:
    """A random sample."""
    calls = func.count(distinct(StoredReference.call))
    several = select(StoredReference.voice_id).group_by(StoredReference.voice_id).having(calls > 1)
    query = _of_real_users(vocabulary).where(Voice.id.in_(several))
    return session.scalars(query.order_by(func.random()).limit(most)).all()


def stale_voices(session: Session, vocabulary: str, stamp: str) -> Sequence[Voice]:
    query = select(Voice).where(Voice.vocabulary == vocabulary, (Voice.stamp != stamp) | Voice.model_behind)
    return session.scalars(query.order_by(Voice.id)).all()


def read_model(session: Session, vault: Vault, voice: Voice, stamp: str) -> bytes | None:
    """None unless it has that stamp: another release may have stored it in another form."""
    sealed = session.scalar(_MODEL, {"voice": voice.id, "stamp": stamp})
    return None if sealed is None else vault.open(VoiceModel.model, voice.user_id, sealed)


def write_model(session: Session, vault: Vault, voice: Voice, stamp: str, model: bytes) -> None:
    voice.stamp, voice.model_behind = stamp, False
    sealed = vault.seal(session, VoiceModel.model, voice.user_id, model)
    session.execute(delete(VoiceModel).filter_by(voice_id=voice.id))
    session.execute(insert(VoiceModel).values(voice_id=voice.id, user_id=voice.user_id, model=sealed))


def replace_voice(session: Session, user_id: int, vocabulary: str) -> Voice:
    session.execute(delete(Voice).filter_by(user_id=user_id, vocabulary=vocabulary))
    voice = Voice(user_id=user_id, vocabulary=vocabulary, stamp="", enrolled_at=clock.now())
    session.add(voice)
    session.flush()
    return voice


def write_health(voice: Voice, health: Health) -> None:
    voice.health, voice.failing = health.stored(), bool(health.failing)


def id_words_changed(session: Session) -> None:
    """Tells every node that its index is out of date."""
    revision = locked_fact(session, ID_WORDS_FACT, "0")
    revision.value = str(int(revision.value) + 1)


def id_word_owners(session: Session) -> dict[int, int]:
    """By voice."""
    return dict(session.execute(select(Voice.id, Voice.user_id).filter_by(vocabulary=ID_WORD)).all())


def sealed_id_words(session: Session, stamp: str, first_voice: int) -> dict[int, bytes]:
    wanted = (Voice.vocabulary == ID_WORD) & (Voice.stamp == stamp) & (Voice.id >= first_voice)
    return dict(session.execute(select(Voice.id, VoiceModel.model).join(VoiceModel).where(wanted)).all())


def adapted_worlds(session: Session, vocabulary: str) -> Sequence[int]:
    """Oldest first."""
    return session.scalars(_ADAPTED_WORLDS, {"vocabulary": vocabulary}).all()


def read_world(session: Session, vault: Vault, world: int) -> bytes:
    row = session.get_one(SiteWorld, world)
    return vault.open(SiteWorld.archive, row.vocabulary, row.archive)


def delete_world(session: Session, world: int) -> None:
    session.execute(delete(SiteWorld).filter_by(id=world))


def unprepared_voices(session: Session, vocabulary: str, model: str, most: int) -> Sequence[Voice]:
    """Those without a published model's current vectors. The longest-enrolled first: they are the cohort."""
    current = select(PublishedVectors.voice_id).where(
        PublishedVectors.model == model, PublishedVectors.version == Voice.version
    )
    query = _of_real_users(vocabulary)
    return session.scalars(
        query.where(~current.where(PublishedVectors.voice_id == Voice.id).exists()).order_by(Voice.id).limit(most)
    ).all()


def prepared_versions(session: Session, vocabulary: str, model: str, most: int) -> dict[int, int]:
    """By voice, of the longest-enrolled."""
    query = select(PublishedVectors.voice_id, PublishedVectors.version).filter_by(model=model).join(Voice)
    return dict(session.execute(query.where(Voice.vocabulary == vocabulary).order_by(Voice.id).limit(most)).all())


def read_vectors(session: Session, vault: Vault, voice_id: int, model: str) -> bytes | None:
    row = session.scalar(select(PublishedVectors).filter_by(voice_id=voice_id, model=model))
    return vault.open(PublishedVectors.vectors, row.user_id, row.vectors) if row else None


def write_vectors(session: Session, vault: Vault, voice: Voice, model: str, vectors: bytes) -> None:
    """Nothing is written for a voice that has been erased or replaced meanwhile."""
    if session.scalar(select(Voice.id).filter_by(id=voice.id).with_for_update()):
        sealed = vault.seal(session, PublishedVectors.vectors, voice.user_id, vectors)
        facts = {"voice_id": voice.id, "user_id": voice.user_id, "version": voice.version}
        session.merge(PublishedVectors(**facts, model=model, vectors=sealed))
