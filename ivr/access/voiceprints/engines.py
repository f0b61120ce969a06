"""Which engine scores each vocabulary: its own world, or the newest that the site has adapted from it."""

import io
import tempfile
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path

from ivr import shipped
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.store.folder import Store
from ivr.store.queries.voices import adapted_worlds, read_world
from ivr.vocabulary import Vocabulary

WORLDS_FOLDER = "worlds"
UNIVERSAL = "universal"

LoadEngine = Callable[[Path, str | None], Engine]
"""As `Engine.load`."""


def pack_world(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return packed.getvalue()


class Engines:
    def __init__(self, store: Store, load: LoadEngine) -> None:
        self._store, self._load = store, load
        self._lock = threading.Lock()
        self._named: dict[tuple[str, bool], Engine] = {}
        self._adapted: dict[str, tuple[int, Engine]] = {}

    def of(self, vocabulary: Vocabulary) -> Engine:
        """Asks the database each time, so that a world adapted or undone on one node is used at once on all."""
        with self._store.database.reading() as session:
            newest = max(adapted_worlds(session, vocabulary.name), default=None)
            if newest is not None:
                with self._lock:
                    if self._adapted.get(vocabulary.name, (None,))[0] != newest:
                        packed = read_world(session, self._store.vault, newest)
                        self._adapted[vocabulary.name] = newest, self._unpack(packed)
                    return self._adapted[vocabulary.name][1]
        return self._by_name(vocabulary.world, as_set=True)

    def of_id_words(self) -> Engine:
        """Never adapted and never large: an ID word only says whom to check."""
        return self._by_name(UNIVERSAL, as_set=False)

    def _by_name(self, world: str, *, as_set: bool) -> Engine:
        key = world, as_set and bool(self._store.settings.scoring.system)
        with self._lock:
            if key not in self._named:
                folder = self._folder(world)
                self._named[key] = self.load(folder) if as_set else self._load(folder, None)
            return self._named[key]

    def _folder(self, world: str) -> Path:
        own = self._store.data / WORLDS_FOLDER / world
        for folder in (own, shipped.MODELS / WORLDS_FOLDER / world):
            if folder.is_dir():
                return folder
        raise InputError(f'There is no world "{world}". Make it with `voicelatch world train --out {own}`.')

    def _unpack(self, packed: bytes) -> Engine:
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(packed)) as archive:
            archive.extractall(folder)
            return self.load(Path(folder))

    def load(self, folder: Path) -> Engine:
        return self._load(folder, self._store.settings.scoring.system)
