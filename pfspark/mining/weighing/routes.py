"""Brings patterns and transactions together, so that no task grows with either.

A task holds one share of the transactions, and lots of patterns pass through it. A small group lies
in one share. The patterns of a large one visit every share, and their tallies are then added up.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import in_lots, offsets_of, rows_by_label, run_starts, take, to_numpy, whole
from pfspark.engines.base import Frame
from pfspark.events.baskets import Baskets, join
from pfspark.events.items import positions_in
from pfspark.events.keys import hashes, mixed, partitions_of
from pfspark.kernel.ahead import Code
from pfspark.kernel.signatures import WEIGHTS
from pfspark.mining.weighing.tallies import Index, Lot, Tally
from pfspark.threads import raise_if_cancelled

_BYTES_PER_ROW, _BYTES_PER_CELL, _BYTES_PER_VALUE = 100, 40, 32
# Of a lot's items, with a count for each size of transaction.
_BYTES_PER_ITEM = 512
_FEWEST_ITEMS = 256
# Each task is sent transactions, which fewer patterns would not repay.
_FEWEST_PER_TASK = 20_000
_EVERY_SHARE = -1


class _Plan(NamedTuple):
    weights: Sequence[str]
    names: list[str]  # the result's columns
    unsized: pa.Array
    keys: pa.Array | None
    items_per_lot: int
    shares: int = 1
    copies: int = 1  # of each share, so that all cores have work
    cells_per_parcel: float = math.inf
    code: Code | None = None


@dataclass(frozen=True)
class Scales:
    slices: Frame
    keys: pa.Array | None  # of the large groups; None when the input has no groups
    unsized: pa.Array  # the items that do not count towards a transaction's size
    rows: int
    cells: int
    task_memory: int

    def weigh(self, patterns: Frame, size: int, weights: Sequence[str], schema: pa.Schema) -> Frame:
        """Take [group,] items and support. Return the `schema`, whose columns are the patterns' or the weights'."""
        engine = self.slices.engine
        if not size:
            return engine.frame([], schema)
        plan = _Plan(
            weights, schema.names, self.unsized, self.keys, max(self.task_memory // _BYTES_PER_ITEM, _FEWEST_ITEMS)
        )
        if engine.shares_memory:
            index = Index(join(self.slices.collect()), self.unsized, weights)
            return patterns.map(_weigh_here, index, plan, schema=schema)
        needed = self.rows * _BYTES_PER_ROW + self.cells * (_BYTES_PER_CELL + _BYTES_PER_VALUE * ("value" in weights))
        # Hashing fills shares unevenly, and a lot needs room too, so leave half of each free.
        shares = math.ceil(2 * needed / self.task_memory)
        copies = max(1, min(engine.cores // shares, size // _FEWEST_PER_TASK))
        parcel = math.inf if shares == 1 else (self.rows + self.cells) / shares / 8
        plan = plan._replace(shares=shares, copies=copies, cells_per_parcel=parcel, code=Code((WEIGHTS,)))
        sent = self.slices.map(_send_rows, plan).union(patterns.map(_send_lots, plan))
        met = sent.exchange(shares * copies, in_order=True)
        if shares == 1:
            return met.map(_weigh_share, plan, schema=schema)
        return met.map(_weigh_share, plan).exchange(shares, in_order=True).map(_add_up, plan, schema=schema)


def _lots(batches: Iterable[pa.RecordBatch], items: int) -> Iterator[pa.Table]:
    for some in in_lots(filter(len, batches), lambda batch: len(batch["items"].flatten()), items // 2):
        table = pa.Table.from_batches(some)
        before = offsets_of(np.concatenate([to_numpy(batch["items"].value_lengths()) for batch in some]))
        cuts = run_starts(before[:-1] * math.ceil(before[-1] / items) // before[-1]).tolist()
        yield from (table[first:end] for first, end in zip(cuts, [*cuts[1:], len(table)], strict=True))


def _finished(lot: Lot, tally: Tally, plan: _Plan) -> Iterator[pa.RecordBatch]:
    raise_if_cancelled()
    columns = dict(zip(lot.patterns.column_names, lot.patterns.columns, strict=True)) | lot.columns(tally)
    yield from pa.table([columns[name] for name in plan.names], plan.names).to_batches()


def _weigh_here(batches: Iterator[pa.RecordBatch], index: Index, plan: _Plan) -> Iterator[pa.RecordBatch]:
    for lot in (Lot(table, plan.weights) for table in _lots(batches, plan.items_per_lot)):
        yield from _finished(lot, index.tally(lot), plan)


def _homes(keys: pa.Array, plan: _Plan) -> np.ndarray:
    return np.where(positions_in(plan.keys, keys) < 0, partitions_of([hashes(keys)], plan.shares), _EVERY_SHARE)


def _send_rows(slices: Iterator[Baskets], plan: _Plan) -> Iterator[tuple[int, int, Baskets]]:
    for baskets in slices:
        before = baskets.offsets[:-1] + np.arange(len(baskets.ticks))
        shares = (before // plan.cells_per_parcel).astype(np.int64) + hash(
            (int(baskets.ticks[0]), baskets.size)
        ) % 2**32
        shares %= plan.shares
        if baskets.group_keys is not None:
            homes = _homes(baskets.group_keys, plan)[baskets.groups]
            shares = np.where(homes == _EVERY_SHARE, shares, homes)
        for share, rows in rows_by_label(shares):
            own = baskets if len(rows) == len(shares) else baskets.select(rows).trimmed()
            yield from ((share * plan.copies + copy, 0, own) for copy in range(plan.copies))


def _send_lots(batches: Iterator[pa.RecordBatch], plan: _Plan) -> Iterator[tuple[int, int, Any]]:
    """Send each lot with a name that a retried task gives it too, and the share that is to pass it on."""
    for table in _lots(batches, plan.items_per_lot):
        homes, names = np.full(len(table), _EVERY_SHARE), hashes(table["items"])
        if plan.keys is not None:
            homes, names = _homes(whole(table["group"]), plan), names + hashes(table["group"])
        for home, rows in rows_by_label(homes):
            for copy, own in enumerate(np.array_split(rows, min(plan.copies, len(rows)))):
                lot, name = take(table, own), int(mixed(names[own]).sum())
                shares = range(plan.shares) if home == _EVERY_SHARE else [home]
                for share in shares:
                    yield share * plan.copies + copy, 1, (name, len(shares), share == shares[0], lot)


def _weigh_share(values: Iterator[Any], plan: _Plan) -> Iterator[Any]:
    """The transactions come first."""
    slices, first = [], None
    for value in values:
        if not isinstance(value, Baskets):
            first = value
            break
        slices.append(value)
    if first is None:
        return
    index = Index(join(slices), plan.unsized, plan.weights) if slices else None
    del slices
    for name, visits, passes_on, patterns in chain([first], values):
        lot = Lot(patterns, plan.weights)
        tally = index and index.tally(lot)
        if plan.shares > 1:
            yield name % plan.shares, name >> 33, (name, visits, patterns if passes_on else None, tally)
        elif tally:
            yield from _finished(lot, tally, plan)


def _add_up(parts: Iterator[Any], plan: _Plan) -> Iterator[pa.RecordBatch]:
    """The parts of a lot come together, so only one or two lots are open at a time."""
    waiting: dict[int, tuple[int, Any, Any]] = {}
    for name, visits, patterns, tally in parts:
        seen, held, total = waiting.pop(name, (0, None, None))
        held, total = held if patterns is None else patterns, total + tally if total and tally else total or tally
        if seen + 1 < visits:
            waiting[name] = seen + 1, held, total
        else:
            yield from _finished(Lot(held, plan.weights), total, plan)
