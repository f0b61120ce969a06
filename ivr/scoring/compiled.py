"""The one way in which loops are compiled, with their type annotations kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Cached on disk, and free of the GIL. Sums may be reordered so that they vectorise; infinities keep working."""
    compile_it = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
    return cast(_Function, compile_it(function))
