"""Results, announced to whatever subscribes from above: AMI, webhooks, metrics."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from ivr.outcomes import Kind, Origin, Outcome, Result

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ResultEvent:
    attempt: int | None
    """Its id in the log. None if the database was away."""
    at: datetime
    kind: Kind
    access_point: str
    origin: Origin
    outcome: Outcome
    """What the dialplan gets, and the only thing to act on."""
    pilot: bool
    logged_result: Result
    """Differs from the outcome's in pilot mode, where an acceptance opens nothing."""
    seconds: float
    answers: int


Subscriber = Callable[[ResultEvent], object]


class Events:
    def __init__(self) -> None:
        self._subscribers: list[Subscriber] = []

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """It is called on the call's own thread, so it must not block. Returns what ends the subscription."""
        self._subscribers.append(subscriber)
        return lambda: self._subscribers.remove(subscriber)

    def announce(self, event: ResultEvent) -> None:
        for subscriber in tuple(self._subscribers):
            try:
                subscriber(event)
            except Exception:
                logger.exception("A subscriber to results failed")
