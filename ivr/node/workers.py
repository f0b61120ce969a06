"""The threads that do a node's blocking work, and which work goes first."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 8
_THREADS_FOR_WAITS = 2
_LONGEST_YIELD_SECONDS = 0.3


class Workers:
    """A caller waits in silence for an answer to be judged. So answers have a thread, and other work gives way."""

    def __init__(self) -> None:
        # Two answers at once fight each other and the loop for the interpreter, and both come later than in turn.
        self._for_answers = ThreadPoolExecutor(1, "voicelatch-answers")
        threads = min((os.cpu_count() or 1) + _THREADS_FOR_WAITS, _MOST_THREADS)
        self._for_the_rest = ThreadPoolExecutor(threads, "voicelatch")
        self._answers = 0
        self._no_answers = asyncio.Event()

    async def __call__[Value](
        self, function: Callable[..., Value], /, *arguments: object, urgent: bool = False
    ) -> Value:
        loop = asyncio.get_running_loop()
        if not urgent:
            await self._give_way()
            return await loop.run_in_executor(self._for_the_rest, function, *arguments)
        self._answers += 1
        self._no_answers.clear()
        try:
            return await loop.run_in_executor(self._for_answers, function, *arguments)
        finally:
            self._answers -= 1
            if not self._answers:
                self._no_answers.set()

    async def _give_way(self) -> None:
        if self._answers:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._no_answers.wait(), _LONGEST_YIELD_SECONDS)

    def close(self) -> None:
        self._for_answers.shutdown()
        self._for_the_rest.shutdown()
