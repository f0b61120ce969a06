"""A caller's line straight to the service's AGI and audio ports, for loads that leave no room for Asterisk."""

import asyncio
import re
from collections import deque
from contextlib import closing
from itertools import cycle
from uuid import UUID

from ivr.audio import RATE
from ivr.audio.files import from_pcm, to_pcm
from ivr.audio.frames import FRAME
from ivr.pbx.audiosocket import Decoder, Message, MessageKind
from ivr.sandbox.caller import SpokenAnswer
from ivr.sandbox.telephone import CallRecord

HEADER = b"agi_channel: PJSIP/trunk-1\nagi_version: 22.10.1\nagi_callerid: 201\nagi_arg_1: verify\n\n"
FRAMES_A_KEY = 10


def frames(samples):
    return [bytes(Message(MessageKind.AUDIO, to_pcm(frame))) for frame in samples.reshape(-1, FRAME)]


class Audio(asyncio.Protocol):
    """It sends a frame for each that it gets, so the service's pacer keeps the time."""

    def __init__(self, token, caller):
        self._token, self._caller, self._decoder = token, caller, Decoder()
        self._room, self._outbox = cycle(frames(caller.room(RATE))), deque()
        self._now = asyncio.get_running_loop().time
        self.ended = asyncio.Event()

    def connection_made(self, transport):
        self._transport = transport
        transport.write(bytes(Message(MessageKind.UUID, self._token.bytes)))

    def connection_lost(self, error):
        self.ended.set()

    def data_received(self, data):
        for kind, payload in self._decoder.feed(data):
            if kind is not MessageKind.AUDIO:
                self._transport.close()
                return
            self._queue(self._caller.hear(from_pcm(payload), self._now()))
            self._transport.write(self._outbox.popleft() if self._outbox else next(self._room))
            if self._outbox and callable(self._outbox[0]):
                self._outbox.popleft()(self._now())

    def _queue(self, response):
        if isinstance(response, SpokenAnswer):
            said, speech = frames(response.samples), response.last_speech_frame + 1
            self._outbox += [*said[:speech], self._caller.has_spoken, *said[speech:]]
        elif response:
            for key in response:
                self._outbox += [next(self._room) for _ in range(FRAMES_A_KEY // 2)]
                self._outbox[-1] += bytes(Message(MessageKind.KEY, key.encode()))
                self._outbox += [next(self._room) for _ in range(FRAMES_A_KEY // 2)]


async def verify_without_asterisk(agi, caller):
    loop, record = asyncio.get_running_loop(), CallRecord(caller)
    began = loop.time()
    commands, replies = await asyncio.open_connection(*agi)
    with closing(replies):
        replies.write(HEADER)
        while not record.result and (command := (await commands.readline()).decode()):
            if bridge := re.search(r'"AudioSocket" "(.+),(.+):(\d+)"', command):
                audio = Audio(UUID(bridge[1]), caller)
                await loop.create_connection(lambda audio=audio: audio, bridge[2], int(bridge[3]))
                await audio.ended.wait()
            elif variable := re.search(r'"VOICELATCH_(\w+)" "(.*)"', command):
                record.variables[variable[1].lower()] = variable[2]
            replies.write(b"200 result=0\n")
    record.seconds = loop.time() - began
    return record
