"""The passwords of the private Asterisk that `voicelatch run` starts, by which other commands reach it."""

import contextlib
import os
import socket
from pathlib import Path
from typing import Self

from pydantic import BaseModel, SecretStr, ValidationError

from ivr.errors import InputError
from ivr.settings import Address, Ami

SECRETS_FILE = "sandbox.json"


class Secrets(BaseModel):
    """Kept in the data folder, so that a softphone stays set up and `user call` finds the private Asterisk."""

    passwords: dict[str, str]
    ami_port: int
    ami_secret: str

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


def private_ami(data: Path) -> Ami | None:
    """The private Asterisk's AMI, while `voicelatch run` is running on this data folder."""
    if keys := Secrets.load(data):
        with contextlib.suppress(OSError), socket.create_connection(keys.ami.address, timeout=2):
            return keys.ami
    return None
