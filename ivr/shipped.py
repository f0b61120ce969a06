"""Where the data folders that ship with the product are: in the wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

DIALPLAN = _ROOT / "dialplan"
MIGRATIONS = _ROOT / "migrations"
MODELS = _ROOT / "models"
PROMPTS = _ROOT / "prompts"
