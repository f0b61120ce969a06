"""The watched voices, as administrators manage them."""

from dataclasses import dataclass
from datetime import datetime

from ivr.access.resources import Resources
from ivr.errors import InputError
from ivr.store.queries.audit import note
from ivr.store.queries.watch import voices
from ivr.store.queries.watch.alerts import hold_watch
from ivr.text import printable

MOST_LISTED = 200
"""Every call is compared with each, and each can be mistaken for an owner."""


@dataclass(frozen=True)
class WatchEntry:
    id: int
    created_at: datetime
    until: datetime | None
    """None on the watchlist. Otherwise the voice was barred for trying many users."""
    call: int | None
    note: str
    hits: int
    hit_at: datetime | None
    outdated: bool
    """Made by another network than the one in use, so it can match no call."""


class Watchlist:
    def __init__(self, service: Resources) -> None:
        self._service, self._database = service, service.database

    def entries(self) -> list[WatchEntry]:
        stamps = self._stamps()
        with self._database.reading() as session:
            return [
                WatchEntry(
                    row.id,
                    row.created_at,
                    row.until,
                    row.attempt_id,
                    row.note,
                    row.hits,
                    row.hit_at,
                    row.stamp not in stamps,
                )
                for row in voices.watched_rows(session)
            ]

    def can_list(self, call: int) -> bool:
        stamps = self._stamps()
        with self._database.reading() as session:
            kept = voices.refused_vector(session, self._service.vault, call)
            listed = any(row.attempt_id == call and row.until is None for row in voices.watched_rows(session))
        return kept is not None and kept[0] in stamps and not listed

    def add(self, call: int, why: str = "", *, actor: str = "python") -> None:
        stamps = self._stamps()
        with self._database.writing() as session:
            hold_watch(session)
            listed = [row.attempt_id for row in voices.watched_rows(session) if row.until is None]
            if call in listed:
                return
            if len(listed) >= MOST_LISTED:
                raise InputError(f"The watchlist is full, with {MOST_LISTED} voices. Remove one first.")
            if (kept := voices.refused_vector(session, self._service.vault, call)) is None:
                raise InputError(
                    f"No voice is kept for call {call}. Only that of a refused call is, "
                    "for as long as privacy.keep_refused_voice_days says."
                )
            if kept[0] not in stamps:
                raise InputError(f"Call {call} was heard by an earlier network, whose voices would match no call.")
            voices.watch(session, self._service.vault, *kept, call, None, printable(why))
            note(session, actor, "add to watchlist", detail=f"call {call}")

    def remove(self, entry: int, *, actor: str = "python") -> None:
        with self._database.writing() as session:
            if row := voices.watched_row(session, entry):
                note(session, actor, "lift bar" if row.until else "remove from watchlist", detail=f"voice {entry}")
                voices.stop_watching(session, entry)

    def _stamps(self) -> set[str | None]:
        return {self._service.engines.of(each).voice_stamp for each in self._service.vocabularies_in_use}
