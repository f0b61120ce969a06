"""One-time codes from an authenticator app (TOTP, RFC 6238), as a second step of signing in."""

import hmac
import re

import pyotp

from ivr import clock

_STEP_SECONDS = 30


def new_secret() -> str:
    return pyotp.random_base32()


def address_for_app(secret: str, account: str, organisation: str | None) -> str:
    issuer = f"Voicelatch {organisation or ''}".replace(":", " ").strip()
    return pyotp.TOTP(secret).provisioning_uri(name=account, issuer_name=issuer)


def step_of(secret: str, code: str, last_used: int | None) -> int | None:
    """The time step that this code belongs to, if it is the present one or next to it, and has not been used."""
    if not re.fullmatch("[A-Z2-7]{32}", secret):
        return None
    now, typed = int(clock.now().timestamp()) // _STEP_SECONDS, "".join(code.split()).encode(errors="replace")
    # A step that lies ahead was noted by a fast clock, and must not lock the account until then.
    used = last_used if last_used is not None and last_used <= now + 1 else -1
    steps = (step for step in (now - 1, now, now + 1) if step > used)
    return next((step for step in steps if hmac.compare_digest(pyotp.HOTP(secret).at(step).encode(), typed)), None)
