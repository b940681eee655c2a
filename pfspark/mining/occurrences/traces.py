"""Finds the supports or the ticks of given itemsets in a dataset, whose slices may overlap in time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import to_numpy
from pfspark.engines.base import Frame, Step
from pfspark.events.baskets import Baskets
from pfspark.mining.dataset import Dataset
from pfspark.mining.occurrences.summaries import SoughtItemsets
from pfspark.mining.occurrences.ticks import Needs, gather


def supports_of(data: Dataset, itemsets: pa.Table) -> np.ndarray:
    """Return the support of each row of [group,] items. Without `group`, it is over all groups."""
    return sum(data.scan(_supports, itemsets).collect(), np.zeros(len(itemsets), np.int64))


def _supports(slices: Iterator[Baskets], itemsets: pa.Table) -> Iterator[np.ndarray]:
    sought = SoughtItemsets(itemsets)
    supports = np.zeros(len(sought.lengths), np.int64)
    for summary in filter(None, map(sought.summarise, slices)):
        supports[summary.places] += summary.supports
    yield supports[: sought.size]


def trace(data: Dataset, itemsets: pa.Table, step: Step, *args: Any, needs: Needs | None = None) -> Frame:
    """Run `step(some_itemsets, their_traces, *args)` in tasks of bounded size.

    `itemsets` has [group,] items, and at least one row. Its groups must exist. A column `support`
    lets a task take more itemsets, and any other column is passed on.
    """
    has_supports, needs = "support" in itemsets.column_names, needs or Needs()
    most = to_numpy(itemsets["support"]) if has_supports else np.full(len(itemsets), data.survey.transactions)
    return gather(data.slices, itemsets, most.clip(max=needs.most(data.window.ticks)), needs, step, *args)
