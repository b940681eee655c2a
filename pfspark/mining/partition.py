"""Sends each shard the conditional pattern bases of its suffixes, and small groups whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pfspark.arrays import rows_by_label
from pfspark.engines.base import Frame
from pfspark.events.baskets import Baskets
from pfspark.events.keys import hashes, partitions_of
from pfspark.kernel.records import Rows
from pfspark.mining.bases import cut_bases, join_rows
from pfspark.mining.groups import rows_by_slot
from pfspark.mining.job import Job
from pfspark.mining.partners import find_partners
from pfspark.mining.ranking import Ranking
from pfspark.threads import cores, on_threads

_CELLS_PER_THREAD = 2**18


class Piece(NamedTuple):
    """Some of a shard's rows: packed bases, whole small groups, or all ranked rows of a planned group."""

    shard: int
    rows: bytes | Baskets | Rows


def partition(slices: Frame, job: Job) -> Frame:
    """Turn slices into pieces, with a partition for each shard."""
    if not slices.engine.shares_memory:
        return slices.map(_route, job, True, find_partners(slices, job)).exchange(job.shards)
    # A shard reads only its own bases among the rows, so here they need not be cut out.
    shared = slices.engine.frame([[piece] for piece in _shared_rows(slices.collect(), job)])
    return shared.union(slices.map(_route, job, False).exchange(job.shards)) if job.buckets else shared


def _route(
    slices: Iterator[Baskets], job: Job, with_bases: bool, partners: np.ndarray | None = None
) -> Iterator[tuple[int, Piece]]:
    for baskets in slices:
        for slot, chosen in rows_by_slot(baskets, job.keys):
            if slot < 0:
                assert baskets.group_keys is not None
                buckets = partitions_of([hashes(baskets.group_keys)], job.buckets)[baskets.groups][chosen]
                for bucket, positions in rows_by_label(buckets):
                    shard = job.first_bucket + bucket
                    yield shard, Piece(shard, baskets.select(chosen[positions]).trimmed())
            elif with_bases and (group := job.planned[slot]).plan.shards:
                rows = group.ranking.rows(baskets, chosen)
                for own, data in cut_bases(rows, group.plan, job.search.patterns != "all", partners):
                    yield group.first_shard + own, Piece(group.first_shard + own, data)


def _shared_rows(slices: list[Baskets], job: Job) -> Iterator[Piece]:
    work: list[list[tuple[Baskets, np.ndarray]]] = [[] for _ in job.planned]
    for baskets in sorted(slices, key=lambda baskets: baskets.ticks[0]):
        for slot, chosen in rows_by_slot(baskets, job.keys) if job.planned else ():
            if slot >= 0:
                cells = len(baskets.codes) * len(chosen) // len(baskets.ticks)
                parts = min(1 + cells // _CELLS_PER_THREAD, -(-cores() // len(slices)))
                work[slot] += [(baskets, part) for part in np.array_split(chosen, min(parts, len(chosen)))]
    for group, own in zip(job.planned, work, strict=True):
        if group.plan.shards:
            rows = join_rows(list(on_threads(partial(_ranked, group.ranking), own)))
            yield from (Piece(group.first_shard + shard, rows) for shard in range(group.plan.shards))


def _ranked(ranking: Ranking, part: tuple[Baskets, np.ndarray]) -> Rows:
    return ranking.rows(*part)
