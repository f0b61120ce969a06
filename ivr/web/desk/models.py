"""The help desk's part of the API."""

from datetime import datetime
from typing import Literal

from ivr.access.desk.states import Listening, NamedBy, State
from ivr.outcomes import Identity, Reason
from ivr.scoring.listening import Advice
from ivr.web.api.models import Given, Shown, Text


class DeskCall(Shown):
    id: str
    """Asterisk's `Uniqueid` of the caller's channel."""
    access_point: str
    extension: str
    """The agent's."""
    channel: str
    caller_id: str
    began: datetime
    connected: bool
    user: Identity | None
    """Who the caller is said to be. Only the state `verified` says that they are."""
    named_by: NamedBy | None
    state: State
    reason: Reason | None
    locked_until: datetime | None
    attempt: int | None
    """The latest verification's id in the log, and in its `result` webhook."""
    listening: Listening
    advice: Advice | None
    """From listening. It proves nothing."""
    seconds_heard: int
    voice_changed: bool
    """Another voice seems to have taken over since the verification."""


class DeskCalls(Shown):
    calls: list[DeskCall]
    version: str
    """Pass this as `seen` to wait for a change."""


class DeskMessage(DeskCall):
    type: Literal["desk"] = "desk"


class Naming(Given):
    user: Text
    """A user number, external ID, name or e-mail address, or the part of that before the @. Empty for nobody."""


class Found(Shown):
    users: list[Identity]
