"""What stops guessing: a lock-out for each claim, and a throttle for each source. Both live in the database."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from ivr import clock, settings
from ivr.outcomes import Origin
from ivr.store.database import Session, locked_row
from ivr.store.folder import Store
from ivr.store.queries.lockouts import clear_times, running_locks
from ivr.store.tables import Lockout, Throttle

FORGET_FAILURES_AFTER = timedelta(days=30)
SIGN_IN_RULES = settings.LockoutRules(tries=10, longest_hours=1)
_MOST_DOUBLINGS = 20

# One allowance for enrolment codes across the whole site, since a code works at any access point.
_CODE_BURST, _CODES_A_MINUTE = 40, 10
_EMPTY = datetime.fromtimestamp(0, UTC)
"""Not the present time, or a clock that is set back would fill a bucket that has counted no failure."""


def lock_after(failures: int, rules: settings.LockoutRules) -> timedelta:
    if failures < rules.tries:
        return timedelta()
    doubled = timedelta(seconds=rules.first_seconds << min(failures - rules.tries, _MOST_DOUBLINGS))
    return min(doubled, timedelta(hours=rules.longest_hours))


def spend_try(session: Session, claim: str, rules: settings.LockoutRules) -> bool:
    """False if the claim is locked.

    A try counts as a failure before its first prompt, and only success takes that back. Hanging up, calling many times
    at once and a crash therefore all cost what a rejection costs.
    """
    row = locked_row(session, Lockout, claim=claim, failures=0, until=clock.now())
    now = clock.now()
    row.until = min(row.until, now + lock_after(row.failures, rules))  # The clock may have been set back.
    if row.failures >= rules.tries and row.until > now:
        return False
    row.failures += 1
    row.until = now + lock_after(row.failures, rules)
    return True


def refund_try(session: Session, claim: str) -> None:
    """Take back the last try, which was begun while the claim was not locked."""
    row = locked_row(session, Lockout, claim=claim, failures=0, until=clock.now())
    row.failures, row.until = max(row.failures - 1, 0), min(row.until, clock.now())


def shorten_locks(session: Session, rules: settings.LockoutRules) -> None:
    """After the clock is set back, no lock has longer to run than it was given for."""
    for row in running_locks(session):
        longest = max(lock_after(row.failures, each) for each in (rules, SIGN_IN_RULES))
        row.until = min(row.until, clock.now() + longest)


@dataclass(frozen=True)
class _Allowance:
    source: str
    burst: int
    per_minute: int

    @property
    def interval(self) -> timedelta:
        return timedelta(minutes=1) / self.per_minute

    def is_spent(self, clear_at: datetime) -> bool:
        """More than a full bucket was written by a clock that has been set back since. The next failure mends it."""
        return (self.burst - 1) * self.interval < clear_at - clock.now() <= self.burst * self.interval


class Source:
    """The failures that a caller may have, and those that all callers together may, as caller ID can be forged.

    Each is a leaky bucket that cannot be overfilled. However many failures came before, a source is let in again one
    interval after the last, so nobody can shut a door and walk away.
    """

    def __init__(self, store: Store, access_point: str, origin: Origin, *, codes: bool = False) -> None:
        rates = store.settings.throttle
        everybody = (
            _Allowance("(codes)", _CODE_BURST, _CODES_A_MINUTE)
            if codes
            else _Allowance(access_point, rates.access_point_burst, rates.access_point_per_minute)
        )
        if origin.trial:
            everybody = replace(everybody, source="(trial)")
        caller = store.vault.digest("source", everybody.source, origin.via, origin.peer, origin.caller_id)
        self._allowances = (everybody, _Allowance(caller, rates.caller_burst, rates.caller_per_minute))

    def throttled(self, session: Session, *, hold: bool = False) -> bool:
        """`hold` keeps other nodes' guesses waiting until this transaction has counted its own."""
        if hold:
            clear_at = {each.source: self._locked(session, each).clear_at for each in self._allowances}
        else:
            clear_at = clear_times(session, [each.source for each in self._allowances])
        return any(each.is_spent(clear_at[each.source]) for each in self._allowances if each.source in clear_at)

    def count_failure(self, session: Session) -> None:
        for allowance in self._allowances:
            row, now = self._locked(session, allowance), clock.now()
            row.clear_at = min(max(row.clear_at, now) + allowance.interval, now + allowance.burst * allowance.interval)

    @staticmethod
    def _locked(session: Session, allowance: _Allowance) -> Throttle:
        return locked_row(session, Throttle, source=allowance.source, clear_at=_EMPTY)
