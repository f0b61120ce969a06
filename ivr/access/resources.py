"""What conversations work with: the records, and the engines and caches that score against them."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from ivr import shipped
from ivr.access import housekeeping
from ivr.access.background import Background
from ivr.access.events import Events
from ivr.access.records import Records
from ivr.access.voiceprints.engines import Engines, LoadEngine
from ivr.access.voiceprints.id_words import IdWords
from ivr.access.voiceprints.published import Published
from ivr.access.voiceprints.voices import Voices
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.store.folder import Store
from ivr.store.queries.facts import take_turn
from ivr.store.queries.voices import vocabularies_of
from ivr.vocabulary import Vocabulary, family_of

logger = logging.getLogger(__name__)

_REBUILD_EVERY, _REBUILD_SECONDS = timedelta(seconds=50), 20
_CLOSING_SECONDS = 5


class Resources(Records):
    def __init__(self, store: Store, load_engine: LoadEngine = Engine.load) -> None:
        super().__init__(store)
        self.load_engine = load_engine
        self.languages = frozenset(path.stem for path in shipped.PROMPTS.glob("*.toml"))
        self.events = Events()
        self.background = Background()
        self.engines = Engines(store, load_engine)
        self.voices = Voices(store)
        self.published = Published(store, self.engines, self.voices, self.background)
        self.id_words = IdWords(store, self.engines)
        for vocabulary in self.vocabularies_in_use:
            self.engines.of(vocabulary)

    @property
    def vocabularies_in_use(self) -> list[Vocabulary]:
        """The access points' own, and those of their translations in which somebody has enrolled."""
        usual = [self.vocabularies[point.vocabulary] for point in self.settings.access_points.values()]
        with self.database.reading() as session:
            enrolled = vocabularies_of(session)
        others = [other for each in usual for other in family_of(self.vocabularies, each) if other.name in enrolled]
        return list({each.name: each for each in (*usual, *others)}.values())

    def speak(self, languages: frozenset[str]) -> None:
        """For whoever plays the prompts, and so knows which languages the site has."""
        self.languages = languages

    def warm_up(self) -> None:
        """Do now what the first call would otherwise wait for."""
        with ThreadPoolExecutor(1) as other_core:
            sites = other_core.submit(self._refresh_sites)
            for vocabulary in self.vocabularies_in_use:
                self.engines.of(vocabulary).warm_up()
            self._refresh_id_words()
            sites.result()

    def refresh_caches(self) -> None:
        """Calls notice a change themselves. This only spares the next one the work."""
        self._refresh_sites()
        self._refresh_id_words()

    def _refresh_sites(self) -> None:
        for vocabulary in self.vocabularies_in_use:
            self.voices.site(vocabulary.name, self.engines.of(vocabulary), fresh=True)
            self.published.refresh(vocabulary)

    def _refresh_id_words(self) -> None:
        if any(point.identify == "id_word" for point in self.settings.access_points.values()):
            self.id_words.index()

    def keep_house(self) -> None:
        """For every node to call about once a minute. Each job is done by one of them; faults are only logged."""
        try:
            self.follow()
            housekeeping.keep(self.store)
            if take_turn(self.database, "rebuild", _REBUILD_EVERY):
                self.background.submit(partial(self._rebuild_stale, time.monotonic() + _REBUILD_SECONDS))
            self.background.submit(self.refresh_caches)
            self.published.prepare_later(self.vocabularies_in_use)
        except InputError as error:
            logger.error("Housekeeping failed: %s", error)

    def _rebuild_stale(self, deadline: float) -> None:
        """For a while in each minute: the voiceprints from before an upgrade, and what a busy node has put off."""
        for vocabulary in self.vocabularies_in_use:
            engine = self.engines.of(vocabulary)
            for voice in self.voices.stale(vocabulary.name, engine):
                if time.monotonic() > deadline or self.background.wanted_elsewhere:
                    return
                self.voices.refresh(voice, engine)

    def drain(self) -> None:
        """Wait until the calls so far have been learnt from."""
        self.background.drain()

    def close(self) -> None:
        self.background.drain(_CLOSING_SECONDS)
        self.published.close(_CLOSING_SECONDS)
        super().close()
