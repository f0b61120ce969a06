import pytest

from tests.staff.servers import make_certificate, running_ldap, running_smtp
from tests.web.conftest import console, empty_site, open_real_site, open_site, quick_start, service, time  # noqa: F401


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def ldap_server(certificate):
    with running_ldap(certificate) as server:
        yield server


@pytest.fixture
def ldap(ldap_server):
    """An empty branch of the directory, for this test alone."""
    return ldap_server.branch()


@pytest.fixture
def smtp(certificate):
    with running_smtp(certificate) as server:
        yield server
