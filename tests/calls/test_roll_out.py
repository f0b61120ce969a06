"""From the directory to the door and out again: OpenLDAP, an SMTP server and Asterisk, all real."""

import asyncio
import contextlib
import tempfile
import time
from pathlib import Path

from ivr.access.invitations.inviting import Invitations, Way
from ivr.access.invitations.mail import Mailer
from ivr.access.records import Records
from ivr.access.staff.sync import Sync
from ivr.sandbox.caller import Caller
from ivr.settings import SETTINGS_FILE
from tests.calls.stage import as_owner, keying, scenario, site, voices
from tests.staff.servers import make_certificate, running_ldap, running_smtp

OTHERS = '[invitations]\ndial = 88\n[scoring]\npublished_model = "none"'
TEAM = 50


def fill(ldap, count):
    for n in range(count):
        details = {"mail": f"u{n}@example.org", "employeeNumber": f"E-{n}", "telephoneNumber": str(20000 + n)}
        ldap.add(f"u{n}", f"Example user {n}", **details)
    for first in range(0, count, TEAM):
        ldap.group(f"team {first // TEAM}", *(f"u{n}" for n in range(first, min(first + TEAM, count))))


async def roll_out(count):
    """The seconds that each step took."""
    seconds = {}

    async def timed(step, work):
        start = time.perf_counter()
        result = await asyncio.to_thread(work)
        seconds[step] = time.perf_counter() - start
        return result

    with contextlib.ExitStack() as stack:
        certificate = make_certificate(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        ldap = (await asyncio.to_thread(stack.enter_context, running_ldap(certificate))).branch()
        smtp = await asyncio.to_thread(stack.enter_context, running_smtp(certificate))
        await asyncio.to_thread(fill, ldap, count)
        async with site(ldap.settings(sync_minutes="0") + smtp.settings() + OTHERS) as place:
            file = place.service.data / SETTINGS_FILE
            file.write_text('organisation = "Example Ltd"\n' + file.read_text())
            service = stack.enter_context(Records.open(file.parent))  # as a command does, beside the running node
            sync, [owner, *_] = Sync(service.store), voices()
            assert (await timed("first sync", lambda: sync.run(actor="test"))).counts == {"add": count}
            assert (await timed("sync with no change", lambda: sync.run(actor="test"))).unchanged == count
            assert (await timed("invite", lambda: Invitations(service).invite(Way.MAIL, actor="test"))).invited == count
            await timed("send the mail", Mailer(service).send_due)
            assert len({to for (to,), _ in smtp.received}) == len(smtp.received) == count

            enrolment = await place.call("enrol", Caller(place.ear, owner, {"code": smtp.code_for("u1@example.org")}))
            assert (enrolment.result, enrolment.variables["external_id"]) == ("enrolled", "E-1")

            def call():
                return place.call("verify", keying(place, owner, enrolment.variables["user"]))

            assert (await as_owner(call)).result == "accepted"
            ldap.remove("u1")
            assert (await timed("sync with a leaver", lambda: sync.run(actor="test"))).counts == {"suspend": 1}
            refused = await as_owner(call)
            assert (refused.result, refused.variables["reason"]) == ("denied", "suspended")
    return seconds


@scenario(long=True)
async def test_a_mailed_code_enrols_and_a_leaver_is_refused():
    await roll_out(3)
