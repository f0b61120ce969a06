"""Samples in, samples or numbers out. All audio inside the product is mono, 8 kHz, float32 in [-1, 1]."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RATE = 8000

Samples: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
