"""An in-place sort for the short runs of integers that kernels meet."""

import numpy as np

from pfspark.kernel.jit import inline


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
