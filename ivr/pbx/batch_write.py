"""Writing to many sockets in one go, free of the interpreter lock.

Each write wakes a thread of the PBX, which on a shared machine takes the writer's core. A loop that held the lock
through a hundred of those, fifty times a second, would leave little of it for scoring.
"""

from collections.abc import Sequence

import numpy as np
from numba import types
from numpy.typing import NDArray

from ivr.scoring.compiled import kernel

_write = types.ExternalFunction("write", types.intp(types.intc, types.voidptr, types.uintp))


def write_each(messages: Sequence[tuple[int, bytes]]) -> list[int]:
    """How many bytes of its message each non-blocking descriptor took: none if it is full or broken."""
    descriptors = np.array([descriptor for descriptor, _ in messages], np.intc)
    sizes = np.array([len(message) for _, message in messages], np.intp)
    data = np.frombuffer(b"".join(message for _, message in messages), np.uint8)
    return list(_write_each(descriptors, data, sizes).tolist())


@kernel
def _write_each(descriptors: NDArray[np.intc], data: NDArray[np.uint8], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    written, start = np.empty_like(sizes), 0
    for index, size in enumerate(sizes):
        written[index] = max(_write(descriptors[index], data[start:].ctypes, size), 0)
        start += size
    return written
