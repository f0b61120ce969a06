"""What passes between the service and a dialogue: questions one way, replies the other, and an outcome at the end."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ivr.settings import Door
from ivr.vocabulary import Phrase

NUMBER_DIGITS = 6
CODE_DIGITS = 9
PIN_DIGITS = range(4, 13)

KEY_FOR_PERSON = "0"
KEY_FOR_PIN = "*"
KEY_FOR_YES = "1"
KEY_FOR_NO = "2"

Reply = NDArray[np.float32] | str
"""Speech at 8 kHz, or keys. Either is empty if the caller gave nothing."""


class Kind(StrEnum):
    VERIFICATION = "verification"
    ENROLMENT = "enrolment"
    ADMINISTRATION = "administration"


class Topic(StrEnum):
    ID_WORD = "id_word"
    NUMBER = "number"
    CALL_BACK = "call_back"
    """We rang the user, who presses 1 to show that a person has answered."""
    CHALLENGE = "challenge"
    PIN = "pin"
    REPAIR = "repair"
    """The caller is accepted, and repeats a phrase to replace a spoiled reference."""

    CODE = "code"
    CONSENT = "consent"
    """1 agrees, 2 declines."""
    OWN_ID_WORD = "own_id_word"
    """As proof, before a top-up."""
    TAKE = "take"
    NEW_ID_WORD = "new_id_word"
    NEW_PIN = "new_pin"
    REPEAT_PIN = "repeat_pin"

    WHOM_TO_ENROL = "whom_to_enrol"
    TOP_UP = "top_up"
    """That user is enrolled already: 1 adds this handset, 2 enrols them anew."""
    HAND_OVER = "hand_over"
    """The administrator hands over the receiver, and the user presses 1."""


class Problem(StrEnum):
    """Why a question is put again. The first eight are the scoring's flaws, by the same names."""

    NO_SPEECH = "no_speech"
    TOO_SHORT = "too_short"
    CLIPPED = "clipped"
    NOISY = "noisy"
    CUT_OFF = "cut_off"
    WRONG_WORDS = "wrong_words"
    STRAY_SOUND = "stray_sound"
    DISAGREES = "disagrees"

    NO_KEYS = "no_keys"
    NOT_VALID = "not_valid"
    NOT_RECOGNISED = "not_recognised"
    CONFUSABLE = "confusable"
    """The new ID word is too like somebody else's: the caller chooses another."""
    PINS_DIFFER = "pins_differ"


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
    PIN = "pin"

    NEW_VOICE = "new_voice"
    TOP_UP = "top_up"
    PIN_ONLY = "pin_only"

    WRONG_VOICE = "wrong_voice"
    WRONG_WORDS = "wrong_words"
    WRONG_PIN = "wrong_pin"
    REPLAY = "replay"
    NO_SPEECH = "no_speech"
    BAD_AUDIO = "bad_audio"
    CONFUSABLE_ID_WORD = "confusable_id_word"

    NO_INPUT = "no_input"
    UNKNOWN_ID_WORD = "unknown_id_word"
    WRONG_CODE = "wrong_code"
    ASKED_FOR_PERSON = "asked_for_person"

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


@dataclass(frozen=True)
class Origin:
    """Where a conversation comes from, as far as the PBX or the client says. None of it is proof."""

    caller_id: str = ""
    channel: str = ""
    via: str = "call"

    @property
    def trial(self) -> bool:
        """The console's handset reaches trial users alone, and opens no door."""
        return self.via == "browser"


@dataclass(frozen=True)
class Ask:
    topic: Topic
    language: str
    phrase: Phrase | None = None
    problem: Problem | None = None
    first: bool = True
    """Whether this topic comes up for the first time, and so wants its introduction."""
    brief: bool = False
    """Whether the caller is an expert who is doing well."""
    speech: bool = False
    keys: int = 0
    """The most keys that the reply can have."""
    pin_instead: bool = False
    """Whether to mention that the star key leads to the PIN."""
    keeps_audio: bool = False
    """Whether the consent must mention that the site keeps every answer for a time."""
    for_user: str = ""
    """The number of the user whom the call is for, to be announced first."""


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


Step = Ask | Outcome


class Conversation(Protocol):
    """One call, as a dialogue sees it. Every method blocks, and none raises: a fault is an outcome."""

    def start(self) -> Step: ...

    def refuse(self) -> Outcome:
        """End as `busy` without starting."""

    def reply(self, reply: Reply) -> Step: ...

    def heard_all(self, samples: NDArray[np.float32]) -> bool:
        """Whether these samples already hold every word of the phrase that was asked for."""

    def close(self, unfinished: Result = Result.HANGUP, cause: Reason = Reason.FAULT) -> Outcome:
        """End the conversation if it has not ended, and return its outcome. `cause` is that of an error."""
