"""Keeps the events in segments of disjoint time: adds a batch, drops what expired, and compacts."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import in_lots, is_sorted, one_batch, rows_by_label, run_starts, take, to_arrow, to_mask, to_numpy
from pfspark.engines.base import Frame
from pfspark.events.block import Events
from pfspark.window.intake import Arrival
from pfspark.window.state.files import Files
from pfspark.window.state.layout import Layout
from pfspark.window.state.manifest import Segment
from pfspark.window.ticks import Stretch, even_cuts, sample_of, slots_of

# A slide works on a segment or two at each end, and lists them all, so a window has a few dozen.
_SEGMENTS = 32
FEWEST_ROWS = 125_000
_MOST_ROWS = 4_000_000
_ROWS_PER_BLOCK = 200_000

# The first and last tick of the rows to take out, by the number of their batch.
Removals = Mapping[int, tuple[int, int]]


@dataclass(frozen=True)
class Segments:
    files: Files
    layout: Layout
    stored: Sequence[Segment]

    def read(self, segments: Sequence[Segment], without: Collection[str] = ()) -> Frame:
        schema = pa.schema(field for field in self.layout.events_schema if field.name not in without)
        return self.files.read((segment.folder for segment in segments), schema, self.layout)

    def since(self, start: int) -> list[Segment]:
        return [segment for segment in self.stored if segment.last >= start]

    def with_batch(self, arrival: Arrival, taken: int, removals: Removals, start: int) -> list[Segment]:
        """Return the segments with the `taken` rows of `arrival`, which are those from `start` on."""
        target = min(max((sum(s.rows for s in self.since(start)) + taken) // _SEGMENTS, FEWEST_ROWS), _MOST_ROWS)
        slots = arrival.slots if taken else frozenset()
        # Filling the newest segment keeps an old window in as few segments as a freshly loaded one.
        if self.stored and len(self.stored) in slots and self.stored[-1].rows <= max(target - taken, target // 2):
            slots |= {len(self.stored) - 1}
        corrected = [segment for span in removals.values() for segment in overlapping(self.stored, *span)]
        hit = [s for slot, s in enumerate(self.stored) if (slot in slots or s in corrected) and s.last >= start]
        kept = [segment for segment in self.since(start) if segment not in hit]
        schema, spans, frames = self.layout.events_schema, [Stretch(s.first, s.last, s.rows) for s in hit], []
        # Cuts and spans need only the ticks, which are far quicker to come by than whole rows.
        timed = []
        if hit:
            old = self.read(hit)
            frames.append(
                old.map(_remaining, start, removals, schema=schema) if removals or hit[0].first < start else old
            )
            timed.append(
                self.read(hit, without=set(schema.names) - {"ts", "batch"}).map(_stored_ticks, start, removals)
            )
        if taken:
            timed.append(arrival.events.map(_new_ticks, start))
            spans.append(Stretch(arrival.stretches[0].first, arrival.stretches[-1].last, taken))
            frames.append(arrival.events.map(_as_stored, start, schema, self.files.store.number, schema=schema))
        if not frames:
            return kept
        (rows, ticks), span = (one[0].union(*one[1:]) if one[1:] else one[0] for one in (frames, timed)), _around(spans)

        # No new segment may reach across one that stays, or across a long stretch of several old ones.
        cuts = {segment.first for segment in kept}
        if span.rows >= 2 * target:
            cuts.update(even_cuts(ticks.map(_samples).collect(), target))
        inside = sorted(cut for cut in cuts if span.first < cut <= span.last)
        if inside or removals or span.first < start:
            added = self._write_parts(rows, ticks, inside)
        else:
            added = [Segment(*span, self.files.write(rows.coalesce(1 + span.rows // _MOST_ROWS), "data", "events"))]
        return sorted([*kept, *added], key=lambda segment: segment.first)

    def _write_parts(self, rows: Frame, ticks: Frame, cuts: list[int]) -> list[Segment]:
        spans: dict[int, list[Stretch]] = {}
        for part, span in ticks.map(_spans, cuts).collect():
            spans.setdefault(part, []).append(span)
        parted = rows.map(_with_parts, cuts, schema=self.layout.events_schema.append(pa.field("part", pa.int64())))
        folders = self.files.write_parts(parted, "data", "events", gather=True) if spans else {}
        return [Segment(*_around(some), folders[part]) for part, some in spans.items()]


def overlapping(segments: Sequence[Segment], first: int, last: int) -> list[Segment]:
    return [segment for segment in segments if segment.last >= first and segment.first <= last]


def events_within(batches: Iterator[pa.RecordBatch], first: int, last: int, gather: bool = False) -> Iterator[Events]:
    """Turn stored rows into blocks of `Events`. With `gather`, neighbours that share their keys become one."""
    for lot in in_lots(filter(len, (within(batch, first, last) for batch in batches)), len, _ROWS_PER_BLOCK):
        batch = one_batch(pa.Table.from_batches(lot))
        events = Events.of(batch)
        if gather:
            starts, rows = key_runs(batch), events.baskets
            rows = rows._replace(
                ticks=rows.ticks[starts],
                offsets=np.append(rows.offsets[starts], rows.offsets[-1]),
                groups=None if rows.groups is None else rows.groups[starts],
            )
            ids = None if events.ids is None else take(events.ids, starts)
            events = Events(rows, ids, None if events.instants is None else events.instants[starts])
        yield events


def key_runs(batch: pa.RecordBatch) -> np.ndarray:
    """Return where each run of stored rows with the same time, basket and group starts. Requires a row."""
    differs = np.zeros(len(batch) - 1, bool)
    for name in {"group", "basket", "ts", "instant"}.intersection(batch.schema.names):
        differs |= to_mask(pc.not_equal(batch[name][1:], batch[name][:-1]))
    return np.append(0, np.flatnonzero(differs) + 1)


def within(batch: pa.RecordBatch, first: int, last: int) -> pa.RecordBatch:
    ticks = to_numpy(batch["ts"])
    return take(batch, (ticks >= first) & (ticks <= last))


def _around(spans: Sequence[Stretch]) -> Stretch:
    firsts, lasts, rows = zip(*spans, strict=True)
    return Stretch(min(firsts), max(lasts), sum(rows))


def _remaining(batches: Iterator[pa.RecordBatch], start: int, removals: Removals) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        ticks, numbers = to_numpy(batch["ts"]), to_numpy(batch["batch"])
        stays = ticks >= start
        for number, (first, _) in removals.items():
            stays &= (numbers != number) | (ticks < first)
        yield take(batch, stays)


def _as_stored(blocks: Iterator[Events], start: int, schema: pa.Schema, number: int) -> Iterator[pa.RecordBatch]:
    for events in blocks:
        batch = events.to_batch("items" in schema.names)
        batch = pa.RecordBatch.from_arrays([*batch.columns, to_arrow(np.full(len(batch), number))], schema.names)
        yield take(batch, events.baskets.ticks >= start)


def _stored_ticks(batches: Iterator[pa.RecordBatch], start: int, removals: Removals) -> Iterator[np.ndarray]:
    return (to_numpy(batch["ts"]) for batch in _remaining(batches, start, removals))


def _new_ticks(blocks: Iterator[Events], start: int) -> Iterator[np.ndarray]:
    return (events.baskets.ticks[events.baskets.ticks >= start] for events in blocks)


def _samples(arrays: Iterator[np.ndarray]) -> Iterator[Any]:
    for lot in in_lots(filter(len, arrays), len, _ROWS_PER_BLOCK):
        yield sample_of(np.concatenate(lot), sum(map(len, lot)))


def _spans(arrays: Iterator[np.ndarray], cuts: list[int]) -> Iterator[tuple[int, Stretch]]:
    for lot in in_lots(arrays, len, _ROWS_PER_BLOCK):
        ticks = np.concatenate(lot)
        for part, rows in rows_by_label(slots_of(ticks, cuts)):
            yield part, Stretch(int(ticks[rows].min()), int(ticks[rows].max()), len(rows))


def _with_parts(batches: Iterator[pa.RecordBatch], cuts: list[int]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        parts = slots_of(to_numpy(batch["ts"]), cuts)
        parted = pa.RecordBatch.from_arrays([*batch.columns, to_arrow(parts)], [*batch.schema.names, "part"])
        # Rows that come in time order can be dealt to their parts with no copy.
        starts = run_starts(parts).tolist() if is_sorted(parts) else [0]
        yield from (parted[first:end] for first, end in pairwise([*starts, len(parted)]))
