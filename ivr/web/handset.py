"""The browser handset: a `Line` over a WebSocket.

The browser sends its microphone as binary 16-bit samples, and each key as one character of text. It receives each
prompt as binary 16-bit samples at 8 kHz, to play in place of the one before, and what to display as JSON.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import soxr
from starlette.websockets import WebSocket

from ivr.access.steps import Ask, Conversation, Reply, Step
from ivr.audio import RATE, Samples
from ivr.audio.files import from_pcm, to_pcm
from ivr.dialog.line import Line
from ivr.outcomes import Outcome, Reason, Result
from ivr.web.explanations import NOTICES, PROBLEMS, TOPICS

Display = dict[str, str]


class BrowserLine(Line):
    def __init__(self, socket: WebSocket, rate: int) -> None:
        super().__init__()
        self._socket = socket
        # Higher qualities hold the sound back for more than a tenth of a second.
        self._resampler = soxr.ResampleStream(rate, RATE, 1, quality="MQ")
        self._outgoing: asyncio.Queue[bytes | Display] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def play(self, samples: Samples) -> None:
        self._outgoing.put_nowait(to_pcm(samples))

    def show(self, display: Display) -> None:
        """May be called from any thread."""
        self._loop.call_soon_threadsafe(self._outgoing.put_nowait, display)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        pumps = [asyncio.create_task(self._receive()), asyncio.create_task(self._send())]
        for pump in pumps:
            pump.add_done_callback(lambda _: self.hang_up())
        try:
            yield
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            if sound := message.get("bytes"):
                self.hear(self._resampler.resample_chunk(from_pcm(sound)))
            else:
                self.press(message.get("text") or "")

    async def _send(self) -> None:
        while True:
            message = await self._outgoing.get()
            await (self._socket.send_bytes(message) if isinstance(message, bytes) else self._socket.send_json(message))


@dataclass(frozen=True)
class Captioned:
    """A conversation whose questions are also displayed."""

    conversation: Conversation
    show: Callable[[Display], None]

    def start(self) -> Step:
        return self._shown(self.conversation.start())

    def reply(self, reply: Reply) -> Step:
        return self._shown(self.conversation.reply(reply))

    def refuse(self) -> Outcome:
        return self.conversation.refuse()

    def note_wording(self, text: str) -> None:
        self.conversation.note_wording(text)

    def heard_all(self, samples: Samples) -> bool:
        return self.conversation.heard_all(samples)

    def close(self, unfinished: Result = Result.HANGUP, cause: Reason = Reason.FAULT) -> Outcome:
        return self.conversation.close(unfinished, cause)

    def _shown(self, step: Step) -> Step:
        if isinstance(step, Ask):
            told = [*(NOTICES[notice] for notice in step.notices), *([PROBLEMS[step.problem]] if step.problem else [])]
            progress = ["({} of {})".format(*step.progress)] if step.progress else []
            self.show({"text": " ".join([*told, TOPICS[step.topic], *progress]), "words": str(step.phrase or "")})
        else:
            self.show({})
        return step
