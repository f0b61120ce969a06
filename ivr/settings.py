"""A site's settings: one TOML file in the data folder, in which every key is optional."""

import re
from base64 import b64decode
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, HttpUrl, IPvAnyNetwork, PlainValidator, SecretStr, model_validator

from ivr.config_file import KeyMistake, Section, fold, folded, read_config
from ivr.hours import Hours
from ivr.staff_settings import Directory, InvitationRules, Mail

SETTINGS_FILE = "voicelatch.toml"
DEFAULT_ACCESS_POINT = "default"
WHEN_IN_DOUBT = "when_in_doubt"
FREEPBX_PORT = 4573
"""Of FreePBX's own FastAGI server."""
NEW_AGI_PORT = 4572
SHORTEST_TONE_MS = 100
"""Asterisk lengthens a shorter DTMF tone to this."""
LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def of_node(self, index: int) -> Address:
        """A machine's nodes take ports in a row. Port 0 stays "any that is free"."""
        return Address(self.host, self.port and self.port + index)


def _address(value: Any) -> Address:
    form = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):(\d{1,5})", str(value).strip(), re.ASCII)
    if not form or int(form[3]) > 65535:
        raise ValueError(f'"{value}" is not a host and a port, such as "127.0.0.1:4572"')
    return Address(form[1] or form[2], int(form[3]))


def _rate(value: Any) -> float:
    """A bare 0.1 could be meant as a tenth or as a tenth of a percent, so the sign is required."""
    form = re.fullmatch(r"(\d*[.,]?\d+)\s*%", str(value).strip(), re.ASCII)
    if not form:
        raise ValueError(f'write a percentage in quotes, such as "0.1%", instead of {value!r}')
    percent = float(form[1].replace(",", "."))
    if not 0.001 <= percent <= 5:
        raise ValueError(f"{value} is not between 0.001% and 5%")
    return percent / 100


def _name(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", fold(value)):
        raise ValueError(f'"{value}" must be at most 40 letters, digits, hyphens and underscores')
    return fold(value)


def _country(value: Any) -> str:
    from phonenumbers import SUPPORTED_REGIONS  # slow to load

    code = str(value).strip().upper()
    if not isinstance(value, str) or code not in SUPPORTED_REGIONS:
        hint = 'the United Kingdom is "GB"' if code == "UK" else 'examples are "US", "GB" and "DE"'
        raise ValueError(f'"{value}" is not a two-letter country code (ISO 3166); {hint}')
    return code


def _pin_rule(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    if fold(value) in ("true", "false", WHEN_IN_DOUBT):
        return {"true": True, "false": False}.get(fold(value))
    raise ValueError(f'must be true, false or "{WHEN_IN_DOUBT}", not {value!r}')


def _or_none(value: Any) -> Any:
    return None if value is False or str(value).strip().lower() in ("", "none") else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


HostPort = Annotated[Address, PlainValidator(_address)]
Name = Annotated[str, BeforeValidator(_name)]
Folded = BeforeValidator(fold)
OneOrMany = BeforeValidator(_listed)


def _dialplan_word(form: str, what: str) -> PlainValidator:
    """These are written into the dialplan, where other signs have meanings of their own."""

    def check(value: Any) -> str:
        text = re.sub(r"\s*,\s*", ",", str(value).strip())
        if isinstance(value, bool) or not re.fullmatch(form, text, re.ASCII):
            raise ValueError(f'"{value}" is not {what}')
        return text

    return PlainValidator(check)


_CONTEXT, _NUMBER = r"\w[\w.-]{0,78}", r"[0-9*#+]{1,30}"
Context = Annotated[str, _dialplan_word(_CONTEXT, "the name of a context, such as from-internal")]
Extension = Annotated[str, _dialplan_word(r"[0-9*#]{1,20}", "an extension of digits, * and #")]
Destination = Annotated[
    str,
    _dialplan_word(
        rf"{_NUMBER}|{_CONTEXT},[\w*#+.-]{{1,40}},[\w-]{{1,40}}", "a number, or a place such as ext-queues,400,1"
    ),
]


class Storage(Section):
    database: SecretStr | None = None
    """A PostgreSQL URL. Without one, the database is a SQLite file in the data folder."""
    key_file: Path = Path("voicelatch.key")


class Scoring(Section):
    system: Annotated[str, Folded] | None = None
    published_model: Annotated[str | None, BeforeValidator(_or_none)] = "Wespeaker/wespeaker-voxceleb-resnet34-LM"
    adaptation: bool = True


class Pbx(Section):
    allow: Annotated[tuple[IPvAnyNetwork, ...], OneOrMany] = LOOPBACK
    agi: HostPort = Address("127.0.0.1", FREEPBX_PORT)
    """Dialplans from release 0.1 rely on this default. A new site's settings file names NEW_AGI_PORT instead."""
    audio: HostPort = Address("127.0.0.1", 4574)
    advertise: HostPort | None = None
    """Where the PBX reaches this node's audio port, if not at the address that it listens on."""
    max_calls: int = Field(default=120, ge=1)
    nodes: int = Field(default=1, ge=1, le=64)
    asterisk: str | None = None
    """The PBX's version. This and the next two shape the generated dialplan."""
    freepbx: bool = False
    context: Context = "from-internal"
    """Of the PBX's telephones."""


class Ami(Section):
    address: HostPort = Address("127.0.0.1", 5038)
    username: str = "voicelatch"
    secret: SecretStr
    dial: str = Field(default="Local/{phone}@from-internal", pattern=r"^\w+/.*\{phone\}")
    """The channel that rings a user."""
    caller_id: str = "Voicelatch"


def _signing_key(value: Any) -> bytes:
    """In the form that the Standard Webhooks libraries take."""
    text = str(value).strip().removeprefix("whsec_")
    if not re.fullmatch(r"[A-Za-z0-9+/]{32,}={0,2}", text) or len(text) % 4:
        raise ValueError("must be at least 24 random bytes in Base64, such as `openssl rand -base64 32` prints")
    return b64decode(text)


class Webhook(Section):
    url: HttpUrl
    key: Annotated[bytes, PlainValidator(_signing_key)] = Field(repr=False)
    alerts: bool = False
    """Off unless asked for, since a receiver may take every message for a result."""
    desk: bool = False
    """Whether it is also sent each change of a call at the help desk."""


class Web(Section):
    listen: HostPort = Address("127.0.0.1", 8080)
    proxies: Annotated[tuple[IPvAnyNetwork, ...], OneOrMany] = LOOPBACK
    """Whose word to take for a client's address, and for whether it came by HTTPS."""
    webhooks: tuple[Webhook, ...] = ()


class Door(Section):
    dtmf: Annotated[str, BeforeValidator(lambda keys: keys.upper() if isinstance(keys, str) else keys)] = Field(
        pattern=r"^[0-9A-D*#]{1,32}$"
    )
    tone_ms: int = Field(default=200, ge=40, le=5000)
    gap_ms: int = Field(default=100, ge=40, le=5000)


class Routing(Section):
    """An access point's part of the generated dialplan."""

    verify: Extension | None = None
    enrol: Extension | None = None
    admin: Extension | None = None
    accepted: Destination | None = None
    refused: Destination | None = None
    failed: Destination | None = None
    desk: Extension | None = None
    agents: Destination | None = None


class AccessPoint(Section):
    vocabulary: Name = "digits"
    language: Name | None = None
    """Of the prompts. The vocabulary's, unless set."""
    identify: Annotated[Literal["keypad", "id_word", "caller_id", "passed_number", "passed_external_id"], Folded] = (
        "keypad"
    )
    keypad: bool = True
    false_acceptance: Annotated[float, PlainValidator(_rate)] = 0.001
    rule: Annotated[Literal["calibrated", "hits"], Folded] = "calibrated"
    hits: int = Field(default=2, ge=1, le=12)
    out_of: int = Field(default=8, ge=1, le=12)
    pin: Annotated[bool | None, PlainValidator(_pin_rule)] = None
    """Always, never, or with None when in doubt."""
    pin_instead: bool = False
    groups: Annotated[tuple[Name, ...], OneOrMany] | None = Field(default=None, min_length=1)
    hours: (
        Annotated[tuple[Annotated[Hours, PlainValidator(lambda text: Hours.parse(str(text)))], ...], OneOrMany] | None
    ) = Field(default=None, min_length=1)
    pilot: bool = False
    keep_log_days: int | None = Field(default=None, ge=1, le=36_500)
    """For its calls, in place of the site's."""
    door: Door | None = None
    dialplan: Routing = Routing()
    desk: bool = Field(
        default=False, title="Help desk", description="Agents verify a caller in the middle of the conversation."
    )
    listen: bool = Field(
        default=False,
        title="Listen while they talk",
        description="At a help desk, advise the agent on the voice of users who have agreed to it.",
    )

    @property
    def pin_when_in_doubt(self) -> bool:
        return self.keypad and self.pin is None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.hits > self.out_of:
            raise KeyMistake("hits", f"cannot be more than out_of, which is {self.out_of}")
        if self.rule != "hits" and (unused := self.model_fields_set & {"hits", "out_of"}):
            raise KeyMistake(min(unused), 'has no effect without rule = "hits"')
        if self.listen and not self.desk:
            raise KeyMistake("listen", "has no effect without desk = true")
        if not self.keypad and self.identify == "keypad":
            raise KeyMistake("identify", 'a panel with no keypad needs another way, such as "id_word"')
        if not self.keypad and (self.pin or self.pin_instead):
            raise KeyMistake("pin" if self.pin else "pin_instead", "needs a keypad")
        return self


class KnownPhones(Section):
    """Patterns for a channel's name without its serial number, such as "PJSIP/carrier*", or for "token:NAME"."""

    trust_caller_id: Annotated[tuple[str, ...], OneOrMany] = ()
    trunks: Annotated[tuple[str, ...], OneOrMany] = ()
    """Endpoints that would pass for one telephone, having a password and a fixed caller ID."""


class EnrolmentRules(Section):
    code_hours: int = Field(default=72, ge=1, le=24 * 90)
    expert_after: int = Field(default=5, ge=1)


class LockoutRules(Section):
    """The bounds are tight enough that no choice of values turns the lock-out off."""

    tries: int = Field(default=3, ge=1, le=10)
    first_seconds: int = Field(default=60, ge=30, le=3600)
    longest_hours: int = Field(default=6, ge=1, le=24 * 7)


class ThrottleRates(Section):
    caller_burst: int = Field(default=20, ge=3, le=1000)
    caller_per_minute: int = Field(default=6, ge=2, le=600)
    access_point_burst: int = Field(default=100, ge=3, le=10_000)
    access_point_per_minute: int = Field(default=30, ge=2, le=6000)


class Privacy(Section):
    keep_audio_days: int = Field(default=0, ge=0, le=3650)
    keep_log_days: int = Field(default=365, ge=1, le=36_500)
    keep_refused_voice_days: int = Field(default=3, ge=0, le=30)
    keep_idle_user_days: int = Field(default=730, ge=1, le=36_500)
    notice_days: int = Field(default=30, ge=1, le=365)


class Settings(Section):
    organisation: str | None = Field(default=None, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]+$")
    """The site's name, for calls and mail that nobody asked for."""
    timezone: ZoneInfo | None = None
    country: Annotated[str, BeforeValidator(_country)] | None = None
    """The country whose national phone numbers this site uses, such as "GB"."""
    storage: Storage = Storage()
    scoring: Scoring = Scoring()
    pbx: Pbx = Pbx()
    ami: Ami | None = None
    web: Web = Web()
    directory: Directory | None = None
    mail: Mail | None = None
    invitations: InvitationRules = InvitationRules()
    enrolment: EnrolmentRules = EnrolmentRules()
    known_phones: KnownPhones = KnownPhones()
    lockout: LockoutRules = LockoutRules()
    throttle: ThrottleRates = ThrottleRates()
    privacy: Privacy = Privacy()
    access_points: Annotated[dict[Name, AccessPoint], BeforeValidator(folded)] = Field(
        default={DEFAULT_ACCESS_POINT: AccessPoint()}
    )

    @model_validator(mode="after")
    def _check_ports(self) -> Self:
        taken = {self.pbx.agi: "pbx.agi"}
        for key, first in (("pbx.audio", self.pbx.audio), ("web.listen", self.web.listen)):
            for address in map(first.of_node, range(self.pbx.nodes) if first.port else ()):
                if address.port > 65535 or taken.setdefault(address, key) != key:
                    cause = f"which is taken by {taken[address]}" if address in taken else "which does not exist"
                    raise KeyMistake(key, f"with pbx.nodes = {self.pbx.nodes} it needs port {address.port}, {cause}")
        return self

    def remarks(self) -> list[str]:
        """On values that are taken, but do not have the effect that they seem to."""
        return [
            f"access_points.{name}.door.tone_ms is {point.door.tone_ms}, but Asterisk sends no tone shorter than "
            f"{SHORTEST_TONE_MS} ms."
            for name, point in self.access_points.items()
            if point.door and point.door.tone_ms < SHORTEST_TONE_MS
        ]


def load_settings(data: Path) -> Settings:
    path = data / SETTINGS_FILE
    return read_config(path, Settings) if path.exists() or path.is_symlink() else Settings()
