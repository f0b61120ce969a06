"""Makes the data folder that is kept for each release: `python -m tests.store.stored_site`. The voices are espeak-ng's.

Never make a released one again. Its worth is that the code which wrote it is gone.
"""

import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ivr.access.service import Service
from ivr.audio.files import encode_wav
from ivr.sandbox.voices import synthesised_voices
from tests.access.callers import enrol, verify

STORED = Path(__file__).with_name("stored")
ENROLLED, PIN_ONLY, LOCKED = "100001", "100002", "100003"
SETTINGS = """\
[privacy]
keep_audio_days = 30

[access_points.default]
identify = "id_word"
false_acceptance = "1%"
pin = true
pin_instead = true
groups = ["staff"]
door = { dtmf = "00#" }
"""


def speaking(say_word):
    return {"say": lambda _, words: np.pad(np.concatenate([np.pad(say_word(word), (0, 800)) for word in words]), 1200)}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        (data / "voicelatch.toml").write_text(SETTINGS)
        with Service.open(data, create=True) as service:
            words = service.vocabulary("digits").words
            (voice,) = synthesised_voices(words, "en", 1)
            service.people.add(
                "Zoë Example", number=ENROLLED, external_id="S-1", phone="201", groups=["staff"], admin=True
            )
            service.people.add("Declined Example", number=PIN_ONLY, groups=["staff"])
            service.people.add("Locked Example", number=LOCKED)
            assert enrol(service, voice.id_word, ENROLLED, **speaking(voice.say)).ended == "enrolled/new_voice"
            assert enrol(service, "", PIN_ONLY, consent=["2"]).ended == "enrolled/pin_only"
            assert verify(service, voice.id_word, **speaking(voice.say)).ended == "accepted/voice_and_pin"
            for _ in range(3):
                verify(service, "", id_word=[LOCKED], challenge=["*"])
            code = service.people.issue_code(LOCKED).digits
            service.database.scrub(rewrite=True)
        STORED.mkdir(exist_ok=True)
        with zipfile.ZipFile(STORED / f"{version('voicelatch')}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(data.iterdir()):
                archive.write(file, f"data/{file.name}")
            archive.writestr("code.txt", code)
            for word in (*words, voice.id_word):
                archive.writestr(f"unheard/{word if word in words else 'name'}.wav", encode_wav(voice.say(word)))


if __name__ == "__main__":
    main()
