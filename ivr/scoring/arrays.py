"""Named arrays: the form in which worlds and voiceprints are kept. There are no pickles."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.errors import InputError

type Arrays = Mapping[str, NDArray[Any]]


def nested(**groups: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: Arrays, name: str) -> Arrays:
    """Undoes `nested` for one group."""
    return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}


def pack(arrays: Arrays) -> bytes:
    """As numpy's npz, for worlds. Equal arrays give equal bytes."""
    _require_finite(arrays)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(data: bytes, what: str) -> Arrays:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, TypeError, EOFError, OSError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{what} is damaged: {error}") from error


def serialise(arrays: Arrays) -> bytes:
    """A line of JSON, then the arrays end to end. For what each call loads: npz takes longer than scoring an answer."""
    _require_finite(arrays)
    header = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    return b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def deserialise(data: bytes, what: str) -> Arrays:
    arrays = {}
    try:
        start = data.index(b"\n") + 1
        for name, kind, shape in json.loads(data[:start]):
            arrays[name] = np.frombuffer(data, kind, math.prod(shape), start).reshape(shape).copy()
            start += arrays[name].nbytes
    except (ValueError, TypeError) as error:
        raise InputError(f"{what} is damaged: {error}") from error
    return arrays


def _require_finite(arrays: Arrays) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.encode() if isinstance(part, str) else part)
    return hashed.hexdigest()[:16]


def unit(vectors: Floats) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True) + np.float32(1e-12)))
