"""SVOX Pico, through its library: its own command looks for the voices in one fixed folder."""

import ctypes
from pathlib import Path

import numpy as np
import soxr

from ivr.audio import RATE, Samples
from ivr.audio.files import from_pcm
from ivr.errors import InputError
from ivr.packages import unpacked

_LIBRARY, _VOICES = "usr/lib/*/libttspico.so.0", "usr/share/pico/lang"
_PICO_RATE = 16_000
_MEMORY_BYTES, _CHUNK_BYTES, _NAME_BYTES = 3_000_000, 128, 200
_IDLE, _BUSY = 200, 201
_VOICE_NAME = b"voice"
_NO_MARKUP = str.maketrans("<>\0", "   ")
"""Its markup can read and write files."""


class Pico:
    def __init__(self, locale: str) -> None:
        root = Path("/")
        if not (any(root.glob(_LIBRARY)) and (root / _VOICES).is_dir()):
            root = unpacked(("libttspico-utils",), non_free=True)
        files = [
            path for path in sorted((root / _VOICES).iterdir()) if path.name.lower().startswith(f"{locale.lower()}_")
        ]
        if not files:
            locales = sorted({path.name.partition("_")[0] for path in (root / _VOICES).iterdir()})
            raise InputError(f'Pico has no voice "{locale}". It has {", ".join(locales)}.')
        try:
            self._library = ctypes.CDLL(str(next(root.glob(_LIBRARY))))
        except OSError as error:
            raise InputError(f"Pico cannot be loaded: {error}. Install libttspico-utils.") from error
        self._memory, system, self._engine = (
            ctypes.create_string_buffer(_MEMORY_BYTES),
            ctypes.c_void_p(),
            ctypes.c_void_p(),
        )
        self._call("initialize", self._memory, _MEMORY_BYTES, ctypes.byref(system))
        self._call("createVoiceDefinition", system, _VOICE_NAME)
        for path in files:
            resource, name = ctypes.c_void_p(), ctypes.create_string_buffer(_NAME_BYTES)
            self._call("loadResource", system, bytes(path), ctypes.byref(resource))
            self._call("getResourceName", system, resource, name)
            self._call("addResourceToVoiceDefinition", system, _VOICE_NAME, name)
        self._call("newEngine", system, _VOICE_NAME, ctypes.byref(self._engine))

    def speak(self, text: str) -> Samples:
        left, sound = text.translate(_NO_MARKUP).encode() + b"\0", bytearray()  # The zero has it say all that it holds.
        chunk, count, kind = ctypes.create_string_buffer(_CHUNK_BYTES), ctypes.c_int16(), ctypes.c_int16()
        while left:
            self._call("putTextUtf8", self._engine, left, min(len(left), _CHUNK_BYTES), ctypes.byref(count))
            left, status = left[count.value :], _BUSY
            while status == _BUSY:
                status = self._call(
                    "getData", self._engine, chunk, _CHUNK_BYTES, ctypes.byref(count), ctypes.byref(kind)
                )
                sound += chunk.raw[: count.value]
        return np.asarray(soxr.resample(from_pcm(bytes(sound)), _PICO_RATE, RATE), np.float32)

    def _call(self, function: str, *arguments: object) -> int:
        status: int = self._library[f"pico_{function}"](*arguments)
        if status not in (0, _IDLE, _BUSY):
            raise InputError(f"Pico failed in {function}, with status {status}.")
        return status
