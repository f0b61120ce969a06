import asyncio
from types import SimpleNamespace

import pytest

from benchmarks.rehearsal import rehearse
from ivr.access.steps import Ask, Topic
from ivr.dialog.dialogue import Dialogue
from ivr.outcomes import Outcome, Reason, Result
from ivr.sandbox.caller import Caller
from ivr.sandbox.ear import Ear
from ivr.sandbox.voices import CallerVoice
from ivr.vocabulary import Phrase


@pytest.mark.parametrize(("seconds", "expected"), [(0.15, ["enrolled"]), (0.6, ["wait", "enrolled"])])
@pytest.mark.parametrize(
    "last", [Ask(Topic.TAKE, "en", Phrase((("one",),)), speech=True), Ask(Topic.REPEAT_PIN, "en", keys=12)]
)
def test_the_caller_is_told_to_wait_only_while_an_enrolment_is_slow_to_store(book, last, seconds, expected):
    conversation = SimpleNamespace(
        start=lambda: last,
        reply=lambda _: Outcome(Result.ENROLLED, Reason.NEW_VOICE),
        heard_all=lambda _: True,
    )
    listener = Caller(Ear(book), CallerVoice("silent", {}, ""))

    async def work(function, *arguments, urgent=False):
        await asyncio.sleep(seconds)
        return function(*arguments)

    rehearse(
        lambda line: Dialogue(line, conversation, book, work).run(), lambda _, frame, now: listener.hear(frame, now)
    )
    listener.take_in()
    assert [name for names in listener.heard[1:] for name in names] == expected
