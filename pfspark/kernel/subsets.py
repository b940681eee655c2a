"""Counts the supports that a rule needs and a thinned-out result lacks."""

import numpy as np

from pfspark.kernel.bits import popcount
from pfspark.kernel.jit import kernel


@kernel
def set_bits(offsets: np.ndarray, codes: np.ndarray, columns: np.ndarray) -> None:
    """Set bit `row` of `columns[code]` for each code of each row."""
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            columns[code, row >> 6] |= 1 << (row & 63)


@kernel
def count_subsets(
    columns: np.ndarray, offsets: np.ndarray, codes: np.ndarray, spans: np.ndarray, scratch: np.ndarray,
    without: np.ndarray, alone: np.ndarray,
) -> None:  # fmt: skip
    """For each item of each pattern, add the rows that hold all the other items, and those that hold the item.

    Pattern `i` is counted in the rows from `spans[i, 0]` up to `spans[i, 1]`, which lie within the columns.
    """
    for pattern in range(len(spans)):
        low, high = spans[pattern, 0], spans[pattern, 1]
        if low == high:
            continue
        first, end = low >> 6, (high + 63) >> 6
        inside, lack_none, lack_one = scratch[0, : end - first], scratch[1, : end - first], scratch[2, : end - first]
        inside[:] = -1
        inside[0] = -1 << (low & 63)
        if high & 63:
            inside[-1] &= (1 << (high & 63)) - 1
        for i in range(len(inside)):
            lack_none[i], lack_one[i] = inside[i], 0
        for at in range(offsets[pattern], offsets[pattern + 1]):
            column = columns[codes[at], first:end]
            for i in range(len(column)):
                lack_one[i] = (lack_one[i] & column[i]) | (lack_none[i] & ~column[i])
                lack_none[i] &= column[i]
        for at in range(offsets[pattern], offsets[pattern + 1]):
            column, others, own = columns[codes[at], first:end], 0, 0
            for i in range(len(column)):
                others += popcount(lack_none[i] | (lack_one[i] & ~column[i]))
                own += popcount(column[i] & inside[i])
            without[at] += others
            alone[at] += own
