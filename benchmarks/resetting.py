"""For tests and benchmarks that use the same recordings in several rounds."""

from sqlalchemy import delete

from ivr.store.tables import Fact, HeardAnswer, Lockout, Throttle
from ivr.store.watch_tables import RefusedVoice, WatchedVoice


def reset_limits(service):
    """Forget all failures and all earlier answers."""
    with service.database.writing() as session:
        for table in (Lockout, Throttle, HeardAnswer, RefusedVoice, WatchedVoice):
            session.execute(delete(table))
        session.execute(delete(Fact).filter_by(name="last sign of attack"))
