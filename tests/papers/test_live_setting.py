import pytest

from tests.access.callers import enrol, verify
from tests.access.sites import empty_site, open_real_site, sqlite_only  # noqa: F401
from tests.access.test_real_scoring import speaking
from tests.voices import digit_voices


@sqlite_only
@pytest.mark.parametrize("system", ["dtw", "hmm", "nodes"])
def test_the_setting_chooses_the_system_of_calls(open_real_site, system):  # noqa: F811
    service = open_real_site(f'[scoring]\nsystem = "{system}"\n[access_points.default]\nfalse_acceptance = "5%"')
    digits = service.vocabulary("digits")
    owner, stranger = digit_voices(digits.words, 2)
    number = service.people.add("Ada").number

    assert service.engines.of(digits).world.system == system
    assert enrol(service, owner.name, number, **speaking(owner)).ended == "enrolled/new_voice"
    assert verify(service, owner.name, number, **speaking(owner)).outcome.result == "accepted"
    assert verify(service, stranger.name, number, **speaking(stranger)).outcome.result == "rejected"
