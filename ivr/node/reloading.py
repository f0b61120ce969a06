"""Reading the settings again while calls go on."""

from dataclasses import replace
from operator import attrgetter

from ivr.access.records import Records
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.settings import load_settings
from ivr.store.live.access_points import InForce

NEED_A_RESTART = ("storage.database", "storage.key_file", "pbx.nodes", "web.listen", "web.proxies")


class NeedsRestart(InputError):
    pass


def reloaded(service: Service, *, owns_agi: bool) -> Service:
    """A service with the settings that the file has now, on the same database. The old one serves its calls out.

    The FastAGI port cannot move while other nodes share it, or a private Asterisk calls it.
    """
    settings, fixed = load_settings(service.data), (*NEED_A_RESTART, *([] if owns_agi else ["pbx.agi"]))
    if changed := [key for key in fixed if attrgetter(key)(settings) != attrgetter(key)(service.settings)]:
        raise NeedsRestart(f"A change of {', '.join(changed)} needs a restart.")
    with Records.open(service.data) as checked:  # refuses all that a start would refuse
        if checked.store.in_force.file != settings:
            raise InputError("The file changed while it was being read.")
    fresh = Service(replace(service.store, in_force=InForce(service.database, settings)), service.load_engine)
    fresh.events, fresh.background = service.events, service.background
    fresh.warm_up()
    return fresh
