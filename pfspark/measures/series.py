"""What a measure is given: the occurrences of many patterns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import lists, offsets_of
from pfspark.measures.background import Traffic


class Series(NamedTuple):
    """Series i is in `counts[offsets[i]:offsets[i + 1]]` transactions, at those `ticks`, which ascend."""

    offsets: np.ndarray
    ticks: np.ndarray
    counts: np.ndarray
    groups: np.ndarray  # each one's index in `limits`, and in the traffic
    limits: np.ndarray  # LIMITS, with each group's window
    traffic: Callable[[], Traffic]
    model: str
    skipped: np.ndarray | None = None
    """How many ticks were left out just before each, whose transactions it counts. Their gaps were on time."""

    @property
    def longest(self) -> int:
        return int(np.diff(self.offsets).max(initial=0))


def stretches(owners: np.ndarray, size: int, fields: Mapping[str, pa.Array]) -> pa.Array:
    """Return a list of records for each of `size` series. `owners` ascend, and name each record's series."""
    records = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return lists(offsets_of(np.bincount(owners, minlength=size)), records)
