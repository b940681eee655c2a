"""Bit columns: a bit for each row of a conditional base. A column is named by where it starts in `words`."""

from typing import NamedTuple

import numpy as np

from pfspark.kernel.bits import popcount
from pfspark.kernel.jit import inline
from pfspark.kernel.vectors import BLOCK, count_in_blocks, intersect_block


class Pair(NamedTuple):
    """Two columns, which stand for the rows that they share."""

    left: int
    right: int
    width: int
    ticks: int  # where the ticks of their base start


@inline
def width_for(rows: int) -> int:
    """Return a column's words: one or two, or whole blocks."""
    return (rows + 63) >> 6 if rows <= 128 else whole_blocks((rows + 63) >> 6)


@inline
def whole_blocks(words: int) -> int:
    return (words + BLOCK - 1) & -BLOCK


@inline
def shared_word(words: np.ndarray, left: int, right: int, at: int) -> int:
    return words[np.uint64(left + at)] & words[np.uint64(right + at)]


@inline
def count_both(words: np.ndarray, left: int, right: int, width: int) -> int:
    if width >= BLOCK:
        return count_in_blocks(words, left, right, width)
    return popcount(shared_word(words, left, right, 0)) + popcount(shared_word(words, left, right, 1)) * (width - 1)


@inline
def intersect(words: np.ndarray, left: int, right: int, target: int, width: int) -> None:
    if width >= BLOCK:
        for at in range(0, width, BLOCK):
            intersect_block(words, left + at, right + at, target + at)
    else:
        words[np.uint64(target)] = shared_word(words, left, right, 0)
        words[np.uint64(target + width - 1)] = shared_word(words, left, right, width - 1)
