"""For tests and benchmarks that use the same recordings in several rounds."""

from sqlalchemy import delete

from ivr.store.tables import HeardAnswer, Lockout, Throttle


def reset_limits(service):
    """Forget all failures and all earlier answers."""
    with service.database.writing() as session:
        for table in (Lockout, Throttle, HeardAnswer):
            session.execute(delete(table))
