"""Against a real directory and a real mail server."""

import pytest

from ivr.node.doctor import machine
from tests.access.sites import sqlite_only


@sqlite_only
@pytest.mark.parametrize(("changes", "health"), [({}, "ok"), ({"password": "mistyped"}, "FAIL")])
def test_doctor_signs_in_to_the_directory_and_the_mail_server(ldap, smtp, open_site, changes, health):
    service = open_site('organisation = "Example"\n' + ldap.settings(**changes) + smtp.settings(**changes))
    found = {finding.subject: finding for finding in machine.check(service)}
    assert (found["directory"].health, found["mail"].health) == (health, health)
    assert ("directory.password" in found["directory"].text) == bool(changes)
    assert ("cannot be used" in found["mail"].text) == bool(changes)
