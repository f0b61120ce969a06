"""The dialplan that the PBX has loaded, and where a number leads in it.

Numbers are followed here and not by ShowDialPlan, so that one listing answers every question.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ivr.pbx.ami import Session

_LISTING_SECONDS = 60
_WILDCARDS = {"X": "[0-9]", "Z": "[1-9]", "N": "[2-9]", ".": ".+", "!": ".*", "-": ""}
_NO_SUCH_NUMBER = "bad-number"
"""FreePBX's context that takes whatever nothing else does."""


class Place(NamedTuple):
    context: str
    extension: str

    @property
    def is_pattern(self) -> bool:
        return self.extension.startswith("_")

    def __str__(self) -> str:
        return f"{self.extension} in [{self.context}]"


@dataclass(frozen=True)
class Loaded:
    contexts: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """The steps of each extension, which are in the order that Asterisk tries them."""
    includes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    async def read(cls, session: Session) -> Self:
        loaded = cls()
        for row in await session.listing("ShowDialPlan", {}, _LISTING_SECONDS):
            if row.includecontext:
                loaded.includes[row.context].append(re.split("[,|]", row.includecontext)[0])
            elif row.extension and row.priority != "hint":
                loaded.contexts[row.context].setdefault(row.extension, []).append(f"{row.application}({row.appdata})")
        return loaded

    def steps(self) -> Iterator[tuple[Place, str]]:
        for context, extensions in self.contexts.items():
            for extension, steps in extensions.items():
                yield from ((Place(context, extension), step) for step in steps)

    def reach(self, context: str) -> list[str]:
        """The context and all that it includes, in the order that Asterisk searches them."""
        found: dict[str, None] = {}
        waiting = [context]
        while waiting:
            if (name := waiting.pop()) not in found and name != _NO_SUCH_NUMBER:
                found[name] = None
                waiting += reversed(self.includes.get(name, []))
        return list(found)

    def matches(self, context: str, number: str) -> list[Place]:
        """A call goes to the first."""
        return [
            Place(name, extension)
            for name in self.reach(context)
            for extension in self.contexts.get(name, ())
            if _matches(extension.partition("/")[0], number.replace("-", ""))
        ]


def _matches(extension: str, number: str) -> bool:
    if not extension.startswith("_"):
        return extension.replace("-", "") == number
    parts = [
        f"[{re.escape(part[1:-1]).replace(re.escape('-'), '-')}]"
        if len(part) > 1
        else _WILDCARDS.get(part.upper(), re.escape(part))
        for part in re.findall(r"\[[^]]+\]|.", extension[1:])
    ]
    try:
        return bool(re.fullmatch("".join(parts), number))
    except re.error:  # a range that runs backwards
        return False
