"""Counts pairs of items where the rows lie, so that a suffix is sent only the items that it is frequent with."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pfspark.arrays import lists, offsets_of, rows_by_label, to_arrow, to_numpy, whole
from pfspark.engines.base import Frame
from pfspark.events.baskets import Baskets
from pfspark.kernel.bases import count_pairs
from pfspark.kernel.records import SHARED
from pfspark.mining.job import Job
from pfspark.mining.plan import working_bytes
from pfspark.mining.ranking import Ranking
from pfspark.mining.regroup import combine

# With more items the counts would outweigh the rows that they save.
_MOST_ITEMS = 2048
# A pass's counts are about so many of the rows that `combine` reckons in, for each cell of the input.
_ROWS_PER_CELL = 1 / 400


def find_partners(slices: Frame, job: Job) -> np.ndarray | None:
    """Return a bit for each two ranks that are frequent together, or None where the pass would not repay itself."""
    if job.keys is not None or len(job.planned[0].ranking) > _MOST_ITEMS:
        return None
    (group,) = job.planned
    ranking, limits, cells = group.ranking, group.limits[0], int(group.ranking.supports.sum())
    is_small = working_bytes(limits["end_row"], cells, ranking, job.search) < 2 * job.memory
    if is_small or limits["min_support"] < 2 or SHARED in group.plan.owners:
        return None
    counts, partners = slices.map(_pair_counts, ranking), np.identity(len(ranking), bool)
    for rank, frequent in combine(counts, ["rank"], _frequent, limits["min_support"], rows=int(cells * _ROWS_PER_CELL)):
        partners[rank, :rank] = partners[:rank, rank] = frequent
    return np.packbits(partners, axis=1)


def _pair_counts(slices: Iterator[Baskets], ranking: Ranking) -> Iterator[pa.RecordBatch]:
    """Yield for each rank its `counts` with the ranks before it."""
    ranks = np.arange(len(ranking))
    counts = np.zeros(ranks.sum(), np.uint32)
    for baskets in slices:
        count_pairs(ranking.rows(baskets, np.arange(len(baskets.ticks))), counts)
    yield pa.record_batch([to_arrow(ranks), lists(offsets_of(ranks), to_arrow(counts))], ["rank", "counts"])


def _frequent(table: pa.Table, min_support: int) -> Iterator[tuple[int, np.ndarray]]:
    counts = whole(table["counts"])
    starts, values = to_numpy(counts.offsets), to_numpy(counts.values)
    for rank, rows in rows_by_label(to_numpy(table["rank"])):
        yield rank, values[starts[rows, None] + np.arange(rank)].sum(0) >= min_support
