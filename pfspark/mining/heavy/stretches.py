"""Cuts a group's rows into stretches of time that each fit a task, and measures patterns over them all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import offsets_of, rows_by_label, to_arrow
from pfspark.engines.base import Frame
from pfspark.events.baskets import Baskets
from pfspark.events.packed import Packed, pack
from pfspark.kernel.occurrences import Levels
from pfspark.kernel.records import Rows
from pfspark.kernel.stretches import TOTALS, Probes, append_totals, measure_stretch
from pfspark.mining.bases import join_bases
from pfspark.mining.groups import rows_by_slot
from pfspark.mining.ranking import Ranking

_MOST_STRETCH_BYTES = 32 * 2**20
_BYTES_PER_ROW, _BYTES_PER_CELL = 40, 8
_SAMPLES_PER_STRETCH = 16
_COLUMN_WORDS = 2**18
_WORDS_PER_COLUMN = 512
# Where a pattern is dense, its extensions among this many of the commonest items are counted on bit columns.
_DENSE_RANKS = 128


class Source(NamedTuple):
    """One group's rows among the slices, as ranks below `ranks`."""

    keys: pa.Array | None
    slot: int
    ranking: Ranking
    ranks: int

    def rows_in(self, slices: Iterator[Baskets]) -> Iterator[Rows]:
        for baskets in slices:
            for slot, chosen in rows_by_slot(baskets, self.keys):
                if slot == self.slot:
                    yield self.ranking.rows(baskets, chosen, self.ranks)


class Measured(NamedTuple):
    """What the stretches from `first` to `last` hold of some patterns."""

    first: int
    last: int
    totals: np.ndarray
    counts: np.ndarray


class Stretches:
    def __init__(self, slices: Frame, source: Source, memory: float) -> None:
        step = max(1, int(min(memory / 2, _MOST_STRETCH_BYTES) / _SAMPLES_PER_STRETCH))
        samples = np.sort(np.concatenate(slices.map(_sample_ticks, source, step).collect()))
        cuts = samples[_SAMPLES_PER_STRETCH::_SAMPLES_PER_STRETCH]
        # A lane is a task's consecutive stretches, whose totals it adds up itself.
        self.lanes = min(slices.engine.cores, len(cuts) + 1)
        pieces = slices.map(_cut, source, cuts, self.lanes).exchange(self.lanes, in_order=True)
        self._frame, self._source = pieces.map(_join, source.ranking.dtype).keep(), source

    def measure(self, probes: Probes, max_period: int, all_gaps: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the patterns' TOTALS, and the support of each of their extensions."""
        parts = self._frame.map(_measure, self._source.ranks, self._source.ranking.dtype, probes, max_period, all_gaps)
        first, *later = sorted(parts.collect(), key=lambda part: part.first)
        totals, counts = first.totals.copy(), first.counts.copy()
        for part in later:
            append_totals(totals, part.totals.copy(), max_period)
            counts += part.counts
        return totals, counts

    def slices(self) -> Frame:
        """Return the stretches as `Baskets` whose items are ranks."""
        return self._frame.map(_as_baskets, self._source.ranks)

    def close(self) -> None:
        self._frame.release()


def _sample_ticks(slices: Iterator[Baskets], source: Source, step: int) -> Iterator[np.ndarray]:
    """Yield the tick at every `step` bytes."""
    passed = 0
    for baskets in slices:
        for slot, chosen in rows_by_slot(baskets, source.keys):
            if slot == source.slot:
                ends = passed + np.cumsum(_BYTES_PER_ROW + _BYTES_PER_CELL * np.diff(baskets.offsets)[chosen])
                marks = np.arange(math.ceil(passed / step) * step, ends[-1], step)
                yield baskets.ticks[chosen[np.searchsorted(ends, marks, "right")]]
                passed = int(ends[-1])


def _cut(slices: Iterator[Baskets], source: Source, cuts: np.ndarray, lanes: int) -> Iterator[tuple[int, int, tuple]]:
    for rows in source.rows_in(slices):
        # A tick at a cut may fill several stretches, and any of them will do for its rows.
        low, high = (np.searchsorted(cuts, rows.ticks, side) for side in ("left", "right"))
        stretches = np.sort(low + np.arange(len(low)) % (high - low + 1))
        for stretch, own in rows_by_label(stretches):
            offsets = rows.offsets[own[0] : own[-1] + 2]
            data = pack(rows.ticks[own], np.diff(offsets), rows.ranks[offsets[0] : offsets[-1]])
            yield stretch * lanes // (len(cuts) + 1), stretch, (stretch, data)


def _join(pieces: Iterator[tuple[int, bytes]], dtype: type) -> Iterator[tuple[int, int, bytes]]:
    """Yield each stretch in time order, after the number of the one before it in this lane."""
    before = -1
    for stretch, own in groupby(pieces, lambda piece: piece[0]):
        rows = join_bases([Packed(data) for _, data in own], dtype)
        yield before, stretch, pack(rows.ticks, np.diff(rows.offsets), rows.ranks)
        before = stretch


def _as_baskets(stretches: Iterator[tuple[int, int, bytes]], ranks: int) -> Iterator[Baskets]:
    vocabulary = to_arrow(np.arange(ranks, dtype=np.int32))
    for *_, data in stretches:
        rows = Packed(data)
        yield Baskets(
            ticks=rows.ticks(), offsets=offsets_of(rows.array(1)), codes=rows.array(2, np.int32), vocabulary=vocabulary
        )


def _measure(
    stretches: Iterator[tuple[int, int, bytes]], ranks: int, dtype: type, probes: Probes, max_period: int,
    all_gaps: bool,
) -> Iterator[Measured]:  # fmt: skip
    dense_ranks = min(ranks, _DENSE_RANKS)
    used = np.union1d(probes.ranks, np.arange(dense_ranks))
    column_of = np.full(ranks, len(used), np.int32)
    column_of[used] = np.arange(len(used))
    words = int(np.clip(_COLUMN_WORDS // (len(used) + 1), 1, _WORDS_PER_COLUMN))
    depth = int(np.diff(probes.offsets).max()) + 1
    levels = Levels(*(np.zeros(shape, np.int64) for shape in (depth, depth, (depth, words), (depth, words))))
    room = column_of, dense_ranks, np.empty((len(used) + 1, words), np.int64), levels, np.zeros(ranks, np.int64)
    probes, part = Probes(*map(np.array, probes)), None
    for before, stretch, data in stretches:
        # Spark may hand a task the kept stretches of any lanes.
        if part is None or part.last != before:
            if part is not None:
                yield part
            totals, counts = np.zeros(len(probes.offsets) - 1, TOTALS), np.zeros(len(probes.extensions), np.int64)
            part = Measured(stretch, stretch, totals, counts)
        rows = join_bases([Packed(data)], dtype)
        measure_stretch(rows, probes, max_period, all_gaps, *room, part.totals, part.counts)
        part = part._replace(last=stretch)
    if part is not None:
        yield part
