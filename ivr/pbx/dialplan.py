"""The text that a PBX needs in its configuration. The sandbox runs on the same text that `setup` prints."""

from collections.abc import Sequence
from ipaddress import ip_network

from ivr import shipped
from ivr.settings import Address, Ami

RELAY = shipped.DIALPLAN / "voicelatch-relay.py"
EXAMPLE = shipped.DIALPLAN / "example.conf"

_INCLUDE = shipped.DIALPLAN / "voicelatch.conf"
_SHIPPED_CALL = "AGI(agi://127.0.0.1:4573,"

_COMMON_MODULES = ("res_speech", "res_agi", "app_stack", "app_senddtmf", "codec_alaw", "codec_ulaw")


def include(service: Address, *, relay: bool) -> str:
    call = f"EAGI({RELAY.name},{service}," if relay else f"AGI(agi://{service},"
    return _INCLUDE.read_text().replace(_SHIPPED_CALL, call)


def modules(*, relay: bool) -> tuple[str, ...]:
    """What Asterisk must have loaded."""
    return (*_COMMON_MODULES, "format_sln") if relay else (*_COMMON_MODULES, "res_audiosocket", "app_audiosocket")


def manager_account(settings: Ami, hosts: Sequence[str]) -> str:
    """A section of manager.conf with the rights that Voicelatch uses, for connections from these addresses only."""
    permitted = "".join(f"permit = {ip_network(host)}\n" for host in hosts)
    secret = settings.secret.get_secret_value().replace(";", "\\;")
    return f"""[{settings.username}]
secret = {secret}
deny = 0.0.0.0/0
deny = ::/0
{permitted}read = call
write = originate,user,reporting
"""
