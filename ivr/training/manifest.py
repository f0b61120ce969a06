"""The corpus format: a CSV file that says who speaks which words in which part of which recording."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ivr.audio import RATE, Samples
from ivr.audio.channels import channel_number
from ivr.audio.files import encode_wav, excerpt, read_audio
from ivr.errors import InputError
from ivr.tables import Row, read_table, write_table

MAX_HOURS = 50
"""Of all the recordings that one manifest names, since they are held in memory (115 MB an hour)."""

_REQUIRED = ("path", "speaker", "text")
_OPTIONAL = ("start", "end", "gender", "session", "channel")
_GENDERS = {"male": "m", "female": "f"}
_BETWEEN_WORDS = re.compile(r'[\s,;:.!?()"\u200b\u201c-\u201e\u2010-\u2015-]+')
_NEVER_SPOKEN = re.compile(r"[\x00-\x08\x0e-\x1f<>*]")  # Left in, these would silently make a word an unknown one.


@dataclass(frozen=True, eq=False)
class Clip:
    """One utterance. No words means free speech; clips that share a session are one call."""

    samples: Samples
    speaker: str
    words: tuple[str, ...]
    gender: str = ""
    session: str = ""


def read_manifest(path: Path, *, require_speaker: bool = False) -> list[Clip]:
    """One clip for each row, in order. A row without a session is a call of its own, named "row-N".

    Clips are read-only views of their recordings, each of which is decoded once.
    """
    rows = read_table(path, _REQUIRED, _OPTIONAL)
    if not rows:
        raise InputError(f"{path} has no rows below its header")
    # A mistake in the last row should not have to wait for hours of audio to be decoded.
    times = [(row.number("start"), row.number("end")) for row in rows]
    for row in rows:
        if not row["path"]:
            raise row.error("the path is empty")
        if stray := _NEVER_SPOKEN.search(row["text"]):
            raise row.error(f"the text has {stray[0]!r} in it; write only the words that are spoken")
        if require_speaker and not row["speaker"]:
            raise row.error("the speaker is empty")
        try:
            channel_number(row["channel"])
        except InputError as error:
            raise row.error(str(error)) from error

    recordings = _read_recordings(path.parent, rows)
    clips = []
    for number, (row, (start, end)) in enumerate(zip(rows, times, strict=True), 1):
        try:
            samples = excerpt(recordings[row["path"], row["channel"]], start, end, row["path"])
        except InputError as error:
            raise row.error(str(error)) from error
        gender = row["gender"].lower()
        session = row["session"] or f"row-{number}"
        clips.append(Clip(samples, row["speaker"], split_words(row["text"]), _GENDERS.get(gender, gender), session))
    return clips


def write_manifest(path: Path, clips: Iterable[Clip]) -> int:
    """Write a manifest, and one WAV file a clip in a folder beside it that has its name. Returns how many."""
    folder = path.with_name(f"{path.stem}-audio")
    rows = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number, clip in enumerate(clips, 1):
            file = folder / f"{number:06}.wav"  # never the speaker's name, which is a user's text
            file.write_bytes(encode_wav(clip.samples))
            rows.append((f"{folder.name}/{file.name}", clip.speaker, clip.gender, clip.session, " ".join(clip.words)))
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from error
    write_table(path, ("path", "speaker", "gender", "session", "text"), rows)
    return len(rows)


def split_words(text: str) -> tuple[str, ...]:
    """The spoken tokens of a text: "Thirty-five, two" is thirty, five, two."""
    plain = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    return tuple(filter(None, _BETWEEN_WORDS.split(plain)))


def _read_recordings(folder: Path, rows: list[Row]) -> dict[tuple[str, str], Samples]:
    """By path and channel."""
    recordings: dict[tuple[str, str], Samples] = {}
    total = 0
    for row in rows:
        if (key := (row["path"], row["channel"])) in recordings:
            continue
        try:
            samples = read_audio(folder / row["path"].replace("\\", "/"), channel=row["channel"])
        except InputError as error:
            raise row.error(str(error)) from error
        total += len(samples)
        if total > MAX_HOURS * 3600 * RATE:
            raise row.error(f"the recordings up to here pass the limit of {MAX_HOURS} hours for one manifest")
        samples.flags.writeable = False
        recordings[key] = samples
    return recordings
