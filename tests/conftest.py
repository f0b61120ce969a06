import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def speech():
    """The folder of speech corpora."""
    folder = os.environ.get("VOICELATCH_SPEECH")
    if not folder:
        pytest.skip("needs the speech corpora: set VOICELATCH_SPEECH")
    assert Path(folder, "callers.csv").is_file(), f"VOICELATCH_SPEECH={folder} does not hold the corpora"
    return Path(folder).resolve()
