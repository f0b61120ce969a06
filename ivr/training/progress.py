"""How long work says where it is."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the stage's name, the steps done and the steps in all."""

T = TypeVar("T")


def silent(stage: str, done: int, total: int) -> None:
    """For callers that show no progress."""


def tracked(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))
