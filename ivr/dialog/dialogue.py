"""Puts the service's questions to a caller, in enrolment, verification and administration alike."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from ivr.access.steps import Ask, Conversation, Problem, Reply, Step, Topic
from ivr.audio import Samples
from ivr.dialog.line import Line, Listening, Prompt
from ivr.dialog.prompts import PromptBook
from ivr.outcomes import Outcome, Reason, Result
from ivr.vocabulary import Phrase

_PAUSE_AFTER_ID_WORD, _LONGEST_ID_WORD = 0.2, 3.0  # it is said in one breath
_PAUSE_BETWEEN_WORDS = 1.5
_PAUSE_AFTER_ONE_WORD = 0.22
_SECONDS_A_WORD, _LEAST_SECONDS_A_WORD = 2.0, 0.27
_NOTICEABLE_SECONDS = 0.3  # comparing the takes is usually quicker than that, and than saying "one moment"
_MAY_BE_ANOTHER_WORD = (Problem.WRONG_WORDS, Problem.TOO_SHORT, Problem.CUT_OFF, Problem.DISAGREES)
"""How "oh" for "zero" comes out."""

_FAREWELLS = {
    Reason.ASKED_FOR_PERSON: "asked_for_person",
    Reason.DECLINED_VOICE: "asked_for_person",
    Reason.NO_CONSENT: "no_consent",
    Reason.PILOT: "pilot",
}


class Work(Protocol):
    """Runs a blocking function away from the loop that paces the audio. `urgent` is for brief work alone."""

    def __call__[Value](
        self, function: Callable[..., Value], /, *arguments: object, urgent: bool = False
    ) -> Awaitable[Value]: ...


@dataclass(frozen=True)
class Dialogue:
    line: Line
    conversation: Conversation
    prompts: PromptBook
    work: Work

    async def run(self) -> Outcome:
        """Raises HangUp if the caller leaves, also during the last prompt."""
        step = await self.work(self.conversation.start)
        while isinstance(step, Ask):
            reply = await self.line.ask(self._question(step), keys=step.keys, speech=self._listening(step))
            step = await self._next_step(step, reply)
        if step.result is not Result.HANGUP:
            farewell = _FAREWELLS.get(step.reason, step.result.value)
            await self.line.say(self.prompts.compose(step.language, [farewell], brief=step.brief))
        return step

    async def _next_step(self, ask: Ask, reply: Reply) -> Step:
        """An enrolment's voice model is built after its last take or its PIN. The caller should not meet silence."""
        urgent = ask.topic in (Topic.CHALLENGE, Topic.ID_WORD) and not isinstance(reply, str)
        step = asyncio.ensure_future(self.work(self.conversation.reply, reply, urgent=urgent))
        may_be_last = ask.topic in (Topic.TAKE, Topic.REPEAT_PIN)
        if may_be_last and not (await asyncio.wait([step], timeout=_NOTICEABLE_SECONDS))[0]:
            await self.line.say(self.prompts.compose(ask.language, ["wait"]))
        return await step

    def _question(self, ask: Ask) -> Prompt:
        sentences, cue = wording(ask)
        if ask.topic is Topic.CONSENT and ask.first:
            self.conversation.note_wording(self.prompts.text(ask.language, [*sentences, "consent_keys"]))
        return self.prompts.compose(
            ask.language,
            [*ask.notices, *sentences],
            cue,
            brief=ask.brief,
            for_user=ask.for_user,
            rung=ask.rung,
            words_in=ask.words_in,
        )

    def _listening(self, ask: Ask) -> Listening | None:
        complete = partial(self.work, self.conversation.heard_all, urgent=True)
        return listening_for(ask.phrase, complete) if ask.speech else None


def listening_for(phrase: Phrase | None, complete: Callable[[Samples], Awaitable[bool]]) -> Listening:
    if phrase is None:
        return Listening(_PAUSE_AFTER_ID_WORD, _LONGEST_ID_WORD, complete, known_words=False)
    words = len(phrase.words)
    pause = _PAUSE_BETWEEN_WORDS if words > 1 else _PAUSE_AFTER_ONE_WORD
    return Listening(pause, _SECONDS_A_WORD * (words + 1), complete, shortest=_LEAST_SECONDS_A_WORD * (words - 1))


def wording(ask: Ask) -> tuple[list[str], str | Phrase | None]:
    """The sentences of a question, and its cue: the part that the caller must hear before an answer counts."""
    sentences = [ask.problem.value] if ask.problem else []
    if ask.problem in _MAY_BE_ANOTHER_WORD and ask.phrase and "zero" in ask.phrase.words:
        sentences.append("say_zero")
    match ask.topic:
        case Topic.OWN_ID_WORD:
            return sentences, "id_word_again"
        case Topic.ID_WORD if ask.problem:
            ways_out = ["or_number", "person_by_key"] if ask.keys else ["person_by_silence"]
            return [*sentences, "id_word_again", *ways_out], None
        case Topic.NUMBER if ask.problem:
            return [*sentences, "number", "person_by_key"], None
        case Topic.CHALLENGE:
            if ask.pin_instead and (ask.problem or (ask.first and not ask.brief)):
                sentences.append("pin_instead")
            if ask.problem or (ask.first and not ask.brief):
                sentences.append("challenge")
            return sentences, ask.phrase
        case Topic.TAKE | Topic.REPAIR:
            if ask.problem or ask.first:
                sentences.append("challenge" if ask.problem else ask.topic.value)
            return sentences, ask.phrase
        case Topic.CONSENT:
            if ask.first:
                sentences += ["consent", "consent_keeps_audio"] if ask.keeps_audio else ["consent"]
                sentences += ["consent_listening"] if ask.listens else []
            return sentences, "consent_keys"
        case Topic.NEW_ID_WORD:
            choosing = ask.first or ask.problem is Problem.CONFUSABLE
            return sentences, "new_id_word" if choosing else "new_id_word_again"
        case _:
            return [*sentences, ask.topic.value], None
