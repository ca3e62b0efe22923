"""Arithmetic on eight numbers at a time, and prefetching. `intrinsics.py` compiles them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.scoring.kernels.compiled import Floats, intrinsic
from upstander.scoring.kernels.lanes import LANES

AHEAD = 24  # the steps that a loop takes while a read from memory arrives
_CACHE_LINE = 64


def padded(array: NDArray[Any]) -> Floats:
    """With zeros after each row, up to a multiple of LANES, and starting on a cache line."""
    width = array.shape[-1]
    shape = (*array.shape[:-1], -(-width // LANES) * LANES)
    memory = np.zeros(4 * math.prod(shape) + _CACHE_LINE, np.uint8)
    result: Floats = np.ndarray(shape, np.float32, memory, -memory.ctypes.data % _CACHE_LINE)
    result[..., :width] = array
    return result


@intrinsic
def prefetch(array: NDArray[Any], row: int | np.integer) -> None:
    """Start to read `array[row]` into the processor's cache. Any row is safe, even a wrong one."""


@intrinsic
def add_scaled(
    sums: Floats, row: int, scale: np.float32, weights: Floats, source: int, unit: int
) -> None:
    sums[row, unit : unit + LANES] += scale * weights[source, unit : unit + LANES]


@intrinsic
def dot(left: Floats, row: int, right: Floats, source: int) -> np.float32:
    """Each lane is summed by itself, and then one half is added to the other until one is left."""
    terms = (left[row] * right[source]).reshape(-1, LANES).cumsum(axis=0)[-1]
    while half := len(terms) // 2:
        terms = terms[:half] + terms[half:]
    return np.float32(terms[0])
