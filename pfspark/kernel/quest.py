"""Fills baskets from potential itemsets, after Agrawal and Srikant (VLDB 1994), and prints them."""

import numpy as np

from pfspark.kernel.jit import inline, kernel

_U = np.uint64
# A basket may want more items than the itemsets hold between them.
_MOST_IDLE_DRAWS = 50


@inline
def _uniform(state: np.ndarray) -> float:
    """SplitMix64, so that a seed gives the same rows with any NumPy or Numba."""
    state[0] += _U(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> _U(27))) * _U(0x94D049BB133111EB)
    return np.int64((mixed ^ (mixed >> _U(31))) >> _U(11)) / 2.0**53


@inline
def _draw(state: np.ndarray, cumulative: np.ndarray) -> int:
    target = _uniform(state)
    low, size = 0, len(cumulative)
    while size > 1:
        half = size >> 1
        low += half * (cumulative[low + half - 1] <= target)
        size -= half
    return low


@inline
def _insert(items: np.ndarray, start: int, stop: int, item: int) -> int:
    """Add to the sorted set `items[start:stop]`, and return its new end."""
    place = stop
    while place > start and items[place - 1] > item:
        place -= 1
    if place > start and items[place - 1] == item:
        return stop
    for index in range(stop, place, -1):
        items[index] = items[index - 1]
    items[place] = item
    return stop + 1


@kernel
def fill_baskets(
    itemsets: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    sizes: np.ndarray,
    state: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
) -> None:
    """Fill one sorted basket for each of `sizes`. `items` has room for each and one more itemset.

    `itemsets` is their offsets, members, cumulative weights and corruption levels. `state` is the
    random state, and one more than the itemset that the last basket passed on, or 0.
    """
    starts, members, cumulative, corruption = itemsets
    stop = offsets[0] = 0
    for row in range(len(sizes)):
        start, idle = stop, 0
        while stop - start < sizes[row] and idle < _MOST_IDLE_DRAWS:
            chosen = np.int64(state[1]) - 1 if state[1] else _draw(state, cumulative)
            state[1] = 0
            kept = starts[chosen + 1] - starts[chosen]
            while kept > 0 and _uniform(state) < corruption[chosen]:
                kept -= 1
            # An itemset that does not fit goes in anyway half the time, and else into the next basket.
            if stop > start and stop - start + kept > sizes[row] and _uniform(state) < 0.5:
                state[1] = chosen + 1
                break
            before = stop
            for index in range(starts[chosen], starts[chosen + 1]):
                if _uniform(state) * (starts[chosen + 1] - index) < kept:
                    stop = _insert(items, start, stop, members[index])
                    kept -= 1
            idle = 0 if stop > before else idle + 1
        if stop == start:
            stop = _insert(items, start, stop, members[starts[_draw(state, cumulative)]])
        offsets[row + 1] = stop


@kernel
def print_baskets(offsets: np.ndarray, items: np.ndarray, text: np.ndarray) -> int:
    """Write FIMI lines for rows that are not empty, and return their length."""
    at = 0
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            rest, width, bound = np.int64(items[index]), 1, 10
            while rest >= bound:
                width, bound = width + 1, bound * 10
            for place in range(at + width - 1, at - 1, -1):
                text[place] = 48 + rest % 10
                rest //= 10
            text[at + width] = 32
            at += width + 1
        text[at - 1] = 10
    return at
