"""What an agent is told of a conversation, on the page, by voice and through the API alike."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ivr.outcomes import Identity, Reason, Result
from ivr.scoring.listening import Advice


class State(StrEnum):
    """`verified` alone proves anything."""

    UNVERIFIED = "unverified"
    ASKED = "asked"
    VERIFYING = "verifying"
    VERIFIED = "verified"
    FAILED = "failed"
    NOT_ENROLLED = "not_enrolled"
    OPTED_OUT = "opted_out"
    LOCKED = "locked"
    DENIED = "denied"
    UNFINISHED = "unfinished"
    ERROR = "error"

    @property
    def in_progress(self) -> bool:
        return self in (State.ASKED, State.VERIFYING)

    @property
    def bars_verifying(self) -> bool:
        return self in (State.NOT_ENROLLED, State.OPTED_OUT, State.LOCKED)


class NamedBy(StrEnum):
    CALLER_ID = "caller_id"
    AGENT = "agent"
    CALLER = "caller"


class Listening(StrEnum):
    OFF = "off"
    """At this access point."""
    NO_VOICE = "no_voice"
    NO_CONSENT = "no_consent"
    WAITING = "waiting"
    ON = "on"


@dataclass(frozen=True)
class Connection:
    """A caller who is bridged to an agent, as the PBX has it."""

    id: str
    access_point: str
    channel: str
    caller_id: str
    agent_channel: str
    verified_as: str = ""
    """The user number that a verification before the queue has left on the channel."""


@dataclass(frozen=True)
class DeskCall:
    id: str
    access_point: str
    channel: str
    caller_id: str
    agent_channel: str
    began: datetime
    connected: bool
    user: Identity | None
    """Who the caller is said to be."""
    named_by: NamedBy | None
    state: State
    reason: Reason | None
    locked_until: datetime | None
    attempt: int | None
    call_back: str | None
    listening: Listening
    advice: Advice | None
    seconds_heard: int
    voice_changed: bool

    @property
    def extension(self) -> str:
        """The agent's endpoint: 1002 of "PJSIP/1002-0000002a"."""
        return self.agent_channel.partition("/")[2].rpartition("-")[0]


def state_after(result: Result, reason: Reason) -> State:
    """From the log's reason, which unlike the caller's does not hide that a user has no voice."""
    by_reason = {
        Reason.NOT_ENROLLED: State.NOT_ENROLLED,
        Reason.DECLINED_VOICE: State.OPTED_OUT,
        Reason.NO_SPEECH: State.UNFINISHED,
        Reason.BAD_AUDIO: State.UNFINISHED,
    }
    by_result = {
        Result.ACCEPTED: State.VERIFIED,
        Result.REJECTED: State.FAILED,
        Result.LOCKED: State.LOCKED,
        Result.DENIED: State.DENIED,
        Result.UNIDENTIFIED: State.UNFINISHED,
        Result.HANGUP: State.UNFINISHED,
    }
    return by_reason.get(reason) or by_result.get(result, State.ERROR)
