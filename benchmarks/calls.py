"""Whole calls over real SIP and RTP, with the voices of callers.csv and the service in a process of its own.

    python -m benchmarks.calls [decisions|singly|repair] [--asterisk 16] [--published MODEL.onnx] [--synthesised]

decisions  Six voices enrol by telephone. Then 30 calls each by the owners, by impostors and by the owners as experts.
           The six call at the same time.
singly     The same calls, one after another. It takes over 20 minutes.
repair     Each voice is enrolled with somebody else's "seven", and calls until that word is recorded anew.

`--published` adds that model, and twelve users from bench/phone, without whom it could not calibrate itself.
`--synthesised` takes espeak-ng's four voices, which `voicelatch demo` uses where there are no corpora.
No caller uses a take twice against the same user. All times are measured at the caller.
"""

import argparse
import asyncio
from collections import Counter

import numpy as np

from benchmarks.populating import twin
from benchmarks.resetting import reset_limits
from benchmarks.speech_sets import folder
from ivr.node.process import run_loop
from ivr.sandbox.caller import Caller
from ivr.sandbox.packages import OLD_SUITE, find_asterisk, unpacked_asterisk
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.voices import CallerVoice, recorded_voices, synthesised_voices
from ivr.scoring.voiceprint import Reference
from ivr.training.manifest import read_manifest
from ivr.vocabulary import load_vocabularies

SETTINGS = """
[enrolment]
expert_after = 1000

[access_points.default]

[access_points.door]
identify = "id_word"
"""
ROUNDS, MORE_USERS = 5, 12


def report(title, records):
    results = Counter(f"{record.result}/{record.variables.get('reason')}" for record in records)
    seconds = [record.seconds for record in records]
    answers = Counter(sum(names[-1].startswith("words/") for names in record.caller.heard) for record in records)
    print(f"{title}: {dict(results)}")
    print(f"    seconds: median {np.median(seconds):.1f}, longest {max(seconds):.1f}; phrases: {dict(answers)}")
    print(f"    {replies(records)}", flush=True)


def replies(records):
    delays = [1000 * delay for record in records for delay in record.caller.reply_seconds] or [np.nan]
    median, slow, slowest = np.percentile(delays, [50, 95, 100])
    return f"{len(delays)} replies: median {median:.0f} ms, 95th percentile {slow:.0f} ms, slowest {slowest:.0f} ms"


async def staggered(calls, over=2.0):
    async def after(delay, call):
        await asyncio.sleep(delay)
        return await call

    return await asyncio.gather(*(after(over * index / len(calls), call) for index, call in enumerate(calls)))


async def one_by_one(calls, **_):
    return [await call for call in calls]


async def take_up_published_model(site):
    await site.process.stop()
    service, clips = site.service, read_manifest(folder() / "bench/phone/enrol.csv")
    for speaker in sorted({clip.speaker for clip in clips})[:MORE_USERS]:
        references = [Reference(clip.samples, clip.words) for clip in clips if clip.speaker == speaker]
        service.enrol(service.people.add(speaker).number, "digits", references)
    digits = service.vocabulary("digits")
    while "in use" not in (status := service.published.status(digits)[1]):
        service.published.prepare([digits])
        await asyncio.sleep(5)
    print(status)
    await site.process.start()


async def decisions(site, voices, place=staggered):
    people = site.service.people
    numbers = [people.add(voice.name).number for voice in voices]
    callers = [
        Caller(site.ear, voice, {"code": people.issue_code(number).digits})
        for voice, number in zip(voices, numbers, strict=True)
    ]
    everything = await place([site.call("enrol", caller, "door") for caller in callers], over=10)
    report("enrolment", everything)
    if site.service.settings.scoring.published_model:
        await take_up_published_model(site)

    async def rounds(title, point, caller):
        records = []
        for turn in range(ROUNDS):
            reset_limits(site.service)
            records += await place([site.call("verify", caller(turn, user), point) for user in range(len(voices))])
        report(title, records)
        everything.extend(records)

    def owner(_, user):
        return Caller(site.ear, voices[user], {"number": numbers[user]})

    def impostor(turn, user):
        return Caller(
            site.ear, twin(voices[(user + 1 + turn % (len(voices) - 1)) % len(voices)]), {"number": numbers[user]}
        )

    await rounds("impostors, by keypad", "default", impostor)
    await rounds("owners, by keypad", "default", owner)
    for number in numbers:
        people.update(number, expert=True)
    await rounds("experts, by ID word", "door", owner)
    claims = Counter(entry.user and entry.user.number for entry in site.service.log.search(limit=ROUNDS * len(voices)))
    print(
        "    calls by the user that was claimed:",
        {voice.name: claims[n] for voice, n in zip(voices, numbers, strict=True)},
    )
    print(f"all calls: {replies(everything)}")
    print(
        f"most takes of a word used, of {len(voices[0].takes['one'])}:",
        max(max(voice.used.values()) for voice in voices),
    )


async def singly(site, voices):
    await decisions(site, voices, one_by_one)


async def repair(site, voices):
    async def calls_until_repaired(voice, other):
        number = site.service.people.add(voice.name).number
        spoiled = CallerVoice(voice.name, voice.takes | {"seven": other.takes["seven"]}, voice.id_word)
        await asyncio.to_thread(enrol_without_a_call, site.service, number, spoiled)
        voice.used, results = spoiled.used, []
        for count in range(1, 11):
            site.service.people.unlock(number)
            record = await site.call("verify", Caller(site.ear, voice, {"number": number}))
            results.append(record.result)
            if repairs := [names for names in record.caller.heard if "repair" in names]:
                return f"recorded anew in call {count} ({' '.join(repairs[0][1:])}); {dict(Counter(results))}"
        return f"not recorded anew in ten calls; {dict(Counter(results))}"

    others = [*voices[1:], voices[0]]
    for voice, story in zip(
        voices, await asyncio.gather(*map(calls_until_repaired, voices, others, strict=True)), strict=True
    ):
        print(f"{voice.name}: {story}")


async def main():
    parts = {part.__name__: part for part in (decisions, singly, repair)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts, nargs="?", default="decisions")
    parser.add_argument("--asterisk", type=int, choices=(16, 22), default=22)
    parser.add_argument("--published", default="none")
    parser.add_argument("--synthesised", action="store_true")
    arguments = parser.parse_args()
    installation = unpacked_asterisk(OLD_SUITE) if arguments.asterisk == 16 else find_asterisk()
    if arguments.synthesised:
        voices = synthesised_voices(load_vocabularies()["digits"].words, "en", 4)
    else:
        voices = recorded_voices(folder() / "callers.csv")
    settings = f'{SETTINGS}\n[scoring]\npublished_model = "{arguments.published}"'
    async with temporary_site(settings, installation, own_process=True) as site:
        print(f"Asterisk {installation.version}", flush=True)
        await parts[arguments.part](site, voices)
        print(site.process.complaints(), end="")


if __name__ == "__main__":
    run_loop(main())
