"""Mines a job's heavy patterns: those that hold none but heavy items."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import offsets_of, one_batch, rows_by_label
from pfspark.engines.base import Frame, run_steps
from pfspark.kernel.records import NO_LIMIT
from pfspark.kernel.stretches import Probes
from pfspark.mining.candidates import Sets, for_items
from pfspark.mining.columns import Chunk
from pfspark.mining.discoveries import IS_SET, judge_candidates
from pfspark.mining.heavy.frontier import Frontier
from pfspark.mining.heavy.measures import Measures
from pfspark.mining.heavy.stretches import Source, Stretches
from pfspark.mining.job import Job
from pfspark.mining.reports import Report
from pfspark.mining.task import too_many
from pfspark.mining.top import take, top_of_each_group


def mine_heavy(slices: Frame, job: Job, schema: pa.Schema) -> Iterator[tuple[Frame, list[Any]]]:
    """Yield the patterns of each pass, and what a shard would note of them."""
    search, total = job.search, 0
    for slot, group in enumerate(job.planned):
        if not group.plan.heavy:
            continue
        # Any item may show that a pattern is not closed or not maximal.
        ranks = group.plan.heavy if search.patterns == "all" else len(group.ranking)
        with closing(Stretches(slices, Source(job.keys, slot, group.ranking, ranks), job.memory)) as stretches:
            measures = Measures(stretches.slices(), job, slot)
            if search.model.by_score:
                yield _judged(stretches, measures, schema)
                continue
            chunks = Frontier(stretches, measures, group, search).chunks()
            for chunk in top_of_each_group(chunks, search) if search.top_k else chunks:
                if (total := total + len(chunk.patterns)) > search.max_patterns:
                    raise too_many(search, job.keys and job.keys[slot].as_py())
                yield measures.completed(chunk, schema), [Report(-1, slot, len(chunk.patterns))]


def _judged(stretches: Stretches, measures: Measures, schema: pa.Schema) -> tuple[Frame, list[Any]]:
    """Score the candidates that `mining/candidates.py` would find in a shard."""
    search, group, notes = measures.job.search, measures.job.planned[measures.slot], list[Any]()

    def as_batch(chunk: Chunk) -> pa.RecordBatch:
        table = (frame := measures.completed(chunk, schema)).table()
        frame.release()
        return one_batch(table)

    def sets() -> Sets | None:
        if search.max_length == 1:
            return None
        for chunk in top_of_each_group(Frontier(stretches, measures, group, search).chunks(), search):
            of_items = group.ranking.supports[np.argsort(group.ranking.code_of_rank)[chunk.codes]]
            supports, starts = chunk.patterns["support"], offsets_of(chunk.patterns["length"])[:-1]
            return Sets(take(chunk, np.flatnonzero(supports < np.minimum.reduceat(of_items, starts))), supports, 0)
        return None

    # The items are scored first, since they have the most ticks and may be refused.
    singles = Frontier(stretches, measures, group, for_items(search)).chunks()
    singles = (_with_companions(chunk, stretches, measures) for chunk in singles)
    singles = (chunk for chunk in singles if len(chunk.patterns))
    found = judge_candidates(singles, sets, measures.slot, search.deciding_score, as_batch)
    batches = list(run_steps(found, [], notes))
    return measures.slices.engine.frame([batches], schema.append(IS_SET)), notes


def _with_companions(chunk: Chunk, stretches: Stretches, measures: Measures) -> Chunk:
    """Let the last of the items that are in exactly the same transactions stand for them all."""
    group, most = measures.job.planned[measures.slot], measures.job.search.wanted.max_length or NO_LIMIT
    ranking = group.ranking
    ranks = np.argsort(ranking.code_of_rank)[chunk.codes].astype(np.int32)
    of_support = {support: own.astype(np.int32) for support, own in rows_by_label(ranking.supports[: group.plan.heavy])}
    peers = [of_support[support] for support in chunk.patterns["support"].tolist()]
    bounds = offsets_of(np.array(list(map(len, peers))))
    _, counts = stretches.measure(Probes(np.arange(len(ranks) + 1), ranks, bounds, np.concatenate(peers)), 1, False)
    rows, codes = [], [chunk.codes[:0]]
    for row, rank in enumerate(ranks):
        alike = peers[row][counts[bounds[row] : bounds[row + 1]] == ranking.supports[rank]]
        if len(alike) > most or alike[-1] == rank:
            rows.append(row)
            codes.append(np.sort(ranking.code_of_rank[[rank] if len(alike) > most else alike]))
    chunk = take(chunk, np.array(rows, np.int64))._replace(codes=np.concatenate(codes))
    chunk.patterns["length"] = list(map(len, codes[1:]))
    return chunk
