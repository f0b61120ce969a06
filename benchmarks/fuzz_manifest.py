"""Feed mutated manifests and audio files to `read_manifest`: anything but sound clips or an InputError is a failure.

python -m benchmarks.fuzz_manifest [SECONDS] [SEED]
"""

import io
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile

from ivr.errors import InputError
from ivr.training.manifest import read_manifest

SLOWEST = 5.0
"""CPU seconds that one input may take."""
MANIFESTS = [
    b"path,start,end,speaker,gender,session,text\na.wav,0,0.1,jo,f,one,one two\na.wav,0.1,0.2,al,m,two,\n",
    b'\xef\xbb\xbfTitle\r\n\r\nText;Speaker;Path;End\r\n"thirty-five; two";"J\xc3\xb6";.\\a.wav;0,15\r\n;;;\r\n',
    b'speaker\tpath\ttext\tnote\n\'=jo\ta.wav\tone\t"a\nb"\n',
]
TOKENS = [
    *(bytes([byte]) for byte in b",;\t|\"'\r\n\0\\/.-= \xff"),
    *b"path speaker text start end session a.wav .. ~ nan 1e999 -0 1,000 \xef\xbb\xbf \xe2\x80\xa8 \xd9\xa3".split(),
    b"\xff\xff\xff\x7f",
    bytes(4),
    b"9" * 400,
    b"x" * 140_000,
]
FORMATS = [
    *(("WAV", subtype) for subtype in ("PCM_16", "FLOAT", "GSM610", "ALAW", "IMA_ADPCM")),
    *((name, None) for name in ("FLAC", "OGG", "AIFF", "MP3")),
]
EXTENSIONS = ("wav", "wav", "wav", "wav", "gsm", "alaw", "sln16", "raw")


def mutated(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.randint(1, 5)):
        at = rng.randint(0, min(len(data), rng.choice([100, len(data)])))
        piece = rng.choice(
            [rng.choice(TOKENS), rng.choice(TOKENS), rng.randbytes(1), b"", data[rng.randint(0, at) : at]]
        )
        data = data[:at] + piece + data[at + rng.choice([0, len(piece), len(piece), rng.randint(0, 20)]) :]
    return data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data


def recording(container: str, subtype: str | None) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(3200) / 5) / 2, 16000, format=container, subtype=subtype)
    return file.getvalue()


def main(seconds: int = 600, seed: int = 0) -> None:
    rng, outcomes = random.Random(seed), Counter()
    recordings = [recording(*each) for each in FORMATS]
    folder = Path(tempfile.mkdtemp(prefix="voicelatch-fuzz-"))
    print(f"After a failure, its input is in {folder}")
    (folder / "a.wav").write_bytes(recordings[0])
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if rng.random() < 0.8:
            kind, manifest = "manifests", mutated(rng.choice(MANIFESTS), rng)
        else:
            name = f"b.{rng.choice(EXTENSIONS)}"
            (folder / name).write_bytes(mutated(rng.choice(recordings), rng))
            kind, manifest = "audio files", f"path,speaker,text\n{name},jo,one\n".encode()
        (folder / "corpus.csv").write_bytes(manifest)
        began = time.process_time()
        try:
            for clip in read_manifest(folder / "corpus.csv"):
                assert clip.samples.dtype == np.float32 and (np.abs(clip.samples) <= 1).all()
            outcomes[f"{kind} read"] += 1
        except InputError:
            outcomes[f"{kind} refused"] += 1
        assert time.process_time() - began < SLOWEST
    for file in folder.iterdir():
        file.unlink()
    folder.rmdir()
    print(f"No failure in {seconds} s ({time.process_time():.0f} s of CPU): {dict(sorted(outcomes.items()))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
