import re
from datetime import datetime
from pathlib import Path

import pytest

from ivr.access.records import Records
from ivr.config_file import Section
from ivr.errors import InputError
from ivr.hours import Hours
from ivr.settings import Settings, load_settings

DOOR = '[access_points.door]\nidentify = "id_word"\nfalse_acceptance = "0.01%"\ngroups = ["staff"]\n'
MANUAL = (Path(__file__).parents[1] / "docs/reference/settings.md").read_text()


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "voicelatch.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path)

    return write_and_load


def test_the_defaults_are_safe(tmp_path):
    settings = load_settings(tmp_path)
    assert settings.access_points["default"].false_acceptance == 0.001
    assert all(network.is_loopback for network in settings.pbx.allow)
    assert settings.privacy.keep_audio_days == 0


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + DOOR,
        DOOR.replace("\n", "\r\n"),
        DOOR.upper(),
        DOOR.replace('["staff"]', '" Staff "'),
        DOOR.replace("0.01%", "0,01 %"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, saved):
    assert load(saved) == load(DOOR)
    assert load(saved).access_points["door"].false_acceptance == pytest.approx(1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[lockout]\ntrys = 3", "lockout.trys: no such key; did you mean tries?"),
        ("[lockout]\ntries = 0", "lockout.tries"),
        ("[lockout]\ntries = 1000", "lockout.tries"),
        ("[lockout]\ntries = true", "lockout.tries: a number is needed"),
        ("[lockout]\ntries = 3\nTries = 4", "lockout.Tries: is given twice"),
        ("[replay]\nenabled = false", "replay: no such key"),
        ('timezone = "Mars/Olympus"', "timezone"),
        ('country = "uk"', 'country: "uk" is not a two-letter country code (ISO 3166); the United Kingdom is "GB"'),
        ('country = "Germany"', 'country: "Germany" is not a two-letter'),
        ("country = 44", 'country: "44" is not a two-letter'),
        ('[web]\nlisten = "8080"', "web.listen"),
        ('[pbx]\nnodes = 2\naudio = "127.0.0.1:4572"', "pbx.audio: with pbx.nodes = 2 it needs port 4573"),
        ('[access_points."front door"]', "front door"),
        ("[access_points.a]\nfalse_acceptance = 0.1", "access_points.a.false_acceptance: write a percentage"),
        ('[access_points.a]\nfalse_acceptance = "50%"', "not between"),
        ("[access_points.a]\ngroups = []", "access_points.a.groups"),
        ("[access_points.a]\nhours = []", "access_points.a.hours"),
        ('[access_points.a]\nhours = "weekdays"', 'access_points.a.hours: "weekdays" is not of the form'),
        ('[access_points.a]\nhours = "25:00-26:00"', "between 00:00 and 24:00"),
        ("[access_points.a]\nkeypad = false", "access_points.a.identify"),
        ("[access_points.a]\nhits = 3", 'access_points.a.hits: has no effect without rule = "hits"'),
        ('[access_points.a]\ndoor = {dtmf = "1,2\\n"}', "access_points.a.door.dtmf"),
        ("[access_points.a\n", "not valid TOML"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_names_its_key(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_a_tone_that_asterisk_would_lengthen_is_remarked_on(load):
    door = '[access_points.a]\ndoor = {{ dtmf = "1", tone_ms = {} }}'
    assert load(door.format(100)).remarks() == []
    assert load(door.format(60)).remarks() == [
        "access_points.a.door.tone_ms is 60, but Asterisk sends no tone shorter than 100 ms."
    ]


def test_the_country_is_optional_and_in_any_case(load):
    assert (load("").country, load('country = " gb "').country) == (None, "GB")


def test_another_encoding_is_named(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load(DOOR, "utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[access_points.a]\nvocabulary = "klingon"', "access_points.a.vocabulary: there is no vocabulary"),
        ('[storage]\ndatabase = "mysql://a@/b"', "storage.database"),
    ],
)
def test_a_mistake_that_shows_only_on_opening_the_site_names_its_key_too(load, tmp_path, text, message):
    load(text)
    with pytest.raises(InputError, match=message):
        Records.open(tmp_path, create=True)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("Mon-Fri 07:00-19:00", ["7 07:00", "11 18:59"], ["7 06:59", "11 19:00", "12 12:00"]),
        ("fri 22:00-6:00", ["11 22:00", "12 05:59"], ["11 05:00", "12 06:00", "12 23:00"]),
        ("Sat-Mon, Wed", ["12 00:00", "7 23:59", "9 12:00"], ["8 00:00", "11 23:59"]),
        ("00:00-24:00", ["7 00:00", "13 23:59"], []),
    ],
)
def test_hours(text, inside, outside):
    """The 7th is a Monday."""
    held = [
        moment
        for moment in inside + outside
        if datetime.strptime(f"2030-01-{moment}", "%Y-%m-%d %H:%M") in Hours.parse(text)
    ]
    assert held == inside


def test_the_manual_lists_every_key_and_its_examples_load(load):
    tables = [table for table in Section.__subclasses__() if table.__module__ == Settings.__module__]
    assert [key for table in tables for key in table.model_fields if not re.search(rf"[`\[.]{key}[`\].]", MANUAL)] == []
    examples = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    assert all(load(example) != Settings() for example in examples)
