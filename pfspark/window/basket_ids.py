"""Finds the stored rows of the baskets that a batch continues.

Each segment but the newest lists the hashes of its ids, so that only the segments with such a basket are read.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pfspark.arrays import binaries, in_lots, rows_by_label, run_starts, take, to_arrow, to_numpy
from pfspark.engines.base import Note
from pfspark.events.baskets import Baskets
from pfspark.events.block import Events
from pfspark.events.grouping import Grouping
from pfspark.events.keys import hashes
from pfspark.events.transactions import to_transactions
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read.bad_rows import BadRows, raise_for_bad_rows
from pfspark.window.intake import Arrival
from pfspark.window.state.manifest import Segment
from pfspark.window.state.segments import Segments, events_within, key_runs
from pfspark.window.ticks import slots_of

_MOST_IDS_SENT = 2_000_000
_ROWS_PER_LIST = 1_000_000
# `first` is the segment's, and `hashes` are ascending uint64.
_LISTED = pa.schema([("first", pa.int64()), ("hashes", pa.binary())])


def with_ids(segments: Segments) -> list[Segment]:
    """List the ids of those that lack it. The newest segment is soon rewritten, and is not worth it."""
    if not (unlisted := [segment for segment in segments.stored[:-1] if segment.ids is None]):
        return list(segments.stored)
    rows = segments.read(unlisted, without=("group", "instant", "item", "items", "batch"))
    schema = _LISTED.append(pa.field("part", pa.int64()))
    lists = rows.map(_list_ids, [segment.first for segment in unlisted], schema=schema)
    folders = segments.files.write_parts(lists, "data", "ids")
    listed = {segment.first: replace(segment, ids=folders.get(part)) for part, segment in enumerate(unlisted)}
    return [listed.get(segment.first, segment) for segment in segments.stored]


def _list_ids(batches: Iterator[pa.RecordBatch], firsts: list[int]) -> Iterator[pa.RecordBatch]:
    heads = (take(batch, key_runs(batch)) for batch in filter(len, batches))
    for lot in in_lots(heads, len, _ROWS_PER_LIST):
        table = pa.Table.from_batches(lot)
        found = hashes(table["basket"])
        for part, rows in rows_by_label(slots_of(to_numpy(table["ts"]), firsts[1:])):
            first, number = (to_arrow(np.array([value])) for value in (firsts[part], part))
            yield pa.record_batch(
                [first, binaries([_distinct(found[rows]).tobytes()]), number], [*_LISTED.names, "part"]
            )


def _distinct(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def basket_span(arrival: Arrival, segments: Segments, start: int, settings: Settings, journal: Journal) -> int:
    """Return the most ticks between two rows of a basket that has a new row. Refuse over-long ones."""
    wanted, near, size = None, segments.stored, sum(segment.rows for segment in segments.stored)
    if arrival.rows <= min(_MOST_IDS_SENT, size // 2):
        wanted, size = _distinct(np.concatenate(arrival.events.map(_id_hashes).collect())), 2 * arrival.rows
        lists = [segment.ids for segment in near if segment.ids]
        hits = set(
            segments.files.read(lists, _LISTED, segments.layout).map(_holding, wanted).collect() if lists else ()
        )
        near = [segment for segment in near if segment.ids is None or segment.first in hits]
    events = segments.read(near, without=("item", "items", "batch")).map(_ticks_as_items, start, wanted)
    spans = to_transactions(events, Grouping.of(settings, arrival.layout.shape), size).map(_longest_span).keep()
    raise_for_bad_rows(spans.noted(BadRows), settings, journal)
    return max(spans.noted(int), default=0)


def _id_hashes(blocks: Iterator[Events]) -> Iterator[np.ndarray]:
    return (_distinct(hashes(events.ids)) for events in blocks)


def _is_among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return ascending[np.searchsorted(ascending[:-1], values)] == values


def _holding(batches: Iterator[pa.RecordBatch], wanted: np.ndarray) -> Iterator[int]:
    for batch in batches:
        for first, listed in zip(batch["first"].to_pylist(), batch["hashes"].to_pylist(), strict=True):
            if _is_among(*sorted([wanted, np.frombuffer(listed, np.uint64)], key=len)).any():
                yield first


def _ticks_as_items(batches: Iterator[pa.RecordBatch], start: int, wanted: np.ndarray | None) -> Iterator[Events]:
    """With its tick as each row's item, a basket's items are its ticks."""

    def narrowed(batch: pa.RecordBatch) -> pa.RecordBatch:
        batch = take(batch, key_runs(batch))
        if wanted is not None:
            batch = take(batch, _is_among(hashes(batch["basket"]), wanted))
        return pa.RecordBatch.from_arrays([*batch.columns, batch["ts"]], [*batch.schema.names, "item"])

    return events_within(map(narrowed, filter(len, batches)), start, 2**63 - 1)


def _longest_span(blocks: Iterator[Baskets]) -> Iterator[Note]:
    for baskets in blocks:
        spans = to_numpy(baskets.vocabulary)[baskets.codes] - np.repeat(baskets.ticks, np.diff(baskets.offsets))
        yield Note(int(spans.view(np.uint64).max()))
