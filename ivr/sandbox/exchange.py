"""The private Asterisk as a small telephone exchange in front of a node."""

import contextlib
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, SecretStr, ValidationError

from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.pbx.gate import reachable
from ivr.sandbox.asterisk import CONTEXT, Layout, PrivateAsterisk, free_address
from ivr.sandbox.packages import Installation
from ivr.sandbox.telephone import Account
from ivr.settings import Address, Ami

TELEPHONES = ("1001", "1002")
FIRST_EXTENSION = {"enrol": 100, "verify": 200, "admin": 300}
MOST_ACCESS_POINTS = 100
SECRETS_FILE = "sandbox.json"

_REPORTED = ("result", "reason", "user", "external_id", "name")


class Secrets(BaseModel):
    """Kept in the data folder, so that a softphone stays set up and `user call` finds the private Asterisk."""

    passwords: dict[str, str]
    ami_port: int
    ami_secret: str

    @classmethod
    def new(cls, telephones: Sequence[str] = TELEPHONES) -> Self:
        passwords = {name: secrets.token_hex(8) for name in telephones}
        return cls(passwords=passwords, ami_port=free_address().port, ami_secret=secrets.token_hex(16))

    @classmethod
    def load(cls, data: Path) -> Self | None:
        path = data / SECRETS_FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError as error:
            raise InputError(f"{path} is damaged. Delete it, and `voicelatch run` makes new accounts.") from error

    def save(self, data: Path) -> None:
        with os.fdopen(os.open(data / SECRETS_FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(self.model_dump_json(indent=2))

    @property
    def ami(self) -> Ami:
        address = Address("127.0.0.1", self.ami_port)
        return Ami(address=address, secret=SecretStr(self.ami_secret))


def sandbox_ami(data: Path) -> Ami | None:
    """The private Asterisk's AMI, while `voicelatch run` is running on this data folder."""
    if keys := Secrets.load(data):
        with contextlib.suppress(OSError), socket.create_connection(keys.ami.address, timeout=2):
            return keys.ami
    return None


@dataclass(frozen=True)
class Exchange:
    asterisk: PrivateAsterisk
    access_points: Sequence[str]

    def extension(self, action: str, access_point: str) -> str:
        return str(FIRST_EXTENSION[action] + self.access_points.index(access_point))

    def account(self, telephone: str = TELEPHONES[0]) -> Account:
        layout = self.asterisk.layout
        return Account(reachable(layout.sip), telephone, layout.accounts[telephone])


@contextlib.asynccontextmanager
async def exchange(
    installation: Installation,
    keys: Secrets,
    service: Address,
    access_points: Sequence[str],
    sip: Address | None = None,
    more_dialplan: str = "",
) -> AsyncIterator[Exchange]:
    points = access_points[:MOST_ACCESS_POINTS]
    include = dialplan.include(reachable(service), relay=installation.version.needs_relay)
    layout = Layout(
        sip=sip or free_address(socket.SOCK_DGRAM),
        accounts=keys.passwords,
        extensions=include + _extensions(points, list(keys.passwords)) + more_dialplan,
        manager=dialplan.manager_account(keys.ami, [keys.ami.address.host]),
        manager_address=keys.ami.address,
    )
    with tempfile.TemporaryDirectory(prefix="voicelatch-") as folder:
        async with PrivateAsterisk(installation, layout, Path(folder)) as asterisk:
            yield Exchange(asterisk, points)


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


def _extensions(points: Sequence[str], telephones: Sequence[str]) -> str:
    """A copy of the shipped example for each access point, with the next free numbers."""
    text = report_to_telephone()
    for index, point in enumerate(points):
        example = dialplan.EXAMPLE.read_text().replace("[voicelatch-example]", f"[example-{point}]")
        for first in FIRST_EXTENSION.values():
            example = example.replace(f"exten => {first},", f"exten => {first + index},")
        text += example.replace("(default)", f"({point})")
    text += f"[{CONTEXT}]\n" + "".join(f"include => example-{point}\n" for point in points)
    return text + "".join(f"exten => {name},1,Dial(PJSIP/{name})\n" for name in telephones)
