import pytest

from ivr.dialog.prompts import PromptBook


@pytest.fixture(scope="session")
def book():
    return PromptBook.load()
