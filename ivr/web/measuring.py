"""Keeps the measured trade-off fresh. Measuring takes up to a minute, so no request waits for it."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import timedelta

from ivr import clock
from ivr.access.service import Service
from ivr.access.tradeoff import TradeOff, last_measured, levels_wanted, measure
from ivr.store.queries.facts import take_turn

log = logging.getLogger(__name__)

_FRESH_FOR = timedelta(hours=12)
_TURN = timedelta(minutes=5)
_QUICK_SECONDS = 0.05


class _Stopped(Exception):
    pass


class Measuring:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._worker = ThreadPoolExecutor(1, "voicelatch-measuring")
        self._stopping = threading.Event()
        self._started: dict[str, Future[None]] = {}

    def latest(self, vocabulary: str) -> TradeOff | None:
        """None until the first measurement is done. One that is stale, short of data or lacks a level is renewed."""
        last, wanted = last_measured(self._service, vocabulary), levels_wanted(self._service)
        if last and last.levels:
            fresh = _FRESH_FOR if set(wanted) <= {each.false_acceptance for each in last.levels} else timedelta()
        else:
            fresh = _TURN
        if last and timedelta() <= clock.now() - last.measured_at < fresh:
            return last
        if take_turn(self._service.database, f"measuring {vocabulary} at {wanted}", _TURN):
            self.start(vocabulary)
        return last_measured(self._service, vocabulary)

    def start(self, vocabulary: str) -> None:
        if not self.is_running(vocabulary):
            self._started[vocabulary] = self._worker.submit(self._measure, vocabulary)
            wait([self._started[vocabulary]], _QUICK_SECONDS)

    def is_running(self, vocabulary: str) -> bool:
        """On this node."""
        return vocabulary in self._started and not self._started[vocabulary].done()

    def close(self) -> None:
        self._stopping.set()
        self._worker.shutdown(cancel_futures=True)

    def _measure(self, vocabulary: str) -> None:
        try:
            measure(self._service, vocabulary, self._check_stop)
        except _Stopped:
            pass
        except Exception:
            log.exception("Measuring the security levels failed")

    def _check_stop(self, stage: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _Stopped
