"""A site never silently loses its rules."""

import pytest

from ivr.access.records import Records
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.store.maintenance.backup import back_up
from ivr.store.maintenance.restore import restore
from tests.access import fakes
from tests.access.callers import PIN, enrolled, verify
from tests.access.sites import sqlite_only

RULES = '[lockout]\ntries = 2\n[access_points.default]\ngroups = ["staff"]\npin = true\n'


@pytest.fixture
def service(open_site):
    return open_site(RULES)


@pytest.fixture
def outsider(service):
    service.people.set_pin(number := enrolled(service, "otto"), PIN)
    return number


@pytest.fixture
def restored(service, outsider, tmp_path):
    """Restores the site beside these settings, and tells how the outsider's call then ends."""
    back_up(service.store, tmp_path / "backup.zip")
    (data := tmp_path / "restored").mkdir()

    def restore_beside(settings, **options):
        (data / "voicelatch.toml").write_text(settings)
        restore(tmp_path / "backup.zip", service.vault.key_file, data, **options)
        with Service.open(data, load_engine=fakes.Engine.load) as site:
            return verify(site, "otto", outsider).ended, site.settings

    return restore_beside


@pytest.mark.parametrize("create", [False, True])
def test_a_site_does_not_open_without_its_settings(service, create):
    settings = service.data / "voicelatch.toml"
    settings.rename(settings.with_suffix(".old"))
    with pytest.raises(InputError, match=r"voicelatch\.toml is missing, and the site's rules with it"):
        Records.open(service.data, create=create)
    assert not settings.exists()


def test_nor_with_settings_that_have_lost_every_access_point(service):
    settings = service.data / "voicelatch.toml"
    settings.write_text(settings.read_text().replace(RULES, ""))
    with pytest.raises(InputError, match="names no access point") as refusal:
        Records.open(service.data)

    settings.write_text(str(refusal.value).partition("The rules were:")[2] + "\n" + settings.read_text())
    with Records.open(service.data) as mended:
        assert mended.settings == service.settings


def test_a_rule_that_an_edit_takes_out_is_in_the_audit_log(service, open_site):
    edited = open_site(RULES.replace('groups = ["staff"]\n', ""))
    latest = edited.audit.search()[0]
    assert (latest.action, latest.detail) == ("remove rules", "access_points.default.groups")


@sqlite_only
def test_a_restore_beside_minimal_settings_keeps_the_rules(restored):
    ended, settings = restored('[pbx]\nagi = "127.0.0.1:4999"\n')
    assert (ended, settings.lockout.tries, settings.pbx.agi.port) == ("denied/not_in_group", 2, 4999)


@sqlite_only
def test_a_restore_beside_weaker_settings_is_refused_unless_that_is_meant(restored):
    weaker = RULES.replace('groups = ["staff"]\n', "")
    with pytest.raises(InputError, match=r"lacks rules that the backup has: access_points\.default\.groups"):
        restored(weaker)
    assert restored(weaker, keep_settings=True)[0] == "accepted/voice_and_pin"
