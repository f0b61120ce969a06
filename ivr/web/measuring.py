"""Keeps the measured trade-off fresh. Measuring takes up to a minute, so no request waits for it."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

from ivr import clock
from ivr.access.service import Service
from ivr.access.tradeoff import TradeOff, last_measured, measure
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

    def latest(self, vocabulary: str) -> TradeOff | None:
        """None until the first measurement is done. One that is stale, or had too little data, is renewed."""
        last = last_measured(self._service, vocabulary)
        if last and clock.now() - last.measured_at < (_FRESH_FOR if last.levels else _TURN):
            return last
        if take_turn(self._service.database, f"trade-off {vocabulary}", _TURN):
            wait([self._worker.submit(self._measure, vocabulary)], _QUICK_SECONDS)
        return last_measured(self._service, vocabulary)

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
