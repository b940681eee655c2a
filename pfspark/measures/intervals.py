"""Intervals: the stretches in which a pattern meets the recurring or the local model."""

import numpy as np
import pyarrow as pa

from pfspark.arrays import frozen, offsets_of, to_arrow
from pfspark.kernel.records import HIDE, PASS, PRUNE
from pfspark.measures.background import Background
from pfspark.measures.series import Series, stretches


def _find(series: Series) -> np.ndarray:
    from pfspark.kernel.measures.intervals import find_intervals

    skipped = np.zeros(len(series.ticks), np.int64) if series.skipped is None else series.skipped
    offsets, ticks, groups, limits = map(frozen, (series.offsets, series.ticks, series.groups, series.limits))
    intervals = np.empty((len(series.ticks), 5), np.int64)
    count = find_intervals(offsets, ticks, frozen(skipped), groups, limits, series.model == "local", intervals)
    return intervals[:count].T


def judge(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the model's verdict on each series, and its measure of those that pass."""
    (owners, _, _, lengths, sizes), limits = _find(series), series.limits[series.groups]
    if series.model == "local":
        longest = np.full(len(limits), -1)
        np.maximum.at(longest, owners, lengths)
        return np.where(longest < 0, PRUNE, PASS), longest
    runs = np.bincount(owners, minlength=len(limits))
    most = np.bincount(owners, sizes // limits["second_limit"][owners], len(limits))
    return np.select([runs >= limits["limit"], most >= limits["limit"]], [PASS, HIDE], PRUNE), runs


def compute(series: Series, background: Background) -> dict[str, pa.Array]:
    owners, firsts, lasts, lengths, _ = _find(series)
    starts, before = series.ticks[firsts], offsets_of(series.counts)
    fields = {
        "start": background.timeline.moments(starts),
        "end": background.timeline.moments(starts + lengths),
        "support": to_arrow(before[lasts + 1] - before[firsts]),
    }
    return {"intervals": stretches(owners, len(series.groups), fields)}
