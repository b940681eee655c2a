"""Sorts rows by a number and then by a list of codes.

NumPy sorts one word per row, which settles most of the order. These kernels make that word, and
settle what it leaves tied.
"""

import numpy as np

from pfspark.kernel.jit import inline, kernel


@kernel
def pack_keys(
    offsets: np.ndarray,
    codes: np.ndarray,
    code_bits: int,
    in_head: int,
    row_bits: int,
    heads: np.ndarray,
    tails: np.ndarray,
    low: int,
    high: int,
) -> None:
    """Append each row's first `in_head` codes and its number to its head. Put the next codes in its tail.

    Requires: the heads have room for that in 63 bits.
    """
    in_tail = 63 // code_bits
    for row in range(low, high):
        start, end = offsets[row], offsets[row + 1]
        middle = min(start + in_head, end)
        head, tail = heads[row], 0
        for at in range(start, middle):
            head = (head << code_bits) | codes[np.uint64(at)]
        for at in range(middle, min(middle + in_tail, end)):
            tail = (tail << code_bits) | codes[np.uint64(at)]
        heads[row] = (head << ((start + in_head - middle) * code_bits + row_bits)) | row
        tails[row] = tail


@inline
def _precedes(offsets: np.ndarray, codes: np.ndarray, first: int, second: int) -> bool:
    for step in range(offsets[first + 1] - offsets[first]):
        mine, theirs = codes[offsets[first] + step], codes[offsets[second] + step]
        if mine != theirs:
            return mine < theirs
    return first < second


@kernel
def settle_ties(offsets: np.ndarray, codes: np.ndarray, heads: np.ndarray, tails: np.ndarray, rows: np.ndarray) -> None:
    """Shell-sort `rows` and their `tails` within each run of equal `heads`.

    Requires: rows with equal heads have equally many codes.
    """
    start = 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and heads[end] == heads[start]:
            end += 1
        gap = end - start
        while gap > 1:
            gap = 1 if gap < 24 else (gap // 3) | 1
            for at in range(start + gap, end):
                tail, row, hole = tails[at], rows[at], at
                while hole - gap >= start:
                    other = np.uint64(hole - gap)
                    if tails[other] < tail or (tails[other] == tail and _precedes(offsets, codes, rows[other], row)):
                        break
                    tails[np.uint64(hole)], rows[np.uint64(hole)] = tails[other], rows[other]
                    hole -= gap
                tails[hole], rows[hole] = tail, row
        start = end
