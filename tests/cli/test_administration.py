import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from ivr.access.service import Service
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.training.manifest import read_manifest
from tests.access import fakes
from tests.access.callers import Caller, enrolled, verify


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOICELATCH_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def run(*arguments, typed=None):
    result = CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_a_users_whole_life(data):
    added = run("user", "add", "[bold]Ada", "--group", "Staff", "--external-id", "S-1", "--json")
    assert "not enrolled" in run("user", "list")
    with Service.open(data, load_engine=fakes.Engine.load) as service:
        Caller("ada").talk(service.enrolment(code=added["code"]))
        for voice in ("ada", "eve", "eve", "eve"):
            verify(service, voice, added["number"])

    assert [(each["name"], each["status"], each["groups"]) for each in run("user", "list", "--json")] == [
        ("[bold]Ada", "locked", ["staff"])
    ]
    assert "11 references" in run("user", "show", "S-1")
    assert [each["result"] for each in run("log", "--json")] == ["enrolled", "accepted"] + ["rejected"] * 3
    assert (
        run("log", "--user", "S-1", "--result", "Rejected", "--since", "2020-01-01", "-n", "2").count("wrong_voice")
        == 2
    )

    run("user", "unlock", "S-1")
    run("user", "set", "S-1", "--name", "Ada", "--admin", "--group", "")
    run("user", "pin", "ada", typed="2580\n2580\n")
    run("user", "suspend", "ada")
    shown = run("user", "show", "ada", "--json")
    assert (shown["status"], shown["admin"], shown["has_pin"], shown["groups"], shown["failures"]) == (
        "suspended",
        True,
        True,
        [],
        0,
    )
    run("user", "resume", "ada")
    assert "Enrolment code:" in run("user", "code", "ada", "--top-up")
    assert "11 recordings" in run("user", "export", "ada", "ada.zip")
    run("user", "remove", "ada")
    assert run("user", "list", "--json") == []
    assert "Ada" not in run("log") + run("audit")
    assert run("audit", "--json")[-1]["action"] == "erase"


def test_backup_rotation_and_restore(data):
    run("user", "add", "Ada")
    assert "The key is not in it" in run("backup", "site.zip")
    assert "Copy it to every node" in run("key", "add")
    assert "Earlier backups need" in run("key", "rotate")
    with pytest.raises(InputError, match="wrong key"):
        run("restore", "site.zip", "--key", str(data / "voicelatch.key"), "--data", "again")
    run("restore", "site.zip", "--key", str(next(data.glob("*.retired-*"))), "--data", "again")
    assert "Ada" in run("user", "list", "--data", "again")
    assert " MB" in run("database", "compact")


def test_one_command_moves_a_site_to_postgres(data, postgres):
    run("user", "add", "Ada")
    assert "settings now name" in run("database", "move", postgres.new_database())
    assert "Ada" in run("user", "list")
    assert not (data / "voicelatch.db").exists()


def test_the_corpus_is_a_manifest_with_each_answer_once_and_no_id_words(data, tmp_path):
    data.mkdir()
    (data / "voicelatch.toml").write_text("privacy.keep_audio_days = 30")
    with Service.open(data, create=True, load_engine=fakes.Engine.load) as service:
        ada = enrolled(service, "ada")
        phrase = verify(service, "ada", ada).on("challenge")[0].phrase
    run("corpus", "export", "corpus")
    clips = read_manifest(tmp_path / "corpus/corpus.csv")
    assert (len(clips), len({clip.session for clip in clips})) == (11, 2)
    assert (clips[-1].speaker, clips[-1].words) == (ada, phrase.words)
    with pytest.raises(InputError, match="exists already"):
        run("corpus", "export", "corpus")


def test_a_mistake_is_one_line_and_exit_status_two(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "ivr", "log", "--data", tmp_path / "none"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "There is no site in" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_help_loads_no_heavy_library():
    heavy = "{'numpy', 'sqlalchemy', 'pydantic', 'cryptography'} & set(sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", f"import sys, ivr.cli.main; print({heavy})"], capture_output=True, text=True
    )
    assert loaded.stdout == "set()\n"


@pytest.mark.parametrize("command", ["user list", "log"])
def test_a_command_that_needs_no_audio_does_not_wait_for_its_libraries(data, command):
    run("user", "add", "Ada")
    line = [sys.executable, "-X", "importtime", "-m", "ivr", *command.split()]
    loaded = {row.split()[-1] for row in subprocess.run(line, capture_output=True, text=True).stderr.splitlines()}
    assert loaded & {"sqlalchemy", "numpy", "fastapi", "alembic"} == {"sqlalchemy"}
