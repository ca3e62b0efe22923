"""Arithmetic on eight numbers at a time, and prefetching. `intrinsics.py` compiles them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from upstander.text.kernels.compiled import Floats, Keys, intrinsic
from upstander.text.kernels.lanes import LANES

AHEAD = 48  # the steps that a loop takes while a read from memory arrives
_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
    """Starting on a cache line, so that a row of that size takes one read from memory."""
    memory = np.zeros(np.dtype(kind).itemsize * math.prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, kind, memory, -memory.ctypes.data % _CACHE_LINE)


def padded(array: NDArray[Any]) -> Floats:
    """With zeros after each row, up to a multiple of LANES."""
    width = array.shape[-1]
    result = aligned_zeros((*array.shape[:-1], -(-width // LANES) * LANES), np.float32)
    result[..., :width] = array
    return result


@intrinsic
def prefetch(array: NDArray[Any], row: int | np.integer) -> None:
    """Start to read `array[row]` into the processor's cache. Any row is safe, even a wrong one."""


@intrinsic
def least_difference(rows: Keys, row: np.uint64, bits: np.uint64) -> np.uint64:
    """Of LANES numbers from `bits`, by exclusive or."""
    return np.uint64((rows[row] ^ bits).min())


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
