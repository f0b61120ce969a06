import io
import os
import shutil
import subprocess

import av
import numpy as np
import pytest
import soundfile

from ivr.audio import RATE, files
from ivr.audio.files import decode_audio, encode_wav, from_pcm, read_audio, to_pcm
from ivr.errors import InputError
from ivr.training.manifest import read_manifest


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
    return 10 * np.log10(np.sum(chord() ** 2) / (np.sum((samples[:RATE] - chord()) ** 2) + 1e-12))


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
    assert (0.98 if name == "a.ogg" else 1) * RATE <= len(samples) <= 1.06 * RATE
    assert snr(np.pad(samples, (0, RATE))) > least_snr


def test_mp3():
    assert snr(decode_audio(saved(chord(44100), 44100, format="MP3"), "a.mp3")) > 20


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def recorded(samples, container, codec, rate, *, piped=False, title="", **options):
    """As FFmpeg writes it. Into a pipe it cannot go back and put the length in the header."""
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", container) as output:
        output.metadata["title"] = title
        stream = output.add_stream(codec, rate, options, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "piped"),
    [
        ("browser.webm", "webm", "libopus", 48000, True),
        ("blob", "webm", "libopus", 48000, False),
        ("phone.m4a", "ipod", "aac", 44100, False),
        ("phone.aac", "adts", "aac", 44100, True),
        ("asterisk.g722", "g722", "g722", 16000, False),
        ("piped.flac", "flac", "flac", 16000, True),
        ("piped.wav", "wav", "pcm_s16le", 16000, True),
        ("piped.mp3", "mp3", "libmp3lame", 44100, True),
    ],
)
def test_what_recorders_write_is_read_whole(name, container, codec, rate, piped):
    # A loud start makes the length that a variable bit rate suggests far too short.
    hiss = np.random.default_rng(0).normal(0, 0.1, rate // 4).astype("f4")
    sound = np.concatenate([hiss, np.zeros(2 * rate, "f4"), chord(rate)])
    options = {"flags": "+qscale", "global_quality": "236"} if codec == "libmp3lame" else {}
    samples = decode_audio(recorded(sound, container, codec, rate, piped=piped, **options), name)
    assert len(samples) / RATE == pytest.approx(3.25, abs=0.06)
    padded = np.pad(samples, (0, RATE))
    assert max(snr(padded[18000 + delay :]) for delay in range(400)) > 15


def test_a_title_that_is_not_utf_8_does_not_matter():
    wav = recorded(chord(), "wav", "pcm_s16le", RATE, title="Muller").replace(b"Muller", "Müller".encode("cp1252"))
    assert snr(decode_audio(wav, "a.wav")) > 60


@pytest.mark.parametrize(
    "playlist", ["ffconcat version 1.0\nfile a.wav\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.wav\n"]
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encode_wav(chord()))
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_audio(tmp_path / "list.m3u8")


@pytest.mark.parametrize("piped", [False, True])
def test_a_small_file_of_long_silence_is_refused_undecoded(monkeypatch, piped):
    flac = recorded(np.zeros(100 * RATE, "f4"), "flac", "flac", RATE, piped=piped)
    monkeypatch.setattr(files, "_blocks", lambda *_: pytest.fail("it was decoded"))
    with pytest.raises(InputError, match="limit of 20 seconds"):
        decode_audio(flac, "a.flac", longest=20)


def two_sides(crosstalk=0.0):
    caller, agent = np.pad(chord(), (RATE, 0)), np.pad(chord(), (0, RATE)) / 3
    return np.stack([agent + crosstalk * caller, caller + crosstalk * agent], axis=1)


@pytest.mark.parametrize("crosstalk", [0, 0.03])
def test_both_sides_of_a_call_are_not_mixed(crosstalk):
    with pytest.raises(InputError, match=r"a\.wav has different sound on each channel.*`channel`"):
        decode_audio(saved(two_sides(crosstalk)), "a.wav")


@pytest.mark.parametrize(("channel", "start"), [(1, 0), ("Left", 0), (2, RATE), ("2", RATE), ("right", RATE)])
def test_a_named_channel_is_read_alone(channel, start):
    samples = decode_audio(saved(two_sides()), "a.wav", channel=channel)
    assert snr(samples[start:] * (1 if start else 3)) > 50
    assert not samples[RATE - start :][:RATE].any()


@pytest.mark.parametrize(("channel", "cause"), [(3, "no channel 3"), (0, "from 1"), ("caller", "left, right")])
def test_a_channel_that_is_not_there_is_refused(channel, cause):
    with pytest.raises(InputError, match=cause):
        decode_audio(saved(two_sides()), "a.wav", channel=channel)


@pytest.mark.parametrize(("gain", "hiss", "level"), [(0.5, 0, 0.75), (0, 0, 1), (-1, 0, 1), (0, 0.001, 1)])
def test_one_voice_in_stereo_needs_no_channel(gain, hiss, level):
    other = gain * chord() + np.random.default_rng(0).normal(0, hiss, RATE)
    assert snr(decode_audio(saved(np.stack([chord(), other], axis=1), subtype="FLOAT"), "a.wav") / level) > 50


def test_a_manifest_names_the_channel(tmp_path):
    (tmp_path / "call.wav").write_bytes(saved(two_sides()))
    (path := tmp_path / "a.csv").write_text("path,speaker,text,channel\ncall.wav,agent,,left\ncall.wav,jo,,2\n")
    agent, caller = read_manifest(path)
    assert min(snr(3 * agent.samples), snr(caller.samples[RATE:])) > 50
    path.write_text("path,speaker,text\ncall.wav,jo,\n")
    with pytest.raises(InputError, match=r"line 2: .*each channel"):
        read_manifest(path)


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


def test_a_last_part_frame_is_dropped():
    assert len(decode_audio(saved(chord(), format="RAW", subtype="GSM610")[:-5], "a.gsm")) == RATE - 160


def test_a_recording_whose_header_was_never_finished_is_not_taken_for_silence():
    wav = encode_wav(chord())
    assert snr(decode_audio(wav[:40] + b"\xff" * 4 + wav[44:], "piped.wav")) > 60
    assert snr(decode_audio(wav[:40] + bytes(4) + wav[44:], "killed.wav")) > 60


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
