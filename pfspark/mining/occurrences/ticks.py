"""Brings the distinct ticks of each itemset to one task. They are bounded by the window, and not by the rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import offsets_of, rows_by_label, run_starts, stable_order
from pfspark.engines.base import Frame, Step
from pfspark.errors import LimitError
from pfspark.events.baskets import Baskets
from pfspark.events.packed import Packed, pack
from pfspark.kernel.records import NO_LIMIT
from pfspark.mining.occurrences.summaries import SoughtItemsets, group_slots

_TICKS_AT_ONCE = 2**20
# A tick counts for less than a transaction does in a shard, so whatever a shard could hold is taken here.
_BYTES_PER_TICK, _LEAST_BYTES = 32, 2**19


class Traces(NamedTuple):
    """Itemset `i` occurs at `ticks[offsets[i]:offsets[i + 1]]`, which are distinct and ascending."""

    offsets: np.ndarray
    ticks: np.ndarray
    counts: np.ndarray  # the itemset's transactions in each of them
    transactions: np.ndarray  # of each itemset's group
    firsts: np.ndarray  # that group's first tick
    lasts: np.ndarray
    skipped: np.ndarray | None = None  # as in a `Series`


class Needs(NamedTuple):
    """Which of an itemset's ticks a step needs, and the memory that they may take.

    A tick is skipped if both its neighbours are within `period`, and in one bin of `width` ticks from `start`.
    That requires slices that do not overlap in time, but for their ends.
    """

    memory: float = math.inf
    period: int = 0
    start: int = 0
    width: int = NO_LIMIT
    latest: int = NO_LIMIT  # only so many

    def most(self, ticks: int) -> int:
        """Return about the most that an itemset has in a window of so many ticks."""
        thinned = 2 * (ticks // self.period + ticks // self.width + 1) if self.period else ticks
        return min(ticks, thinned, self.latest)


class _Seen(NamedTuple):
    ticks: np.ndarray
    owners: np.ndarray
    counts: np.ndarray
    skipped: np.ndarray

    def at(self, places: np.ndarray) -> _Seen:
        return _Seen(*(values[places] for values in self))

    def summed(self, starts: np.ndarray, places: np.ndarray) -> _Seen:
        """Let the tick at each of `places` stand for all from its start to the next."""
        sums = (np.add.reduceat(values, starts) for values in self[2:])
        return _Seen(self.ticks[places], self.owners[places], *sums)


def gather(
    slices: Frame, itemsets: pa.Table, most: np.ndarray, needs: Needs, step: Step, *args: Any,
    schema: pa.Schema | None = None,
) -> Frame:  # fmt: skip
    """Run `step(some_itemsets, their_traces, *args)`. Each itemset has at `most` about so many ticks."""
    cuts = np.append(run_starts(offsets_of(most)[:-1] // _TICKS_AT_ONCE), len(itemsets))
    sent = slices.map(_sightings, itemsets, cuts, needs).exchange(len(cuts) - 1)
    return sent.map(_joined, itemsets, cuts, needs, step, args, schema=schema)


def _sightings(slices: Iterator[Baskets], itemsets: pa.Table, cuts: np.ndarray, needs: Needs) -> Iterator[Any]:
    """Send each lot its ticks, and last each group's transactions, first tick and last tick."""
    sought, bounds = SoughtItemsets(itemsets), None
    for baskets in slices:
        if summary := sought.summarise(baskets):
            is_group = summary.places >= sought.size
            own = np.repeat([[0], [2**63 - 1], [-(2**63)]], sought.group_count, axis=1)
            own[:, summary.places[is_group] - sought.size] = [
                values[is_group] for values in (summary.supports, summary.firsts, summary.lasts)
            ]
            bounds = _widened(bounds, own)
            for owners, ticks in sought.occurrences(baskets, summary, _TICKS_AT_ONCE):
                seen = _thinned(_distinct(_Seen(ticks, owners, np.ones_like(ticks), np.zeros_like(ticks))), needs)
                for lot, places in rows_by_label(np.searchsorted(cuts, seen.owners, "right") - 1):
                    yield lot, (lot, pack(*seen.at(places)))
    if bounds is not None:
        yield from ((lot, (lot, bounds)) for lot in range(len(cuts) - 1))


def _joined(
    parcels: Iterator[Any], itemsets: pa.Table, cuts: np.ndarray, needs: Needs, step: Step, args: tuple
) -> Iterable[Any]:
    held, waiting, bounds = [_Seen(*np.empty((4, 0), np.int64))], 0, None
    for lot, parcel in parcels:
        first, end = cuts[lot : lot + 2].tolist()
        if not isinstance(parcel, bytes):
            bounds = _widened(bounds, parcel)
            continue
        packed = Packed(parcel)
        held.append(_Seen(packed.ticks(), packed.array(1) - first, packed.array(2), packed.array(3)))
        # Every slice may hold the same ticks.
        if (waiting := waiting + packed.sizes[0]) > max(_TICKS_AT_ONCE, len(held[0].ticks) // 2):
            held, waiting = [_merged(held, needs)], 0
    assert bounds is not None
    seen, groups = _merged(held, needs), group_slots(itemsets)[1][first:end]
    offsets = offsets_of(np.bincount(seen.owners, minlength=end - first))
    transactions, firsts, lasts = bounds[:, groups]
    return step(
        itemsets[first:end], Traces(offsets, seen.ticks, seen.counts, transactions, firsts, lasts, seen.skipped), *args
    )


def _widened(bounds: np.ndarray | None, more: np.ndarray) -> np.ndarray:
    if bounds is None:
        return more
    return np.array([bounds[0] + more[0], np.minimum(bounds[1], more[1]), np.maximum(bounds[2], more[2])])


def _merged(held: list[_Seen], needs: Needs) -> _Seen:
    """Empties `held`."""
    seen = _Seen(*map(np.concatenate, zip(*held, strict=True)))
    held.clear()
    seen = seen.at(stable_order(seen.owners, seen.ticks))
    seen = _distinct(seen)
    sizes = np.bincount(seen.owners)
    if sizes.max(initial=0) > needs.latest:
        return seen.at(np.flatnonzero(np.cumsum(sizes)[seen.owners] - np.arange(len(seen.owners)) <= needs.latest))
    if sizes.max(initial=0) > (room := max(needs.memory, _LEAST_BYTES) / _BYTES_PER_TICK):
        what = "late gaps" if needs.period else "ticks"
        remedy = "a longer --max-period" if needs.period else "a coarser --time-unit if the times are dates"
        raise LimitError(
            f"One task must hold all the {what} of an itemset, and one has more than the "
            f"{int(room) // (2 if needs.period else 1):,} that fit in --task-memory ({needs.memory / 2**20:,.4g} MB). "
            f"Give a shorter --window, or {remedy}. Or raise --task-memory to at least "
            f"{math.ceil(sizes.max() * _BYTES_PER_TICK / 2**20):,}MB, along with spark.executor.memoryOverhead."
        )
    return seen


def _distinct(seen: _Seen) -> _Seen:
    """Add up the neighbours with one owner and one tick."""
    is_new = np.ones(len(seen.ticks), bool)
    is_new[1:] = (seen.owners[1:] != seen.owners[:-1]) | (seen.ticks[1:] != seen.ticks[:-1])
    starts = np.flatnonzero(is_new)
    return seen.summed(starts, starts)


def _thinned(seen: _Seen, needs: Needs) -> _Seen:
    if not needs.period:
        return seen
    is_near = (np.diff(seen.ticks) <= needs.period) & (np.diff(seen.owners) == 0)
    if needs.width < NO_LIMIT:
        is_near &= np.diff((seen.ticks - needs.start) // needs.width) == 0
    is_kept = np.ones(len(seen.ticks), bool)
    is_kept[1:-1] = ~(is_near[1:] & is_near[:-1])
    places = np.flatnonzero(is_kept)
    return seen._replace(skipped=(~is_kept).astype(np.int64)).summed(np.append(0, places[:-1] + 1), places)
