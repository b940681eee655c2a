"""What a task puts before a model that goes by a score: every item, and the most frequent closed sets."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pfspark.arrays import offsets_of, run_starts, stable_order
from pfspark.events.keys import mixed
from pfspark.kernel.records import NO_LIMIT
from pfspark.mining.columns import Chunk
from pfspark.mining.search import Search
from pfspark.mining.series import Measurer
from pfspark.mining.top import take, top_of_each_group


class Sets(NamedTuple):
    chunk: Chunk
    supports: np.ndarray  # of all that were found, also those that only repeat an item's occurrences
    floor: int  # the highest support down to which one of the task's whole groups was cut, or 0


def floor_of(supports: np.ndarray, budget: int) -> int:
    """Return the lowest support down to which all sets fit in the budget, or 0 if all of them do."""
    return int(np.sort(supports)[-budget - 1]) + 1 if len(supports) > budget else 0


def for_items(search: Search) -> Search:
    return search.but(patterns="all", top_k=None, min_length=1, max_length=1, max_patterns=NO_LIMIT - 1)


def single_items(measurer: Measurer) -> Iterator[Chunk]:
    """Yield each item alone, or together with those that are in exactly the same transactions."""
    task = measurer.task
    leaders, lists = _companions(measurer)
    codes = task.ranking.code_of_rank[measurer.keys[lists] % len(task.ranking)]
    codes = codes[stable_order(leaders, codes)]
    lengths = np.ones(len(measurer.keys), np.int64)
    lengths[lists] = 0
    np.add.at(lengths, leaders, 1)
    for chunk in dataclasses.replace(task, search=for_items(task.search)).chunks():
        if len(lists):
            chunk = take(chunk, np.flatnonzero(lengths[measurer.lists_of(chunk)]))
            own = measurer.lists_of(chunk)
            chunk.patterns["length"] = sizes = lengths[own]
            places = np.repeat(np.searchsorted(leaders, own) - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())
            joined, is_joined = np.repeat(chunk.codes, sizes), np.repeat(sizes > 1, sizes)
            joined[is_joined] = codes[places[is_joined]]
            chunk = chunk._replace(codes=joined)
        if len(chunk.patterns):
            yield chunk


def _companions(measurer: Measurer) -> tuple[np.ndarray, np.ndarray]:
    """Return the lists that equal another, second, and for each the last of its kind, which ascend."""
    rows, bounds, wanted = measurer.task.rows, measurer.bounds, measurer.task.search.wanted
    first_rows, sizes = measurer.members[bounds[:-1]], np.diff(bounds)
    lists = np.flatnonzero((rows.offsets[first_rows + 1] - rows.offsets[first_rows] > 1) & (sizes == measurer.supports))
    if not len(lists):
        return lists, lists
    starts = offsets_of(sizes[lists])
    members = measurer.members[np.repeat(bounds[lists] - starts[:-1], sizes[lists]) + np.arange(starts[-1])]
    sums = np.add.reduceat(mixed(mixed(members + np.uint64(1))), starts[:-1])
    order = np.lexsort((sums, first_rows[lists]))
    lists, heads = lists[order], run_starts(sums[order])
    counts = np.diff(heads, append=len(lists))
    is_joined = np.repeat((counts > 1) & (counts <= (wanted.max_length or NO_LIMIT)), counts)
    leaders, lists = np.repeat(lists[heads + counts - 1], counts)[is_joined], lists[is_joined]
    order = stable_order(leaders)
    return leaders[order], lists[order]


def frequent_sets(measurer: Measurer) -> Sets | None:
    """The search finds one set more than the budget, which shows where to cut. For a large group, the driver cuts."""
    task = measurer.task
    crowded = np.flatnonzero(np.diff(task.rows.offsets) > 1)
    crowds = np.searchsorted(crowded, task.limits["end_row"]) - np.searchsorted(crowded, task.limits["first_row"])
    groups = np.flatnonzero(crowds >= task.limits["min_support"])
    if task.search.max_length == 1 or not len(groups):
        return None
    for chunk in top_of_each_group(dataclasses.replace(task, limits=task.limits[groups]).chunks(), task.search):
        chunk.patterns["group"] = owners = groups[chunk.patterns["group"]]
        supports, floors = chunk.patterns["support"], np.zeros(len(task.limits), np.int64)
        if measurer.slot < 0:
            surplus = np.flatnonzero(np.arange(len(owners)) - np.searchsorted(owners, owners) + 1 == task.search.top_k)
            floors[owners[surplus]] = supports[surplus] + 1
        of_items = measurer.supports[measurer.lists_of(chunk)]
        is_new = supports < np.minimum.reduceat(of_items, offsets_of(chunk.patterns["length"])[:-1])
        return Sets(take(chunk, np.flatnonzero(is_new & (supports >= floors[owners]))), supports, int(floors.max()))
    return None
