"""Audio files as Asterisk and people save them, to and from the product's own samples."""

import io
from pathlib import Path, PurePath

import numpy as np
import soundfile
import soxr

from ivr.audio import RATE, Samples
from ivr.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_SECONDS = 30 * 60
MAX_CHANNELS = 8
MIN_RATE, MAX_RATE = RATE, 192_000
OVERRUN_SECONDS = 0.5
"""How far a time may lie past the end of its recording: times get rounded, and codecs drop a last part-frame."""

_FULL_SCALE = 32768
_STEP = np.float32(1 / _FULL_SCALE)
_BLOCK_FRAMES = 2**18
_LONGEST_BARE_HEADER = 1024
_HEADROOM = 4  # Floating-point files may overshoot a little; whole numbers saved as floats overshoot by thousands.
_GSM_SIGNATURE = 0xD

# Asterisk's formats without a header, which only the extension identifies: encoding and sampling rate.
_HEADERLESS = {
    ".gsm": ("GSM610", 8000),
    **dict.fromkeys((".alaw", ".al", ".alw"), ("ALAW", 8000)),
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu"), ("ULAW", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("PCM_16", 8000)),
    **{f".sln{khz}": ("PCM_16", khz * 1000) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("PCM_16", 44100),
}
_FORMATS = "WAV, FLAC, Ogg, MP3, AIFF, or Asterisk's .gsm, .alaw, .ulaw, .sln or .sln16"


def read_audio(path: Path, start: float | None = None, end: float | None = None) -> Samples:
    """A file's audio, or the part between two times in seconds. A header with no samples gives no samples."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        with path.open("rb") as file:
            opening, size = file.read(4), path.stat().st_size
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    return excerpt(_decode(path, str(path), opening, size), start, end, str(path))


def decode_audio(data: bytes, name: str) -> Samples:
    """The audio in a file's bytes. `name` is for messages, and its extension identifies a format with no header."""
    return _decode(io.BytesIO(data), name, data[:4], len(data))


def excerpt(samples: Samples, start: float | None, end: float | None, name: str) -> Samples:
    """A view of the samples between two times in seconds; None is the recording's own start or end."""
    seconds = len(samples) / RATE
    for label, time in (("start", start), ("end", end)):
        if time is not None and not 0 <= time <= seconds + OVERRUN_SECONDS:
            raise InputError(f"the {label}, {time:g} s, is outside {name}, which lasts {seconds:.2f} s")
    if start is not None and end is not None and end < start:
        raise InputError(f"the end, {end:g} s, is before the start, {start:g} s")
    return samples[round((start or 0) * RATE) : None if end is None else round(end * RATE)]


def encode_wav(samples: Samples) -> bytes:
    """A 16-bit, 8 kHz WAV file, which Asterisk and browsers play."""
    file = io.BytesIO()
    soundfile.write(file, np.frombuffer(to_pcm(samples), "<i2"), RATE, format="WAV", subtype="PCM_16")
    return file.getvalue()


def to_pcm(samples: Samples) -> bytes:
    """Signed 16-bit little-endian samples, as AudioSocket carries them."""
    scaled = np.rint(samples * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    return bytes(scaled.astype("<i2").tobytes())


def from_pcm(data: bytes) -> Samples:
    """The reverse of `to_pcm`. Half a sample at the end is dropped."""
    return np.frombuffer(data, "<i2", len(data) // 2).astype(np.float32) * _STEP


def _decode(file: Path | io.BytesIO, name: str, opening: bytes, size: int) -> Samples:
    if size > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB for an audio file")
    try:
        with _open(file, name, opening) as sound:
            _check_header(sound, name, size)
            return _mono_at_our_rate(sound, name)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise InputError(f"{name} cannot be read as audio ({cause}); save it as {_FORMATS}") from error


def _open(file: Path | io.BytesIO, name: str, opening: bytes) -> soundfile.SoundFile:
    extension = PurePath(name).suffix.lower()
    # A file that was only renamed would otherwise decode as loud noise.
    if extension in _HEADERLESS and opening not in (b"RIFF", b"fLaC", b"OggS"):
        encoding, rate = _HEADERLESS[extension]
        if encoding == "GSM610" and opening and opening[0] >> 4 != _GSM_SIGNATURE:
            raise InputError(f"{name} is not GSM audio, whatever its name says")
        endian = "LITTLE" if encoding == "PCM_16" else None
        return soundfile.SoundFile(file, samplerate=rate, channels=1, format="RAW", subtype=encoding, endian=endian)
    if extension in (".raw", ".pcm"):
        raise InputError(f"{name} does not say how it is encoded; rename it to .sln, .sln16, .alaw or .ulaw")
    return soundfile.SoundFile(file)


def _check_header(sound: soundfile.SoundFile, name: str, size: int) -> None:
    if sound.format == "WAV" and not sound.frames and size > _LONGEST_BARE_HEADER:
        raise InputError(f"{name} was not finished: its header counts no samples; `sox --ignore-length` mends it")
    if not MIN_RATE <= sound.samplerate <= MAX_RATE:
        raise InputError(f"{name} is sampled at {sound.samplerate} Hz; it must be {MIN_RATE} to {MAX_RATE} Hz")
    if sound.channels > MAX_CHANNELS:
        raise InputError(f"{name} has {sound.channels} channels; the limit is {MAX_CHANNELS}")
    if sound.frames > MAX_SECONDS * sound.samplerate:
        raise InputError(f"{name} is longer than the limit of {MAX_SECONDS // 60} minutes for an audio file")


def _mono_at_our_rate(sound: soundfile.SoundFile, name: str) -> Samples:
    """Block by block, so that a long studio recording never sits in memory at its own rate."""
    resampler = soxr.ResampleStream(sound.samplerate, RATE, 1) if sound.samplerate != RATE else None
    blocks: list[Samples] = []
    last = False
    while not last:
        block = sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)
        last = len(block) < _BLOCK_FRAMES
        if not (np.abs(block) <= _HEADROOM).all():
            raise InputError(f"{name} is damaged: some of its samples are far beyond full scale, or not numbers")
        mono = block.mean(axis=1)
        blocks.append(resampler.resample_chunk(mono, last=last) if resampler else mono)
    return np.concatenate(blocks).clip(-1, 1)
