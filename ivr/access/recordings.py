"""The audio that a site holds, for those who may hear or export it. Each such use is written to the audit log."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import select

from ivr.access.audit import Audit
from ivr.access.log import Log
from ivr.access.people import Person
from ivr.audio import Samples
from ivr.audio.files import encode_wav, from_pcm
from ivr.errors import InputError
from ivr.store.files import private_file, private_folder
from ivr.store.folder import Store
from ivr.store.tables import ID_WORD, KeptAnswer, StoredReference, User, Voice

_EXPORT_FORMAT = 1


@dataclass(frozen=True)
class ReferenceFacts:
    id: int
    vocabulary: str
    words: str
    call: str
    source: str
    recorded_at: datetime


@dataclass(frozen=True, eq=False)
class Recording:
    number: str
    vocabulary: str
    words: str
    call: str
    recorded_at: datetime
    samples: Samples


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=lambda moment: moment.isoformat(timespec="seconds"))


class Recordings:
    def __init__(self, store: Store) -> None:
        self._database, self._vault = store.database, store.vault
        self._audit, self._log = Audit(store), Log(store)

    def references(self, user_id: int) -> list[ReferenceFacts]:
        """Oldest first. Nothing is decrypted."""
        row = StoredReference
        query = select(row.id, Voice.vocabulary, row.words, row.call, row.source, row.recorded_at).join(Voice)
        with self._database.reading() as session:
            return [
                ReferenceFacts(*facts)
                for facts in session.execute(query.where(row.user_id == user_id).order_by(row.id))
            ]

    def listen(self, user_id: int, reference: int, *, actor: str) -> bytes:
        """A WAV file."""
        with self._database.reading() as session:
            sealed = session.scalar(select(StoredReference.audio).filter_by(id=reference, user_id=user_id))
        if sealed is None:
            raise InputError("That user has no such reference.")
        self._audit.note(actor, "listen", user_id, f"reference {reference}")
        return encode_wav(from_pcm(self._vault.open(StoredReference.audio, user_id, sealed)))

    def of_user(self, user_id: int) -> list[Recording]:
        """Their references, then the answers that the site has kept, less those that became references."""
        found: dict[tuple[str, bytes], Recording] = {}
        with self._database.reading() as session:
            number = session.scalar(select(User.number).filter_by(id=user_id)) or ""
            references = select(StoredReference, Voice.vocabulary).join(Voice).where(Voice.user_id == user_id)
            kept = select(KeptAnswer, KeptAnswer.vocabulary).filter_by(user_id=user_id)
            for table, query in ((StoredReference, references), (KeptAnswer, kept)):
                for row, vocabulary in session.execute(query.order_by(table.id)):
                    pcm = self._vault.open(table.audio, user_id, row.audio)
                    recording = Recording(number, vocabulary, row.words, row.call, row.recorded_at, from_pcm(pcm))
                    found.setdefault((row.call, pcm), recording)
        return list(found.values())

    def corpus(self, vocabulary: str | None, folder: Path, *, actor: str) -> Iterator[Recording]:
        """Every real user's recordings but their ID words, which are often names. `folder` is made for them."""
        with self._database.reading() as session:
            users = session.scalars(select(User.id).where(~User.trial).order_by(User.id)).all()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already. Name a new folder.")
        private_folder(folder)
        self._audit.note(actor, "export corpus", detail=vocabulary or "")
        every = (recording for user in users for recording in self.of_user(user))
        return (each for each in every if each.vocabulary != ID_WORD and vocabulary in (None, each.vocabulary))

    def export(self, person: Person, path: Path, *, actor: str) -> int:
        """All that is held about one person, as a ZIP file of JSON and WAV files. Returns how many recordings."""
        recordings = {f"recordings/{index:04}.wav": each for index, each in enumerate(self.of_user(person.id), 1)}
        self._audit.note(actor, "export", person.id)
        facts = {
            "format": _EXPORT_FORMAT,
            "person": asdict(person),
            "recordings": [
                {"file": name, "vocabulary": each.vocabulary, "words": each.words, "recorded_at": each.recorded_at}
                for name, each in recordings.items()
            ],
            "calls": [asdict(entry) for entry in self._log.search(user_id=person.id, limit=None)],
            "administration": [asdict(action) for action in self._audit.search(user_id=person.id, limit=None)],
        }
        with private_file(path, replace=False) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("person.json", as_json(facts))
            for name, recording in recordings.items():
                archive.writestr(name, encode_wav(recording.samples))
        return len(recordings)
