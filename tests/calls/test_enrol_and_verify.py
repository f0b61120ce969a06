import asyncio
import json

from ivr.sandbox import rtp
from ivr.sandbox.caller import Caller
from tests.calls.stage import VOICELATCH, as_owner, command, in_turn, keying, scenario, site, voices


@scenario(
    (22, "ALAW", "german-numbers"),
    (22, "ALAW", "numbers"),
    (22, "ALAW", "trial-words"),
    (22, "ULAW", "digits"),
    (22, "GSM", "digits"),
    (22, "ALAW", "german-digits"),
    (16, "ALAW", "numbers"),
    (16, "ULAW", "trial-words"),
    (16, "GSM", "german-digits"),
    (16, "ALAW", "digits"),
    long=True,
)
async def test_a_caller_enrols_and_then_only_that_caller_gets_in(version, codec, vocabulary):
    codec = getattr(rtp, codec)
    settings = f'[access_points.default]\nvocabulary = "{vocabulary}"'
    async with site(settings, version, vocabulary, own_process=True) as place:
        owner, stranger = voices(vocabulary)[:2]
        name = 'Zoë "Z" O\'Neil, ${EXTEN}'
        number = place.service.people.add(name, external_id="E-17").number
        code = place.service.people.issue_code(number).digits
        identity = {"user": number, "name": name, "external_id": "E-17"}

        enrolment = await place.call("enrol", Caller(place.ear, owner, {"code": code}), codec=codec)
        assert enrolment.variables == {"branch": "enrolled", "result": "enrolled", "reason": "new_voice", **identity}

        genuine, impostor = await asyncio.gather(
            as_owner(lambda: place.call("verify", keying(place, owner, number), codec=codec)),
            place.call("verify", keying(place, stranger, number), codec=codec),
        )
        # A synthesiser's single words are so alike that one call in six has a replay, and is asked for the PIN.
        alike = ["voice_and_pin_suspicious"] if vocabulary == "trial-words" else []
        assert genuine.variables.pop("reason") in ("voice", "voice_and_pin_unsure", *alike)
        assert genuine.variables == {"branch": "verified", "result": "accepted", **identity}
        assert genuine.caller.heard[-1] == ["accepted"]
        assert (impostor.result, impostor.variables["branch"]) == ("rejected", "reception")
        assert not any(impostor.variables[key] for key in identity)
        assert {entry.result for entry in place.service.log.search()} == {"enrolled", "accepted", "rejected"}


@scenario(long=True)
async def test_the_demo():
    async with in_turn():
        demo = asyncio.create_task(command(VOICELATCH, "demo", "--json", cwd="/"))
        await asyncio.sleep(3)
    status, output = await demo
    assert status == 0, output
    calls = json.loads(output)["calls"]
    assert [(call["kind"], call["result"]) for call in calls] == [
        ("enrol", "enrolled"),
        ("genuine", "accepted"),
        ("expert", "accepted"),
        ("impostor", "rejected"),
    ]
    assert all(call["seconds"] > 2 and call["reply_ms"] for call in calls)
