import numpy as np
import pytest
import soundfile
import soxr
from typer.testing import CliRunner

from ivr.access.steps import Ask, Problem, Topic
from ivr.audio import RATE
from ivr.cli.main import app
from ivr.dialog.dialogue import wording
from ivr.dialog.prompts import PromptBook, clip_paths, sentence_names
from ivr.dialog.synthesis import plan
from ivr.errors import InputError
from ivr.outcomes import Result
from ivr.sandbox.ear import Ear
from ivr.sandbox.rtp import ALAW, GSM, ULAW, RtpDecoder
from ivr.settings import AccessPoint, Settings
from ivr.vocabulary import Phrase, load_vocabularies

COLOURS = 'language = "en"\nwords = ["red", "green", "blue", "yellow", "seven"]\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def serving(vocabulary, **more):
    return Settings(access_points={"door": AccessPoint(vocabulary=vocabulary, **more)})


def build(data):
    for job in plan(data):
        job.build()


def test_the_shipped_sounds_are_those_of_the_shipped_texts():
    jobs = plan(None)
    assert [job.folder.name for job in jobs] == ["de", "en", "es", "fr"]
    for job in jobs:
        assert job.outdated == []
        assert set(clip_paths(job.folder)) == set(job.texts)
        assert set(sentence_names()) <= set(job.texts)


@pytest.mark.parametrize("topic", Topic)
def test_every_question_has_its_sounds(book, topic):
    for problem in (None, *Problem):
        for flag in (False, True):
            phrase = Phrase((("one",),))
            ask = Ask(topic, "en", phrase, problem, first=flag, keys=int(flag), pin_instead=flag, keeps_audio=flag)
            assert book.compose("en", *wording(ask), brief=not flag).seconds > 0.2


def test_every_result_has_its_sound():
    assert {result.value for result in Result} - set(sentence_names()) == {"hangup"}


def test_an_expert_hears_the_phrase_alone_until_something_goes_wrong():
    phrase = Phrase((("one",),))
    assert wording(Ask(Topic.CHALLENGE, "en", phrase, brief=True, pin_instead=True)) == ([], phrase)
    assert wording(Ask(Topic.CHALLENGE, "en", phrase, Problem.NOISY, first=False)) == (["noisy", "challenge"], phrase)


def test_a_panel_with_no_keypad_is_told_its_own_way_to_a_person():
    sentences, _ = wording(Ask(Topic.ID_WORD, "en", problem=Problem.NOT_RECOGNISED, speech=True))
    assert sentences == ["not_recognised", "id_word_again", "person_by_silence"]


def test_a_caller_whose_zero_was_not_heard_is_told_not_to_say_oh(book):
    def sentences(word, problem):
        return wording(Ask(Topic.CHALLENGE, "en", Phrase((("one",), (word,))), problem, first=False))[0]

    assert sentences("zero", Problem.WRONG_WORDS) == ["wrong_words", "say_zero", "challenge"]
    assert "say_zero" not in sentences("two", Problem.WRONG_WORDS) + sentences("zero", Problem.NOISY)
    assert Ear(book).understand(book.compose("en", ["say_zero", "challenge"]).samples) == ["say_zero", "challenge"]


@pytest.mark.parametrize(("language", "digits"), [("en", "nine zero two"), ("de", "neun null zwei")])
def test_a_call_for_one_user_reads_out_their_number(book, language, digits):
    heard = Ear(book).understand(book.compose(language, ["pin"], for_user="902").samples)
    assert heard == ["for_user", *(f"words/{word}" for word in digits.split()), "not_you", "pin"]


def test_a_language_without_the_optional_prompts_has_them_in_english(book):
    lacks = ("call_back", "for_user", "not_you", "say_zero", "words/")
    own = {name: clip for name, clip in book.clips["de"].items() if not name.startswith(lacks)}
    extended = PromptBook(book.clips | {"it": own})
    extended.require(serving("digits", language="it"), load_vocabularies())
    prompts = [
        each.compose(language, ["call_back"], for_user="1") for each, language in ((extended, "it"), (book, "en"))
    ]
    assert np.array_equal(prompts[0].samples, prompts[1].samples)


def test_words_may_be_in_another_language_than_the_instructions(book):
    prompt = book.compose("en", ["challenge"], Phrase((("mosel",),)))
    assert np.array_equal(prompt.samples[prompt.cue :], book.clips["de"]["words/mosel"])


@pytest.mark.parametrize("codec", [ALAW, ULAW, GSM], ids=lambda codec: codec.subtype)
def test_a_simulated_caller_understands_every_word(book, codec):
    ear = Ear(book)
    for vocabulary in load_vocabularies().values():
        for phrase in vocabulary.short_script():
            sound, decoder = book.compose(vocabulary.language, ["challenge"], phrase).samples, RtpDecoder(codec)
            heard = np.concatenate([decoder.decode(payload) for payload in codec.encode(sound)])
            assert ear.understand(heard) == ["challenge", *(f"words/{word}" for word in phrase.words)]


@pytest.mark.parametrize(("name", "rate", "channels"), [("Accepted.WAV", 48000, 2), ("accepted.flac", 16000, 1)])
def test_a_sites_recording_replaces_the_shipped_prompt_in_any_format(tmp_path, book, name, rate, channels):
    ours = book.clips["de"]["rejected"]
    theirs = soxr.resample(np.pad(ours, RATE), RATE, rate)
    (tmp_path / "recordings/en").mkdir(parents=True)
    soundfile.write(tmp_path / "recordings/en" / name, np.column_stack([theirs] * channels), rate)
    played = PromptBook.load(tmp_path).compose("en", ["accepted"]).samples
    assert len(played) == len(ours)
    assert np.corrcoef(played, ours)[0, 1] > 0.99


def test_a_silent_or_doubled_recording_is_named(tmp_path):
    folder = tmp_path / "recordings/en"
    folder.mkdir(parents=True)
    soundfile.write(folder / "busy.wav", np.zeros(0), RATE)
    with pytest.raises(InputError, match=r"busy\.wav is silent"):
        PromptBook.load(tmp_path)
    soundfile.write(folder / "busy.flac", np.zeros(10), RATE)
    with pytest.raises(InputError, match="are the same prompt"):
        PromptBook.load(tmp_path)


def test_a_sites_vocabulary_works_once_its_missing_words_are_built(tmp_path):
    write(tmp_path / "vocabularies/colours.toml", COLOURS)
    write(tmp_path / "prompts/en.toml", '[prompts]\nAccepted = "Come in."')
    vocabularies = load_vocabularies(tmp_path)
    with pytest.raises(InputError, match=r'"door" has no sound in "en" for words/red.*prompts build'):
        PromptBook.load(tmp_path).require(serving("colours"), vocabularies)
    [job] = plan(tmp_path)
    assert set(job.texts) == {"accepted", "words/red", "words/green", "words/blue", "words/yellow"}

    type(job)(job.folder, "espeak:en", job.texts).build()
    book = PromptBook.load(tmp_path)
    book.require(serving("colours"), vocabularies)
    assert book.compose("en", ["accepted"]).seconds < 1


def test_a_new_language_needs_only_a_text_file(tmp_path):
    lines = "".join(f'{name} = "Buongiorno {index}"\n' for index, name in enumerate(sentence_names()))
    write(tmp_path / "prompts/it.toml", f"[prompts]\n{lines}")
    write(tmp_path / "vocabularies/giorni.toml", 'language = "it"\nwords = ["lunedì", "uno", "due", "tre", "sei"]')
    done = CliRunner().invoke(app, ["prompts", "build", "--data", str(tmp_path)])
    assert "in the voice espeak:it" in done.stdout
    book = PromptBook.load(tmp_path)
    book.require(serving("giorni"), load_vocabularies(tmp_path))
    assert book.compose("it", ["accepted"], Phrase((("lunedì",),)), brief=True).seconds > 0.5


def test_a_site_names_itself_on_the_calls_that_it_places(tmp_path):
    write(tmp_path / "prompts/it.toml", '[prompts]\ncalling_from = "Qui {organisation}."')
    *_, job = plan(tmp_path, "Example Ltd")
    assert job.texts == {"calling_from": "Qui Example Ltd."}
    job.build()
    book = PromptBook.load(tmp_path)
    named = PromptBook({"en": book.clips["en"] | book.clips["it"]})
    assert Ear(named).understand(named.compose("en", ["pin"], rung=True).samples) == ["calling_from", "pin"]
    assert Ear(named).understand(named.compose("en", ["pin"]).samples) == ["pin"]
    assert [plan(tmp_path, name)[-1].outdated for name in ("Example Ltd", "Other Ltd")] == [[], ["calling_from"]]


def test_building_leaves_out_what_the_site_has_recorded(tmp_path):
    write(tmp_path / "vocabularies/colours.toml", COLOURS)
    write(tmp_path / "recordings/en/words/red.gsm", "")
    assert "words/red" not in plan(tmp_path)[0].texts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[prompts]\nacepted = "Come in."', 'no prompt named "acepted"'),
        ('voice = "espeak:nonesuch"', 'no voice "nonesuch"'),
        ('voice = "espeak:en"\n[prompts]\nid_word = ""', "nothing to say for id_word"),
    ],
)
def test_a_mistake_in_a_text_file_is_named(tmp_path, text, message):
    write(tmp_path / "prompts/en.toml", text)
    with pytest.raises(InputError, match=message):
        build(tmp_path)
