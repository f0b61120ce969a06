"""Real calls take real time, so many scenarios of a test run are played at once, each on a site of its own.

On a busy machine, set CALLS_AT_ONCE to play fewer together.
"""

import asyncio
import contextlib
import functools
import os
import re
import sys
from pathlib import Path

import pytest

from ivr.sandbox.caller import Caller
from ivr.sandbox.packages import OLD_SUITE, find_asterisk, unpacked_asterisk
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.voices import SPEECH_VARIABLE, recorded_voices, synthesised_voices
from ivr.vocabulary import load_vocabularies
from tests.voices import digit_voices

VOICELATCH = str(Path(sys.executable).with_name("voicelatch"))
AT_ONCE = 22
LONGEST_SECONDS = 600
"""Against a hang. It includes waiting for the other scenarios to start, which takes minutes on a slow machine."""
FAILURE = {"branch": "reception", "result": "error", "reason": "no_service", "user": "", "external_id": "", "name": ""}

_starting = asyncio.Lock()


def scenario(*cases, long=False):
    """Makes a test of a coroutine function. Each case is a tuple of its arguments. Long ones are started first."""

    def decorate(play):
        @pytest.mark.timeout(0)  # the first test waits for all the scenarios, and each has its own limit
        @pytest.mark.parametrize("case", cases or [()], ids=lambda case: "-".join(map(str, case)) or "call")
        def test(case, played, request):
            if (failure := played[request.node.nodeid]) is not None:
                raise failure

        test.play, test.long, test.__doc__ = play, long, play.__doc__
        return test

    return decorate


async def play_all(items):
    room = asyncio.Semaphore(int(os.environ.get("CALLS_AT_ONCE") or AT_ONCE))
    # Or the telephones stutter: after each packet, their loop waits this long for a node's thread to give way.
    sys.setswitchinterval(0.0002)

    async def play(item):
        try:
            async with room, asyncio.timeout(LONGEST_SECONDS):
                await item.function.play(*item.callspec.params["case"])
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as failure:
            return failure

    items = sorted(items, key=lambda item: not item.function.long)
    return dict(zip([item.nodeid for item in items], await asyncio.gather(*map(play, items)), strict=True))


@contextlib.asynccontextmanager
async def in_turn():
    """Starting things up is heavy. One at a time leaves the calls in progress their share of the machine."""
    async with _starting:
        yield


@functools.cache
def asterisk(version):
    installation = unpacked_asterisk(OLD_SUITE) if version == 16 else find_asterisk()
    if (installation.version.major == 16) != (version == 16):
        pytest.skip(f"this distribution has no Asterisk {version}")
    return installation


@functools.cache
def _voices(name):
    vocabulary = load_vocabularies()[name]
    if name == "digits":
        return digit_voices(vocabulary.words, 3)
    if name == "german-digits" and (speech := os.environ.get(SPEECH_VARIABLE)):
        return recorded_voices(Path(speech, "heidelberg/german.csv"))
    in_every_item = [part[0] for part in vocabulary.parts if len(part) == 1]
    return synthesised_voices([*vocabulary.words, *in_every_item * 3], vocabulary.language, 2)


def voices(vocabulary="digits"):
    """With none of their takes used yet."""
    return [type(voice)(voice.name, voice.takes, voice.id_word) for voice in _voices(vocabulary)]


@contextlib.asynccontextmanager
async def site(settings="", version=22, vocabulary="digits", **options):
    """At the 1% level: these tests are about calls, and at the default a site of one often refuses its owner."""
    if "[access_points." not in settings:
        settings += "\n[access_points.default]"
    settings = re.sub(r"(?m)^\[access_points\.[\w-]+\].*$", r'\g<0>\nfalse_acceptance = "1%"', settings)
    async with contextlib.AsyncExitStack() as stack:
        async with in_turn():
            await asyncio.to_thread(_voices, vocabulary)
            made = await stack.enter_async_context(
                temporary_site(settings, await asyncio.to_thread(asterisk, version), **options)
            )
        yield made


async def reconfigure(place, **changes):
    """Restart Asterisk with its files changed: pjsip=(old, new)."""
    for name, (old, new) in changes.items():
        change(place.pbx.asterisk.folder / "etc" / f"{name}.conf", old, new)
    async with in_turn():
        await place.pbx.asterisk.stop()
        await place.pbx.asterisk.start()


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


async def enrolled(service, voice, name="Ada Lovelace", **details):
    """The number of a new user, enrolled from recordings."""

    def enrol():
        number = service.people.add(name, **details).number
        enrol_without_a_call(service, number, voice)
        return number

    return await asyncio.to_thread(enrol)


async def as_owner(dial):
    """The record of an owner's call. Verification has a false rejection rate, so they may call a second time."""
    record = await dial()
    return await dial() if record.variables.get("reason") == "wrong_voice" else record


def keying(place, voice, number, **more):
    return Caller(place.ear, voice, {"number": number}, **more)


def on_hearing(name, react):
    """For a caller's `improvise`."""
    return lambda caller, names: react() if any(heard.startswith(name) for heard in names) else None


async def command(*arguments, **options):
    process = await asyncio.create_subprocess_exec(
        *map(str, arguments), stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT, **options
    )
    try:
        output, _ = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return process.returncode, output.decode()


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return value
