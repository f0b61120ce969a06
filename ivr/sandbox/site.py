"""A whole throw-away site: a data folder, a node, a private Asterisk and telephones."""

import asyncio
import contextlib
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ivr.access.service import Service
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.pbx.private_ami import Secrets
from ivr.sandbox.asterisk import free_address
from ivr.sandbox.caller import Caller, spoken
from ivr.sandbox.ear import Ear, ear_for
from ivr.sandbox.exchange import TELEPHONES, Exchange, exchange, new_secrets
from ivr.sandbox.packages import Installation, find_asterisk
from ivr.sandbox.rtp import ALAW, Codec
from ivr.sandbox.telephone import CallRecord, Telephone
from ivr.sandbox.voices import CallerVoice
from ivr.scoring.voiceprint import Reference
from ivr.settings import DEFAULT_ACCESS_POINT, SETTINGS_FILE
from ivr.vocabulary import TAKES_A_WORD


class NodeProcess:
    """`voicelatch serve`, to be started, signalled and killed."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._process: asyncio.subprocess.Process | None = None
        self.printed = ""
        """While it started."""
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self) -> None:
        command = (sys.executable, "-m", "ivr", "serve", "--data", str(self._data))
        self._process = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.PIPE, stderr=self.errors
        )
        while self._process.stdout and (line := await self._process.stdout.readline()):
            self.printed += line.decode()
            if line.startswith(b"Ready for calls"):
                return
        raise InputError(f"The service did not start: {self.complaints()[-2000:]}")

    def complaints(self) -> str:
        """Its log, without the ordinary lines."""
        self.errors.seek(0)
        return "".join(line.decode() for line in self.errors if b" INFO " not in line)

    async def stop(self, by: signal.Signals = signal.SIGKILL) -> int | None:
        """Its exit status."""
        if self._process and self._process.returncode is None:
            self._process.send_signal(by)
            await self._process.communicate()
        return self._process.returncode if self._process else None


@dataclass(frozen=True)
class SandboxSite:
    service: Service
    pbx: Exchange
    ear: Ear
    process: NodeProcess
    """Started only if the node was asked for in a process of its own."""
    node: Node | None = None
    """Otherwise."""

    async def call(
        self,
        action: str,
        caller: Caller,
        access_point: str = DEFAULT_ACCESS_POINT,
        codec: Codec = ALAW,
        caller_id: str = "",
    ) -> CallRecord:
        telephone = Telephone(self.pbx.account(), caller, codec, caller_id=caller_id)
        return await telephone.dial(self.pbx.extension(action, access_point))


@contextlib.asynccontextmanager
async def temporary_site(
    settings: str = "",
    installation: Installation | None = None,
    *,
    dialplan: str = "",
    own_process: bool = False,
    within: Path | None = None,
    telephones: Sequence[str] = TELEPHONES,
    queues: str = "",
) -> AsyncIterator[SandboxSite]:
    """`settings` is the settings file, less the addresses. `dialplan` is added to the exchange's."""
    installation, keys = installation or await asyncio.to_thread(find_asterisk), new_secrets(telephones)
    async with contextlib.AsyncExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="voicelatch-", dir=within)))
        (data / SETTINGS_FILE).write_text(_addresses(keys) + settings)
        service = await asyncio.to_thread(Service.open, data, create=True)
        stack.push_async_callback(asyncio.to_thread, service.close)
        points = list(service.settings.access_points)
        pbx = await stack.enter_async_context(
            exchange(installation, keys, service.settings.pbx.agi, points, more_dialplan=dialplan, queues=queues)
        )
        process = NodeProcess(data)
        stack.enter_context(process.errors)
        stack.push_async_callback(process.stop)
        node = None if own_process else await asyncio.to_thread(Node, service)
        await (stack.enter_async_context(node.running()) if node else process.start())
        yield SandboxSite(service, pbx, await asyncio.to_thread(ear_for, data), process, node)


def enrol_without_a_call(
    service: Service, number: str, voice: CallerVoice, vocabulary: str = "digits", *, id_word: bool = True
) -> None:
    rng = np.random.default_rng(0)

    def recorded(takes: list[Samples]) -> Samples:
        return spoken(takes, rng, margin=0.2)

    script = service.vocabularies[vocabulary].script()
    references = [Reference(recorded([voice.say(word) for word in phrase.words]), phrase.words) for phrase in script]
    takes = [recorded([voice.say_id_word()]) for _ in range(TAKES_A_WORD if id_word else 0)]
    service.enrol(number, vocabulary, references, takes)


def _addresses(keys: Secrets) -> str:
    """Ends inside [pbx], so that further settings may begin with its keys."""
    return f"""
[web]
listen = "127.0.0.1:0"

[ami]
address = "{keys.ami.address}"
secret = "{keys.ami_secret}"

[pbx]
agi = "{free_address()}"
audio = "{free_address()}"
"""
