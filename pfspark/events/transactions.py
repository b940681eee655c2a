"""Gathers events into transactions: by row, tick, basket or session."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pfspark.arrays import rows_by_label, stable_order, take, to_arrow
from pfspark.engines.base import Frame, Note, partitions_for
from pfspark.events.baskets import Baskets
from pfspark.events.block import Events, join
from pfspark.events.grouping import BASKET, ROW, SESSION, TICK, Grouping, is_further
from pfspark.events.keys import hashes, labels, partitions_of
from pfspark.events.sessions import LongestSessions, chain, note_sessions
from pfspark.read.bad_rows import BadRows, shown

_BYTES_PER_CELL = 48


def to_transactions(events: Frame, grouping: Grouping, cells: int) -> Frame:
    """Return `Baskets` in time order, with no item twice in a row. `cells` is about the events' size."""
    if grouping.by == ROW:
        return events.map(rows_as_transactions)
    partitions = partitions_for(events.engine, cells * _BYTES_PER_CELL, grouping.task_memory)
    together = events.map(address, grouping, partitions).exchange(partitions)
    if grouping.by != SESSION:
        return together.map(gather, grouping)
    if partitions == 1:
        return together.map(chain, grouping, False).map(note_sessions)
    pieces = together.map(chain, grouping, True).keep()
    edges = pieces.map(_only, Events).map(address, grouping, partitions).exchange(partitions)
    return pieces.map(_only, (Baskets, LongestSessions)).union(edges.map(chain, grouping, False)).map(note_sessions)


def rows_as_transactions(blocks: Iterator[Events]) -> Iterator[Baskets]:
    return (events.baskets.by_time() for events in blocks)


def address(blocks: Iterator[Events], grouping: Grouping, partitions: int) -> Iterator[tuple[int, Events]]:
    """Send each event to the partition that gets all others of its transaction."""
    for events in blocks:
        if grouping.by == TICK:
            # One tick may hold more rows than a task does.
            events = Events(events.baskets.merged(*_runs(events, grouping)))
        if partitions == 1:
            yield 0, events
            continue
        rows = events.baskets
        keys = [] if rows.group_keys is None else [hashes(rows.group_keys)[rows.groups]]
        if events.lasts is None:
            stretches = grouping.places(events) // grouping.stretch if grouping.by == SESSION else rows.ticks
            keys.append(hashes(to_arrow(stretches) if events.ids is None else events.ids))
        dealt = partitions_of(keys, partitions) if keys else np.zeros(len(rows.ticks), np.int64)
        for partition, chosen in rows_by_label(dealt):
            yield partition, events.select(chosen).trimmed()


def gather(blocks: Iterator[Events], grouping: Grouping) -> Iterator[Baskets | Note]:
    """Join the events of each tick or basket. Requires all of them."""
    if not (parts := list(blocks)):
        return
    events = join(parts)
    del parts
    order, starts = _runs(events, grouping)
    if events.ids is not None and grouping.limit is not None:
        places = grouping.places(events)[order]
        first, last = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts)
        if grouping.zone:
            first, last = grouping.zone.wall_clock(first), grouping.zone.wall_clock(last)
        if len(too_long := np.flatnonzero((last > first) & is_further(first, last, grouping.limit))):
            example = pc.min(take(events.ids, order[starts[too_long]])).as_py()
            remedy = (
                f"Their rows lie more than {grouping.as_given} apart. If ids are reused, add the date or the till to "
                "--basket-col, as in receipt,date. Otherwise raise --max-basket-span."
            )
            yield Note(BadRows("over-long baskets", shown(example), remedy, len(too_long), can_skip=False))
    yield events.baskets.merged(order, starts).by_time()


def _only(blocks: Iterator[Any], kinds: Any) -> Iterator[Any]:
    return (block for block in blocks if isinstance(block, kinds))


def _runs(events: Events, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
    """Return an order of the rows that brings each transaction's together, and where each starts in it."""
    keys = [] if events.baskets.groups is None else [events.baskets.groups]
    # In a log nearly every tick is distinct, and sorting so many is far quicker than hashing them.
    keys = [labels([events.ids, *map(to_arrow, keys)])] if grouping.by == BASKET else [events.baskets.ticks, *keys]
    order = stable_order(*keys)
    is_start = np.arange(len(order)) == 0
    for key in (key[order] for key in keys):
        is_start[1:] |= key[1:] != key[:-1]
    return order, np.flatnonzero(is_start)
