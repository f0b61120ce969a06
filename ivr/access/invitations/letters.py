"""What an invitation says, in the reader's language."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from string import Formatter

from pydantic import field_validator

from ivr.config_file import Section, read_config

FOLDER = "invitations"
"""In the data folder, for a site's own words."""

_SHIPPED = Path(__file__).with_name("wording")
_BLANKS = ("name", "organisation", "dial", "code", "number", "until")


class Wording(Section):
    subject: str
    reminder: str
    """The subject of a reminder."""
    text: str
    date: str
    """As for strftime."""
    stand_in: str
    """For the organisation's name, on a site that has not set one."""

    @field_validator("subject", "reminder", "text")
    @classmethod
    def _check_blanks(cls, text: str) -> str:
        for _, blank, style, conversion in Formatter().parse(text):
            if blank is not None and (blank not in _BLANKS or style or conversion):
                raise ValueError(f"{{{blank}}} is none of {', '.join(f'{{{each}}}' for each in _BLANKS)}")
        return text

    @field_validator("text")
    @classmethod
    def _check_code(cls, text: str) -> str:
        if "{code}" not in text:
            raise ValueError("must have {code} in it")
        return text


@dataclass(frozen=True)
class Invitee:
    name: str
    number: str
    external_id: str | None
    email: str | None
    language: str | None
    dial: str
    code: str
    expires_at: datetime


@dataclass(frozen=True)
class Letter:
    language: str
    subject: str
    text: str


class Letters:
    def __init__(self, data: Path, organisation: str | None, language: str, zone: tzinfo | None) -> None:
        """`language` is for those who have none, or one that there are no words for."""
        files = {file.stem.lower(): file for folder in (_SHIPPED, data / FOLDER) for file in folder.glob("*.toml")}
        self._wordings = {name: read_config(file, Wording) for name, file in files.items()}
        self._organisation, self._language, self._zone = organisation, language, zone

    def to(self, invitee: Invitee, *, reminder: bool = False) -> Letter:
        language = next(each for each in (invitee.language, self._language, "en") if each in self._wordings) or "en"
        wording = self._wordings[language]
        blanks = {
            "name": invitee.name,
            "organisation": self._organisation or wording.stand_in,
            "dial": invitee.dial,
            "code": " ".join(invitee.code[at : at + 3] for at in range(0, len(invitee.code), 3)),
            "number": invitee.number,
            "until": invitee.expires_at.astimezone(self._zone).strftime(wording.date),
        }
        subject = (wording.reminder if reminder else wording.subject).format_map(blanks)
        return Letter(language, " ".join(subject.split()), wording.text.format_map(blanks))
