"""Named arrays: the form in which worlds and voiceprints are kept. There are no pickles."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.errors import InputError

Arrays: TypeAlias = Mapping[str, NDArray[Any]]


def nested(**groups: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: Arrays, name: str) -> Arrays:
    """Undoes `nested` for one group."""
    return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}


def pack(arrays: Arrays) -> bytes:
    """As numpy's npz. Equal arrays give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(data: bytes, what: str) -> Arrays:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, TypeError, EOFError, OSError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{what} is damaged: {error}") from error


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.encode() if isinstance(part, str) else part)
    return hashed.hexdigest()[:16]


def unit(vectors: Floats) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    scaled: Floats = vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True) + np.float32(1e-12))
    return scaled
