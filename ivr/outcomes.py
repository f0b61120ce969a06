"""Where a conversation came from and how it ended, as the log, the dialplan and the API name it."""

from dataclasses import dataclass
from enum import StrEnum

from ivr.settings import Door


class Kind(StrEnum):
    VERIFICATION = "verification"
    ENROLMENT = "enrolment"
    ADMINISTRATION = "administration"


class Result(StrEnum):
    ACCEPTED = "accepted"
    ENROLLED = "enrolled"
    REJECTED = "rejected"
    UNIDENTIFIED = "unidentified"
    LOCKED = "locked"
    DENIED = "denied"
    BUSY = "busy"
    HANGUP = "hangup"
    ERROR = "error"


class Reason(StrEnum):
    VOICE = "voice"
    VOICE_AND_PIN = "voice_and_pin"
    VOICE_AND_PIN_UNKNOWN_PHONE = "voice_and_pin_unknown_phone"
    VOICE_AND_PIN_UNSURE = "voice_and_pin_unsure"
    VOICE_AND_PIN_SUSPICIOUS = "voice_and_pin_suspicious"
    VOICE_AND_PIN_UNDER_ATTACK = "voice_and_pin_under_attack"
    PIN = "pin"

    NEW_VOICE = "new_voice"
    TOP_UP = "top_up"
    PIN_ONLY = "pin_only"

    WRONG_VOICE = "wrong_voice"
    WRONG_WORDS = "wrong_words"
    WRONG_PIN = "wrong_pin"
    PIN_NOT_GIVEN = "pin_not_given"
    REPLAY = "replay"
    MANY_USERS = "many_users"
    WATCHLIST = "watchlist"
    NO_SPEECH = "no_speech"
    BAD_AUDIO = "bad_audio"
    CONFUSABLE_ID_WORD = "confusable_id_word"

    NO_INPUT = "no_input"
    UNKNOWN_ID_WORD = "unknown_id_word"
    WRONG_CODE = "wrong_code"
    ASKED_FOR_PERSON = "asked_for_person"
    DECLINED_VOICE = "declined_voice"

    TOO_MANY_FAILURES = "too_many_failures"

    SUSPENDED = "suspended"
    NOT_IN_GROUP = "not_in_group"
    OUTSIDE_HOURS = "outside_hours"
    NOT_ADMINISTRATOR = "not_administrator"
    NO_PIN = "no_pin"
    NO_CONSENT = "no_consent"
    PILOT = "pilot"

    THROTTLED = "throttled"
    TOO_MANY_CALLS = "too_many_calls"

    HUNG_UP = "hung_up"

    UNKNOWN_ACCESS_POINT = "unknown_access_point"
    DATABASE = "database"
    INTERRUPTED = "interrupted"
    FAULT = "fault"
    AUDIO_LOST = "audio_lost"
    NO_CODEC = "no_codec"
    PBX_SETUP = "pbx_setup"

    # Only the log says these. The caller and the dialplan get what a wrong voice would have got.
    UNKNOWN_USER = "unknown_user"
    NOT_ENROLLED = "not_enrolled"


class Doubt(StrEnum):
    """Why the PIN is asked for, where it is not always."""

    SUSPICIOUS = "suspicious"
    UNDER_ATTACK = "under_attack"
    UNKNOWN_PHONE = "unknown_phone"
    UNSURE = "unsure"

    @property
    def resolved(self) -> Reason:
        """The reason of a call that then passed with the PIN."""
        return Reason(f"{Reason.VOICE_AND_PIN}_{self}")


@dataclass(frozen=True)
class Origin:
    """Where a conversation comes from, as far as the PBX or the client says."""

    caller_id: str = ""
    channel: str = ""
    via: str = "call"
    authenticated: bool = False
    """The PBX has checked the endpoint's password, and the call is the endpoint's own and not one that it passes on."""

    @property
    def peer(self) -> str:
        """What stays the same from call to call: the channel without its serial number, or the API's client."""
        endpoint = self.channel.rpartition("-")[0] if self.via == "call" else ""
        return endpoint or self.channel or self.via

    @property
    def trial(self) -> bool:
        """The console's handset reaches trial users alone, and opens no door."""
        return self.via == "browser"


@dataclass(frozen=True)
class Identity:
    number: str
    name: str
    external_id: str | None = None


@dataclass(frozen=True)
class Outcome:
    result: Result
    reason: Reason
    language: str = "en"
    user: Identity | None = None
    """Set on success alone."""
    dtmf: Door | None = None
    """The tones that open the door, if it is to be opened."""
    brief: bool = False
    doubt: Doubt | None = None
