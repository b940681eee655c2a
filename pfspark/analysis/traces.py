"""Follows a few itemsets through the transactions. Only a description of each reaches the driver."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import to_arrow
from pfspark.kernel.records import NO_LIMIT
from pfspark.mining.dataset import Dataset
from pfspark.mining.occurrences import Traces, trace
from pfspark.mining.occurrences.ticks import Needs
from pfspark.mining.search import Search
from pfspark.mining.survey import Window


class Trace(NamedTuple):
    """One itemset in one group, in mined ticks."""

    window: Window
    transactions: int
    start: int  # of the window that its gaps are measured in
    end: int
    ticks: np.ndarray  # distinct and ascending
    counts: np.ndarray  # its transactions in each of them
    number: int = 0  # its row among the itemsets that were followed

    @property
    def gaps(self) -> np.ndarray:
        return np.diff(self.ticks, prepend=self.start - 1, append=self.end)

    def ends_of(self, gap: int) -> tuple[int, int]:
        """Return the occurrences around a gap. The window's edges stand in at the head and the tail."""
        before = int(self.ticks[gap - 1]) if gap else self.start
        return before, int(self.ticks[gap]) if gap < len(self.ticks) else self.end

    def timeline(self, most: int) -> list[int]:
        """Return its transactions in each stretch of `bin_width` ticks."""
        width = bin_width(self.window, most)
        bins = np.bincount((self.ticks - self.window.start) // width, self.counts, -(-self.window.ticks // width))
        return bins.astype(np.int64).tolist()


def bin_width(window: Window, most: int) -> int:
    return -(-window.ticks // most)


def follow(
    data: Dataset, itemsets: pa.Table, search: Search, describe: Callable[..., Any], *args: Any, latest: int = NO_LIMIT
) -> list[Any]:
    """Return `describe(trace, search, *args)` for each row of [group,] items. The groups must exist.

    A trace holds only the `latest` so many ticks.
    """
    if not len(itemsets):
        return []
    numbered = itemsets.append_column("number", to_arrow(np.arange(len(itemsets))))
    needs = Needs(latest=latest)
    described = dict(trace(data, numbered, _described, data.window, search, describe, args, needs=needs).collect())
    return [described[number] for number in range(len(itemsets))]


def _described(
    itemsets: pa.Table, traces: Traces, window: Window, search: Search, describe: Callable[..., Any], args: tuple
) -> Iterator[tuple[int, Any]]:
    for at, number in enumerate(itemsets["number"].to_pylist()):
        own = slice(traces.offsets[at], traces.offsets[at + 1])
        start, end = (traces.firsts[at], traces.lasts[at]) if search.own_window else (window.start, window.end)
        one = Trace(window, int(traces.transactions[at]), int(start), int(end), traces.ticks[own], traces.counts[own])
        yield number, describe(one._replace(number=number), search, *args)
