"""The text that a PBX needs in its configuration. The sandbox runs on the same text that `setup` prints."""

from collections.abc import Sequence
from ipaddress import ip_network

from ivr import shipped
from ivr.settings import NEW_AGI_PORT, Address, Ami

CONTEXT = "voicelatch"
RELAY_FAILURE = "no-relay-"
RELAY = shipped.DIALPLAN / "voicelatch-relay.py"
EXAMPLE = shipped.DIALPLAN / "example.conf"

DESK_CONTEXT = "voicelatch-desk"
BUTTON_KEY = "D"
"""No ordinary telephone has this key. The service presses it, through AMI, for the agent and for the caller."""
FEATURES = f"""voicelatch => *88,self,Gosub({DESK_CONTEXT},feature,1)
voicelatch-button => {BUTTON_KEY},self,Gosub({DESK_CONTEXT},feature,1)
"""
"""For [applicationmap] in features.conf. A site may choose another code than *88."""
DESK_MODULES = ("app_playtones", "app_chanspy", "func_talkdetect")

_DESK = shipped.DIALPLAN / "voicelatch-desk.conf"
_INCLUDE = shipped.DIALPLAN / "voicelatch.conf"
_SHIPPED_ADDRESS = Address("127.0.0.1", NEW_AGI_PORT)
_DIRECT = " same => n,AGI(agi://ADDRESS,${EXTEN},${ARG1},${ARG2})\n"
_THROUGH_RELAY = """\
 ; Without TryExec, EAGI drops a call whose codec Asterisk cannot translate. TryExec expands its argument a second
 ; time, so the empty variable keeps the arguments from being expanded before that.
 same => n,Set(VOICELATCH_RELAY=)
 same => n,TryExec(EAGI(voicelatch-relay.py,ADDRESS,${EXTEN},$${VOICELATCH_RELAY}{ARG1},$${VOICELATCH_RELAY}{ARG2}))
 same => n,GotoIf($["${VOICELATCH_RELAY}${VOICELATCH_REASON}" != "no_service"]?back)
 ; The relay never ran: have the service log that.
 same => n,AGI(agi://ADDRESS/no-relay-${TRYSTATUS},${EXTEN},${ARG1})
 same => n(back),NoOp()
"""

ENDPOINT_MODULE = "func_pjsip_endpoint"
"""Calls work without it, but no phone is then known."""
_COMMON_MODULES = ("res_speech", "res_agi", "app_stack", "app_senddtmf", "codec_alaw", "codec_ulaw")


def include(service: Address, *, relay: bool) -> str:
    call = (_THROUGH_RELAY if relay else _DIRECT).replace("ADDRESS", str(service))
    text = _INCLUDE.read_text().replace(_DIRECT.replace("ADDRESS", str(_SHIPPED_ADDRESS)), call)
    return f"{text}\n{_DESK.read_text()}"


def pyst2_step(agi_folder: str = "/var/lib/asterisk/agi-bin") -> str:
    """Into a folder that the relay looks in: pip refuses to change the system's Python on current distributions."""
    return f"python3 -m pip install --target {agi_folder}/voicelatch-lib pyst2"


def modules(*, relay: bool) -> tuple[str, ...]:
    """What Asterisk must have loaded."""
    return (*_COMMON_MODULES, *(("format_sln", "app_exec") if relay else ("res_audiosocket", "app_audiosocket")))


def manager_account(settings: Ami, hosts: Sequence[str]) -> str:
    """A section of manager.conf with the rights that Voicelatch uses, for connections from these addresses only."""
    permitted = "".join(f"permit = {ip_network(host)}\n" for host in hosts)
    secret = settings.secret.get_secret_value().replace(";", "\\;")
    return f"""[{settings.username}]
secret = {secret}
deny = 0.0.0.0/0
deny = ::/0
{permitted}read = call
write = originate,user,reporting,call
"""
