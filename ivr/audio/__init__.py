"""Samples in, samples or numbers out. All audio inside the product is mono, 8 kHz, float32 in [-1, 1]."""

import numpy as np
from numpy.typing import NDArray

RATE = 8000

type Samples = NDArray[np.float32]
type Floats = NDArray[np.float32]
type Indices = NDArray[np.intp]
