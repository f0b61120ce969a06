"""The audio that a site holds, for those who may hear or export it. Each such use is written to the audit log."""

import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from ivr.access.people.users import Person
from ivr.audio.files import encode_wav
from ivr.errors import InputError
from ivr.store.files import private_file, private_folder
from ivr.store.folder import Store
from ivr.store.queries.audit import Audit
from ivr.store.queries.imports import changes_to
from ivr.store.queries.invitations import invitation_facts
from ivr.store.queries.log import Log
from ivr.store.queries.references import Recording, ReferenceFacts, recordings_of, reference_audio, reference_facts
from ivr.store.queries.users import real_users
from ivr.store.tables import ID_WORD
from ivr.text import as_json

_EXPORT_FORMAT = 1


class Recordings:
    def __init__(self, store: Store) -> None:
        self._database, self._vault = store.database, store.vault
        self._audit, self._log = Audit(store), Log(store)

    def references(self, user_id: int) -> list[ReferenceFacts]:
        """Oldest first. Nothing is decrypted."""
        with self._database.reading() as session:
            return reference_facts(session, user_id)

    def listen(self, user_id: int, reference: int, *, actor: str) -> bytes:
        """A WAV file."""
        with self._database.reading() as session:
            samples = reference_audio(session, self._vault, user_id, reference)
        if samples is None:
            raise InputError("That user has no such reference.")
        self._audit.note(actor, "listen", user_id, f"reference {reference}")
        return encode_wav(samples)

    def of_user(self, user_id: int) -> list[Recording]:
        with self._database.reading() as session:
            return recordings_of(session, self._vault, user_id)

    def corpus(self, vocabulary: str | None, folder: Path, *, actor: str) -> Iterator[Recording]:
        """Every real user's recordings but their ID words, which are often names. `folder` is made for them."""
        with self._database.reading() as session:
            users = [user.id for user in real_users(session)]
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already. Name a new folder.")
        private_folder(folder)
        self._audit.note(actor, "export corpus", detail=vocabulary or "")
        every = (recording for user in users for recording in self.of_user(user))
        return (each for each in every if each.vocabulary != ID_WORD and vocabulary in (None, each.vocabulary))

    def export(self, person: Person, path: Path, *, actor: str) -> int:
        with private_file(path, replace=False) as draft, draft.open("wb") as file:
            return self.write_export(person, file, actor=actor)

    def write_export(self, person: Person, file: BinaryIO, *, actor: str) -> int:
        """All that is held about one person, as a ZIP file of JSON and WAV files. Returns how many recordings."""
        recordings = {f"recordings/{index:04}.wav": each for index, each in enumerate(self.of_user(person.id), 1)}
        self._audit.note(actor, "export", person.id)
        with self._database.reading() as session:
            imported, invitation = changes_to(session, person.id), invitation_facts(session, person.id)
        facts = {
            "format": _EXPORT_FORMAT,
            "person": asdict(person),
            "recordings": [
                {"file": name, "vocabulary": each.vocabulary, "words": each.words, "recorded_at": each.recorded_at}
                for name, each in recordings.items()
            ],
            "imports": imported,
            "invitation": invitation,
            "calls": [asdict(entry) for entry in self._log.search(user_id=person.id, limit=None)],
            "administration": [asdict(action) for action in self._audit.search(user_id=person.id, limit=None)],
        }
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("person.json", as_json(facts))
            for name, recording in recordings.items():
                archive.writestr(name, encode_wav(recording.samples))
        return len(recordings)
