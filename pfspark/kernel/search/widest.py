"""Finds the largest gap of the rows that two bit columns share, without visiting most of them.

Only a run of absent rows can beat the largest gap so far, and only a long one. A base's `reach` says how long.
"""

import numpy as np

from pfspark.kernel.bits import highest_bit, lowest_bit
from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import NO_LIMIT, Record
from pfspark.kernel.search.columns import Pair, shared_word
from pfspark.kernel.vectors import BLOCK, bytes_in_both

_U = np.uint64
# Lengths of runs of empty bytes, after a first 0. `reach[i]` is the largest gap with no run of RUNS[i + 1] in it.
RUNS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 22, 30, 44, 64, 128, 512], np.int64)
RUNGS = len(RUNS) - 1


@routine
def measure_reach(ticks: np.ndarray, is_worth_it: bool, reach: np.ndarray) -> None:
    reach[:] = NO_LIMIT
    last = len(ticks) - 1
    for rung in range(RUNGS if is_worth_it else 0):
        longest, rows = 0, 8 * RUNS[rung + 1] + 7
        for row in range(0, len(ticks), 8):
            longest = max(longest, ticks[_U(min(row + rows, last))] - ticks[_U(row)])
        reach[rung] = longest


def _shifts_for(run: int) -> list[int]:
    """Return six shifts by which a word, ANDed with itself, keeps only the first bits of runs of so many ones."""
    shifts: list[int] = []
    run = min(run, 64)
    for _ in range(6):
        shifts, run = [*shifts, run // 2], run - run // 2
    return shifts


_SHIFTS = np.array([_shifts_for(run) for run in RUNS], np.int64)


@inline
def _rung_of(reach: np.ndarray, widest: int) -> np.uint64:
    """Return the place in RUNS of the number of empty bytes in a row that a gap must hold to beat `widest`."""
    rung = 0
    for at in range(RUNGS):
        rung += reach[at] <= widest
    return _U(rung)


@inline
def _absences(bits: int, rung: np.uint64) -> int:
    """Return the first bit of each run of at least RUNS[rung] zeros between two ones."""
    zeros = ~bits & ((1 << highest_bit(bits)) - 1)
    for step in range(6):
        zeros &= zeros >> _SHIFTS[rung, step]
    return zeros & bits << 1


@inline
def _by_words(words: np.ndarray, pair: Pair, widest: int, enough: int, limits: Record) -> int:
    """Return the largest gap, or the first that is `enough`. A word that spans less than `widest` is not opened."""
    previous = limits.origin
    for at in range(pair.width):
        word, ticks = shared_word(words, pair.left, pair.right, at), pair.ticks + 64 * at
        if word == 0:
            continue
        first, last = words[_U(ticks + lowest_bit(word))], words[_U(ticks + highest_bit(word))]
        widest = max(widest, first - previous)
        absences = _absences(word, _U(1)) if last - first > widest else 0
        while absences:
            bit = lowest_bit(absences)
            widest = max(widest, words[_U(ticks + bit + lowest_bit(word >> bit))] - words[_U(ticks + bit - 1)])
            absences &= absences - 1
        if widest >= enough:
            return widest
        previous = last
    return max(widest, limits.end - previous)


@inline
def _byte(words: np.ndarray, pair: Pair, at: int) -> int:
    return shared_word(words, pair.left, pair.right, at >> 3) >> 8 * (at & 7) & 255


@inline
def _first_tick(words: np.ndarray, pair: Pair, byte: int) -> int:
    return words[_U(pair.ticks + 8 * byte + lowest_bit(_byte(words, pair, byte)))]


@inline
def _last_tick(words: np.ndarray, pair: Pair, byte: int) -> int:
    return words[_U(pair.ticks + 8 * byte + highest_bit(_byte(words, pair, byte)))]


@inline
def _by_bytes(words: np.ndarray, pair: Pair, widest: int, reach: np.ndarray, limits: Record) -> int:
    """Return the largest gap, or the first over the limit. Ticks are read only around long runs of empty bytes."""
    rung, last = _rung_of(reach, widest), -NO_LIMIT
    for at in range(0, pair.width, BLOCK):
        filled = bytes_in_both(words, pair.left + at, pair.right + at)
        if filled == 0:
            continue
        first, absences = 8 * at + lowest_bit(filled), _absences(filled, rung)
        if absences or first - last > RUNS[rung]:
            if first - last > RUNS[rung]:
                previous = limits.origin if last < 0 else _last_tick(words, pair, last)
                widest = max(widest, _first_tick(words, pair, first) - previous)
            while absences:
                bit = lowest_bit(absences)
                resumed = _first_tick(words, pair, 8 * at + bit + lowest_bit(filled >> bit))
                widest = max(widest, resumed - _last_tick(words, pair, 8 * at + bit - 1))
                absences &= absences - 1
            if widest > limits.longest_gap:
                return widest
            rung = _rung_of(reach, widest)
        last = 8 * at + highest_bit(filled)
    return max(widest, limits.end - _last_tick(words, pair, last))


@routine
def widest_gap(words: np.ndarray, pair: Pair, widest: int, reach: np.ndarray, limits: Record) -> int:
    """Return the largest gap if it is over `widest`, and else that. Stops at the first gap over the limit.

    Requires that the columns share a row, and that no two neighbours in the base are more than `widest` apart.
    """
    if widest < reach[0]:
        widest = _by_words(words, pair, widest, min(reach[0], limits.longest_gap + 1), limits)
    if reach[0] <= widest <= limits.longest_gap:
        return _by_bytes(words, pair, widest, reach, limits)
    return widest
