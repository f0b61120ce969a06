"""The help desk on a real Asterisk: simulated agents and callers, each pair bridged through a queue.

python -m benchmarks.desk_calls demand [--asterisk 16]   verifications, refusals and a killed service; the page's delay
python -m benchmarks.desk_calls load [--asterisk 16]     many conversations at once, without and with listening
"""

import argparse
import asyncio
import contextlib
import os
import re
import shutil
from collections import Counter

import numpy as np
from playwright.async_api import async_playwright

from benchmarks.load import cpu_seconds
from ivr.access.desk.calls import DeskCalls
from ivr.access.desk.consent import set_listening
from ivr.access.operators.accounts import Accounts
from ivr.audio import RATE
from ivr.audio.frames import FRAME
from ivr.node.process import run_loop
from ivr.roles import Role
from ivr.sandbox.caller import SpokenAnswer, spoken
from ivr.sandbox.packages import OLD_SUITE, find_asterisk, unpacked_asterisk
from ivr.sandbox.rtp import ALAW, RtpDecoder
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.voices import digit_voices
from ivr.web.guard import SESSION_COOKIE
from tests.calls.desk import Party, queue_of, talk

PIN, PASSWORD, USERS, PAGES = "480017", "a password for a benchmark", 5, 2
SETTINGS = """
[scoring]
published_model = "none"
[lockout]
tries = 10
[throttle]
caller_burst = 1000
[access_points.helpdesk]
desk = true
listen = true
pin = true
"""
# Each agent has a queue to themselves, so that it is known who talks to whom.
DIALPLAN = "exten => _5XXXX,1,Gosub(voicelatch-desk,join,1(helpdesk))\n same => n,Queue(q${EXTEN:1})\n"
NOTE_RESULT = """
new MutationObserver(() => {
  if (document.querySelector("[data-state=verified], [data-state=failed]")) window.shownAt ??= Date.now() / 1000;
}).observe(document.getElementById("desk"), { childList: true });
"""
AGENT_SECONDS, CALLER_SECONDS = 4, 6


@contextlib.asynccontextmanager
async def help_desk(options, agents):
    installation = unpacked_asterisk(OLD_SUITE) if options.asterisk == 16 else find_asterisk()
    extensions = [str(2000 + index) for index in range(agents)]
    async with temporary_site(
        SETTINGS,
        installation,
        dialplan=DIALPLAN,
        own_process=True,
        telephones=["1001", *extensions],
        queues="".join(queue_of(f"PJSIP/{each}", f"q{each}") for each in extensions),
    ) as place:
        print(f"Asterisk {installation.version}; load average {os.getloadavg()[0]:.1f}", flush=True)
        voices, numbers = digit_voices(place.service.vocabulary("digits").words, USERS + 1), []
        for index, voice in enumerate(voices[:USERS]):
            numbers.append(place.service.people.add(voice.name, phone=f"555010{index}").number)
            enrol_without_a_call(place.service, numbers[-1], voice, id_word=False)
            place.service.people.set_pin(numbers[-1], PIN)
        yield place, extensions, voices, numbers


def pair(place, extension, index, agent, caller):
    return talk(
        place.pbx, f"5{extension}", agent, caller, extension=extension, line="1001", caller_id=f"555010{index % USERS}"
    )


async def until(condition, seconds=150):
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def agents_page(place, browser, extension):
    accounts, url = Accounts(place.service.store), re.findall(r"http://[^/\s]+", place.process.printed)[-1]
    await asyncio.to_thread(accounts.add, extension, PASSWORD, Role.AGENT, extension=extension, actor="benchmark")
    session = await asyncio.to_thread(accounts.sign_in, extension, PASSWORD, "benchmark")
    context = await browser.new_context()
    await context.add_cookies([{"name": SESSION_COOKIE, "value": session, "url": url}])
    page = await context.new_page()
    page.set_default_timeout(90_000)
    await page.goto(f"{url}/desk")
    return page


async def verified(place, extension, index, voice, pin, page, delays):
    """Through the page's button where there is a page, and otherwise by the feature code."""
    agent, caller = Party(place.ear, voice, improvise=lambda *_: ""), Party(place.ear, voice, {"pin": pin + "#"})
    async with pair(place, extension, index, agent, caller) as both:
        assert await both.goes_on()
        if page:
            async with page.expect_navigation():
                await page.get_by_role("button", name="Verify now").click()
            await page.evaluate(NOTE_RESULT)
        else:
            both.agent.telephone.send("*88")
        await until(lambda: [name for names in agent.heard for name in names if name != "desk_hold"])
        told = next(name for names in agent.heard for name in names if name != "desk_hold")
        if page and (shown_at := await page.evaluate("window.shownAt")):
            call = next(each for each in DeskCalls(place.service).all() if each.extension == extension)
            logged = place.service.log.get(call.attempt)
            delays.append(shown_at - logged.started_at.timestamp() - logged.seconds)
        return told, await both.goes_on(), both.agent.keys_received


async def interrupted(place, extension, index, voice, waiting, killed):
    """Half are about to answer a challenge, and half have keyed two digits of the PIN and go on with the rest."""
    keying = False

    def stall(caller, names):
        nonlocal keying
        if (keying := any(name.startswith("pin") for name in names)) or index % 2:
            waiting.add(extension)
            return PIN[:2] if keying else ""
        return None

    agent, caller = Party(place.ear, voice, idle=True), Party(place.ear, voice, improvise=stall)
    async with pair(place, extension, index, agent, caller) as both:
        assert await both.goes_on()
        await asyncio.sleep(4 * (index % 2))
        both.agent.telephone.send("*88")
        await killed.wait()
        await asyncio.sleep(1)
        both.caller.telephone.send(PIN[2:] + "#" if keying else None)
        goes_on = await both.goes_on(40)
        tone = "the fault tone" if agent.frames_with([480, 620]) else "nothing"
        return f"{tone}, {'during' if keying else 'outside'} the PIN", goes_on, both.agent.keys_received


def report(title, results):
    failures = [each for each in results if isinstance(each, BaseException)]
    done = [each for each in results if not isinstance(each, BaseException)]
    print(
        f"{title}: {sum(on for _, on, _ in done)} of {len(results)} went on; {sum(keys for *_, keys in done)} keys "
        f"reached an agent; agents heard {dict(Counter(told for told, *_ in done))}",
        *map(repr, failures),
        flush=True,
    )


async def demand(options):
    count, delays = options.conversations or 20, []
    chromium = os.environ.get("VOICELATCH_CHROMIUM") or shutil.which("chromium")
    async with help_desk(options, 3 * count) as (place, extensions, voices, numbers), async_playwright() as playwright:
        browser, free = await playwright.chromium.launch(executable_path=chromium), iter(extensions)

        async def in_batches(title, play):
            results = []
            for first in range(0, count, options.at_once):
                for number in numbers:
                    place.service.people.unlock(number)
                results += await play(
                    [(next(free), index) for index in range(first, min(first + options.at_once, count))]
                )
            report(title, results)

        async def ask(batch, choose):
            pages = [await agents_page(place, browser, extension) for extension, _ in batch[:PAGES]]
            calls = [
                verified(place, extension, index, *choose(index), page, delays)
                for (extension, index), page in zip(batch, [*pages, *[None] * len(batch)], strict=False)
            ]
            results = await asyncio.gather(*calls, return_exceptions=True)
            for page in pages:
                await page.context.close()
            return results

        async def kill(batch):
            waiting, killed = set(), asyncio.Event()
            calls = [interrupted(place, each, index, voices[index % USERS], waiting, killed) for each, index in batch]
            results = asyncio.gather(*calls, return_exceptions=True)
            with contextlib.suppress(TimeoutError):
                await until(lambda: sum(int(each) % 2 == 0 for each in waiting) > len(batch) // 5, 60)
            await place.process.stop()
            killed.set()
            done = await results
            await place.process.start()
            return done

        await in_batches("Owners", lambda batch: ask(batch, lambda index: (voices[index % USERS], PIN)))
        await in_batches("Killed service", kill)
        await in_batches(
            "A wrong PIN or voice",
            lambda batch: ask(batch, lambda index: (voices[(index + index % 2) % USERS], "135790")),
        )
        await browser.close()
    print(
        f"From the decision to the page: median {np.median(delays):.3f} s, most {max(delays):.3f} s, of {len(delays)}"
    )


def turns(voice, seconds, rng, *, agent):
    """The agent and the caller speak in turn."""
    takes, cycle = [take for word in voice.takes.values() for take in word], AGENT_SECONDS + CALLER_SECONDS
    sound = spoken([takes[index] for index in rng.permutation(len(takes))], rng, (0.03, 0.2), margin=0)
    sound = np.resize(sound, seconds * RATE)
    own = (np.arange(len(sound)) / RATE % cycle < AGENT_SECONDS) == agent
    return (sound * own + rng.normal(0, 10 ** (-60 / 20), len(sound))).astype(np.float32)


def intact(sent, party, since):
    """The share of the frames sent that arrived, each the very same, and the gaps between arrivals."""
    decoder, arrived = RtpDecoder(ALAW), {frame.tobytes() for frame in party.sound[since:]}
    share = np.mean([decoder.decode(payload).tobytes() in arrived for payload in ALAW.encode(sent)])
    return share, np.diff(party.times[since : since + len(sent) // FRAME])


async def load(options):
    count, seconds, rng = options.conversations or 50, 30, np.random.default_rng(0)
    async with help_desk(options, count) as (place, extensions, voices, numbers), contextlib.AsyncExitStack() as stack:
        calls = DeskCalls(place.service)
        agents, callers = (
            turns(voices[-1], seconds, rng, agent=True),
            [turns(each, seconds, rng, agent=False) for each in voices[:USERS]],
        )
        talks = []
        for index, extension in enumerate(extensions):
            parties = [Party(place.ear, voices[0], idle=True) for _ in range(2)]
            talks.append(await stack.enter_async_context(pair(place, extension, index, *parties)))
        for listening in (False, True):
            for number in numbers:
                await asyncio.to_thread(set_listening, place.service, number, agreed=listening, actor="benchmark")
            await asyncio.sleep(15 if listening else 2)
            sides = [(both.agent, both.caller, agents) for both in talks]
            sides += [(both.caller, both.agent, callers[index % USERS]) for index, both in enumerate(talks)]
            marks = []
            for speaker, hearer, sound in sides:
                marks.append(len(hearer.party.sound))
                speaker.telephone.send(SpokenAnswer(sound, 0))
                await asyncio.sleep(0.05)
            before = await asyncio.to_thread(cpu_seconds, place)
            await asyncio.sleep(seconds - 5)
            elapsed, *used = await asyncio.to_thread(cpu_seconds, place) - before
            await asyncio.sleep(7)
            shown = await asyncio.to_thread(calls.all)
            found = await asyncio.to_thread(
                lambda sides, marks: [
                    intact(sound, hearer.party, mark) for (_, hearer, sound), mark in zip(sides, marks, strict=True)
                ],
                sides,
                marks,
            )
            gaps = 1000 * np.concatenate([each for _, each in found])
            print(
                f"{count} conversations, listening {'on' if listening else 'off'}: "
                f"{np.mean([share for share, _ in found]):.3%} of frames intact; between frames, 99.9% within "
                f"{np.quantile(gaps, 0.999):.0f} ms and at most {gaps.max():.0f} ms; cores used by the service, "
                f"Asterisk and the telephones: {np.round(np.array(used[:3]) / elapsed, 2)}; "
                f"advice {dict(Counter(str(each.advice) for each in shown))}, "
                f"after a median of {np.median([each.seconds_heard for each in shown]):.0f} s heard; "
                f"load average {os.getloadavg()[0]:.1f}",
                flush=True,
            )
        print(place.process.complaints()[-1500:], end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("demand", "load"))
    parser.add_argument("--asterisk", type=int, choices=(16, 22), default=22)
    parser.add_argument("--conversations", type=int)
    parser.add_argument("--at-once", type=int, default=10)
    options = parser.parse_args()
    run_loop({"demand": demand, "load": load}[options.what](options))


if __name__ == "__main__":
    main()
