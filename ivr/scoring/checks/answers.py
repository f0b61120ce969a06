"""The built-in checks on an answer."""

from ivr.scoring.answer import Answer
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.check import Context, Objection
from ivr.scoring.fingerprint import is_altered_replay, is_replay
from ivr.scoring.verdicts import Flaw, Verdict


def replayed(answer: Answer, context: Context) -> Objection | None:
    this_call = [each.fingerprint for each in context.earlier if not set(each.words).isdisjoint(answer.words)]
    copied = is_replay(answer.fingerprint, context.history) or (this_call and is_replay(answer.fingerprint, this_call))
    return Objection(Verdict.REPLAY) if copied else None


def altered(answer: Answer, context: Context) -> Objection | None:
    """The search is spared where the answer counts against the caller anyway."""
    copied = context.score > bundle().decision.mismatch and is_altered_replay(answer.fingerprint, context.history)
    return Objection(Verdict.REPLAY) if copied else None


def unintelligible(answer: Answer, context: Context) -> Objection | None:
    return Objection(Verdict.BAD_AUDIO, answer.flaw) if answer.too_poor_for_words else None


def wrong_words(answer: Answer, context: Context) -> Objection | None:
    missed = context.pronunciation.missed(answer.utterance)
    return Objection(Verdict.WRONG_WORDS, Flaw.WRONG_WORDS, missed) if missed.any() else None


def distorted(answer: Answer, context: Context) -> Objection | None:
    return Objection(Verdict.BAD_AUDIO, flaw) if (flaw := answer.flaw) else None
