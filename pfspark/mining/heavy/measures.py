"""Puts the measures to heavy patterns, in tasks that each get the ticks of a few."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import lists, offsets_of, to_arrow, to_numpy
from pfspark.engines.base import Frame, Step
from pfspark.kernel.records import NO_LIMIT
from pfspark.measures import intervals
from pfspark.measures.registry import measure
from pfspark.measures.series import Series
from pfspark.mining.columns import Chunk, to_batch
from pfspark.mining.job import Job
from pfspark.mining.occurrences.ticks import Needs, Traces, gather
from pfspark.mining.top import take


class Measures(NamedTuple):
    """Of one planned group. `slices` are its stretches."""

    slices: Frame
    job: Job
    slot: int

    def judge(self, patterns: Sequence[Sequence[int]], supports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the verdict and the value of a model that goes by intervals. The patterns are ranks."""
        ranks, lengths = np.concatenate(patterns), np.array(list(map(len, patterns)))
        parts = self._gather(ranks, lengths, supports, ["intervals"], _judged).collect()
        numbers, verdicts, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(numbers)
        return verdicts[order], values[order]

    def completed(self, chunk: Chunk, schema: pa.Schema) -> Frame:
        """Return the patterns with all their columns, in no order. Requires at least one."""
        if not (names := self.job.search.measures):
            return self.slices.engine.frame([[_to_batch(chunk, self.job, self.slot, {})]], schema)
        ranking, patterns = self.job.planned[self.slot].ranking, chunk.patterns
        ranks = ranking.in_rows(np.argsort(ranking.code_of_rank)[chunk.codes])
        found = self._gather(ranks, patterns["length"], patterns["support"], names, _measured, chunk, schema=schema)
        return found.keep()

    def _gather(
        self, ranks: np.ndarray, lengths: np.ndarray, supports: np.ndarray, names: Sequence[str], step: Step,
        *args: Any, schema: pa.Schema | None = None,
    ) -> Frame:  # fmt: skip
        items = lists(offsets_of(lengths), to_arrow(ranks.astype(np.int32)))
        itemsets, needs = pa.table({"items": items, "number": to_arrow(np.arange(len(lengths)))}), self._needs(names)
        most = supports.clip(max=needs.most(self.job.window.ticks))
        return gather(self.slices, itemsets, most, needs, step, self.job, self.slot, *args, schema=schema)

    def _needs(self, names: Sequence[str]) -> Needs:
        """Intervals need only the ends of each run of on-time gaps, and seasons the ends of each bin."""
        job = self.job
        if not set(names) <= {"intervals", "seasons"}:
            return Needs(job.memory)
        assert job.background is not None
        period = int(job.planned[self.slot].limits["max_period"][0]) if "intervals" in names else NO_LIMIT
        width = job.background.timeline.traffic_bins[0] if "seasons" in names else NO_LIMIT
        return Needs(job.memory, period, job.window.start, width)


def _series(traces: Traces, job: Job, slot: int) -> Series:
    groups, limits, background = np.zeros(len(traces.offsets) - 1, np.int64), job.planned[slot].limits, job.background
    assert background is not None
    return Series(*traces[:3], groups, limits, lambda: background.traffic[slot], job.search.model_name, traces.skipped)


def _judged(itemsets: pa.Table, traces: Traces, job: Job, slot: int) -> Iterator[tuple[np.ndarray, ...]]:
    yield to_numpy(itemsets["number"]), *intervals.judge(_series(traces, job, slot))


def _measured(itemsets: pa.Table, traces: Traces, job: Job, slot: int, chunk: Chunk) -> Iterator[pa.RecordBatch]:
    assert job.background is not None
    columns = measure(job.search.measures, _series(traces, job, slot), job.background)
    yield _to_batch(take(chunk, to_numpy(itemsets["number"])), job, slot, columns)


def _to_batch(chunk: Chunk, job: Job, slot: int, measured: dict[str, pa.Array]) -> pa.RecordBatch:
    group, keys = job.planned[slot], None if job.keys is None else job.keys.slice(slot, 1)
    return to_batch(chunk, group.ranking.vocabulary, keys, group.limits, job.window, job.search, measured)
