"""Work that follows a call, done on one thread when the node has time for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from ivr.errors import InputError

logger = logging.getLogger(__name__)

_MOST_WAITING = 200
_BUSY_ABOVE_CALLS = 8
_PAUSE_SECONDS_A_CALL = 0.5
"""Between jobs on a busy node. Each job slows the answers that it meets."""


class Background:
    """A job is dropped if too many wait, or if the node stops. So whatever must get done is also in the database."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: deque[Callable[[], object]] = deque()
        self._owed: deque[Callable[[], object]] = deque()
        self._calls = 0
        self._stopping = False
        self._worker: threading.Thread | None = None

    def submit(self, job: Callable[[], object], *, owed: bool = False) -> None:
        """An `owed` job goes first, and at once."""
        with self._changed:
            if owed:
                self._owed.append(job)
                self._changed.notify_all()
            elif len(self._jobs) < _MOST_WAITING:
                self._jobs.append(job)
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, name="voicelatch-background")
                self._worker.start()

    def count_calls(self, change: int) -> None:
        with self._changed:
            self._calls += change
            if change < 0 and self._calls <= _BUSY_ABOVE_CALLS:
                self._changed.notify_all()

    @property
    def wanted_elsewhere(self) -> bool:
        """Whether a long job should break off."""
        return self._stopping or self._calls > _BUSY_ABOVE_CALLS

    def drain(self, seconds: float | None = None) -> None:
        """Wait until all is done. What has not begun within `seconds` is dropped."""
        with self._changed:
            self._stopping = seconds is not None
            if not self._changed.wait_for(lambda: self._worker is None, seconds):
                self._jobs.clear()
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._worker is None)

    def _work(self) -> None:
        while job := self._next():
            try:
                job()
            except Exception as error:
                logger.error("Work in the background failed: %s", error, exc_info=not isinstance(error, InputError))

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            began = time.monotonic()
            while self._jobs and not self._owed and (left := self._pause_left(began)) > 0:
                self._changed.wait(left)
            if waiting := self._owed or self._jobs:
                return waiting.popleft()
            self._worker = None
            self._changed.notify_all()
            return None

    def _pause_left(self, began: float) -> float:
        return began + self._calls * _PAUSE_SECONDS_A_CALL - time.monotonic() if self._calls > _BUSY_ABOVE_CALLS else 0
