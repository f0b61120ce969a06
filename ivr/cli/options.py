"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DATA = Path("voicelatch-data")

Data = Annotated[Path, typer.Option("--data", envvar="VOICELATCH_DATA", metavar="DIR", help="The data folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
