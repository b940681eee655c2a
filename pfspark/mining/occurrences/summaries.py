"""Sums up where given itemsets occur in a block of transactions, and joins consecutive blocks' summaries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import as_type, frozen, offsets_of, plain_type, rows_by_label, stable_order, to_numpy, whole
from pfspark.events.baskets import Baskets
from pfspark.events.items import positions_in
from pfspark.events.packed import Packed, pack
from pfspark.kernel.models.registry import MODELS
from pfspark.kernel.occurrences import SOUGHT, SUMMARY, Levels, judge_gaps, summarise_rows
from pfspark.kernel.records import PASS

_COLUMN_WORDS = 2**20
_WORDS_PER_COLUMN = 512


class Summary(NamedTuple):
    """Of the itemsets that occur in one block. `places` are their ascending numbers in the `SoughtItemsets`."""

    places: np.ndarray
    supports: np.ndarray
    gaps: np.ndarray  # the longest between two occurrences
    firsts: np.ndarray
    lasts: np.ndarray
    gap_starts: np.ndarray
    ticks: np.ndarray  # if asked for: that of each occurrence, itemset by itemset

    def to_bytes(self, origin: int) -> bytes:
        """`origin` is the block's first tick. It is not stored, so the block may be renumbered."""
        return pack(*self[:3], *(times - origin for times in self[3:]))

    @classmethod
    def from_bytes(cls, data: Any, origin: int) -> Summary:
        packed = Packed(data)
        times = (packed.array(index) + origin for index in range(3, 7))
        return cls(packed.ticks(), packed.array(1), packed.array(2), *times)


class SoughtItemsets:
    """The rows of a table with `items` and perhaps `group`. Neighbours that share a prefix share its work.

    After them comes the empty itemset of each group, whose summary is that of the group itself.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table, self.size = table, table.num_rows
        items = _plain(table["items"])
        encoded = items.flatten().dictionary_encode()
        self.vocabulary, self.codes = encoded.dictionary, to_numpy(encoded.indices)
        self.keys, self.groups = group_slots(table)
        self.group_count = 1 if self.keys is None else len(self.keys)
        self.lengths = np.append(to_numpy(items.value_lengths()), np.zeros(self.group_count, np.int64))

    def summarise(self, baskets: Baskets, with_ticks: bool = False) -> Summary | None:
        """Requires rows in time order. Return None if no row is of one of the groups."""
        baskets, sought = self._located(baskets)
        if not len(baskets.ticks):
            return None
        summaries, ticks = self._search(baskets, sought, 0)
        if with_ticks:
            cursors = offsets_of(summaries["count"][: self.size])
            sought["cursor"][: self.size] = cursors[:-1]
            ticks = self._search(baskets, sought, cursors[-1])[1]
        places = np.flatnonzero(summaries["count"])
        count, gap, first, last, start = (summaries[n][places] for n in ("count", "gap", "first", "last", "gap_start"))
        return Summary(places, count, gap, first, last, start, ticks)

    def occurrences(self, baskets: Baskets, summary: Summary, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the itemset and the tick of each occurrence that `summary` counts, about `most` at a time."""
        (baskets, sought), listed = self._located(baskets), summary.places < self.size
        places, supports = summary.places[listed], summary.supports[listed]
        for _, own in rows_by_label(offsets_of(supports)[:-1] // most):
            some, cursors = sought[places[own]], offsets_of(supports[own])
            some["cursor"] = cursors[:-1]
            yield np.repeat(places[own], supports[own]), self._search(baskets, some, cursors[-1])[1]

    def _located(self, baskets: Baskets) -> tuple[Baskets, np.ndarray]:
        sought, offsets = np.zeros(len(self.lengths), SOUGHT), offsets_of(self.lengths)
        sought["first_code"], sought["end_code"], sought["cursor"] = offsets[:-1], offsets[1:], -1
        baskets, edges = by_group(baskets, self.keys)
        groups = np.append(self.groups, np.arange(self.group_count))
        sought["first_row"], sought["end_row"] = edges[groups], edges[groups + 1]
        return baskets, sought

    def _search(self, baskets: Baskets, sought: np.ndarray, occurrences: int) -> tuple[np.ndarray, np.ndarray]:
        """Give a column only to the items that are both in the rows and in an itemset."""
        positions = positions_in(self.vocabulary, baskets.vocabulary)
        shared = np.flatnonzero(positions >= 0)
        of_rows, of_itemsets = np.full(len(positions), -1, np.int32), np.full(len(self.vocabulary), -1, np.int32)
        of_rows[shared] = of_itemsets[positions[shared]] = np.arange(len(shared))
        words = int(np.clip(_COLUMN_WORDS // (len(shared) + 1), 1, _WORDS_PER_COLUMN))
        depth = int(self.lengths.max()) + 1
        levels = Levels(*(np.zeros(shape, np.int64) for shape in (depth, depth, (depth, words), (depth, words))))
        summaries, ticks = np.zeros(len(sought), SUMMARY), np.empty(occurrences, np.int64)
        summarise_rows(
            frozen(baskets.ticks), frozen(baskets.offsets), of_rows[baskets.codes], sought, of_itemsets[self.codes],
            np.empty((len(shared), words), np.int64), levels, summaries, ticks,
        )  # fmt: skip
        return summaries, ticks


def _plain(column: pa.ChunkedArray) -> pa.Array:
    kind = plain_type(column.type)
    return whole(pa.chunked_array([as_type(chunk, kind) for chunk in column.chunks], kind))


def group_slots(table: pa.Table) -> tuple[pa.Array | None, np.ndarray]:
    """Return the distinct keys in the column `group`, if there is one, and each row's place among them."""
    if "group" not in table.column_names:
        return None, np.zeros(len(table), np.int64)
    keys = _plain(table["group"]).dictionary_encode()
    return keys.dictionary, to_numpy(keys.indices)


def by_group(baskets: Baskets, keys: pa.Array | None) -> tuple[Baskets, np.ndarray]:
    """Return the rows of these groups in the keys' order, and where each group's start. No keys mean all rows."""
    if keys is None:
        return baskets, np.array([0, len(baskets.ticks)])
    slots = positions_in(keys, baskets.group_keys)[baskets.groups]
    rows = np.flatnonzero(slots >= 0)
    edges = offsets_of(np.bincount(slots[rows], minlength=len(keys)))
    return baskets.select(rows[stable_order(slots[rows])]), edges


class Occurrences:
    """The summaries of blocks that do not overlap in time, joined. They must be added in time order."""

    def __init__(self, itemsets: SoughtItemsets) -> None:
        self.itemsets = itemsets
        self.count, self.first, self.last, self.gap, self.gap_start = np.zeros((5, len(itemsets.lengths)), np.int64)
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, summary: Summary) -> None:
        at, count, gap, first, last, gap_start, ticks = summary
        is_first, previous = self.count[at] == 0, self.last[at]
        self.first[at[is_first]] = first[is_first]
        for length, begins in ((np.where(is_first, 0, first - previous), previous), (gap, gap_start)):
            longer = np.flatnonzero(length > self.gap[at])
            self.gap[at[longer]], self.gap_start[at[longer]] = length[longer], begins[longer]
        self.count[at] += count
        self.last[at] = last
        if len(ticks):
            listed = at < self.itemsets.size
            self._seen.append((np.repeat(at[listed], count[listed]), ticks))

    @property
    def support(self) -> np.ndarray:
        return self.count[: self.itemsets.size]

    def group_bounds(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each group's transactions, first tick and last tick. An absent one spans `start` to `end`."""
        sizes, firsts, lasts = (array[self.itemsets.size :] for array in (self.count, self.first, self.last))
        return sizes, np.where(sizes, firsts, start), np.where(sizes, lasts, end)

    def longest_gaps(self, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each itemset's periodicity, and the tick before that gap. `limits` has a row for each."""
        size, origin, end = self.itemsets.size, limits["origin"], limits["end"]
        first, last = np.where(self.support, self.first[:size], end), np.where(self.support, self.last[:size], end)
        gaps, starts = np.array([first - origin, self.gap[:size], end - last]), [origin, self.gap_start[:size], last]
        return gaps.max(axis=0), np.choose(gaps.argmax(axis=0), starts)

    def all_gaps(self, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return offsets and the gaps between distinct ticks, head and tail included. Requires `with_ticks`."""
        everyone = np.arange(self.itemsets.size)
        owners, ticks = map(np.concatenate, zip((everyone, limits["origin"]), *self._seen, strict=True))
        order = np.argsort(np.append(owners, everyone), kind="stable")
        owners, gaps = np.append(owners, everyone)[order], np.diff(np.append(ticks, limits["end"])[order])
        is_tail = order[1:] >= len(ticks)
        kept = (owners[1:] == owners[:-1]) & ((gaps > 0) | is_tail)
        return offsets_of(np.bincount(owners[1:][kept], minlength=len(everyone))), gaps[kept]


def judge(
    model_name: str, offsets: np.ndarray, gaps: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each itemset whether its gaps pass the model, and its measure as a value and a scale."""
    results = np.empty((len(limits), 3), np.int64)
    judge_gaps(list(MODELS).index(model_name), offsets, gaps, limits, results)
    return results[:, 0] == PASS, results[:, 1], results[:, 2]
