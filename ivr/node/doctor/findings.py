"""What a check finds. The last examination's findings are kept in the database, for the console."""

import json
from dataclasses import astuple, dataclass
from datetime import datetime
from enum import StrEnum

from ivr import clock
from ivr.store.database import Database
from ivr.store.queries.facts import fact, locked_fact

_FACT = "doctor"


class Severity(StrEnum):
    WELL = "ok"
    NOTE = "note"
    ILL = "FAIL"


@dataclass(frozen=True)
class Finding:
    health: Severity
    subject: str
    text: str


def well(subject: str, text: str) -> Finding:
    return Finding(Severity.WELL, subject, text)


def note(subject: str, text: str) -> Finding:
    return Finding(Severity.NOTE, subject, text)


def ill(subject: str, text: str) -> Finding:
    return Finding(Severity.ILL, subject, text)


@dataclass(frozen=True)
class Examination:
    at: datetime
    findings: list[Finding]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.health is Severity.ILL]

    @property
    def called(self) -> bool:
        """Whether a test call went through."""
        return any(each.subject == "test call" and each.health is Severity.WELL for each in self.findings)


def keep(database: Database, findings: list[Finding]) -> None:
    with database.writing() as session:
        locked_fact(session, _FACT).value = json.dumps([clock.now().isoformat(), [*map(astuple, findings)]])


def last_examination(database: Database) -> Examination | None:
    with database.reading() as session:
        if not (value := fact(session, _FACT)):
            return None
    at, rows = json.loads(value)
    return Examination(datetime.fromisoformat(at), [Finding(Severity(health), *rest) for health, *rest in rows])
