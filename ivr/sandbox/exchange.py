"""The private Asterisk as a small telephone exchange in front of a node."""

import contextlib
import re
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ivr.pbx import dialplan
from ivr.pbx.gate import reachable
from ivr.pbx.private_ami import Secrets
from ivr.sandbox.asterisk import CONTEXT, Layout, PrivateAsterisk, free_address
from ivr.sandbox.packages import Installation
from ivr.sandbox.telephone import SipAccount
from ivr.settings import Address

TELEPHONES = ("1001", "1002")
FIRST_EXTENSION = {"enrol": 100, "verify": 200, "admin": 300}
MOST_ACCESS_POINTS = 100

Numbers = dict[str, dict[str, str]]
"""Extensions by access point and action."""

_REPORTED = ("result", "reason", "user", "external_id", "name")


def new_secrets(telephones: Sequence[str] = TELEPHONES) -> Secrets:
    passwords = {name: secrets.token_hex(8) for name in telephones}
    return Secrets(passwords=passwords, ami_port=free_address().port, ami_secret=secrets.token_hex(16))


@dataclass
class Exchange:
    asterisk: PrivateAsterisk
    numbers: Numbers

    @property
    def access_points(self) -> list[str]:
        return list(self.numbers)

    def renumber(self, numbers: Numbers) -> None:
        """Without dropping a call."""
        if numbers != self.numbers:
            path, telephones = self.asterisk.folder / "etc/extensions.conf", list(self.asterisk.layout.accounts)
            path.write_text(
                path.read_text().replace(_extensions(self.numbers, telephones), _extensions(numbers, telephones))
            )
            self.numbers = numbers
            self.asterisk.reload()

    def extension(self, action: str, access_point: str) -> str:
        return self.numbers[access_point][action]

    def account(self, telephone: str = TELEPHONES[0]) -> SipAccount:
        layout = self.asterisk.layout
        return SipAccount(reachable(layout.sip), telephone, layout.accounts[telephone])


@contextlib.asynccontextmanager
async def exchange(
    installation: Installation,
    keys: Secrets,
    service: Address,
    access_points: Sequence[str] | Numbers,
    sip: Address | None = None,
    more_dialplan: str = "",
    queues: str = "",
) -> AsyncIterator[Exchange]:
    points = access_points if isinstance(access_points, dict) else _in_a_row(access_points)
    include = dialplan.include(reachable(service), relay=installation.version.needs_relay)
    layout = Layout(
        sip=sip or free_address(socket.SOCK_DGRAM),
        accounts=keys.passwords,
        extensions=include + _extensions(points, list(keys.passwords)) + more_dialplan,
        manager=dialplan.manager_account(keys.ami, [keys.ami.address.host]),
        manager_address=keys.ami.address,
        queues=queues,
    )
    with tempfile.TemporaryDirectory(prefix="voicelatch-") as folder:
        async with PrivateAsterisk(installation, layout, Path(folder)) as asterisk:
            yield Exchange(asterisk, points)


def _in_a_row(points: Sequence[str]) -> Numbers:
    return {
        point: {action: str(first + index) for action, first in FIRST_EXTENSION.items()}
        for index, point in enumerate(points[:MOST_ACCESS_POINTS])
    }


def report_to_telephone() -> str:
    """The example's next step: the outcome goes back to the telephone as a text message."""
    text = " ".join(f"{name}=${{VOICELATCH_{name.upper()}}}" for name in _REPORTED)
    return f"""
[voicelatch-next]
exten => _[erv].,1,Answer()
 same => n,SendText(branch=${{EXTEN}} {text})
 same => n,Wait(0.2)
 same => n,Hangup()
"""


def _extensions(points: Numbers, telephones: Sequence[str]) -> str:
    """A copy of the shipped example for each access point, with its numbers."""
    text = report_to_telephone()
    for point, numbers in points.items():
        example = dialplan.EXAMPLE.read_text().replace("[voicelatch-example]", f"[example-{point}]")
        for action in FIRST_EXTENSION:
            example = re.sub(rf"\d+(?=,1,Gosub\(voicelatch,{action},)", numbers[action], example)
        text += example.replace("(default)", f"({point})")
    text += f"[{CONTEXT}]\n" + "".join(f"include => example-{point}\n" for point in points)
    return text + "".join(f"exten => {name},1,Dial(PJSIP/{name})\n" for name in telephones)
