import io
import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from ivr.audio import RATE, files
from ivr.audio.files import decode_audio, encode_wav, from_pcm, read_audio, to_pcm
from ivr.errors import InputError


def chord(rate=RATE):
    time = np.arange(rate) / rate
    return (np.hanning(rate) * (0.3 * np.sin(2 * np.pi * 310 * time) + 0.1 * np.sin(2 * np.pi * 930 * time))).astype(
        "f4"
    )


def saved(samples, rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, **{"format": "WAV", **options})
    return file.getvalue()


def snr(samples):
    return 10 * np.log10(np.sum(chord() ** 2) / np.sum((samples[:RATE] - chord()) ** 2))


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
@pytest.mark.parametrize(
    ("name", "options", "least_snr"),
    [
        ("a.wav", "", 60),
        ("a.WAV", "-t wav -e gsm-full-rate", 12),
        ("a.wav", "-e a-law", 30),
        ("a.wav", "-e ima-adpcm", 25),
        ("a.wav", "-e unsigned -b 8", 25),
        ("a.wav", "-r 44100 -c 2", 50),
        ("a.wav", "-r 48000 -b 24", 50),
        ("a.wav", "-r 16000 -e float -b 32", 50),
        ("a.gsm", "", 12),
        ("a.alaw", "-t al", 30),
        ("a.ULAW", "-t ul", 30),
        ("a.sln", "-t s16", 60),
        ("a.sln16", "-t s16 -r 16000", 50),
        ("a.sln44", "-t s16 -r 44100", 50),
        ("a.flac", "-r 44100 -c 2", 50),
        ("a.aiff", "", 60),
        ("a.ogg", "-r 16000", 20),
        ("renamed.ulaw", "-t wav", 60),
        ("no extension", "-t flac", 60),
    ],
)
def test_a_file_that_sox_wrote_gives_the_clean_audio(tmp_path, name, options, least_snr):
    subprocess.run(["sox", "-D", "-", *options.split(), tmp_path / name], input=encode_wav(chord()), check=True)
    samples = read_audio(tmp_path / name)
    assert samples.dtype == np.float32
    assert RATE <= len(samples) <= 1.06 * RATE
    assert snr(samples) > least_snr


def test_mp3():
    assert snr(decode_audio(saved(chord(44100), 44100, format="MP3"), "a.mp3")) > 20


@pytest.mark.parametrize("frames", [1000, 4000, 4001])
def test_blocks_join_without_a_seam(monkeypatch, frames):
    monkeypatch.setattr(files, "_BLOCK_FRAMES", frames)
    samples = decode_audio(saved(chord(16000), 16000), "a.wav")
    assert len(samples) == RATE
    assert snr(samples) > 50


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_header_with_no_samples_is_no_audio(rate):
    assert len(decode_audio(saved(np.zeros(0), rate), "a.wav")) == 0


@pytest.mark.parametrize("name", ["a.gsm", "a.alaw", "a.sln"])
def test_an_empty_headerless_file_is_no_audio(name):
    assert len(decode_audio(b"", name)) == 0


def test_a_recording_whose_header_was_never_finished_is_not_taken_for_silence():
    wav = encode_wav(chord())
    assert snr(decode_audio(wav[:40] + b"\xff" * 4 + wav[44:], "piped.wav")) > 60
    with pytest.raises(InputError, match="was not finished"):
        decode_audio(wav[:40] + bytes(4) + wav[44:], "killed.wav")


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"", "a.wav", "a.wav cannot be read as audio"),
        (b"<html>Not found</html>", "a.wav", "save it as WAV"),
        (bytes(1000), "a.g729", "save it as WAV"),
        (bytes(1000), "a.raw", "rename it to .sln"),
        (bytes(990), "a.gsm", "not GSM"),
        (saved(np.zeros(10), 4000), "a.wav", "4000 Hz"),
        (saved(np.zeros((10, 9))), "a.wav", "9 channels"),
        (saved(np.array([0, np.nan]), subtype="FLOAT"), "a.wav", "not numbers"),
        (saved(np.array([0, 9000.0]), subtype="FLOAT"), "a.wav", "full scale"),
        (saved(chord(), format="FLAC")[:-2000], "a.flac", "a.flac cannot be read as audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(data, name, cause):
    with pytest.raises(InputError, match=cause):
        decode_audio(data, name)


def test_limits_are_checked_before_any_decoding(tmp_path):
    for name, size, cause in [("big.wav", files.MAX_BYTES + 1, "256 MB"), ("long.alaw", 31 * 60 * RATE, "30 minutes")]:
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, size)
        with pytest.raises(InputError, match=cause):
            read_audio(tmp_path / name)


def test_only_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for name, cause in [("pipe.wav", "not a file"), (".", "not a file"), ("gone.wav", "No such file")]:
        with pytest.raises(InputError, match=cause):
            read_audio(tmp_path / name)


def test_a_part_of_a_file(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(encode_wav(chord()))
    np.testing.assert_array_equal(read_audio(path, 0.25, 0.5), read_audio(path)[2000:4000])
    assert len(read_audio(path, 0.5, 1.01)) == 4000
    assert len(read_audio(path, 0.5, 0.5)) == 0
    for start, end, cause in [(0, 500, "lasts 1.00 s"), (-1, None, "outside"), (0.5, 0.25, "before the start")]:
        with pytest.raises(InputError, match=cause):
            read_audio(path, start, end)


def test_pcm_survives_the_round_trip_and_clips_instead_of_wrapping():
    every_value = np.arange(-32768, 32768, dtype="<i2").tobytes()
    assert to_pcm(from_pcm(every_value + b"\x01")) == every_value
    assert to_pcm(decode_audio(encode_wav(from_pcm(every_value)), "a.wav")) == every_value
    assert to_pcm(np.array([1, -3], np.float32)) == b"\xff\x7f\x00\x80"
