"""Which rows go on the page. The groups take turns, so that a large one cannot crowd out the others."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import in_lots, offsets_of, rows_by_label, stable_order, strings, take, to_arrow
from pfspark.engines.base import Frame
from pfspark.events.items import positions_in
from pfspark.events.keys import hashes, labels
from pfspark.mining.dataset import Merged
from pfspark.mining.ordering import Order, best_rows, leading

_ROWS_PER_SELECTION = 2**20
_GROUPS_NAMED = 20


class Chosen(NamedTuple):
    """`rows` are in the order of their turns, so any first part of them is fair as well."""

    frame: Frame
    rows: pa.Table
    order: list[int]  # the numbers of the rows, best first
    is_whole: bool

    def including(self, others: Iterable[pa.Table], first: Order) -> "Chosen":
        """Make room for these rows of the frame, at the cost of the last turns."""
        rows = pa.concat_tables([*(table.cast(self.rows.schema) for table in others), self.rows])
        keys = labels([rows[name] for name in ("group", "items") if name in rows.column_names])
        rows = take(rows, np.sort(np.unique(keys, return_index=True)[1])[: len(self.rows)])
        return self._replace(rows=rows, order=best_rows(rows, first=first).tolist())

    def totals(self, keys: list[str]) -> tuple[int, list[int]]:
        """Return how many rows the frame has in all, and in each of these groups."""
        if not self.is_whole and "group" not in self.rows.column_names:
            return self.frame.count(), []
        known = strings(keys)
        parts = (
            _count(iter(self.rows.to_batches()), known) if self.is_whole else self.frame.map(_count, known).collect()
        )
        counts = sum(parts, np.zeros(len(keys) + 1, np.int64))
        return int(counts.sum()), counts[1:].tolist()


def choose(frame: Frame, limit: int, first: Order = ()) -> Chosen:
    """Take each group's best row, then each one's second, and so on. A group's key is in the column `group`."""
    assert frame.schema is not None
    if "group" in frame.schema.names:
        rows = frame.map(_leaders, limit, first, schema=frame.schema).table()
        rows = take(rows, _by_turns(rows, first)[:limit])
    else:
        rows = leading(frame, limit, first)
    return Chosen(frame, rows, best_rows(rows, first=first).tolist(), len(rows) < limit)


def _by_turns(rows: pa.Table, first: Order) -> np.ndarray:
    order = best_rows(rows, first=first)
    if not len(order):
        return order
    groups = labels([rows["group"]])[order]
    by_group, turns = stable_order(groups), np.empty(len(order), np.int64)
    turns[by_group] = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[by_group]]
    return order[stable_order(turns)]


def _leaders(batches: Iterator[pa.RecordBatch], limit: int, first: Order) -> Iterator[pa.RecordBatch]:
    """A row whose turn comes too late among some of the rows has no earlier one among all."""
    for lot in in_lots(batches, len, _ROWS_PER_SELECTION):
        chosen = _by_turns(pa.Table.from_batches(lot), first)[:limit]
        starts = offsets_of(np.array([len(batch) for batch in lot]))
        for at, rows in rows_by_label(np.searchsorted(starts, chosen, "right") - 1):
            yield take(lot[at], chosen[rows] - starts[at])


def _count(batches: Iterator[pa.RecordBatch], keys: pa.Array) -> Iterator[np.ndarray]:
    """Yield the rows of all other groups, and then those of each key."""
    counts = np.zeros(len(keys) + 1, np.int64)
    for batch in batches:
        if "group" in batch.schema.names:
            counts += np.bincount(positions_in(keys, batch["group"]) + 1, minlength=len(counts))
        else:
            counts[0] += len(batch)
    yield counts


def groups_of(merged: Merged, rows: pa.Table) -> list[list[str]]:
    """Under --min-groups, return for each row the first keys of the groups in which it passes."""
    parts = merged.in_groups.patterns.map(_first_groups, hashes(rows["items"])).collect()
    return [sorted(key for part in parts for key in part[row])[:_GROUPS_NAMED] for row in range(len(rows))]


def _first_groups(batches: Iterator[pa.RecordBatch], wanted: np.ndarray) -> Iterator[list[list[str]]]:
    found: list[list[str]] = [[] for _ in wanted]
    for batch in filter(len, batches):
        for row, own in rows_by_label(positions_in(to_arrow(wanted), to_arrow(hashes(batch["items"])))):
            if row >= 0:
                found[row] = sorted(found[row] + take(batch["group"], own).to_pylist())[:_GROUPS_NAMED]
    yield found
