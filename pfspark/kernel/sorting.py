"""Sorts for the short runs of integers that kernels meet."""

import numpy as np

from pfspark.kernel.bits import popcount
from pfspark.kernel.jit import inline
from pfspark.kernel.vectors import LANES, lanes_below

_MOST_TO_COUNT = 256


@inline
def sort_in_place(values: np.ndarray) -> None:
    """Shell sort: plain insertion for a pattern or a basket, yet safe on a million values."""
    stride = 1
    while stride < len(values) // 16:
        stride = 3 * stride + 1
    while stride > 0:
        for i in range(stride, len(values)):
            value = values[i]
            at = i
            while at >= stride and values[np.uint64(at - stride)] > value:
                values[np.uint64(at)] = values[np.uint64(at - stride)]
                at -= stride
            values[np.uint64(at)] = value
        stride //= 3


@inline
def sort_distinct(values: np.ndarray, size: int, target: np.ndarray, start: int) -> None:
    """Write the first `size` values to `target` from `start` on, ascending. Requires LANES spare places after them.

    Counting the smaller values has no branch to mispredict, which beats insertion on a basket or a pattern.
    """
    if size > _MOST_TO_COUNT:
        sort_in_place(values[:size])
        for i in range(size):
            target[start + i] = values[i]
        return
    last = (size - 1) & -LANES
    in_last = (1 << size - last) - 1
    for i in range(size):
        value = values[np.uint64(i)]
        place = start + popcount(lanes_below(values, last, value) & in_last)
        for at in range(0, last, LANES):
            place += popcount(lanes_below(values, at, value))
        target[np.uint64(place)] = value
