"""How well answers are ended: real triplets played into a line, on clean, noisy and echoing connections.

    python -m benchmarks.listening [--every N] [--no-world]

No PBX takes part and the clock is simulated, so the delays are the end-pointer's alone. The end of a triplet's speech
is taken from the whole clean clip, by the scoring's own detector. An answer is cut off if it is ended before that.
"""

import argparse
import asyncio
import time
from functools import partial

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.rehearsal import at_once, rehearse
from benchmarks.speech_sets import folder
from ivr.audio import RATE
from ivr.audio.features import HOP
from ivr.audio.files import read_audio
from ivr.audio.frames import FRAME
from ivr.dialog.dialogue import listening_for
from ivr.dialog.prompts import PromptBook
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.training.evaluation import enrol_all
from ivr.training.manifest import read_manifest
from ivr.vocabulary import Phrase


def listen(prompt, phrase, microphone, heard_all):
    """When the answer was ended, in seconds from the start of the prompt, and the answer."""
    frames = iter(np.pad(microphone, (0, -len(microphone) % FRAME)).astype(np.float32).reshape(-1, FRAME))

    def far_end(line, played, now):
        if (frame := next(frames, None)) is not None and frame.any():
            line.hear(frame)

    async def scene(line):
        complete = partial(at_once, lambda samples: heard_all(samples, phrase.words))
        answer = await line.ask(prompt, speech=listening_for(phrase, complete))
        return asyncio.get_running_loop().time(), answer

    return rehearse(scene, far_end)


def knowing_only_their_enrolments():
    """For each caller, what tells that their answer is complete."""
    engine = Engine.load(WORLDS / "universal")
    users = enrol_all(engine, read_manifest(folder() / "bench/phone/enrol.csv"))
    return {
        name: partial(engine.hear_if_whole, claimant=engine.claimant(user.voiceprint, engine.site([])))
        for name, user in users.items()
    }


def usable(answer):
    return answer.flaw is None and answer.word_fits.min() > -1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use only every Nth triplet")
    parser.add_argument("--no-world", action="store_true", help="as if the words were a site's own")
    arguments = parser.parse_args()
    engine, book, rng = Engine.load(), PromptBook.load(), np.random.default_rng(0)
    rooms = [read_audio(path) for path in sorted((folder() / "rooms").glob("*hfrp*"))]
    hum = read_audio(folder() / "noise" / "pink_noise.flac")
    rows, ears = {}, knowing_only_their_enrolments() if arguments.no_world else {}
    began, heard_seconds = time.process_time(), 0.0
    for clip in read_manifest(folder() / "bench/phone/test.csv")[:: arguments.every]:
        whole = engine.hear(clip.samples, clip.words)
        if not whole.quality.speech.any():
            continue
        speech = np.flatnonzero(whole.quality.speech) * HOP
        last_word_end = whole.spans[-1][1] * HOP if whole.spans is not None and len(whole.spans) else len(clip.samples)
        end = min(speech[speech < last_word_end].max(initial=0) + HOP, len(clip.samples))
        phrase = Phrase(tuple((word,) for word in clip.words))
        prompt = book.compose("en", ["challenge"], phrase)
        level = np.sqrt(np.mean(clip.samples[speech[0] : end] ** 2))
        floor = np.percentile(clip.samples[: len(clip.samples) // FRAME * FRAME].reshape(-1, FRAME).std(axis=1), 5)
        after_prompt = max(0, len(prompt.samples) + round(0.3 * RATE) - speech[0])
        length = after_prompt + len(clip.samples) + 6 * RATE
        noise = np.resize(np.roll(hum, rng.integers(len(hum))), length) / hum.std()
        echo = fftconvolve(prompt.samples, rooms[rng.integers(len(rooms))])
        echo *= 0.5 * level / np.sqrt(np.mean(echo[: len(prompt.samples)] ** 2))
        echo = np.pad(echo, (rng.integers(400, 3200), length))[:length]

        def said(start):
            return np.pad(clip.samples, (start, length))[:length]  # noqa: B023

        room = floor * noise * (said(after_prompt) == 0)
        along = max(0, prompt.cue + round(0.6 * RATE) - speech[0])
        for condition, start, microphone in (
            ("as recorded", after_prompt, said(after_prompt) + room),
            ("silence suppression", after_prompt, said(after_prompt)),
            ("noise at 15 dB", after_prompt, said(after_prompt) + room + noise * level * 10 ** (-15 / 20)),
            ("echo at -6 dB", after_prompt, said(after_prompt) + room + echo),
            ("speaking along", along, said(along) + floor * noise * (said(along) == 0)),
            ("echo alone", None, floor * noise + echo),
        ):
            ended, answer = listen(prompt, phrase, microphone, ears.get(clip.speaker, engine.hear_if_whole))
            heard_seconds += ended
            if start is None:
                rows.setdefault(condition, []).append((np.nan, len(answer) > 0))
            else:
                spoiled = usable(whole) and not usable(engine.hear(answer, clip.words))
                rows.setdefault(condition, []).append((ended - (start + end) / RATE, spoiled))

    print(f"{'':22}{'triplets':>9}{'cut off':>9}{'unusable':>9}{'median ms':>11}{'95% ms':>8}{'over 300':>10}")
    for condition, results in rows.items():
        delays, faults = np.array(results).T
        if np.isnan(delays).all():
            print(f"{condition:22}{len(delays):9}   taken for an answer: {faults.mean():.1%}")
        else:
            median, slow = np.percentile(delays, [50, 95]) * 1000
            shares = f"{np.mean(delays < 0):9.1%}{faults.mean():9.1%}"
            print(f"{condition:22}{len(delays):9}{shares}{median:11.0f}{slow:8.0f}{np.mean(delays > 0.3):10.1%}")
    print(f"CPU, scoring and simulation included: {(time.process_time() - began) / heard_seconds:.1%} of a core a call")


if __name__ == "__main__":
    main()
