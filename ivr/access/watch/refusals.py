"""What is concluded from a call that spoke and did not prove its claim."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from ivr import clock
from ivr.access.limits import refund_try
from ivr.scoring.checks.likeness import HeardVoice
from ivr.store.database import Session
from ivr.store.folder import Store
from ivr.store.queries.users import user_by_id
from ivr.store.queries.watch import voices
from ivr.store.queries.watch.alerts import ATTACK_LASTS, AlertKind, hold_watch, note_sign_of_attack, raise_alert

SEVERAL_USERS = 3
BARRED_FOR = timedelta(days=1)
_MANY_CLAIMS, _ACCEPTED_FOR_EACH = 10, 4
"""A large site's owners fail often too, so the count of refused claims must also be high beside the accepted calls."""


@dataclass(frozen=True)
class RefusedCall:
    attempt: int
    claim: str
    user_id: int | None
    stamp: str | None
    voice: HeardVoice | None
    """None where the scoring system has no vector for it."""
    recognised: voices.Watched | None
    may_be_owner: bool


def note_refusal(store: Store, call: RefusedCall) -> None:
    vault, claim = store.vault, store.vault.digest("claim", call.claim)
    voice = call.voice if store.settings.privacy.keep_refused_voice_days else None
    with store.database.writing() as session:
        hold_watch(session)
        if call.user_id is not None and user_by_id(session, call.user_id, for_update=True) is None:
            return  # erased during the call
        stamp, grouped = call.stamp or "", call.recognised is not None
        voices.add_refusal(session, vault, call.attempt, claim, call.user_id, stamp, voice, grouped=grouped)
        if call.recognised:
            # It could not have passed, and must not lock out one user after another.
            refund_try(session, call.claim)
            _count_hit(session, store, call.recognised, call.attempt, None if call.may_be_owner else voice)
        elif voice:
            _bar_if_many_users(session, store, stamp, voice, call.attempt)
        since = clock.now() - ATTACK_LASTS
        refused = voices.claims_refused(session, since)
        if refused >= _MANY_CLAIMS and refused * _ACCEPTED_FOR_EACH >= voices.calls_accepted(session, since):
            note_sign_of_attack(session, call.attempt)


def note_pass_of_watched(store: Store, watched: voices.Watched, attempt: int) -> None:
    """A voice like a watched one has passed with the PIN."""
    with store.database.writing() as session:
        hold_watch(session)
        _count_hit(session, store, watched, attempt, None)


def _count_hit(session: Session, store: Store, watched: voices.Watched, attempt: int, sure: HeardVoice | None) -> None:
    """Only a call that is `sure` to be an impostor's prolongs a bar, or an owner could prolong their own for ever."""
    if (row := voices.watched_row(session, watched.id)) is None:
        return
    now = clock.now()
    if watched.listed and (row.hit_at is None or abs(now - row.hit_at) >= ATTACK_LASTS):
        raise_alert(session, AlertKind.WATCHLIST, attempt)
    row.hits, row.hit_at = row.hits + 1, now
    if sure and not watched.listed:
        row.until = now + BARRED_FOR
        voices.add_to_watched(session, store.vault, row, sure.vector)
        note_sign_of_attack(session, attempt)


def _bar_if_many_users(session: Session, store: Store, stamp: str, voice: HeardVoice, attempt: int) -> None:
    lately = voices.ungrouped_refusals(session, store.vault, stamp, clock.now() - BARRED_FOR)
    same = [each for each in lately if each.attempt == attempt or voice.is_same_caller(each.voice)]
    if len({each.claim for each in same}) >= SEVERAL_USERS:
        vector = np.sum([each.voice.vector for each in same], axis=0)
        voices.watch(session, store.vault, stamp, vector, attempt, clock.now() + BARRED_FOR)
        voices.mark_grouped(session, [each.attempt for each in same])
        raise_alert(session, AlertKind.MANY_USERS, attempt)
        note_sign_of_attack(session, attempt)
