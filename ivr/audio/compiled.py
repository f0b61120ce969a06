"""The one way in which loops are compiled, with their type annotations kept."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

from numba import njit


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Cached on disk, and free of the GIL. Sums may be reordered so that they vectorise; infinities keep working.

    No index is checked. After changing a kernel, run its tests with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR.
    """
    compiler = partial(njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # numba may write neither beside the source nor in a home folder
        _advise_a_cache()
        return cast(Function, compiler()(function))


@cache
def _advise_a_cache() -> None:
    logging.getLogger(__name__).warning(
        "This account has no folder in which to keep compiled code, so every start is slow. "
        "Set NUMBA_CACHE_DIR to a folder that only it can write to."
    )
