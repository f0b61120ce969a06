"""A world: what speech of some words is like in general. On disk, a folder with `world.json` and `arrays.npz`."""

import json
from dataclasses import dataclass
from pathlib import Path

from ivr import shipped
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, digest, group, nested, pack, unpack
from ivr.scoring.hmm.words import WordModels

FORMAT = 1
WORLDS = shipped.MODELS / "worlds"


@dataclass(frozen=True, eq=False)
class World:
    system: str
    """The scoring system that it was trained for."""
    words: WordModels | None
    """For alignment and the word check. A universal world has none."""
    arrays: Arrays
    """The system's own."""

    def _packed(self) -> bytes:
        return pack(nested(words=self.words.arrays() if self.words else {}, system=self.arrays))

    def digest(self) -> str:
        return digest(self._packed())

    def save(self, folder: Path) -> None:
        packed = self._packed()
        words = list(self.words.names) if self.words else []
        description = {"format": FORMAT, "system": self.system, "words": words, "digest": digest(packed)}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "arrays.npz").write_bytes(packed)
            (folder / "world.json").write_text(json.dumps(description, ensure_ascii=False) + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write the world to {folder}: {error.strerror}") from error

    @classmethod
    def load(cls, folder: Path) -> World:
        try:
            description = json.loads((folder / "world.json").read_bytes())
            version, system, expected = int(description["format"]), str(description["system"]), description["digest"]
            packed = (folder / "arrays.npz").read_bytes()
        except OSError as error:
            raise InputError(f"{folder} is not a world: {error.filename}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / 'world.json'} is damaged: {error}") from error
        if version > FORMAT:
            raise InputError(f"the world in {folder} has format {version}, which needs a newer Voicelatch")
        if digest(packed) != expected:
            raise InputError(f"{folder / 'arrays.npz'} is damaged: it does not match the digest in world.json")
        arrays = unpack(packed, f"the world in {folder}")
        words = group(arrays, "words")
        return cls(system, WordModels.of(words) if words else None, group(arrays, "system"))
