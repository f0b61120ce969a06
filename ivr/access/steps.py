"""What passes between the service and a dialogue: questions one way, replies the other, and an outcome at the end."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from ivr.outcomes import Outcome, Reason, Result
from ivr.scoring.verdicts import Flaw
from ivr.vocabulary import Phrase

if TYPE_CHECKING:  # Commands that only manage users do not load numpy.
    from ivr.audio import Samples

NUMBER_DIGITS = 6
CODE_DIGITS = 9
PIN_DIGITS = range(4, 13)

KEY_FOR_PERSON = "0"
KEY_FOR_PIN = "*"
KEY_FOR_YES = "1"
KEY_FOR_NO = "2"

type Reply = Samples | str
"""Speech at 8 kHz, or keys. Either is empty if the caller gave nothing."""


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
    """Why a question is put again. The first eight are the scoring's flaws."""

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


class Notice(StrEnum):
    """What the caller is told before a question."""

    WELCOME = "welcome"
    ONE_MINUTE = "one_minute"
    TWO_MINUTES = "two_minutes"
    SOME_MINUTES = "some_minutes"
    HALFWAY = "halfway"
    LAST_ONE = "last_one"
    FIRST_PIN = "first_pin"


PROBLEM_OF = {
    Flaw.NO_SPEECH: Problem.NO_SPEECH,
    Flaw.TOO_SHORT: Problem.TOO_SHORT,
    Flaw.CLIPPED: Problem.CLIPPED,
    Flaw.NOISY: Problem.NOISY,
    Flaw.CUT_OFF: Problem.CUT_OFF,
    Flaw.WRONG_WORDS: Problem.WRONG_WORDS,
    Flaw.STRAY_SOUND: Problem.STRAY_SOUND,
    Flaw.DISAGREES: Problem.DISAGREES,
}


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
    listens: bool = False
    """Whether the consent must mention that the site keeps every answer for a time."""
    for_user: str = ""
    """The number of the user whom the call is for, to be announced first."""
    rung: bool = False
    """Whether this begins a call that we placed, and so must say who is calling."""
    notices: tuple[Notice, ...] = ()
    progress: tuple[int, int] | None = None
    """Which take this is, and of how many."""
    words_in: str = ""
    """The language of the phrase."""


Step = Ask | Outcome


class Conversation(Protocol):
    """One call, as a dialogue sees it. Every method blocks, and none raises: a fault is an outcome."""

    def start(self) -> Step: ...

    def refuse(self) -> Outcome:
        """End as `busy` without starting."""

    def reply(self, reply: Reply) -> Step: ...

    def note_wording(self, text: str) -> None:
        """The words in which consent is being asked for. This one does not block."""

    def heard_all(self, samples: Samples) -> bool:
        """Whether these samples already hold every word of the phrase that was asked for, or clearly an ID word."""

    def close(self, unfinished: Result = Result.HANGUP, cause: Reason = Reason.FAULT) -> Outcome:
        """End the conversation if it has not ended, and return its outcome. `cause` is that of an error."""
