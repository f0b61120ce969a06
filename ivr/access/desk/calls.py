"""The help desk's conversations. They are in the database, so the page and each side of a call may reach any node."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from ivr import clock
from ivr.access.desk.states import Connection, DeskCall, Listening, NamedBy, State, state_after
from ivr.access.events import ResultEvent
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.outcomes import Identity, Reason, Result
from ivr.scoring.listening import Advice, Opinion
from ivr.scoring.systems import DEFAULT
from ivr.settings import AccessPoint
from ivr.store.database import Session, locked_row
from ivr.store.desk_tables import StoredDeskCall
from ivr.store.queries.audit import identity, note
from ivr.store.queries.calls import attempt_row
from ivr.store.queries.desk import calls as rows
from ivr.store.queries.lockouts import PIN_CLAIM
from ivr.store.queries.users import (
    NoSuchUser,
    matching,
    only_user,
    only_user_with_phone,
    user_row,
    with_lockouts,
)
from ivr.store.tables import Attempt, User
from ivr.text import printable
from ivr.vocabulary import Vocabulary, vocabulary_for

RENEW_SECONDS = 2
LEASE = timedelta(seconds=4 * RENEW_SECONDS)
"""What no node has vouched for in this time is over."""
MOST_FOUND, SHORTEST_SEARCH = 8, 2


class NoSuchDeskCall(InputError):
    def __init__(self) -> None:
        super().__init__("There is no such call at the help desk.")


class NotNow(InputError):
    """The call's state does not allow it."""


class DeskCalls:
    def __init__(self, records: Records) -> None:
        self._records, self._database = records, records.database

    def all(self) -> list[DeskCall]:
        """Newest first, with those that have lately ended."""
        with self._database.reading() as session:
            found = rows.desk_call_rows(session, clock.now() - rows.KEPT_FOR)
            return self._views(session, found) if found else []

    def follow(self, connections: Sequence[Connection], ended: Collection[str]) -> list[str]:
        """Take over what the PBX has now. Returns the calls that have changed, unless another node was first."""
        with self._database.writing() as session:
            known = rows.agent_channels(session, [each.id for each in connections])
            # In order, so that two nodes take their locks alike.
            news = {each.id: each for each in connections if known.get(each.id) != each.agent_channel}
            changed = [
                call
                for call in sorted({*news, *ended})
                if (self._connect(session, news[call]) if call in news else _disconnect(session, call))
            ]
            rows.update_desk_calls(session, known, connected_at=clock.now())
        return changed

    def renew(self, verifying: Collection[str], listening: Collection[str]) -> None:
        with self._database.writing() as session:
            rows.update_desk_calls(session, verifying, state_at=clock.now())
            rows.update_desk_calls(session, listening, listened_at=clock.now())

    def search(self, text: str) -> list[Identity]:
        """Enough to pick a person, and too little to list the staff."""
        if len(printable(text)) < SHORTEST_SEARCH:
            raise InputError(f"Type at least {SHORTEST_SEARCH} letters or digits.")
        with self._database.reading() as session:
            found = with_lockouts(session, matching(text), MOST_FOUND)
        return [identity(user) for user, _ in found if not user.trial]

    def name(self, call: str, who: str, *, actor: str) -> None:
        """Say who the caller claims to be. With no name, a verification asks the caller."""
        with self._database.writing() as session:
            row = _idle(session, call)
            user = _named(session, who) if printable(who) else None
            if row.user_id != (user and user.id):
                _start_afresh(row, user, NamedBy.AGENT)
                note(session, actor, "name a caller", row.user_id, row.access_point)

    def ask(self, call: str, *, actor: str) -> DeskCall:
        """For a verification. If the state that comes back is not `asked`, it says why there can be none."""
        with self._database.writing() as session:
            row = _idle(session, call)
            if not _is_connected(row):
                raise NotNow("The caller is no longer on the line.")
            if not self._views(session, [row])[0].state.bars_verifying:
                row.state, row.state_at, row.reason, row.attempt_id = State.ASKED, clock.now(), None, None
                note(session, actor, "verify a caller", row.user_id, row.access_point)
            return self._views(session, [row])[0]

    def begin(self, call: str, channel: str) -> DeskCall | None:
        """On the caller's channel. None unless an agent has just asked, for a caller can press the same keys."""
        with self._database.writing() as session:
            row = rows.desk_call_row(session, call)
            if not (row and row.channel == channel and row.state == State.ASKED and _is_fresh(row.state_at)):
                return None
            row.state, row.state_at = State.VERIFYING, clock.now()
            return self._views(session, [row])[0]

    def abandon(self, call: str) -> None:
        with self._database.writing() as session:
            if (row := rows.desk_call_row(session, call)) and row.state == State.ASKED:
                row.state, row.reason = State.ERROR, Reason.PBX_SETUP

    def settle(self, call: str, event: ResultEvent) -> None:
        with self._database.writing() as session:
            if not (row := rows.desk_call_row(session, call)):
                return
            attempt = attempt_row(session, event.attempt) if event.attempt else None
            claimed = attempt.user if attempt else None
            if claimed and claimed.id != row.user_id:
                _start_afresh(row, claimed, NamedBy.CALLER)
            outcome = event.outcome
            reason = Reason(attempt.reason) if attempt and outcome.result is Result.REJECTED else outcome.reason
            row.state, row.reason, row.attempt_id = state_after(outcome.result, reason), reason, event.attempt
            if row.state == State.VERIFIED:
                row.voice_changed = False

    def note_call_back(self, call: str, number: str, call_back: str) -> None:
        with self._database.writing() as session:
            if (row := _existing(session, call)).user and row.user.number == number:
                row.call_back = call_back

    def take_listening(self, calls: Collection[str]) -> list[str]:
        """Those that no other node has begun to listen to."""
        with self._database.writing() as session:
            found = [rows.desk_call_row(session, call) for call in sorted(calls)]
            free = [row for row in found if row and not _is_fresh(row.listened_at)]
            for row in free:
                row.listened_at, row.advice, row.seconds_heard = clock.now(), None, 0
            return [row.id for row in free]

    def advise(self, call: str, number: str, opinion: Opinion | None) -> None:
        """About the user with that number, who may no longer be the one named. None says that listening has stopped."""
        with self._database.writing() as session:
            row = rows.desk_call_row(session, call)
            if row and opinion is None:
                row.listened_at = row.advice = None
            elif row and opinion and row.user and row.user.number == number:
                row.advice, row.seconds_heard = opinion.advice, opinion.seconds
                row.voice_changed |= opinion.changed and row.state == State.VERIFIED

    def vocabulary(self, user: User, point: AccessPoint) -> Vocabulary | None:
        """The one that a verification would use, if the user has enrolled in it."""
        known, enrolled = self._records.vocabularies, [voice.vocabulary for voice in user.voices]
        chosen = vocabulary_for(known, known[point.vocabulary], user.language, enrolled)
        return chosen if chosen.name in enrolled else None

    def _connect(self, session: Session, connection: Connection) -> bool:
        now = clock.now()
        row = locked_row(
            session,
            StoredDeskCall,
            id=connection.id,
            access_point=connection.access_point,
            channel=connection.channel,
            caller_id=printable(connection.caller_id),
            agent_channel="",
            began=now,
            connected=False,
            connected_at=now,
        )
        if not row.agent_channel:
            self._recognise(session, row, connection)
        changed = not row.connected or row.agent_channel != connection.agent_channel
        row.agent_channel, row.connected, row.connected_at = connection.agent_channel, True, now
        return changed

    def _recognise(self, session: Session, row: StoredDeskCall, connection: Connection) -> None:
        user = only_user(session, trial=False, number=connection.verified_as) if connection.verified_as else None
        attempt = rows.latest_attempt_on(session, row.channel, user.id) if user else None
        if attempt and _proves(attempt, row.access_point):
            _start_afresh(row, user, NamedBy.CALLER)
            row.state, row.reason, row.attempt_id = State.VERIFIED, attempt.reason, attempt.id
        elif row.caller_id:
            by_phone = only_user_with_phone(session, row.caller_id, self._records.settings.country, trial=False)
            _start_afresh(row, user or by_phone, NamedBy.CALLER if user else NamedBy.CALLER_ID)

    def _views(self, session: Session, found: Sequence[StoredDeskCall]) -> list[DeskCall]:
        numbers = [row.user.number for row in found if row.user]
        locks = rows.locks(session, [*numbers, *(number + PIN_CLAIM for number in numbers)])
        points = self._records.settings.access_points
        return [self._view(row, points[row.access_point], locks) for row in found if row.access_point in points]

    def _view(self, row: StoredDeskCall, point: AccessPoint, locks: Mapping[str, datetime]) -> DeskCall:
        user, state, reason = row.user, State(row.state or State.UNVERIFIED), Reason(row.reason) if row.reason else None
        if state.in_progress and not _is_fresh(row.state_at):
            state, reason = State.ERROR, Reason.INTERRUPTED if state is State.VERIFYING else Reason.PBX_SETUP
        has_voice = bool(user and not user.declined_at and self.vocabulary(user, point))
        until = None
        if user and state is State.VERIFIED:
            state, reason = (State.DENIED, Reason.SUSPENDED) if user.suspended else (state, reason)
        elif user and not state.in_progress:
            # A locked PIN bars nothing while the voice alone may be enough.
            by_pin = bool(user.pin and user.pin_instead and point.pin_instead)
            pin_locked = locks.get(user.number + PIN_CLAIM) if point.pin or not has_voice else None
            until = max(filter(None, (locks.get(user.number), pin_locked)), default=None)
            if not (has_voice or by_pin):
                state, reason = State.OPTED_OUT if user.declined_at else State.NOT_ENROLLED, None
            elif until:
                state = State.LOCKED
            elif state.bars_verifying:  # The bar has been lifted since, or was not the user's own.
                state = State.UNVERIFIED if state is State.OPTED_OUT else State.FAILED
        can_listen = point.listen and self._records.settings.scoring.system in (None, DEFAULT)
        listening = _listening(row, has_voice) if can_listen and _is_connected(row) else Listening.OFF
        return DeskCall(
            id=row.id,
            access_point=row.access_point,
            channel=row.channel,
            caller_id=row.caller_id,
            agent_channel=row.agent_channel,
            began=row.began,
            connected=_is_connected(row),
            user=identity(user) if user else None,
            named_by=NamedBy(row.named_by) if row.named_by else None,
            state=state,
            reason=reason,
            locked_until=until if state is State.LOCKED else None,
            attempt=row.attempt_id,
            call_back=row.call_back,
            listening=listening,
            advice=Advice(row.advice) if row.advice and listening is Listening.ON else None,
            seconds_heard=row.seconds_heard if listening is Listening.ON else 0,
            voice_changed=row.voice_changed,
        )


def _listening(row: StoredDeskCall, has_voice: bool) -> Listening:
    if not (row.user and has_voice):
        return Listening.NO_VOICE
    if not row.user.may_listen:
        return Listening.NO_CONSENT
    return Listening.ON if _is_fresh(row.listened_at) else Listening.WAITING


def _proves(attempt: Attempt, access_point: str) -> bool:
    """Another access point may ask for less."""
    return attempt.result == Result.ACCEPTED and attempt.access_point == access_point and not attempt.pilot


def _is_fresh(moment: datetime | None) -> bool:
    return moment is not None and abs(clock.now() - moment) < LEASE


def _is_connected(row: StoredDeskCall) -> bool:
    return row.connected and _is_fresh(row.connected_at)


def _disconnect(session: Session, call: str) -> bool:
    row = rows.desk_call_row(session, call)
    if changed := bool(row and row.connected):
        rows.update_desk_calls(session, [call], connected=False)
    return changed


def _existing(session: Session, call: str) -> StoredDeskCall:
    if row := rows.desk_call_row(session, printable(call)):
        return row
    raise NoSuchDeskCall


def _idle(session: Session, call: str) -> StoredDeskCall:
    row = _existing(session, call)
    if row.state and State(row.state).in_progress and _is_fresh(row.state_at):
        raise NotNow("The caller is being verified. Wait for the result.")
    return row


def _named(session: Session, who: str) -> User:
    try:
        user = user_row(session, who, any_kind=True)
    except NoSuchUser:
        if len(found := rows.users_with_address(session, printable(who))) != 1:
            raise
        user = found[0]
    if user.trial:
        raise InputError("A trial user can only be reached from the console's handset.")
    return user


def _start_afresh(row: StoredDeskCall, user: User | None, by: NamedBy) -> None:
    """Nothing that was found out about one person holds for another."""
    row.user_id, row.named_by = (user.id, by) if user else (None, None)
    row.state = row.reason = row.attempt_id = row.call_back = row.advice = None
    row.seconds_heard, row.voice_changed = 0, False
