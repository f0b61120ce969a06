"""Fixtures for sites, on SQLite and on PostgreSQL."""

import shutil
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from sqlalchemy import text

from ivr import clock
from ivr.access.service import Service
from ivr.store.folder import Store
from ivr.store.schema import revisions
from ivr.store.tables import Base
from tests.access import fakes


def _write_settings(data, url, settings):
    storage = f'\n[storage]\ndatabase = "{url}"\n' if url else ""
    (data / "voicelatch.toml").write_text(settings + storage)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def empty_site(request, tmp_path_factory):
    """Made once, then copied or emptied, which is quicker than migrating for every test."""
    data = tmp_path_factory.mktemp("empty")
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    _write_settings(data, url, "")
    database = Store.open(data, create=True).database
    if not url:
        database.close()
    yield data, url, database
    database.close()


def _empty(database):
    with database.writing() as session:
        for table in reversed(Base.metadata.sorted_tables):
            session.execute(table.delete())
        session.execute(text("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'"))
        session.execute(text("UPDATE alembic_version SET version_num = :latest"), {"latest": revisions()[-1]})


sqlite_only = pytest.mark.parametrize("empty_site", ["sqlite"], indirect=True, scope="session")
postgres_only = pytest.mark.parametrize("empty_site", ["postgresql"], indirect=True, scope="session")


@pytest.fixture
def open_real_site(empty_site, tmp_path):
    """Each call opens one more node on the same site, with the settings given."""
    template, url, database = empty_site
    data = shutil.copytree(template, tmp_path / "data")
    if url:
        _empty(database)
    nodes = []

    def open_node(settings="", **parts):
        _write_settings(data, url, settings)
        nodes.append(Service.open(data, **parts))
        return nodes[-1]

    yield open_node
    for node in nodes:
        node.close()


@pytest.fixture
def open_site(open_real_site):
    return partial(open_real_site, load_engine=fakes.Engine.load)


@pytest.fixture
def service(open_site):
    return open_site()


class Clock:
    def __init__(self):
        self.now = datetime(2030, 1, 7, 12, tzinfo=UTC)  # A Monday.
        self.monotonic = 0.0

    def advance(self, **span):
        """Time really passes."""
        self.now += timedelta(**span)
        self.monotonic += timedelta(**span).total_seconds()

    def jump(self, **span):
        """The clock is set."""
        self.now += timedelta(**span)


@pytest.fixture
def time(monkeypatch):
    """Stands still until it is advanced."""
    stopped = Clock()
    monkeypatch.setattr(clock, "now", lambda: stopped.now)
    monkeypatch.setattr(clock, "monotonic", lambda: stopped.monotonic, raising=False)
    return stopped
