"""Reading the settings again while calls go on."""

from dataclasses import replace
from operator import attrgetter

from ivr.access.records import Records
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.settings import load_settings

NEED_A_RESTART = (
    "storage.database",
    "storage.key_file",
    "pbx.agi",
    "pbx.audio",
    "pbx.nodes",
    "web.listen",
    "web.proxies",
)


def reloaded(service: Service) -> Service:
    """A service with the settings that the file has now, on the same database. The old one serves its calls out."""
    settings = load_settings(service.data)
    changed = [key for key in NEED_A_RESTART if attrgetter(key)(settings) != attrgetter(key)(service.settings)]
    if changed:
        raise InputError(f"A change of {', '.join(changed)} needs a restart.")
    with Records.open(service.data) as checked:  # refuses all that a start would refuse
        if checked.settings != settings:
            raise InputError("The file changed while it was being read.")
    fresh = Service(replace(service.store, settings=settings), service.load_engine)
    fresh.events, fresh.background = service.events, service.background
    fresh.warm_up()
    return fresh
