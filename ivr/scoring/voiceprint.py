"""A reference is audio. A voiceprint is derived from a speaker's references, and can always be made again."""

from dataclasses import dataclass

import numpy as np

from ivr.audio import Samples
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, group, nested, pack, unpack


@dataclass(frozen=True, eq=False)
class Reference:
    samples: Samples
    words: tuple[str, ...]
    call: str = ""
    """The call that recorded it."""
    learnt: bool = False
    """Added by adaptation, not by an enrolment."""


@dataclass(frozen=True, eq=False)
class Voiceprint:
    stamp: str
    """Of the engine that made it. No other engine can use it."""
    words: frozenset[str]
    voice: Arrays
    """The scoring system's."""
    pronunciation: Arrays
    """The word check's."""

    def to_bytes(self) -> bytes:
        own = {"stamp": np.array(self.stamp), "words": np.array(sorted(self.words), str)}
        return pack(own | nested(voice=self.voice, pronunciation=self.pronunciation))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Voiceprint":
        arrays = unpack(data, "a voiceprint")
        if not {"stamp", "words"} <= arrays.keys():
            raise InputError("a voiceprint is damaged: it has no stamp")
        words = frozenset(arrays["words"].tolist())
        return cls(str(arrays["stamp"]), words, group(arrays, "voice"), group(arrays, "pronunciation"))
