"""Finds each item's global support, and drops the items that cannot be in any pattern."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import frozen, lists, offsets_of, run_starts, stable_order, to_arrow, to_numpy, whole
from pfspark.events.baskets import Baskets, unseen
from pfspark.events.keys import first_rows, labels
from pfspark.kernel.rows import find_runs
from pfspark.mining.groups import rows_by_slot

# Gaps under this part of the window are left to the search, which bounds the runs that an item can have.
_MOST_RUNS = 256


def _breaks(limits: np.ndarray) -> np.ndarray:
    """Return for each group the longest gap that does not drop an item."""
    return np.maximum(limits["longest_gap"], (limits["end"] - limits["origin"]) // _MOST_RUNS)


def item_runs(slices: Iterator[Baskets], keys: pa.Array | None, limits: np.ndarray) -> Iterator[pa.RecordBatch]:
    """Yield (slot, item, support, firsts, lasts) for each slice, with the runs in which no gap rules the item out.

    `limits[slot]` belongs to the group `keys[slot]`.
    """
    breaks = _breaks(limits)
    for baskets in slices:
        for slot, rows in rows_by_slot(baskets, keys):
            if slot < 0:
                continue
            part = baskets if keys is None else baskets.select(rows)
            size = len(part.vocabulary)
            runs = np.empty((min(len(part.codes), size * (_MOST_RUNS + 1)), 4), np.int64)
            arrays = frozen(part.ticks), frozen(part.offsets), frozen(part.codes)
            codes, counts, firsts, lasts = runs[: find_runs(*arrays, int(breaks[slot]), unseen(size), runs)].T
            order = stable_order(codes)
            starts = run_starts(codes[order])
            if len(starts):
                columns = {
                    "slot": to_arrow(np.full(len(starts), slot)),
                    "item": part.vocabulary.take(to_arrow(codes[order[starts]])),
                    "support": to_arrow(np.add.reduceat(counts[order], starts)),
                    "firsts": lists(np.append(starts, len(order)), to_arrow(firsts[order])),
                    "lasts": lists(np.append(starts, len(order)), to_arrow(lasts[order])),
                }
                yield pa.record_batch(list(columns.values()), list(columns))


def surviving_items(runs: pa.Table, limits: np.ndarray) -> Iterator[pa.Table]:
    """Yield (slot, item, support) for the items that are frequent and whose runs cover the window.

    No slice is complete, so a gap in one may be filled by another. Runs can only be joined that
    way and never broken, so this needs no global sort. Requires all the runs of its items.
    """
    items = labels([runs["slot"], runs["item"]])
    heads = first_rows(items)
    supports = np.bincount(items, to_numpy(runs["support"])).astype(np.int64)
    slots = to_numpy(runs["slot"])[heads]
    survives = supports >= limits["min_support"][slots]
    frequent = np.flatnonzero(survives[items])
    firsts, lasts = (whole(runs[name]).take(to_arrow(frequent)) for name in ("firsts", "lasts"))
    owners = np.repeat(items[frequent], np.diff(to_numpy(firsts.offsets)) if len(frequent) else 0)
    # With starts and ends each in order, a gap opens wherever a start lies past the end before it.
    starts, ends = (to_numpy(ticks.flatten()) for ticks in (firsts, lasts))
    starts, ends = starts[stable_order(owners, starts)], ends[stable_order(owners, ends)]
    owners = np.sort(owners)
    bounds = offsets_of(np.bincount(owners, minlength=len(heads)))
    own, before, breaks = slots[survives], np.roll(ends, 1), _breaks(limits)
    before[bounds[:-1][survives]] = limits["origin"][own]
    tails = limits["end"][own] - ends[bounds[1:][survives] - 1]
    survives[survives] = tails <= breaks[own]
    survives[owners[starts - before > breaks[slots[owners]]]] = False
    found = runs.select(["slot", "item"]).take(to_arrow(heads[survives]))
    yield found.append_column("support", to_arrow(supports[survives]))


def lettered_items(slices: Iterator[Baskets]) -> Iterator[pa.RecordBatch]:
    """Yield (item, lower) for the distinct items of each slice."""
    for baskets in slices:
        yield pa.record_batch([baskets.vocabulary, pc.utf8_lower(baskets.vocabulary)], ["item", "lower"])


def case_variants(items: pa.Table, most: int) -> Iterator[list[str]]:
    """Yield the first sets of items that differ only by letter case."""
    items = items.take(to_arrow(first_rows(labels([items["item"]]))))
    alike = labels([items["lower"]])
    sets = defaultdict(list)
    for row in items.take(to_arrow(np.flatnonzero(np.bincount(alike)[alike] > 1))).to_pylist():
        sets[row["lower"]].append(row["item"])
    yield from sorted(map(sorted, sets.values()))[:most]
