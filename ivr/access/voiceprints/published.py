"""The site's published model: fetched, prepared and tried in the background, and used only while the trials allow."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ivr import clock
from ivr.access.background import Background
from ivr.access.voiceprints.engines import Engines
from ivr.access.voiceprints.voices import Voices
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, deserialise, serialise
from ivr.scoring.engine import SITE_SAMPLE
from ivr.scoring.speaker.published import PublishedModel, fetch, is_repository
from ivr.scoring.speaker.second_opinion import FEWEST_USERS, PublishedCohort, PublishedVoice, SecondOpinion
from ivr.scoring.systems import DEFAULT
from ivr.store.folder import Store
from ivr.store.queries.facts import fact, locked_fact, take_turn
from ivr.store.queries.references import read_takes
from ivr.store.queries.voices import prepared_versions, read_vectors, unprepared_voices, voice_by_id, write_vectors
from ivr.store.tables import Voice
from ivr.store.vault import DamagedValue
from ivr.training.site_trials import MOST_TRIED, TrialResult, TriedUser, try_on_site
from ivr.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

MODELS_FOLDER = "models"
_PROBLEM_FACT = "published model"
_DOWNLOAD_EVERY_SECONDS = 3600
_TURN, _TURN_SECONDS = timedelta(seconds=50), 40
_RETRY_TRIALS_AFTER = timedelta(hours=1)
"""For references that were learnt. A user who joins or leaves the cohort brings new trials at once."""
_VOICES_A_TURN = 500


class _Trials(BaseModel):
    stamps: tuple[str, str]
    """Of the published model and of the engine."""
    versions: dict[int, int]
    at: datetime
    result: TrialResult


class Published:
    def __init__(self, store: Store, engines: Engines, voices: Voices, background: Background) -> None:
        self._store, self._engines, self._voices, self._background = store, engines, voices, background
        scoring = store.settings.scoring
        self._name = scoring.published_model if scoring.system in (None, DEFAULT) else None
        self._model: PublishedModel | None = None
        self._cohorts: dict[str, tuple[dict[int, int], PublishedCohort | None]] = {}
        self._worker: threading.Thread | None = None
        self._download_at = 0.0
        self._closed = False
        file = store.data / Path(self._name or "").expanduser()
        if self._name and (file.is_file() or not is_repository(self._name)):
            self._model = PublishedModel(file)

    def second_opinion(self, voice: Voice, vocabulary: Vocabulary) -> SecondOpinion | None:
        """For a call. A voice that has not been prepared yet is judged by the built-in models alone."""
        if vocabulary.name not in self._cohorts:
            self.refresh(vocabulary)
        if (cohort := self._cohorts[vocabulary.name][1]) is None:
            return None
        own = self._read(voice.id, cohort.model)
        return SecondOpinion(cohort, own, {voice.id}) if own else None

    def refresh(self, vocabulary: Vocabulary) -> None:
        """Take up what the latest trials say, on whichever node they ran."""
        trials = self._last_trials(vocabulary)
        model = self._load(download=False) if trials and not trials.result.objection else None
        if not (trials and model and trials.stamps == (model.stamp, self._engines.of(vocabulary).stamp)):
            self._cohorts[vocabulary.name] = {}, None
        elif self._cohorts.get(vocabulary.name, ({},))[0] != (versions := self._versions(vocabulary, model)):
            voices = {voice: own for voice in versions if (own := self._read(voice, model))}
            cohort = PublishedCohort(model, dict(voices.items())) if len(voices) >= FEWEST_USERS else None
            self._cohorts[vocabulary.name] = versions, cohort

    def status(self, vocabulary: Vocabulary) -> tuple[bool, str]:
        """Whether all is as it should be, and a sentence for an administrator."""
        if not self._name:
            return True, "Not used, by the settings. The built-in models work alone."
        if not self._load(download=False):
            with self._store.database.reading() as session:
                problem = fact(session, _PROBLEM_FACT) or f"{self._name} has not been downloaded yet"
            return False, (
                f"{problem.rstrip('.')}. The built-in models work alone, and refuse real users more often. "
                "The service tries again every hour; or copy the file here, and name it in scoring.published_model."
            )
        trials = self._last_trials(vocabulary)
        return True, f"{self._name} {trials.result if trials else 'is being prepared'}."

    def prepare_later(self, vocabularies: Sequence[Vocabulary]) -> None:
        """On a thread of its own, since a download may take long."""
        if self._name and not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(None, self.prepare, "voicelatch-published", [vocabularies], daemon=True)
            self._worker.start()

    def prepare(self, vocabularies: Sequence[Vocabulary]) -> None:
        try:
            model = self._load(download=True)
            for vocabulary in () if self._closed else vocabularies:
                if model and take_turn(self._store.database, f"published model {vocabulary.name}", _TURN):
                    self._embed(vocabulary, model)
                    self._try(vocabulary, model)
                self.refresh(vocabulary)
        except Exception as error:
            logger.error("Preparing the published model failed: %s", error, exc_info=not isinstance(error, InputError))

    def close(self, seconds: float) -> None:
        """A download that takes longer is left behind, and does not touch the database afterwards."""
        self._closed = True
        if self._worker:
            self._worker.join(seconds)

    def _load(self, *, download: bool) -> PublishedModel | None:
        if self._model or not self._name:
            return self._model
        if download := download and time.monotonic() >= self._download_at:
            self._download_at = time.monotonic() + _DOWNLOAD_EVERY_SECONDS
        try:
            self._model = PublishedModel(fetch(self._name, self._store.data / MODELS_FOLDER, download=download))
        except InputError as error:
            if download and not self._closed:
                logger.warning("The built-in models work alone: %s", error)
                with self._store.database.writing() as session:
                    locked_fact(session, _PROBLEM_FACT).value = str(error)
        return self._model

    def _embed(self, vocabulary: Vocabulary, model: PublishedModel) -> None:
        database, vault, deadline = self._store.database, self._store.vault, time.monotonic() + _TURN_SECONDS
        with database.reading() as session:
            waiting = unprepared_voices(session, vocabulary.name, model.stamp, _VOICES_A_TURN)
        for voice in waiting:
            if time.monotonic() > deadline or self._background.wanted_elsewhere:
                return
            try:
                with database.reading() as session:
                    takes = read_takes(session, vault, voice)
                old = self._arrays(voice.id, model)
            except DamagedValue as error:
                logger.warning("Voice %d cannot be prepared for the published model: %s", voice.id, error)
                continue
            known = dict(zip(old["ids"].tolist(), old["vectors"], strict=True)) if old else {}
            vectors = [known[take.id] if take.id in known else model.embed(take.reference.samples) for take in takes]
            texts = [" ".join(take.reference.words) for take in takes]
            arrays = {
                "ids": np.array([take.id for take in takes]),
                "vectors": np.array(vectors),
                "texts": np.array(texts, str),
            }
            with database.writing() as session:
                write_vectors(session, vault, voice, model.stamp, serialise(arrays))

    def _try(self, vocabulary: Vocabulary, model: PublishedModel) -> None:
        engine, versions, last = (
            self._engines.of(vocabulary),
            self._versions(vocabulary, model),
            self._last_trials(vocabulary),
        )
        if last and last.stamps == (model.stamp, engine.stamp) and last.versions.keys() == versions.keys():
            fresh = timedelta() <= clock.now() - last.at < _RETRY_TRIALS_AFTER
            if fresh or last.versions == versions:
                return
        users: list[TriedUser] = []
        for voice_id, version in versions.items():
            if self._background.wanted_elsewhere:
                return
            with self._store.database.reading() as session:
                if (
                    len(users) == MOST_TRIED
                    or not (voice := voice_by_id(session, voice_id))
                    or voice.version != version
                ):
                    continue
                references = [take.reference for take in read_takes(session, self._store.vault, voice)]
            if own := self._read(voice_id, model):
                users.append(TriedUser(references, self._voices.voiceprint(voice, engine), own))
        if len(users) < min(len(versions), FEWEST_USERS):  # Some have learnt since they were prepared.
            return
        result = try_on_site(engine, model, users)
        trials = _Trials(stamps=(model.stamp, engine.stamp), versions=versions, at=clock.now(), result=result)
        with self._store.database.writing() as session:
            locked_fact(session, f"trials {vocabulary.name}").value = trials.model_dump_json()

    def _last_trials(self, vocabulary: Vocabulary) -> _Trials | None:
        with self._store.database.reading() as session:
            stored = fact(session, f"trials {vocabulary.name}") if self._name else None
        return _Trials.model_validate_json(stored) if stored else None

    def _versions(self, vocabulary: Vocabulary, model: PublishedModel) -> dict[int, int]:
        with self._store.database.reading() as session:
            return prepared_versions(session, vocabulary.name, model.stamp, SITE_SAMPLE)

    def _read(self, voice_id: int, model: PublishedModel) -> PublishedVoice | None:
        arrays = self._arrays(voice_id, model)
        return PublishedVoice(arrays["vectors"], arrays["texts"].tolist()) if arrays else None

    def _arrays(self, voice_id: int, model: PublishedModel) -> Arrays | None:
        with self._store.database.reading() as session:
            stored = read_vectors(session, self._store.vault, voice_id, model.stamp)
        return deserialise(stored, "a voice's vectors") if stored else None
