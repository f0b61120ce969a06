"""Callers who answer a conversation directly, with no PBX between."""

import numpy as np
from sqlalchemy import func, select

from ivr.access.steps import Ask, Topic
from ivr.outcomes import Origin
from tests.access import fakes

SILENCE = np.zeros(0, np.float32)
DESK = Origin("201", "PJSIP/desk-00000001")
PIN = "2580"


class HangUp(Exception):
    pass


class Caller:
    """Answers properly, except that `topic=[...]` gives the first replies on a topic: keys, audio or functions."""

    def __init__(self, voice, number="", say=fakes.say, hang_up_at=None, **replies):
        self.voice, self.number, self.say = voice, number, say
        self._replies = {Topic(topic): list(first) for topic, first in replies.items()}
        self._hang_up_at = hang_up_at
        self.asked, self.said = [], []

    def on(self, topic):
        return [ask for ask in self.asked if ask.topic is Topic(topic)]

    def answer(self, ask):
        self.asked.append(ask)
        if len(self.asked) - 1 == self._hang_up_at:
            raise HangUp
        reply = self._replies[ask.topic].pop(0) if self._replies.get(ask.topic) else self._proper
        self.said.append(reply(ask) if callable(reply) else reply)
        return self.said[-1]

    def _proper(self, ask):
        if ask.speech:
            return self.say(self.voice, ask.phrase.words if ask.phrase else (self.voice,))
        if ask.topic is Topic.NUMBER:
            return self.number(ask) if callable(self.number) else self.number
        keys = {Topic.PIN: PIN, Topic.NEW_PIN: PIN, Topic.REPEAT_PIN: PIN, Topic.CODE: ""}
        return keys.get(ask.topic, "1")

    def talk(self, conversation):
        try:
            step = conversation.start()
            while isinstance(step, Ask):
                assert len(self.asked) < 200, "the conversation does not end"
                step = conversation.reply(self.answer(step))
        except HangUp:
            pass
        self.outcome = conversation.close()
        self.ended = f"{self.outcome.result}/{self.outcome.reason}"
        return self


def verify(service, voice, number="", point="default", origin=DESK, passed="", **how):
    caller = Caller(voice, number, **how).talk(service.verification(point, origin, passed))
    service.drain()
    return caller


def enrol(service, voice, number, point="default", top_up=False, **how):
    code = service.people.issue_code(number, top_up=top_up).digits
    return Caller(voice, **{"code": [code]} | how).talk(service.enrolment(point, DESK))


def enrolled(service, voice, vocabulary="digits", **details):
    """The number of a new user, enrolled without a call."""
    number = service.people.add(voice, **details).number
    references = fakes.references(voice, service.vocabulary(vocabulary))
    service.enrol(number, vocabulary, references, [fakes.say(voice, (voice,)) for _ in range(3)])
    return number


def saying(voice, words=None, **how):
    """A reply to whatever phrase is asked."""
    return lambda ask: fakes.say(voice, words or ask.phrase.words, **how)


def rows(service, table, *conditions):
    with service.database.reading() as session:
        return session.scalar(select(func.count()).select_from(table).where(*conditions))


def sources(service, number):
    return [reference.source for reference in service.recordings.references(service.people.get(number).id)]
