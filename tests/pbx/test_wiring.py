"""What `doctor` makes of a dialplan. tests/calls has it read real ones."""

import pytest

from ivr.node.doctor import wiring
from ivr.node.doctor.findings import Severity
from ivr.node.doctor.loaded import Loaded
from ivr.pbx import routes
from ivr.settings import Settings


def freepbx(**more):
    """With the generated file for one access point, which verifies at 500."""
    settings = Settings(pbx={"freepbx": True}, access_points={"door": {"dialplan": {"verify": "500"}}})
    contexts = {"bad-number": {"_X.": ["Congestion()"], "_[*#]X.": ["Congestion()"]}} | routes.contexts(settings)
    includes = {
        "from-internal": ["first", "from-internal-custom", "later", "bad-number"],
        "from-internal-custom": [routes.EXTENSIONS, "from-internal"],
    }
    return Loaded(contexts | {name: {number: ["NoOp()"]} for name, number in more.items()}, includes), settings


@pytest.mark.parametrize(
    ("own", "health", "words"),
    [
        ({"later": "501"}, Severity.WELL, "500 verify"),
        ({"later": "500"}, Severity.ILL, "hides the PBX's own 500 in [later]"),
        ({"later": "_NXX"}, Severity.NOTE, "would otherwise go to _NXX"),
        ({"first": "_[4-6]0x"}, Severity.ILL, "takes the call first"),
        ({"first": "_5-00!"}, Severity.ILL, "takes the call first"),
        ({"first": "_500."}, Severity.WELL, "500 verify"),
        ({"first": "_[9-1]00"}, Severity.WELL, "500 verify"),
    ],
)
def test_an_extension_that_shadows_or_is_shadowed(own, health, words):
    (finding,) = wiring.check(*freepbx(**own), {"from-internal"})
    assert finding.health is health and words in finding.text


def test_a_dial_context_must_hold_somebodys_phone():
    loaded, _ = freepbx(later="_2XX")

    def health(dial, *phones):
        return [finding.health for finding in wiring.check_dial(loaded, dial, list(phones))]

    assert health("Local/{phone}@from-internal/n", "7000", "201") == [Severity.WELL]
    assert health("Local/9{phone}@from-internal", "201") == [Severity.NOTE]
    assert health("Local/{phone}@nowhere") == [Severity.ILL]
    assert health("PJSIP/{phone}") == []
