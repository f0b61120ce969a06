"""Questions that a command or a page puts to every node of a site, on whichever machine, and their answers.

They pass through the database, which all the nodes reach, and which only the site's own programs can write to.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import StrEnum
from typing import Any

from ivr import clock
from ivr.store.database import Database
from ivr.store.queries.facts import fact, locked_fact

LOOK_SECONDS = 1.0
"""How often a node looks for questions."""

_FACT = "questions"
_LIFE = timedelta(hours=1)
_HEARING_SECONDS = 3 * LOOK_SECONDS
_PATIENCE_SECONDS = 15
_POLL_SECONDS = 0.05

Answer = dict[str, Any]


class Topic(StrEnum):
    RELOAD = "reload"
    STATE = "state"
    TEST_CALL = "test call"
    """Answered only by the node that the call reaches."""


class Questions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self) -> dict[str, Topic]:
        """By token."""
        return {token: Topic(question["topic"]) for token, question in self._read().items()}

    def answer(self, token: str, node: str, answer: Answer | None) -> None:
        """None says that the node has heard, and is at work. A question that is not open takes no answer."""
        with self._changing() as questions:
            if token in questions:
                questions[token]["answers"][node] = answer

    def answers(self, token: str) -> dict[str, Answer | None]:
        return dict(self._read().get(token, {}).get("answers", {}))

    @contextmanager
    def asking(self, topic: Topic) -> Iterator[str]:
        token, now = secrets.token_hex(8), clock.now().timestamp()
        with self._changing() as questions:
            for old in [old for old, each in questions.items() if abs(now - each["at"]) > _LIFE.total_seconds()]:
                del questions[old]  # its asker was killed
            questions[token] = {"topic": topic, "at": now, "answers": {}}
        try:
            yield token
        finally:
            with self._changing() as questions:
                questions.pop(token, None)

    def ask(self, topic: Topic, *, expected: int, seconds: float) -> dict[str, Answer | None]:
        """By node. With the `expected` number of nodes known to be running, a slow one is waited for."""
        with self.asking(topic) as token:
            began = time.monotonic()
            while True:
                waited, answers = time.monotonic() - began, self.answers(token)
                # A site on SQLite has no other machines, whose number nobody knows.
                all_known = bool(self._database.file and expected) or waited > _HEARING_SECONDS
                all_heard = (all_known and len(answers) >= expected) or waited > _PATIENCE_SECONDS
                if waited > seconds or (all_heard and None not in answers.values()):
                    return answers
                time.sleep(_POLL_SECONDS)

    def _read(self) -> dict[str, Any]:
        with self._database.reading() as session:
            return dict(json.loads(fact(session, _FACT) or "{}"))

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        with self._database.writing() as session:
            row = locked_fact(session, _FACT, "{}")
            questions = json.loads(row.value)
            yield questions
            row.value = json.dumps(questions)
