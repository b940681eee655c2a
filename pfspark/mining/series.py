"""Lists the occurrences of a task's patterns, and puts the chosen measures to them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from pfspark.arrays import frozen, offsets_of, run_starts
from pfspark.measures.background import Background, Traffic
from pfspark.measures.registry import measure
from pfspark.measures.series import Series
from pfspark.mining.columns import Chunk
from pfspark.mining.task import Task
from pfspark.threads import raise_if_cancelled

# Few enough to stay in the processor's cache from one pass to the next.
_OCCURRENCES_AT_ONCE = 2**18
_COLUMN_WORDS = 2**19


class Measurer:
    """Requires that the task holds every row of the patterns that it finds. `slot` is -1 for whole groups.

    It keeps a list of rows for each item of each group: `members[bounds[i]:bounds[i + 1]]`, under `keys[i]`.
    """

    def __init__(self, task: Task, slot: int, background: Background) -> None:
        from pfspark.kernel.measures.series import index_rows

        self.task, self.slot, self.background = task, slot, background
        size, cells = len(task.ranking), len(task.rows.ranks)
        lists = np.empty((min(cells, size * len(task.limits)), 2), np.int64)
        self.members, (cursors, touched) = np.empty(cells, np.uint32), np.zeros((2, size + 1), np.int64)
        lists = lists[: index_rows(task.rows, frozen(task.limits), size, cursors, touched, lists, self.members)]
        self.keys, self.bounds = lists[:, 0].copy(), np.append(0, lists[:, 1])
        self._rank_of_code = np.argsort(task.ranking.code_of_rank)
        # In the rows, the first rank stands for all that are required.
        self._rank_of_code[self._rank_of_code < task.ranking.required] = 0

    def lists_of(self, chunk: Chunk) -> np.ndarray:
        """Return the list of each item of each pattern."""
        groups = np.repeat(chunk.patterns["group"], chunk.patterns["length"])
        return np.searchsorted(self.keys, groups * len(self.task.ranking) + self._rank_of_code[chunk.codes])

    @functools.cached_property
    def supports(self) -> np.ndarray:
        """Of each list's item in its group. A part of a large group has only some rows of most items."""
        return np.diff(self.bounds) if self.slot < 0 else self.task.ranking.supports[self.keys]

    def columns(self, chunk: Chunk) -> dict[str, pa.Array]:
        """Requires at least one pattern."""
        parts = [self._measured(series) for series in self._series(chunk)]
        return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}

    def _measured(self, series: Series) -> dict[str, pa.Array]:
        raise_if_cancelled()
        return measure(self.task.search.measures, series, self.background)

    def _series(self, chunk: Chunk) -> Iterator[Series]:
        """Each pattern is sought in the rows of its rarest item."""
        from pfspark.kernel.measures.series import list_ticks

        patterns, lists, task = chunk.patterns, self.lists_of(chunk), self.task
        starts, sizes = offsets_of(patterns["length"]), self.bounds[lists + 1] - self.bounds[lists]
        rarest = np.minimum.reduceat(sizes << 32 | np.arange(len(lists)), starts[:-1]) & 2**32 - 1
        others = np.delete(self._rank_of_code[chunk.codes], rarest)
        firsts, ends, bounds = (
            self.bounds[lists[rarest]],
            self.bounds[lists[rarest] + 1],
            starts - np.arange(len(starts)),
        )
        words = max(int((patterns["length"] * ((ends - firsts) // 64 + 1)).max()), _COLUMN_WORDS)
        slots, columns = np.zeros(len(task.ranking), np.int64), np.empty(words, np.int64)
        before = offsets_of(patterns["support"])
        for low, high in pairwise([*run_starts(before[:-1] // _OCCURRENCES_AT_ONCE).tolist(), len(patterns)]):
            offsets, (ticks, counts) = (
                np.empty(high - low + 1, np.int64),
                np.empty((2, before[high] - before[low]), np.int64),
            )
            sought = firsts[low:high], ends[low:high], bounds[low : high + 1], others
            list_ticks(task.rows, self.members, *sought, slots, columns, offsets, ticks, counts)
            size, groups = offsets[-1], patterns["group"][low:high].copy()
            yield Series(
                offsets, ticks[:size], counts[:size], groups, task.limits, lambda: self._traffic, task.search.model_name
            )

    @functools.cached_property
    def _traffic(self) -> Traffic:
        if self.slot >= 0:
            return self.background.traffic[self.slot]
        places = self.background.timeline.traffic_places(self.task.rows.ticks)
        return Traffic.of_rows(places, self.task.limits["first_row"])
