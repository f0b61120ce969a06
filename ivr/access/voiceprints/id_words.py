"""The site's ID words, held in memory and kept in step with the database."""

import logging
import threading
from collections.abc import Sequence

from ivr.access.voiceprints.engines import Engines
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.scoring.idword import IdWord, IdWordIndex
from ivr.store.database import Session
from ivr.store.folder import Store
from ivr.store.queries.facts import fact
from ivr.store.queries.references import Take, read_takes, write_takes
from ivr.store.queries.voices import (
    ID_WORDS_FACT,
    id_word_owners,
    id_words_changed,
    replace_voice,
    sealed_id_words,
    voice_by_id,
    write_model,
)
from ivr.store.tables import ID_WORD, VoiceModel
from ivr.store.vault import DamagedValue

logger = logging.getLogger(__name__)


class IdWords:
    def __init__(self, store: Store, engines: Engines) -> None:
        self._database, self._vault, self._engines = store.database, store.vault, engines
        self._lock = threading.Lock()
        self._revision: str | None = None
        self._index: IdWordIndex | None = None
        self._by_voice: dict[int, IdWord] = {}

    def identify(self, samples: Samples, *, clearly: bool = False) -> int | None:
        """The id of the user whose word this seems to be."""
        return self.index().identify(samples, clearly=clearly)

    def model(self, takes: Sequence[Take]) -> IdWord:
        return self._engines.of_id_words().id_word([take.reference.samples for take in takes])

    def write(self, session: Session, user_id: int, takes: Sequence[Take], model: IdWord) -> None:
        voice = replace_voice(session, user_id, ID_WORD)
        write_takes(session, self._vault, voice, takes)
        write_model(session, self._vault, voice, model.stamp, model.to_bytes())
        id_words_changed(session)

    def index(self) -> IdWordIndex:
        with self._lock:
            with self._database.reading() as session:
                revision = fact(session, ID_WORDS_FACT)
            if self._index is None or revision != self._revision:
                self._index, self._revision = self._engines.of_id_words().id_word_index(self._read()), revision
            return self._index

    def _read(self) -> dict[int, IdWord]:
        """By user. Only the words that are new since the last reading are decrypted."""
        stamp = self._engines.of_id_words().stamp
        with self._database.reading() as session:
            owners = id_word_owners(session)
            words = {voice: word for voice, word in self._by_voice.items() if voice in owners}
            missing = owners.keys() - words.keys()
            for voice, sealed in sealed_id_words(session, stamp, min(missing)).items() if missing else ():
                try:
                    words[voice] = IdWord.from_bytes(self._vault.open(VoiceModel.model, owners[voice], sealed))
                except DamagedValue as error:
                    logger.warning("ID word %d will be rebuilt from its references: %s", voice, error)
        for voice in owners.keys() - words.keys():
            if rebuilt := self._rebuild(voice):
                words[voice] = rebuilt
        self._by_voice = words
        return {owners[voice]: word for voice, word in words.items()}

    def _rebuild(self, voice_id: int) -> IdWord | None:
        try:
            with self._database.writing() as session:
                if (voice := voice_by_id(session, voice_id, for_update=True)) is None:
                    return None
                model = self.model(read_takes(session, self._vault, voice))
                write_model(session, self._vault, voice, model.stamp, model.to_bytes())
                return model
        except InputError as error:
            logger.warning("ID word %d cannot be rebuilt: %s", voice_id, error)
            return None
