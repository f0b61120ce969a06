"""The key file: one key a line, oldest first. It holds more than one only while a rotation is under way."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from ivr.errors import InputError
from ivr.store.files import private_file

KEY_ID_BYTES = 8
_PREFIX = "voicelatch-key-1:"
_HEADING = "# Voicelatch's encryption key. No voice can be read without it: keep a copy, apart from the backups.\n"

Keys = dict[bytes, bytes]
"""By their ids, oldest first."""


def new_key() -> bytes:
    return secrets.token_bytes(32)


def key_id(key: bytes) -> bytes:
    return hashlib.sha256(b"voicelatch key id" + key).digest()[:KEY_ID_BYTES]


def read_keys(path: Path) -> Keys:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(
            f"The key file {path} cannot be read: {error.strerror}. No voice can be read without it; put back its copy."
        ) from error
    keys = [bytes.fromhex(digits) for digits in re.findall(rf"{_PREFIX}([0-9a-f]{{64}})\b", text)]
    if not keys:
        raise InputError(f"{path} holds no Voicelatch key. Put back its copy.")
    return {key_id(key): key for key in keys}


def write_keys(path: Path, keys: Iterable[bytes], *, replace: bool = True) -> None:
    with private_file(path, replace=replace) as draft:
        draft.write_text(_HEADING + "".join(f"{_PREFIX}{key.hex()}\n" for key in keys))
