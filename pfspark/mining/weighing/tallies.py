"""What some transactions add to the weights of some patterns. Tallies are whole numbers, so they add up exactly."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import frozen, offsets_of, stable_order, take, to_arrow, to_numpy, whole
from pfspark.events.baskets import Baskets
from pfspark.events.items import VALUE_PARTS, positions_in
from pfspark.events.keys import first_rows, labels
from pfspark.kernel.measures.series import index_rows
from pfspark.kernel.measures.weights import PROBE, Bench, Parts, find_rarest, list_parts, weigh_sets
from pfspark.kernel.records import LIMITS, Rows
from pfspark.measures import strength
from pfspark.mining.ordering import itemsets_of

_COLUMN_WORDS, _WORDS_PER_COLUMN = 2**15, 256


class Tally(NamedTuple):
    sizes: np.ndarray  # the size classes that `counts` has a column for
    counts: np.ndarray  # the transactions that hold each part of a `Lot`, and then those of each of its groups
    values: np.ndarray  # of each pattern

    def __add__(self, other: Any) -> Tally:
        sizes = np.union1d(self.sizes, other.sizes)
        counts = np.zeros((len(self.counts), len(sizes)))
        for one in (self, other):
            counts[:, np.searchsorted(sizes, one.sizes)] += one.counts
        return Tally(sizes, counts, self.values + other.values)


class Lot:
    """Some patterns, and their distinct parts: the single items of each group, and then larger subsets.

    A cell is one item of one pattern.
    """

    def __init__(self, patterns: pa.Table, weights: Collection[str]) -> None:
        self.patterns, self.weights = patterns, weights
        self.offsets, self.codes, self.names = itemsets_of(patterns)["items"]
        self.keys, slots = None, np.zeros(len(patterns), np.int32)
        if "group" in patterns.column_names:
            slots = labels([patterns["group"]])
            self.keys = take(whole(patterns["group"]), first_rows(slots))
        bits = np.random.default_rng(0).integers(0, 2**64, len(self.names) + int(slots.max()) + 1, np.uint64)
        cells = len(self.codes)
        table, keys = np.zeros(1 << (2 * cells).bit_length(), np.int32), np.empty(2 * cells, np.uint64)
        parts = Parts(table, keys, np.empty(2 * cells, PROBE), *np.empty((2, cells), np.int32))
        singles, count = list_parts(self.offsets, self.codes, frozen(slots), bits, "strength" in weights, parts)
        self.parts, self.alone, self.without = parts.probes[:count], parts.alone, parts.without
        self.singles = self.parts["first"][:singles]  # a cell that holds each
        self.slots = slots[np.searchsorted(self.offsets, self.singles, "right") - 1]  # and its group

    def columns(self, tally: Tally) -> dict[str, pa.Array]:
        """Requires the tally of all transactions."""
        supports, counts, found = to_numpy(self.patterns["support"]), tally.counts, dict[str, pa.Array]()
        of_singles = counts[: len(self.singles)]
        if "strength" in self.weights:
            shares = of_singles / np.maximum(counts[len(self.parts) + self.slots], 1)
            found |= strength.compute(self.offsets, supports, self.alone, self.without, counts, shares)
        if "value" in self.weights:
            found["value"] = to_arrow(tally.values / VALUE_PARTS)
        if "all_confidence" in self.weights:
            commonest = np.maximum.reduceat(of_singles.sum(axis=1)[self.alone], self.offsets[:-1])
            found["all_confidence"] = to_arrow(supports / commonest)
        return found


class Index:
    """Transactions by group and then by size, with a list of rows for each item of each group.

    Items are ranked from the commonest. `unsized` are those that do not count towards a transaction's size.
    """

    def __init__(self, baskets: Baskets, unsized: pa.Array, weights: Collection[str]) -> None:
        self._vocabulary, self._keys, items = baskets.vocabulary, baskets.group_keys, len(baskets.vocabulary)
        is_sized = positions_in(unsized, baskets.vocabulary) < 0
        ends = baskets.offsets if is_sized.all() else offsets_of(is_sized[baskets.codes])[baskets.offsets]
        classes = strength.size_classes(np.diff(ends) * ("strength" in weights))
        is_present = np.bincount(classes) > 0
        self._sizes, sizes = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[classes]
        groups = np.zeros(len(sizes), np.int64) if baskets.groups is None else baskets.groups.astype(np.int64)
        order = stable_order(places := groups * len(self._sizes) + sizes)
        self._places, mapping = places[order], np.argsort(stable_order(-baskets.supports()))
        # An item that these rows lack has the last rank.
        self._ranks = np.append(mapping, items).astype(np.int32)
        self._rows = Rows(sizes[order], *baskets.recode(order, mapping, np.int32, ordered=True))
        if "value" in weights:
            self._rows = self._rows._replace(values=baskets.recoded_values(order, mapping, *self._rows[1:3]))
        edges, cells = offsets_of(np.bincount(groups)), len(self._rows.ranks)
        limits = np.zeros(len(edges) - 1, LIMITS)
        limits["first_row"], limits["end_row"] = edges[:-1], edges[1:]
        lists, self._members = np.empty((min(cells, items * len(limits)), 2), np.int64), np.empty(cells, np.uint32)
        cursors, touched = np.zeros((2, items + 1), np.int64)
        lists = lists[: index_rows(self._rows, limits, items + 1, cursors, touched, lists, self._members)]
        self._lists, self._bounds = lists[:, 0].copy(), np.append(0, lists[:, 1])

    def tally(self, lot: Lot) -> Tally:
        ranks, width = self._ranks[positions_in(self._vocabulary, lot.names)][lot.codes], len(self._sizes)
        groups = np.zeros(1, np.int64) if lot.keys is None else positions_in(self._keys, lot.keys).astype(np.int64)
        keys = groups[lot.slots] * len(self._ranks) + ranks[lot.singles]
        lists = np.array([self._bounds[np.searchsorted(self._lists, keys, side)] for side in ("left", "right")])
        counts, values = np.zeros((len(lot.parts) + len(groups), width)), np.zeros((len(lot.patterns), 1))
        counts[len(lot.parts) :] = np.diff(
            np.searchsorted(self._places, groups[:, None] * width + np.arange(width + 1))
        )
        if set(lot.weights) - {"value"}:
            self._weigh(lot.parts, lot, ranks, lists, False, counts)
        if "value" in lot.weights:
            probes = np.empty(len(values), PROBE)
            probes["first"], probes["end"] = lot.offsets[:-1], lot.offsets[1:]
            probes["skipped"], probes["place"] = -1, np.arange(len(values))
            self._weigh(probes, lot, ranks, lists, True, values)
        return Tally(self._sizes, counts, values[:, 0])

    def _weigh(
        self, probes: np.ndarray, lot: Lot, ranks: np.ndarray, lists: np.ndarray, with_values: bool, totals: np.ndarray
    ) -> None:
        """`lists` has where the rows of each single item start, and where they end."""
        find_rarest(probes, ranks)
        probes["low"], probes["high"] = lows, highs = lists.take(lot.alone[probes["rarest"]], axis=1)
        order = stable_order(lows)
        probes, words = probes.take(order[(highs > lows)[order]]), max(_COLUMN_WORDS, len(lot.names) + 1)
        bench = Bench(
            slots=np.zeros(len(self._ranks), np.int64),
            columns=np.empty(words, np.int64),
            found=np.zeros(_WORDS_PER_COLUMN + 1, np.int64),
            stretches=np.empty((len(self._sizes), 2), np.int64),
            values=np.empty(64 * words * with_values),
        )
        weigh_sets(self._rows, self._members, probes, ranks, with_values, bench, totals)
