"""Calls whose audio is not the usual: another codec, keys as tones, a connection that breaks."""

import asyncio
import contextlib
import itertools
import re

import numpy as np

from ivr.audio import RATE
from ivr.audio.frames import FRAME
from ivr.sandbox.asterisk import free_address
from ivr.sandbox.caller import SpokenAnswer
from ivr.sandbox.rtp import ALAW, Packet
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import FAILURE, as_owner, enrolled, keying, reconfigure, scenario, site, voices

PAIRS = dict(zip("123456789*0#", itertools.product((697, 770, 852, 941), (1209, 1336, 1477)), strict=True))


class G729Telephone(Telephone):
    def _offer(self):
        return super()._offer().replace("RTP/AVP 8", "RTP/AVP 18")

    def send(self, response):
        pass

    def _on_rtp(self, data):
        pass


class InBandTelephone(Telephone):
    """Offers no RFC 4733. Its keys are tones in the audio, and it listens for tones there."""

    def _offer(self):
        self.frames = []
        return re.sub(r"a=\w+:101 .*\n| 101(?=\r)", "", super()._offer())

    def send(self, response):
        if isinstance(response, str):
            time = np.arange(6 * FRAME) / RATE
            tones = [sum(0.2 * np.sin(2 * np.pi * hertz * time) for hertz in PAIRS[key]) for key in response]
            sound = np.concatenate([np.pad(tone, (0, len(tone))) for tone in tones])
            self._outbox += ALAW.encode(sound)
        elif isinstance(response, SpokenAnswer):
            super().send(response)

    def _on_rtp(self, data):
        self.frames.append(ALAW.levels.take(np.frombuffer(Packet.parse(data).payload, np.uint8)))
        super()._on_rtp(data)

    def tones_heard(self):
        def key_in(frame):
            time, energy = np.arange(len(frame)) / RATE, frame @ frame * len(frame) / 2
            for key, pair in PAIRS.items():
                if min(abs(frame @ np.exp(2j * np.pi * hertz * time)) ** 2 for hertz in pair) > 0.3 * energy > 0:
                    return key
            return None

        return "".join(key for key, _ in itertools.groupby(filter(None, map(key_in, self.frames))))


@scenario((22,), (16,))
async def test_a_codec_that_asterisk_cannot_translate_reaches_the_failure_branch_with_that_cause(version):
    async with site(version=version) as place:
        await reconfigure(place, pjsip=("!all,alaw", "!all,g729,alaw"))
        record = await G729Telephone(place.pbx.account(), keying(place, voices()[0], "0#")).dial("200")
        assert record.variables == FAILURE | {"reason": "no_codec"}
        assert [entry.reason for entry in place.service.log.search()] == ["no_codec"]


@scenario((22,), (16,))
async def test_a_telephone_with_keys_as_tones_alone_is_understood_and_opens_its_door(version):
    async with site('[access_points.door]\ndoor = { dtmf = "12#" }', version) as place:
        owner, telephones = voices()[0], []
        number = await enrolled(place.service, owner)

        def dial():
            telephones.append(InBandTelephone(place.pbx.account(), keying(place, owner, number)))
            return telephones[-1].dial("200")

        assert (await as_owner(dial)).variables["user"] == number
        assert telephones[-1].tones_heard() == "12#"


@contextlib.asynccontextmanager
async def bad_network(address, target, fault):
    """Passes the audio connection on, until it splits a frame or is cut."""

    async def pass_on(reader, writer):
        node_reader, node_writer = await asyncio.open_connection(*target)
        with contextlib.closing(writer), contextlib.closing(node_writer), contextlib.suppress(ConnectionError):
            node_writer.write(await reader.readexactly(19))
            writer.write(await node_reader.readexactly(323))
            if fault == "split":
                writer.write(await node_reader.readexactly(100))
                await reader.read()

    async with await asyncio.start_server(pass_on, *address):
        yield


@scenario((22, "split"), (22, "cut"), (16, "cut"))
async def test_audio_that_breaks_off_under_a_live_caller_is_an_error_and_no_hang_up(version, fault):
    proxy = free_address()
    async with site(f'advertise = "{proxy}"', version) as place:
        async with bad_network(proxy, place.service.settings.pbx.audio, fault):
            record = await place.call("verify", keying(place, voices()[0], "0#"))
        assert record.variables == FAILURE | {"reason": "audio_lost"}

        record = await place.call("verify", keying(place, voices()[0], "0#"))  # now nothing listens there
        assert record.variables == FAILURE | {"reason": "pbx_setup"}
        assert [entry.reason for entry in place.service.log.search()] == ["pbx_setup", "audio_lost"]
