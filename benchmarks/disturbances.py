"""Door calls on a line with beeps, an offset or a television, by all the voices of callers.csv.

    python -m benchmarks.disturbances [--rounds N] [--only WORD ...]

Each call goes through the live listener and the real service, on a simulated clock and with no PBX: the ID word, then
challenges until the decision. Each round is a new site with the takes in a new order, and every condition gets the
same takes. Tones and offsets are in the enrolment too; the television is not, since people enrol at their desks.
Lock-outs and the replay history stay in force from call to call.
"""

import argparse
import random
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.rehearsal import rehearse, rehearse_call
from benchmarks.sounds import KEYS, sines
from benchmarks.speech_sets import folder, pick, recordings, speakers
from ivr.access.service import Service
from ivr.audio import RATE
from ivr.audio.frames import FRAME
from ivr.audio.simulation import through_codec
from ivr.dialog.dialogue import listening_for
from ivr.dialog.prompts import PromptBook
from ivr.outcomes import Origin
from ivr.sandbox.caller import Caller, SpokenAnswer, spoken
from ivr.sandbox.ear import Ear
from ivr.sandbox.voices import CallerVoice, recorded_voices
from ivr.scoring.voiceprint import Reference
from ivr.vocabulary import TAKES_A_WORD

DOOR = '[access_points.default]\nidentify = "id_word"\nkeypad = false\n'
CALLS_A_VOICE = 4
"""In a round. More would run out of fresh takes."""
TALK_SECONDS = 120


@dataclass(frozen=True)
class Condition:
    tones: tuple = ()
    """To draw from, for each answer: 80 to 400 ms of it, ending up to 400 ms before the first word."""
    in_a_room: bool = False
    offset: float = 0
    gain_db: float = 0
    talk_db: float | None = None

    def before(self, rng):
        if not self.tones:
            return np.zeros(0)
        tone = sines(*pick(rng, self.tones), time=np.arange(round(rng.uniform(0.08, 0.4) * RATE)) / RATE)
        tone = np.pad(tone, (0, round(rng.uniform(0, 0.4) * RATE)))
        if self.in_a_room:
            tone = fftconvolve(tone, pick(rng, recordings("rooms")))[: len(tone) + 400]
        tone = through_codec(tone * rng.uniform(0.05, 0.4) / np.abs(tone).max(), "GSM610" if self.in_a_room else "ALAW")
        return np.pad(tone, (-len(tone) % FRAME, 0))

    def carry(self, samples):
        return np.asarray(samples * 10 ** (self.gain_db / 20) + self.offset, np.float32)


CONDITIONS = {
    "clean": Condition(),
    "1 kHz beep": Condition(tones=((1000,),)),
    "key tone": Condition(tones=tuple(KEYS)),
    "either, by room and GSM": Condition(tones=((1000,),) * len(KEYS) + tuple(KEYS), in_a_room=True),
    "offset of 0.1, 6 dB fainter": Condition(offset=0.1, gain_db=-6),
    "talk 20 dB below": Condition(talk_db=-20),
    "quiet caller, 20 dB fainter": Condition(gain_db=-20),
}


def active_level(samples):
    """RMS of the frames within 16 dB of the mean."""
    power = np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
    return np.sqrt(power[power > power.mean() / 40].mean())


def television(rng, voice, decibels):
    """One reader's pieces with pauses of up to 0.6 s, begun anywhere. The level is against the median take's."""
    clips = pick(rng, list(speakers("books", "enrol").values()))
    talk = np.concatenate([np.pad(clip.samples, (0, rng.integers(round(0.6 * RATE)))) for clip in clips])
    caller = np.median([active_level(take) for takes in voice.takes.values() for take in takes])
    talk *= caller / active_level(talk) * 10 ** (decibels / 20)
    return np.resize(np.roll(talk, rng.integers(len(talk))), TALK_SECONDS * RATE)


@dataclass
class DisturbedCaller(Caller):
    condition: Condition = field(default_factory=Condition)
    talk: np.ndarray = field(default_factory=lambda: np.zeros(0))
    tone_rng: np.random.Generator = field(default_factory=np.random.default_rng)

    def utterance(self, takes):
        said, tone = super().utterance(takes), self.condition.before(self.tone_rng)
        sound = np.concatenate([tone + super().room(len(tone)), said.samples])
        return SpokenAnswer(self._on_the_line(sound), said.last_speech_frame + len(tone) // FRAME)

    def room(self, samples):
        return self._on_the_line(super().room(samples))

    def _on_the_line(self, sound):
        talk, self.talk = self.talk[: len(sound)], self.talk[len(sound) :]
        sound[: len(talk)] += talk
        return self.condition.carry(sound)


def reshuffled(voice, rng):
    takes = {word: [said[index] for index in rng.permutation(len(said))] for word, said in voice.takes.items()}
    return CallerVoice(voice.name, takes, voice.id_word)


def enrol(service, voice, condition):
    rng, tone_rng = np.random.default_rng(0), np.random.default_rng(1)

    def recorded(takes):
        sound = spoken(takes, rng, margin=0.2)
        return condition.carry(np.concatenate([condition.before(tone_rng), sound]))

    number, script = service.people.add(voice.name).number, service.vocabularies["digits"].script()
    references = [Reference(recorded([voice.say(word) for word in phrase.words]), phrase.words) for phrase in script]
    service.enrol(number, "digits", references, [recorded([voice.say_id_word()]) for _ in range(TAKES_A_WORD)])


def one_round(seed, condition, voices, book, ear):
    """Yields each call's caller and outcome."""
    rng, phrases = np.random.default_rng(seed), random.Random(seed)
    voices = [reshuffled(voice, rng) for voice in voices]
    with (
        tempfile.TemporaryDirectory() as data,
        patch("ivr.vocabulary._random", phrases),
        patch("ivr.scoring.checks.health._random", phrases),
    ):
        Path(data, "voicelatch.toml").write_text(DOOR)
        with Service.open(Path(data), create=True) as service:
            for voice in voices:
                enrol(service, voice, condition)
            for call, voice in enumerate(voices * CALLS_A_VOICE):
                phrases.seed(f"{seed} {call}")
                pauses, others = np.random.default_rng([seed, call]).spawn(2)
                caller = DisturbedCaller(ear, voice, rng=pauses, condition=condition, tone_rng=others)
                if condition.talk_db is not None:
                    caller.talk = television(others, voice, condition.talk_db)
                yield caller, rehearse_call(service.verification(origin=Origin(str(call))), caller, book)
                service.drain()


def nobody_answers(prompt, talk):
    """Whether the talk alone cut the prompt, and whether it was taken for an ID word."""
    frames, played = iter(talk.astype(np.float32).reshape(-1, FRAME)), []

    def far_end(line, frame, _now):
        played.append(frame)
        line.hear(next(frames))

    answer = rehearse(lambda line: line.ask(prompt, speech=listening_for(None, None)), far_end)
    return np.count_nonzero(played) < np.count_nonzero(prompt.samples), len(answer) > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="*", default=[""], help="words from the names of conditions")
    arguments = parser.parse_args()
    voices, book = recorded_voices(folder() / "callers.csv"), PromptBook.load()
    ear = Ear(book)

    print("| Line | Owners let in | Answers a call | Median reply | Refused as |\n|---|---|---|---|---|")
    for name, condition in CONDITIONS.items():
        if not any(word in name for word in arguments.only):
            continue
        calls = [call for seed in range(arguments.rounds) for call in one_round(seed, condition, voices, book, ear)]
        refused = Counter(
            "another user" if outcome.user else outcome.reason.value
            for caller, outcome in calls
            if not (outcome.user and outcome.user.name == caller.voice.name)
        )
        passed, replies = len(calls) - refused.total(), [each for caller, _ in calls for each in caller.reply_seconds]
        print(
            f"| {name} | {passed} of {len(calls)} ({passed / len(calls):.1%}) | {len(replies) / len(calls):.1f} |",
            f"{1000 * np.median(replies):.0f} ms | {', '.join(f'{n} {why}' for why, n in refused.most_common())} |",
            flush=True,
        )

    rng = np.random.default_rng(0)
    prompts = [
        book.compose("en", names) for names in (["id_word"], ["no_speech", "id_word_again", "person_by_silence"])
    ]
    trials = [
        nobody_answers(prompt, television(rng, voice, -20) + rng.normal(0, 5e-4, TALK_SECONDS * RATE))
        for voice in voices * (2 * arguments.rounds)
        for prompt in prompts
    ]
    cut, taken = np.sum(trials, axis=0)
    print(f"\nTalk 20 dB below, and nobody answers: of {len(trials)} prompts {cut} were cut, {taken} got an ID word.")


if __name__ == "__main__":
    main()
