import numpy as np
import pytest

from ivr.audio.files import encode_wav, from_pcm, read_audio
from ivr.errors import InputError
from ivr.training import manifest
from ivr.training.manifest import Clip, read_manifest, split_words, write_manifest

RAMP = from_pcm(np.arange(16000, dtype="<i2").tobytes())
HEADER = "path,start,end,speaker,gender,session,text\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio/a.wav").write_bytes(encode_wav(RAMP))

    def read(text, **options):
        (tmp_path / "corpus.csv").write_text(text, encoding="utf-8")
        return read_manifest(tmp_path / "corpus.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "audio/a.wav,0.5,1.25,jo,f,call,one two\n",
        "My corpus\n\nText;Speaker;Path;Session;Gender;End;Start\n;;\nOne, Two.;jo;audio\\a.wav;call;Female;1,25;0,5\n",
    ],
)
def test_a_row_is_a_clip(read, text):
    (clip,) = read(text)
    assert (clip.speaker, clip.gender, clip.session, clip.words) == ("jo", "f", "call", ("one", "two"))
    np.testing.assert_array_equal(clip.samples, RAMP[4000:10000])


def test_without_the_optional_columns_each_row_is_a_whole_file_and_a_call_of_its_own(read):
    first, second = read("path,speaker,text\naudio/a.wav,jo,\n\naudio/a.wav,jo,one\n")
    assert (len(first.samples), first.words, first.gender) == (16000, (), "")
    assert (first.session, second.session) == ("row-1", "row-2")


def test_an_empty_clip_keeps_its_place(read):
    clips = read(HEADER + "audio/a.wav,1,1,jo,,,one\naudio/a.wav,2,2.01,jo,,,two\naudio/a.wav,0,0.001,jo,,,six\n")
    assert [len(clip.samples) for clip in clips] == [0, 0, 8]


def test_a_recording_is_decoded_once_and_no_clip_can_change_it(read, monkeypatch):
    opened = []
    monkeypatch.setattr(manifest, "read_audio", lambda path, **_: opened.append(path) or read_audio(path))
    clips = read(HEADER + "audio/a.wav,0,1,jo,,,one\n" * 50)
    assert (len(clips), len(opened)) == (50, 1)
    assert not clips[0].samples.flags.writeable


def test_only_tests_may_leave_out_the_speaker(read):
    assert read(HEADER + "audio/a.wav,0,1,,,,one\n")[0].speaker == ""
    with pytest.raises(InputError, match="line 2: the speaker is empty"):
        read(HEADER + "audio/a.wav,0,1,,,,one\n", require_speaker=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "no rows"),
        ("path,speaker\naudio/a.wav,jo\n", "no column 'text'"),
        ("path,start (ms),speaker,text\naudio/a.wav,1,jo,one\n", "name it 'start'"),
        (HEADER + ",0,1,jo,,,one\n", "line 2: the path is empty"),
        (HEADER + "a\0.wav,0,1,jo,,,one\n", "is not text"),
        (HEADER + "audio/a.wav,0,1,jo,,,<b>one</b>\n", "line 2: the text has '<'"),
        (HEADER + "audio/b.wav,0,1,jo,,,one\n", r"line 2: .*b\.wav cannot be read: No such file"),
        (HEADER + "corpus.csv,0,1,jo,,,one\n", "line 2: .*cannot be read as audio"),
        (HEADER + "audio/a.wav,500,1250,jo,,,one\n", "line 2: the start, 500 s, is outside"),
        (HEADER + "audio/a.wav,1,0.5,jo,,,one\n", "line 2: the end, 0.5 s, is before"),
        (HEADER + "audio/a.wav,0,5,1,25,jo,,,one\n", "line 2: it has more cells"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_limit_on_audio_in_memory(read, monkeypatch):
    monkeypatch.setattr(manifest, "MAX_HOURS", 1 / 3600)
    with pytest.raises(InputError, match="pass the limit"):
        read(HEADER + "audio/a.wav,0,1,jo,,,one\n")


def test_words():
    assert split_words(" Thirty-five,\u00a0SEVENTY\u2013two. ") == ("thirty", "five", "seventy", "two")
    assert split_words("Fu\u0308nf dreißig o\u2019clock") == ("fünf", "dreißig", "o'clock")
    assert split_words("शून्य एक") == ("शून्य", "एक")


def test_what_is_written_reads_back(tmp_path):
    assert write_manifest(tmp_path / "out/corpus.csv", [Clip(RAMP, "=../jo", ("one", "two"), "f", "call")]) == 1
    (clip,) = read_manifest(tmp_path / "out/corpus.csv")
    assert (clip.speaker, clip.gender, clip.session, clip.words) == ("=../jo", "f", "call", ("one", "two"))
    np.testing.assert_array_equal(clip.samples, RAMP)
