"""What can be said of one answer, and of a whole call."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    MATCH = "match"
    UNSURE = "unsure"
    MISMATCH = "mismatch"
    WRONG_WORDS = "wrong_words"
    REPLAY = "replay"
    NO_SPEECH = "no_speech"
    BAD_AUDIO = "bad_audio"

    @property
    def about_voice(self) -> bool:
        """Whether the answer counts as evidence of who is speaking."""
        return self in (Verdict.MATCH, Verdict.UNSURE, Verdict.MISMATCH)


class Flaw(StrEnum):
    """Why a recording cannot be used, in terms that tell a caller what to do differently."""

    NO_SPEECH = "no_speech"
    TOO_SHORT = "too_short"
    CLIPPED = "clipped"
    NOISY = "noisy"
    CUT_OFF = "cut_off"
    WRONG_WORDS = "wrong_words"
    STRAY_SOUND = "stray_sound"
    DISAGREES = "disagrees"


class Decision(StrEnum):
    UNDECIDED = "undecided"
    ACCEPT = "accept"
    REJECT = "reject"


@dataclass(frozen=True)
class Judgement:
    """One answer, judged against one claimed speaker."""

    verdict: Verdict
    score: float | None
    """Natural log of the likelihood ratio, owner against impostor. None only where there was no speech."""
    flaw: Flaw | None = None
    word_scores: tuple[float, ...] = ()
    """The same for each prompted word alone."""
