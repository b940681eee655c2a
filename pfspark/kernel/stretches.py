"""Measures given patterns over consecutive stretches of time, in totals that join exactly."""

from typing import NamedTuple

import numpy as np

from pfspark.kernel.bits import highest_bit, lowest_bit, popcount
from pfspark.kernel.jit import inline, kernel, routine
from pfspark.kernel.occurrences import Levels, extend_level, start_level
from pfspark.kernel.records import NO_LIMIT, Record, Rows, longs

# A pattern's occurrences, and the gaps between their distinct ticks. Lability `la` that enters
# those gaps leaves as max(debt, carried + la), and peaks at max(peak, carried_peak + la).
TOTALS = np.dtype(
    longs(
        "support", "first", "last", "gaps", "longest", "longest_start", "shortest", "on_time",
        "debt", "carried", "peak", "carried_peak",
    ).descr + [("squares", np.float64)],
    align=True,
)  # fmt: skip
_CELLS_PER_WORD = 2


class Probes(NamedTuple):
    """Patterns as ranks. For each, the ranks whose rows with it are counted too, ascending."""

    offsets: np.ndarray
    ranks: np.ndarray
    extension_offsets: np.ndarray
    extensions: np.ndarray


@inline
def _add_gap(totals: Record, gap: int, max_period: int) -> None:
    """Add a gap after the `last` tick."""
    if gap > totals.longest:
        totals.longest, totals.longest_start = gap, totals.last
    totals.shortest = min(totals.shortest, gap) if totals.gaps else gap
    totals.gaps += 1
    totals.on_time += gap <= max_period
    totals.squares += float(gap) ** 2
    totals.debt = max(0, totals.debt + gap - max_period)
    totals.carried = max(totals.carried + gap - max_period, -NO_LIMIT)
    totals.peak, totals.carried_peak = max(totals.peak, totals.debt), max(totals.carried_peak, totals.carried)
    totals.last += gap


@kernel
def append_totals(earlier: np.ndarray, later: np.ndarray, max_period: int) -> None:
    """Add to each pattern's `earlier` totals those of the stretch that follows."""
    for index in range(len(earlier)):
        totals, more = earlier[index], later[index]
        if more.support == 0:
            continue
        if totals.support == 0:
            totals.first = totals.last = more.first
        if more.first > totals.last:
            _add_gap(totals, more.first - totals.last, max_period)
        if more.longest > totals.longest:
            totals.longest, totals.longest_start = more.longest, more.longest_start
        if more.gaps:
            totals.shortest = min(totals.shortest, more.shortest) if totals.gaps else more.shortest
        totals.support += more.support
        totals.gaps += more.gaps
        totals.on_time += more.on_time
        totals.squares += more.squares
        totals.peak = max(totals.peak, more.peak, more.carried_peak + totals.debt)
        totals.carried_peak = max(totals.carried_peak, more.carried_peak + totals.carried)
        totals.debt = max(more.debt, more.carried + totals.debt)
        totals.carried = max(more.carried + totals.carried, -NO_LIMIT)
        totals.last = more.last


@routine
def _add_ticks(
    places: np.ndarray, words: np.ndarray, ticks: np.ndarray, totals: Record, max_period: int, all_gaps: bool
) -> None:
    for at in range(len(words)):
        word, own = words[at], ticks[64 * places[at] :]
        if totals.support == 0:
            totals.first = totals.last = own[lowest_bit(word)]
        totals.support += popcount(word)
        last = own[highest_bit(word)]
        # Where only the longest gap is wanted, a word that spans less cannot hold it.
        while word and (all_gaps or last - totals.last > totals.longest):
            gap = own[lowest_bit(word)] - totals.last
            if gap:
                _add_gap(totals, gap, max_period)
            word &= word - 1
        totals.last = last


@routine
def _count_in_rows(
    places: np.ndarray, words: np.ndarray, offsets: np.ndarray, ranks: np.ndarray, extensions: np.ndarray,
    tally: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """`tally` may hold anything: only the places of the extensions are reset and read."""
    for rank in extensions:
        tally[rank] = 0
    highest = extensions[-1]
    for at in range(len(words)):
        word = words[at]
        while word:
            row = 64 * places[at] + lowest_bit(word)
            for rank in ranks[offsets[row] : offsets[row + 1]]:
                if rank > highest:
                    break
                tally[np.uint64(rank)] += 1
            word &= word - 1
    for at in range(len(extensions)):
        counts[at] += tally[extensions[at]]


@routine
def _count_in_columns(
    places: np.ndarray, words: np.ndarray, columns: np.ndarray, column_of: np.ndarray, extensions: np.ndarray,
    counts: np.ndarray,
) -> None:  # fmt: skip
    for index in range(len(extensions)):
        column, count = columns[column_of[extensions[index]]], 0
        for at in range(len(words)):
            count += popcount(words[at] & column[np.uint64(places[at])])
        counts[index] += count


@kernel
def measure_stretch(
    rows: Rows, probes: Probes, max_period: int, all_gaps: bool, column_of: np.ndarray, dense_ranks: int,
    columns: np.ndarray, levels: Levels, tally: np.ndarray, totals: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Add rows, which follow those already added, to each pattern's `totals` and its extensions' `counts`.

    Requires: `column_of` gives a column to every rank of a pattern, and to those below `dense_ranks`. Other
    ranks have the last column. Without `all_gaps`, only support, first, last and the longest gap are right.
    """
    for low in range(0, len(rows.ticks), 64 * columns.shape[1]):
        size = min(64 * columns.shape[1], len(rows.ticks) - low)
        offsets = rows.offsets[low : low + size + 1]
        for column in range(len(columns)):
            for place in range(columns.shape[1]):
                columns[column, place] = 0
        for row in range(size):
            for rank in rows.ranks[offsets[row] : offsets[row + 1]]:
                columns[np.uint64(column_of[np.uint64(rank)]), row >> 6] |= 1 << (row & 63)
        start_level(0, size, levels)
        known, row_length = 0, (offsets[size] - offsets[0]) // size + 1
        for index in range(len(totals)):
            ranks = probes.ranks[probes.offsets[index] : probes.offsets[index + 1]]
            for depth in range(len(ranks)):
                if depth >= known or levels.codes[depth] != ranks[depth]:
                    levels.codes[depth], known = ranks[depth], depth + 1
                    extend_level(depth, columns[column_of[ranks[depth]]], levels)
            filled = levels.sizes[len(ranks)]
            places, words = levels.places[len(ranks), :filled], levels.words[len(ranks), :filled]
            before = totals[index].support
            _add_ticks(places, words, rows.ticks[low:], totals[index], max_period, all_gaps)
            first, end = probes.extension_offsets[index], probes.extension_offsets[index + 1]
            if filled and first < end:
                extensions, cells = probes.extensions[first:end], (totals[index].support - before) * row_length
                if extensions[-1] < dense_ranks and filled * len(extensions) < _CELLS_PER_WORD * cells:
                    _count_in_columns(places, words, columns, column_of, extensions, counts[first:end])
                else:
                    _count_in_rows(places, words, offsets, rows.ranks, extensions, tally, counts[first:end])
