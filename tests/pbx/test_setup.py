import ast
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ivr.access.records import Records
from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.pbx.connection import Connection
from ivr.pbx.routes import routes
from ivr.pbx.setup import instructions
from ivr.settings import Ami, Settings, load_settings

ROOT = Path(__file__).parents[2]


def printed(settings=None, asterisk="22.4", pbx="192.0.2.10", here="192.0.2.20", **more):
    connection = Connection.plan(settings or Settings(), Path("data"), asterisk=asterisk, pbx=pbx, here=here, **more)
    text = instructions(connection, Path("data"))
    return text, dict(re.findall(r"^----- (.+?) -----\n(.*?)^----- end", text, re.MULTILINE | re.DOTALL))


def test_the_printed_settings_load_and_keep_an_existing_account(tmp_path):
    _, files = printed(Settings(ami=Ami(username="vl", caller_id='"Door" <1>', secret='a"b;c\\')))
    (tmp_path / "voicelatch.toml").write_text(files["voicelatch.toml"])
    settings = load_settings(tmp_path)
    assert (str(settings.pbx.agi), [str(network) for network in settings.pbx.allow]) == (
        "192.0.2.20:4572",
        ["192.0.2.10/32"],
    )
    assert (str(settings.ami.address), settings.ami.secret.get_secret_value()) == ("192.0.2.10:5038", 'a"b;c\\')
    assert settings.ami.caller_id == '"Door" <1>'
    assert "permit = 192.0.2.20/32" in files["manager.conf"]


@pytest.mark.parametrize(("version", "call"), [("20.13", "TryExec(EAGI(voicelatch-relay.py,"), ("20.14", "AGI(agi://")])
def test_the_include_suits_the_version(version, call):
    _, files = printed(asterisk=version)
    assert f",{call}192.0.2.20:4572," in files["voicelatch.conf"]
    assert files["pjsip.conf"] == "dtmf_mode = auto\n"


def test_a_second_run_needs_no_options_and_keeps_other_pbxs(tmp_path):
    _, first = printed(Settings(pbx={"allow": "192.0.2.99"}), asterisk="18.2", context="office")
    (tmp_path / "voicelatch.toml").write_text(first["voicelatch.toml"])
    settings = load_settings(tmp_path)
    assert printed(settings, None, None, None)[1] == first
    assert settings.ami.dial == "Local/{phone}@office"
    moved = Connection.plan(settings, tmp_path, pbx="192.0.2.11", here="192.0.2.20")
    assert moved.tables["pbx"]["allow"] == ["192.0.2.11", "192.0.2.99/32"]


def test_extensions_that_are_not_set_avoid_those_that_are_and_the_destinations():
    points = {"a": {"dialplan": {"refused": 100}}, "b": {"dialplan": {"verify": 200}}}
    assert [list(route.numbers.values()) for route in routes(Settings(access_points=points))] == [
        ["101", "201", "300"],
        ["102", "200", "301"],
    ]


def test_freepbx_is_given_only_files_that_it_does_not_overwrite():
    _, files = printed(freepbx=True)
    assert set(files) == {
        *("voicelatch.toml", "manager_custom.conf", "voicelatch.conf", "extensions_custom.conf", "Targets")
    }
    assert "voicelatch-at-default,verify,1" in files["Targets"]
    assert "exten => *58200,1," in files["voicelatch.conf"] and "[from-internal-custom]" in files["voicelatch.conf"]


def test_a_context_cannot_carry_dialplan():
    with pytest.raises(InputError, match="not the name of a context"):
        printed(context="a]\nexten => 1,1,NoOp()")


def test_a_new_site_keeps_off_the_port_of_freepbx_and_suits_the_shipped_include(tmp_path):
    with Records.open(tmp_path, create=True) as site:
        assert str(site.settings.pbx.agi) == str(load_settings(tmp_path).pbx.agi) == "127.0.0.1:4572"
    assert "agi://127.0.0.1:4572," in (ROOT / "dialplan/voicelatch.conf").read_text()


@pytest.mark.parametrize("text", [None, "[access_points.default]", "[pbx]\nmax_calls = 9"])
def test_a_site_from_release_0_1_keeps_its_port(tmp_path, text):
    (tmp_path / "voicelatch.key").touch()
    if text:
        (tmp_path / "voicelatch.toml").write_text(text)
    settings = load_settings(tmp_path)
    assert (str(settings.pbx.agi), str(settings.pbx.audio)) == ("127.0.0.1:4573", "127.0.0.1:4574")
    printed = instructions(Connection.plan(settings, tmp_path), tmp_path)
    assert "agi://127.0.0.1:4573," in printed and "FreePBX 16 and later use 127.0.0.1:4573" in printed


@pytest.mark.parametrize("wrong", [{"asterisk": "13.38"}, {"asterisk": "new"}, {"pbx": "pbx;1"}, {"here": "1.2.3"}])
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))} must be"):
        printed(**wrong)


def test_the_relay_keeps_to_the_syntax_of_python_3_6():
    source = dialplan.RELAY.read_text()
    ast.parse(source, feature_version=(3, 6))
    assert not re.search(r"with \(\s", source)  # which `feature_version` overlooks


def test_the_compose_file_is_valid_and_needs_its_secrets(tmp_path):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")

    (tmp_path / "empty").touch()

    def config(**secrets):
        command = ["docker-compose", "--env-file", tmp_path / "empty", "config", "--services"]
        return subprocess.run(
            command, cwd=ROOT, env={"PATH": os.environ["PATH"], **secrets}, capture_output=True, text=True
        )

    services = config(DATABASE_PASSWORD="a", AMI_SECRET="b", SIP_PASSWORD="c").stdout.split()
    assert sorted(services) == ["asterisk", "database", "voicelatch"]
    assert "in .env" in config().stderr


def test_the_settings_that_the_container_writes_load(tmp_path):
    (tmp_path / "voicelatch").symlink_to(shutil.which("true"))
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DATABASE_PASSWORD": "a", "AMI_SECRET": "b"}
    subprocess.run(
        ["sh", ROOT / "docs/deploy/start-voicelatch.sh"], env=variables | {"VOICELATCH_DATA": tmp_path}, check=True
    )
    assert load_settings(tmp_path).ami.secret.get_secret_value() == "b"
