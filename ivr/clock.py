"""The clocks, in one place so that a test can move them."""

import secrets
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path


def now() -> datetime:
    return datetime.now(UTC)


def monotonic() -> float:
    """Seconds that really pass, whatever is done to the time of day. Readings compare only within one `boot`."""
    return time.monotonic()


@cache
def boot() -> str:
    """Names this run of this machine or, where the system does not tell, this process."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return secrets.token_hex(16)
