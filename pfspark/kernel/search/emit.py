"""Writes a pattern into the current chunk of results."""

import numpy as np

from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import NO_LIMIT, Found, Record
from pfspark.kernel.sorting import sort_distinct

# Roughly cycles. A search hands control back this often, for progress and for Ctrl-C.
_WORK_PER_TURN = 2**27


@inline
def must_pause(found: Found, run: Record) -> bool:
    no_room = run.found_items + run.longest_row + len(found.extra_codes) > len(found.codes)
    return no_room or run.found == len(found.patterns) or run.work > _WORK_PER_TURN


@routine
def smallest_inner_gap(gaps: np.ndarray) -> int:
    smallest = NO_LIMIT
    for gap in gaps[1:-1]:
        smallest = min(smallest, gap)
    return smallest


@routine
def deviation(gaps: np.ndarray, limits: Record) -> float:
    mean, squares = (limits.end - limits.origin) / len(gaps), 0.0
    for gap in gaps:
        squares += (gap - mean) ** 2
    return (squares / len(gaps)) ** 0.5


@routine
def describe(gaps: np.ndarray, limits: Record, detail: Record) -> None:
    """Fill in a DETAIL. Of several longest gaps, it locates the first."""
    detail.first_seen, detail.last_seen = limits.origin + gaps[0], limits.end - gaps[-1]
    detail.min_gap, detail.gaps = smallest_inner_gap(gaps), len(gaps)
    tick, widest = limits.origin, -1
    for gap in gaps:
        if gap > widest:
            widest, detail.longest_gap_start = gap, tick
        tick += gap
    detail.std_gap = deviation(gaps, limits)


@inline
def emit(node: Record, path: np.ndarray, found: Found, run: Record) -> None:
    length = len(path) + len(found.extra_codes)
    for i in range(len(path)):
        found.unsorted[i] = found.code_of_rank[np.uint32(path[i])]
    for i in range(len(found.extra_codes)):
        found.unsorted[len(path) + i] = found.extra_codes[i]
    sort_distinct(found.unsorted, length, found.codes, run.found_items)
    pattern = found.patterns[run.found]
    pattern.group, pattern.length = run.group, length
    pattern.support, pattern.periodicity = node.support, node.periodicity
    pattern.value, pattern.scale = node.value, node.scale
    run.found += 1
    run.found_items += length
