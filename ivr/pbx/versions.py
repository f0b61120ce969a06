"""Which Asterisk versions can carry a call over AudioSocket, and which need the EAGI relay."""

import re
from dataclasses import dataclass
from typing import Self

# The first release of each branch whose AudioSocket passes key presses on. Later branches all do.
_KEYS_SINCE = {20: 14, 21: 9, 22: 4}
_OLDEST_SUPPORTED = 16


@dataclass(frozen=True)
class Version:
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The version in "22.10.1+dfsg", "certified-20.7-cert5" or "18". A bare branch counts as its first release."""
        found = re.search(r"(?:^|[ /]|certified-)(\d{1,3})(?:\.(\d{1,3})|$)", text, re.ASCII)
        return cls(int(found[1]), int(found[2] or 0)) if found else None

    @property
    def supported(self) -> bool:
        return self.major >= _OLDEST_SUPPORTED

    @property
    def needs_relay(self) -> bool:
        if self.major in _KEYS_SINCE:
            return self.minor < _KEYS_SINCE[self.major]
        return self.major < min(_KEYS_SINCE)

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"
