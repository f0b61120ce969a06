import asyncio

import httpx2

from ivr.node.node import Node
from ivr.sandbox.caller import Caller
from ivr.sandbox.telephone import Telephone
from ivr.web.server import serving
from tests.calls.stage import enrolled, scenario, site, voices
from tests.web.consoles import bearer


@scenario()
async def test_the_api_of_one_node_rings_a_user_whom_another_verifies():
    async with site() as place, serving(await asyncio.to_thread(Node, place.service)) as console:
        owner, registered = voices()[0], asyncio.Event()
        number = await enrolled(place.service, owner, phone="1002")
        telephone = Telephone(place.pbx.account("1002"), Caller(place.ear, owner))
        taken = asyncio.create_task(telephone.pick_up(registered))
        await registered.wait()
        async with httpx2.AsyncClient(
            base_url=console.url, headers=bearer(place.service), trust_env=False, timeout=60
        ) as api:
            begun = await api.post("/api/v1/verifications", json={"user": number})
            heard = (await taken).caller.heard
            ended = (await api.get(begun.headers["location"])).json()
    assert (heard[0][0], heard[-1][-1]) == ("call_back", "accepted")
    assert (ended["status"], ended["outcome"]["user"]["number"]) == ("ended", number)
