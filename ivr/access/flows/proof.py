"""A claim, tried by voice: which phrases to ask for, and what their answers show."""

import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ivr.access.flows.call import Call, Refusal
from ivr.access.flows.doubts import Circumstances
from ivr.access.flows.identification import Claim
from ivr.audio import Samples
from ivr.outcomes import Doubt, Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.checks.health import Health, culprit
from ivr.scoring.fingerprint import History
from ivr.scoring.verdicts import Decision, Flaw, Judgement, Verdict
from ivr.scoring.verification import Calibrated, Hits, Rule, Verification
from ivr.settings import AccessPoint
from ivr.store.queries.log import LoggedAnswer
from ivr.store.queries.references import heard_before
from ivr.store.queries.users import user_by_id
from ivr.store.queries.voices import voice_of
from ivr.vocabulary import Phrase

_ANSWERS_ON_AN_EMPTY_SITE = 2
_NOT_REMEMBERED = (Verdict.NO_SPEECH, Verdict.REPLAY)
_REASONS = {
    Verdict.WRONG_WORDS: Reason.WRONG_WORDS,
    Verdict.REPLAY: Reason.REPLAY,
    Verdict.NO_SPEECH: Reason.NO_SPEECH,
    Verdict.BAD_AUDIO: Reason.BAD_AUDIO,
}


def rule_of(point: AccessPoint) -> Rule:
    if point.rule == "hits":
        return Hits(point.hits, point.out_of, point.false_acceptance)
    return Calibrated(point.false_acceptance)


class Proof:
    """A claim with no voice behind it is tried against somebody else's, and can only fail.

    It then takes the time, the prompts and the answers that a wrong voice takes, and gives nothing away.
    """

    def __init__(self, call: Call, claim: Claim) -> None:
        service, vocabulary = call.service, call.vocabulary
        self._call = call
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
        if self.voice is None:
            call.record.conceal(Reason.NOT_ENROLLED if claim.user else Reason.UNKNOWN_USER)
            voiceprint = service.voices.voiceprint(tried, self.engine) if tried else None
        claimant = self.engine.claimant(voiceprint, site) if voiceprint else None
        if claimant and tried:
            claimant = replace(claimant, second_opinion=service.published.second_opinion(tried, vocabulary))
        call.listen_with(self.engine, claimant)
        self._verification = claimant and Verification(self.engine, claimant, rule_of(call.point), History(history))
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
        answer, record = self.engine.hear(samples, phrase.words), self._call.record
        judgement = self._verification.judge(answer) if self._verification else _against_nobody(answer)
        self.judged.append((answer, judgement))
        score = round(judgement.score, 2) if self.voice and judgement.score is not None else None
        heard = answer.fingerprint if self.voice and judgement.verdict not in _NOT_REMEMBERED else None
        record.note_answer(LoggedAnswer(" ".join(phrase.words), judgement.verdict, score, judgement.flaw), heard)
        if self.voice and self._verification:
            record.note_score(self._verification.score)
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
        return None if self._circumstances.known_phone else Doubt.UNKNOWN_PHONE

    @property
    def doubt(self) -> Doubt | None:
        """None if the voice is enough by itself, or if the PIN would not help it."""
        likely = self._accepted or (self._verification and self._verification.likely)
        if not (likely and self._circumstances.pin_settles_doubt):
            return None
        return self.expected_doubt or (None if self._accepted else Doubt.UNSURE)

    @property
    def suspicious(self) -> bool:
        return bool(self._verification and self._verification.suspicious)

    @property
    def beyond_doubt(self) -> bool:
        return bool(self.voice and self._verification and self._verification.confident) and not self.suspicious

    @property
    def _accepted(self) -> bool:
        return bool(self._verification and self._verification.decision is Decision.ACCEPT)

    def to_learn(self, *, with_pin: bool) -> list[Answer]:
        return self._verification.to_learn(self.health, with_pin=with_pin) if self.voice and self._verification else []

    def require(self, *, with_pin: bool = False) -> None:
        """Refuses unless the voice was enough. Only then does the call say how each word is doing."""
        if not (self.voice and (self.doubt if with_pin else self._accepted)):
            raise Refusal(Result.REJECTED, self._why_not())
        self.health = self.health_after(self.voice.health)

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
