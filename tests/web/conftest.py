import functools

import pytest
from argon2 import PasswordHasher

from ivr.dialog.prompts import PromptBook
from tests.access.sites import empty_site, open_real_site, open_site, service, time  # noqa: F401
from tests.web.consoles import Console

_shipped_prompts = functools.cache(PromptBook.load)


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    monkeypatch.setattr("ivr.access.passwords._hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))
    monkeypatch.setattr(PromptBook, "load", lambda data=None: _shipped_prompts())


@pytest.fixture
def console(service):  # noqa: F811
    return Console(service)
