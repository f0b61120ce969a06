"""The machines that people install on."""

import hashlib
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ivr import packages
from ivr.errors import InputError
from ivr.sandbox.packages import unpacked_asterisk

ROOT = Path(__file__).parents[1]


def test_loops_compile_for_an_account_that_can_write_no_cache(tmp_path):
    """Files stand where the folders would be, since no permission stops root."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "loop.py").write_text("from ivr.audio.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n")
    environment = {"HOME": str(tmp_path / "home"), "PYTHONPATH": f"{tmp_path}:{ROOT}"}
    program = [sys.executable, "-c", "from loop import twice; print(twice(21))"]
    done = subprocess.run(program, env=environment, capture_output=True, text=True)
    assert (done.stdout, "NUMBA_CACHE_DIR" in done.stderr) == ("42\n", True), done.stderr


def test_an_account_with_no_home_is_told_where_asterisk_could_go(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(packages, "_package_source", lambda *_, **__: ("", "sid"))
    with pytest.raises(InputError, match="Set XDG_CACHE_HOME"):
        unpacked_asterisk()


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")
@pytest.mark.parametrize("pins", ["preferences", "preferences.d/pins"])
def test_the_machines_apt_pins_do_not_hide_a_package(tmp_path, monkeypatch, pins):
    control = "Package: pbx\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: a test\n"
    for path, text in {
        "pbx/DEBIAN/control": control,
        "pbx/program": "",
        pins: "Package: *\nPin: version *\nPin-Priority: -1\n",
        "apt.conf": f'Dir::Etc::Preferences "{tmp_path}/preferences";\n'
        f'Dir::Etc::PreferencesParts "{tmp_path}/preferences.d";\n',
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    (tmp_path / "pbx/DEBIAN").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tmp_path / "pbx"], check=True, capture_output=True)
    built = (tmp_path / "pbx.deb").read_bytes()
    (tmp_path / "Packages").write_text(
        f"{control}Filename: pbx.deb\nSize: {len(built)}\nSHA256: {hashlib.sha256(built).hexdigest()}\n"
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    root = packages._unpack(f"deb [trusted=yes] copy:{tmp_path} ./", ("pbx",), tmp_path / "scratch")
    assert (root / "program").exists()


def test_ubuntus_asterisk_comes_with_its_updates(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(packages, "_run", lambda *_: "Ubuntu|http://mirror.invalid/ubuntu/|noble\n")
    sources, folder = packages._package_source("asterisk", "sid", non_free=False)
    assert [line.split()[3] for line in sources.splitlines()] == ["noble", "noble-updates", "noble-security"]
    assert folder != "noble"  # where release 0.1 unpacked an Asterisk without them


def test_every_dependency_has_a_lower_bound_and_a_pin_that_meets_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    extras = project["optional-dependencies"]
    for wanted in map(Requirement, project["dependencies"] + extras["postgres"]):
        assert [bound.operator for bound in wanted.specifier] == [">="], wanted
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def test_warming_up_loads_every_compiled_loop_that_a_call_uses():
    """A loop that is left out would be compiled while the first caller waits."""
    program = """
import gc, numba
from ivr.scoring.engine import Engine
from ivr.scoring.verification import Calibrated, Verification
from ivr.scoring.fingerprint import History
from ivr.scoring.voiceprint import Reference
from tests.scoring.espeak import say

def loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, numba.core.registry.CPUDispatcher))
    return {(each.__name__, str(types)) for each in kernels for types in each.signatures if "ivr" in each.__module__}

engine = Engine.load()
engine.warm_up()
engine.id_word_index({})
before = loaded()
for words in (("one",), ("apple",)):
    takes = [engine.hear(say(words[0], take, "en-us"), words) for take in range(4)]
    engine.review_takes(takes)
    voiceprints = [engine.enrol([Reference(take.samples, words) for take in some]) for some in (takes[:3], takes[3:])]
    claimant = engine.claimant(voiceprints[0], engine.site(voiceprints))
    engine.hear_if_whole(takes[3].samples, words, claimant)
    Verification(engine, claimant, Calibrated(), History([takes[0].fingerprint])).judge(takes[3])
    engine.id_word_index({1: engine.id_word([takes[0].samples])}).identify(takes[1].samples)
print(len(before) > 20, loaded() - before)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "True set()\n", done.stderr
