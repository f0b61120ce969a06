"""A claim, tried by voice: which phrases to ask for, and what their answers show."""

import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ivr.access.flows.call import Call, Refusal
from ivr.access.flows.doubts import Circumstances
from ivr.access.flows.identification import Claim
from ivr.access.watch.refusals import RefusedCall, note_pass_of_watched, note_refusal
from ivr.audio import Samples
from ivr.outcomes import Doubt, Kind, Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.checks.health import Health, culprit
from ivr.scoring.checks.likeness import HeardVoice
from ivr.scoring.fingerprint import History
from ivr.scoring.verdicts import Decision, Flaw, Judgement, Verdict
from ivr.scoring.verification import Calibrated, Hits, Rule, Verification
from ivr.settings import AccessPoint
from ivr.store.queries.log import LoggedAnswer
from ivr.store.queries.references import heard_before
from ivr.store.queries.users import user_by_id
from ivr.store.queries.voices import voice_of
from ivr.store.queries.watch.voices import Watched, watched_voices
from ivr.vocabulary import Phrase

_ANSWERS_ON_AN_EMPTY_SITE = 2
_STRICTER_UNDER_ATTACK = 10
"""Where no PIN backs the voice."""
_NOT_REMEMBERED = (Verdict.NO_SPEECH, Verdict.REPLAY)
_CALLERS_OWN = (Verdict.MATCH, Verdict.UNSURE, Verdict.MISMATCH, Verdict.WRONG_WORDS)
_REASONS = {
    Verdict.WRONG_WORDS: Reason.WRONG_WORDS,
    Verdict.REPLAY: Reason.REPLAY,
    Verdict.NO_SPEECH: Reason.NO_SPEECH,
    Verdict.BAD_AUDIO: Reason.BAD_AUDIO,
}


def rule_of(point: AccessPoint, *, stricter: bool = False) -> Rule:
    level = point.false_acceptance / (_STRICTER_UNDER_ATTACK if stricter else 1)
    return Hits(point.hits, point.out_of, level) if point.rule == "hits" else Calibrated(level)


class Proof:
    """A claim with no voice behind it is tried against somebody else's, and can only fail.

    It then takes the time, the prompts and the answers that a wrong voice takes, and gives nothing away.
    """

    def __init__(self, call: Call, claim: Claim) -> None:
        service, vocabulary = call.service, call.vocabulary
        self._call, self._claim = call, claim
        self.engine = service.engines.of(vocabulary)
        with service.database.reading() as session:
            self.voice = voice_of(session, claim.user.id, vocabulary.name) if claim.user else None
        # Before the site, of which a voiceprint that had to be rebuilt may be a part.
        voiceprint = service.voices.voiceprint(self.voice, self.engine) if self.voice else None
        site = service.voices.site(vocabulary.name, self.engine)
        with service.database.reading() as session:
            tried = self.voice or service.voices.stand_in(session, vocabulary.name, zlib.crc32(claim.key.encode()))
            history = heard_before(session, service.vault, tried.user_id) if tried else []
            owner = claim.user if self.voice else tried and user_by_id(session, tried.user_id)
            self._circumstances = Circumstances.of(session, call, owner or None)
            stamp = None if call.record.origin.trial else self.engine.voice_stamp
            self._watched = watched_voices(session, service.vault, stamp) if stamp else []
        if self.voice is None:
            call.record.conceal(Reason.NOT_ENROLLED if claim.user else Reason.UNKNOWN_USER)
            voiceprint = service.voices.voiceprint(tried, self.engine) if tried else None
        claimant = self.engine.claimant(voiceprint, site) if voiceprint else None
        if claimant and tried:
            claimant = replace(claimant, second_opinion=service.published.second_opinion(tried, vocabulary))
        call.listen_with(self.engine, claimant)
        self._pin_follows = bool(call.point.pin) or call.record.kind is Kind.ADMINISTRATION
        backed = self._pin_follows or self._circumstances.pin_settles_doubt
        rule = rule_of(call.point, stricter=self._circumstances.under_attack and not backed)
        self._verification = claimant and Verification(self.engine, claimant, rule, History(history))
        self._claimed_voice = self.engine.voice_of(voiceprint) if voiceprint and stamp else None
        self._heard: HeardVoice | None = None
        self._recognised: Watched | None = None
        if not call.record.origin.trial:
            call.after_failure(self._note_refusal)
        self.expert = bool(owner and owner.expert)
        self.health = Health(vocabulary.words, self.voice.health if self.voice else {})
        self.judged: list[tuple[Answer, Judgement]] = []
        self._asked: list[str] = []

    def next_phrase(self) -> Phrase:
        # In a phrase of several items, one is always left wholly to chance.
        due = self.health.due(self._asked, max(self._call.vocabulary.items - 1, 1))
        phrase = self._call.vocabulary.challenge(used=self._asked, avoid=self.health.failing, include=due)
        self._asked += phrase.words
        return phrase

    def past_spoiled_word(self, phrase: Phrase) -> Phrase:
        """After two answers running that were heard as the wrong words, the phrase with one word changed.

        Words are checked against the caller's own references, so a spoiled one would be asked for to the end of the
        call. But where the other words were not the owner's either, nothing changes.
        """
        latest = [judgement for answer, judgement in self.judged[-2:] if answer.words == phrase.words]
        if [judgement.verdict for judgement in latest] != [Verdict.WRONG_WORDS] * 2:
            return phrase
        word = culprit(phrase.words, latest[-1])
        if word is None:
            return phrase
        phrase = self._call.vocabulary.without(word, phrase, avoid=[*self._asked, *self.health.failing])
        self._asked += phrase.words
        return phrase

    def judge(self, phrase: Phrase, samples: Samples) -> Judgement:
        answer, record = self._call.heard(samples, partial(self.engine.hear, words=phrase.words)), self._call.record
        judgement = self._verification.judge(answer) if self._verification else _against_nobody(answer)
        self.judged.append((answer, judgement))
        score = round(judgement.score, 2) if self.voice and judgement.score is not None else None
        heard = answer.fingerprint if self.voice and judgement.verdict not in _NOT_REMEMBERED else None
        record.note_answer(LoggedAnswer(" ".join(phrase.words), judgement.verdict, score, judgement.flaw), heard)
        if self.voice and self._verification:
            record.note_score(self._verification.score)
        if self._claimed_voice is not None and (spoken := self._spoken):
            self._heard = voice = HeardVoice.of(spoken, self._claimed_voice)
            like = [each for each in self._watched if voice.is_like(each.vector, listed=each.listed)]
            self._recognised = max(like, key=lambda each: each.listed, default=None)
        return judgement

    @property
    def decided(self) -> bool:
        """Whether more phrases would change nothing. Where the PIN is due in any case, a likely voice is enough."""
        if self._verification:
            return self._verification.decision is not Decision.UNDECIDED or self.doubt not in (None, Doubt.UNSURE)
        return len(self.judged) >= _ANSWERS_ON_AN_EMPTY_SITE

    @property
    def expected_doubt(self) -> Doubt | None:
        """What will call for the PIN, however good the voice is."""
        if not self._circumstances.pin_settles_doubt:
            return None
        if self.suspicious:
            return Doubt.SUSPICIOUS
        if self._circumstances.under_attack:
            return Doubt.UNDER_ATTACK
        return None if self._circumstances.known_phone else Doubt.UNKNOWN_PHONE

    @property
    def doubt(self) -> Doubt | None:
        """None if the voice is enough by itself, or if the PIN would not help it.

        A watched voice may be the owner's, as anybody can play that at other users. It needs the full level too.
        """
        enough = self._accepted or (self._likely and not self._recognised)
        if not (enough and self._circumstances.pin_settles_doubt):
            return None
        return self.expected_doubt or (None if self._accepted else Doubt.UNSURE)

    @property
    def suspicious(self) -> bool:
        return bool(self._recognised or (self._verification and self._verification.suspicious))

    @property
    def beyond_doubt(self) -> bool:
        return bool(self.voice and self._verification and self._verification.confident) and not self.suspicious

    @property
    def _accepted(self) -> bool:
        return bool(self._verification and self._verification.decision is Decision.ACCEPT)

    @property
    def _likely(self) -> bool:
        return self._accepted or bool(self._verification and self._verification.likely)

    @property
    def _spoken(self) -> list[Answer]:
        """The answers that show who is calling. A replay shows somebody else."""
        return [answer for answer, judgement in self.judged if judgement.verdict in _CALLERS_OWN]

    def to_learn(self, *, with_pin: bool) -> list[Answer]:
        if self.suspicious or not (self.voice and self._verification):
            return []
        return self._verification.to_learn(self.health, with_pin=with_pin)

    def require(self, *, with_pin: bool = False) -> None:
        """Refuses unless the voice was enough. Only then does the call say how each word is doing."""
        if self._recognised and not (with_pin or (self._accepted and self._pin_follows)):
            self._call.record.conceal(None)
            raise Refusal(Result.REJECTED, Reason.WATCHLIST if self._recognised.listed else Reason.MANY_USERS)
        if not (self.voice and (self.doubt if with_pin else self._accepted)):
            raise Refusal(Result.REJECTED, self._why_not())
        self.health = self.health_after(self.voice.health)

    def note_pass(self) -> None:
        if self._recognised and self._call.record.id is not None:
            note_pass_of_watched(self._call.service.store, self._recognised, self._call.record.id)

    def _note_refusal(self) -> None:
        record, stamp = self._call.record, self.engine.voice_stamp
        if self._spoken and record.id is not None:
            call = RefusedCall(
                record.id, self._claim.key, record.user_id, stamp, self._heard, self._recognised, self._likely
            )
            note_refusal(self._call.service.store, call)

    def health_after(self, stored: Mapping[str, Any]) -> Health:
        health = Health(self._call.vocabulary.words, stored)
        health.observe([(answer.words, judgement) for answer, judgement in self.judged])
        return health

    def _why_not(self) -> Reason:
        verdicts = [judgement.verdict for _, judgement in self.judged]
        clearly_another = self._verification and self._verification.clearly_another
        if not verdicts or verdicts[-1].about_voice or (clearly_another and Verdict.REPLAY not in verdicts):
            return Reason.WRONG_VOICE
        return _REASONS[Counter(verdict for verdict in verdicts if not verdict.about_voice).most_common(1)[0][0]]


def _against_nobody(answer: Answer) -> Judgement:
    if answer.flaw:
        return Judgement(Verdict.NO_SPEECH if answer.flaw is Flaw.NO_SPEECH else Verdict.BAD_AUDIO, None, answer.flaw)
    return Judgement(Verdict.MISMATCH, None)
