"""Audio files as Asterisk, browsers and people save them, to and from the product's own samples."""

import io
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import BinaryIO

import av
import numpy as np
import soundfile
import soxr
from av.container import InputContainer

from ivr.audio import RATE, Floats, Samples
from ivr.audio.channels import channel_number, mono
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
_HEADROOM = 4  # Floating-point files may overshoot a little; whole numbers saved as floats overshoot by thousands.
_GSM_SIGNATURE, _GSM_FRAME_BYTES = 0xD, 33

# FFmpeg also knows playlists, which would have it open other files and addresses.
_CONTAINERS = "wav,w64,flac,ogg,mp3,aac,mov,matroska,aiff,au,caf,amr,asf,nistsphere"
# Asterisk's formats without a header, which only the extension identifies: FFmpeg's demuxer and the sampling rate.
_HEADERLESS = {
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", 16000),
    **dict.fromkeys((".alaw", ".al", ".alw"), ("alaw", 8000)),
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu"), ("mulaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8000)),
    **{f".sln{khz}": ("s16le", khz * 1000) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("s16le", 44100),
}
_FORMATS = "WAV, FLAC, Ogg, WebM, MP3, M4A, AIFF, or Asterisk's .gsm, .g722, .alaw, .ulaw, .sln or .sln16"

type _Packets = list[av.Packet[av.AudioStream]]


def read_audio(
    path: Path,
    start: float | None = None,
    end: float | None = None,
    *,
    channel: int | str | None = None,
    longest: int = MAX_SECONDS,
) -> Samples:
    """A file's audio, or the part between two times in seconds. A header with no samples gives no samples.

    `channel` is the one to keep, counted from 1. A file of more than `longest` seconds is refused undecoded.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        with path.open("rb") as file:
            samples = _decode(file, str(path), channel_number(channel), longest)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    return excerpt(samples, start, end, str(path))


def decode_audio(data: bytes, name: str, *, channel: int | str | None = None, longest: int = MAX_SECONDS) -> Samples:
    """The audio in a file's bytes. `name` is for messages, and its extension identifies a format with no header."""
    return _decode(io.BytesIO(data), name, channel_number(channel), longest)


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


def _decode(file: BinaryIO, name: str, channel: int | None, longest: int) -> Samples:
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB for an audio file")
    try:
        with _open(file, name) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise InputError(f"{name} has no audio that can be decoded; save it as {_FORMATS}")
            stream = container.streams.audio[0]
            _check_header(stream.codec_context, name, channel)
            blocks = _blocks(stream, _packets(container, stream, name, longest), name, longest)
            return mono(_at_our_rate(blocks, name, channel), name)
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read as audio ({cause}); save it as {_FORMATS}") from error


def _open(file: BinaryIO, name: str) -> InputContainer:
    file.seek(0)
    opening, extension = file.read(4), PurePath(name).suffix.lower()
    file.seek(0)
    demuxer, options = None, {"format_whitelist": _CONTAINERS}
    # A file that was only renamed would otherwise decode as loud noise.
    if extension in _HEADERLESS and opening not in (b"RIFF", b"fLaC", b"OggS"):
        demuxer, rate = _HEADERLESS[extension]
        options = {} if demuxer == "g722" else {"sample_rate": str(rate)}
        if demuxer == "gsm" and opening and opening[0] >> 4 != _GSM_SIGNATURE:
            raise InputError(f"{name} is not GSM audio, whatever its name says")
        if demuxer == "gsm":  # A recording that was interrupted ends in part of a frame, which FFmpeg refuses.
            data = file.read()
            file = io.BytesIO(data[: len(data) - len(data) % _GSM_FRAME_BYTES])
    elif extension in (".raw", ".pcm"):
        raise InputError(f"{name} does not say how it is encoded; rename it to .sln, .sln16, .alaw or .ulaw")
    return av.open(file, "r", demuxer, container_options=options)


def _check_header(codec: av.AudioCodecContext, name: str, channel: int | None) -> None:
    if not MIN_RATE <= codec.rate <= MAX_RATE:
        raise InputError(f"{name} is sampled at {codec.rate} Hz; it must be {MIN_RATE} to {MAX_RATE} Hz")
    if codec.channels > MAX_CHANNELS:
        raise InputError(f"{name} has {codec.channels} channels; the limit is {MAX_CHANNELS}")
    if channel and channel > codec.channels:
        raise InputError(f"{name} has no channel {channel}: it has only {codec.channels}")


def _too_long(name: str, longest: int) -> InputError:
    limit = f"{longest // 60} minutes" if longest > 60 else f"{longest} seconds"
    return InputError(f"{name} is longer than the limit of {limit}")


def _packets(container: InputContainer, stream: av.AudioStream, name: str, longest: int) -> _Packets:
    """Measured by themselves, since a recorder that writes to a pipe cannot put the length in the header."""
    packets, ticks, most = [], 0, (longest + OVERRUN_SECONDS) / (stream.time_base or 1)
    for packet in container.demux(stream):
        if not 0 < packet.size < stream.codec_context.block_align:  # WAV pads GSM's odd blocks with a byte
            packets.append(packet)
        if (ticks := ticks + (packet.duration or 0)) > most:
            raise _too_long(name, longest)
    return packets


def _blocks(stream: av.AudioStream, packets: _Packets, name: str, longest: int) -> Iterator[av.AudioFrame]:
    """A codec's frames are too small to convert one by one, and a studio recording too large to hold at its rate."""
    waiting = av.AudioFifo()
    for packet in packets:
        for frame in stream.decode(packet):
            frame.pts = None
            waiting.write(frame)
            if waiting.samples_written > longest * frame.rate:
                raise _too_long(name, longest)
            while block := waiting.read(_BLOCK_FRAMES):
                yield block
    if block := waiting.read():
        yield block


def _at_our_rate(blocks: Iterator[av.AudioFrame], name: str, channel: int | None) -> Floats:
    """(channels, samples)."""
    to_float, resampler, parts = av.AudioResampler("flt"), None, []
    for block in (converted for each in blocks for converted in to_float.resample(each)):
        sound: Floats = np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
        if not (np.abs(sound) <= _HEADROOM).all():
            raise InputError(f"{name} is damaged: some of its samples are far beyond full scale, or not numbers")
        sound = np.ascontiguousarray(sound[:, channel - 1 : channel] if channel else sound)
        if block.rate != RATE:
            resampler = resampler or soxr.ResampleStream(block.rate, RATE, sound.shape[1])
            sound = resampler.resample_chunk(sound)
        parts.append(sound)
    if resampler:
        parts.append(resampler.resample_chunk(parts[-1][:0], last=True))
    return np.ascontiguousarray(np.concatenate(parts).clip(-1, 1).T) if parts else np.zeros((1, 0), np.float32)
