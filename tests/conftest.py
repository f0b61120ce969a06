import os
import random
from pathlib import Path

import pytest

from tests.postgres import running_postgres

os.environ["HF_HUB_OFFLINE"] = "1"  # No site that a test starts may ask the real hub for its published model.


@pytest.fixture(scope="session")
def speech():
    """The folder of speech corpora."""
    folder = os.environ.get("VOICELATCH_SPEECH")
    if not folder:
        pytest.skip("needs the speech corpora: set VOICELATCH_SPEECH")
    assert Path(folder, "callers.csv").is_file(), f"VOICELATCH_SPEECH={folder} does not hold the corpora"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def postgres():
    """A private PostgreSQL server: `postgres.new_database()` gives the URL of an empty database."""
    with running_postgres() as server:
        yield server


@pytest.fixture
def same_phrases(monkeypatch):
    """For tests with real scores, which would otherwise differ from run to run."""
    seeded = random.Random(0)
    monkeypatch.setattr("ivr.vocabulary._random", seeded)
    monkeypatch.setattr("ivr.scoring.checks.health._random", seeded)
