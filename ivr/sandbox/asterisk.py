"""A real Asterisk with a configuration and folders of its own, which touches no other on the machine."""

import asyncio
import contextlib
import itertools
import random
import shutil
import signal
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.sandbox.packages import Installation
from ivr.settings import Address

CONTEXT = "from-internal"

_START_SECONDS = 30
_STOP_SECONDS = 3
_SPARE_PORTS = itertools.cycle(random.sample(range(20001, 32768), 4000))
"""In turn, so that one which has been given out but is not yet in use is not given again."""
_FOLDERS = ("etc", "varlib", "db", "key", "agi", "spool", "run", "log", "cache")
_MODULES = """
    res_timing_timerfd pbx_config app_dial app_playback app_sendtext bridge_simple func_callerid func_module app_echo
    res_manager_devicestate
    func_channel func_strings func_pjsip_endpoint codec_gsm codec_g722 codec_resample
    res_pjproject res_sorcery_config res_sorcery_memory res_sorcery_astdb
    res_pjsip res_pjsip_session res_pjsip_pubsub res_rtp_asterisk res_pjsip_sdp_rtp res_pjsip_endpoint_identifier_user
    res_pjsip_caller_id res_pjsip_registrar res_pjsip_authenticator_digest res_pjsip_nat chan_pjsip
"""


@dataclass(frozen=True)
class Layout:
    """All that differs between one private Asterisk and another."""

    sip: Address
    accounts: Mapping[str, str]
    """Passwords by user name. An account's name is also its extension."""
    extensions: str
    """The dialplan, in which telephones start at CONTEXT."""
    manager: str
    """The accounts of manager.conf."""
    manager_address: Address
    modules: tuple[str, ...] = ()
    queues: str = ""


class PrivateAsterisk:
    def __init__(
        self, installation: Installation, layout: Layout, folder: Path, launcher: tuple[str, ...] = ()
    ) -> None:
        """The folder's path must be short: it holds a socket. A launcher is a command that runs the program."""
        self.installation = installation
        self.layout = layout
        self.folder = folder
        self.log_file = folder / "log" / "messages"
        self._launcher = launcher
        self._process: asyncio.subprocess.Process | None = None
        for name in _FOLDERS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, text in self._configuration().items():
            (folder / "etc" / f"{name}.conf").write_text(text)
        relay = folder / "agi" / dialplan.RELAY.name
        relay.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{dialplan.RELAY}" "$@"\n')
        relay.chmod(0o700)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def __aenter__(self) -> PrivateAsterisk:
        try:
            await self.start()
        except BaseException:
            await self.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def start(self) -> None:
        self.log_file.write_text("")
        # Its own session keeps Ctrl-C from it until calls have ended; setpriv ends it even if we are killed.
        guard = ("setpriv", "--pdeathsig", "KILL") if shutil.which("setpriv") else ()
        command = (*self._launcher, *guard, *self.installation.command, "-f", "-C", f"{self.folder}/etc/asterisk.conf")
        null = asyncio.subprocess.DEVNULL
        self._process = await asyncio.create_subprocess_exec(
            *command, stdin=null, stdout=null, stderr=null, start_new_session=True
        )
        for _ in range(_START_SECONDS * 20):
            text = self.log_file.read_text(errors="replace")
            if "Address already in use" in text or "Cannot assign requested address" in text:
                raise InputError(
                    f"Asterisk cannot listen on {self.layout.sip} (SIP) or {self.layout.manager_address} (AMI): "
                    "the port is taken, or the address is not this machine's."
                )
            if "Asterisk Ready" in text:
                return
            if self._process.returncode is not None:
                break
            await asyncio.sleep(0.05)
        raise InputError(f"Asterisk did not start. Its log ends:\n{text[-1500:]}")

    async def stop(self, *, kill: bool = False) -> None:
        if (process := self._process) and process.returncode is None:
            with contextlib.suppress(TimeoutError, ProcessLookupError):
                if not kill:
                    process.terminate()
                    await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    def reload(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGHUP)

    async def watch(self) -> None:
        """Raises when Asterisk ends."""
        if self._process:
            await self._process.wait()
        raise InputError(f"Asterisk has stopped. Its log ends:\n{self.log_file.read_text(errors='replace')[-1500:]}")

    def _configuration(self) -> dict[str, str]:
        layout, installed = self.layout, self.installation
        names = [*dialplan.modules(relay=True), *dialplan.modules(relay=False), *_MODULES.split(), *layout.modules]
        names += [*dialplan.DESK_MODULES, *(["app_queue"] if layout.queues else [])]
        present = [name for name in dict.fromkeys(names) if (installed.modules / f"{name}.so").exists()]
        folders = {name: self.folder / name for name in _FOLDERS} | {"mod": installed.modules, "data": installed.data}
        return {
            "asterisk": "[directories]\n" + "".join(f"ast{name}dir = {path}\n" for name, path in folders.items()),
            "modules": "[modules]\nautoload = no\n" + "".join(f"load = {name}.so\n" for name in present),
            "logger": f"[logfiles]\n{self.log_file.name} = warning,error,verbose(0)\n",
            "manager": f"[general]\nenabled = yes\nbindaddr = {layout.manager_address.host}\n"
            f"port = {layout.manager_address.port}\ndisplayconnects = no\n\n{layout.manager}",
            "rtp": "[general]\nrtpstart = 10000\nrtpend = 20000\nicesupport = no\n",
            "pjsip": f"[udp]\ntype = transport\nprotocol = udp\nbind = {layout.sip}\n"
            + "".join(_account(name, password, layout.sip.host) for name, password in layout.accounts.items()),
            "extensions": layout.extensions,
            "features": f"[applicationmap]\n{dialplan.FEATURES}",
            "queues": layout.queues,
        }


def _account(name: str, password: str, host: str) -> str:
    media = "" if host in ("0.0.0.0", "::") else f"media_address = {host}\nbind_rtp_to_media_address = yes\n"
    return f"""
[{name}]
type = endpoint
context = {CONTEXT}
allow = !all,alaw,ulaw,g722,gsm
auth = {name}
aors = {name}
direct_media = no
dtmf_mode = auto
rewrite_contact = yes
rtp_symmetric = yes
trust_id_inbound = yes
{media}
[{name}]
type = auth
username = {name}
password = {password}

[{name}]
type = aor
max_contacts = 1
remove_existing = yes
"""


def free_address(kind: socket.SocketKind = socket.SOCK_STREAM) -> Address:
    """On loopback, and below the ports that the kernel hands out, so that no connection takes it before it is used."""
    while True:
        with contextlib.suppress(OSError), socket.socket(socket.AF_INET, kind) as probe:
            probe.bind(("127.0.0.1", next(_SPARE_PORTS)))
            return Address(*probe.getsockname())
