"""Each task puts its shard's rows in time order and mines its own suffixes."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.engines.base import Note
from pfspark.errors import LimitError
from pfspark.events.baskets import Baskets, join
from pfspark.events.packed import Packed
from pfspark.kernel.records import NO_LIMIT, Rows
from pfspark.mining.bases import join_bases
from pfspark.mining.candidates import frequent_sets, single_items
from pfspark.mining.columns import Chunk, to_batch
from pfspark.mining.discoveries import judge_candidates
from pfspark.mining.groups import group_bounds
from pfspark.mining.job import Job
from pfspark.mining.limits import limits_for
from pfspark.mining.partition import Piece
from pfspark.mining.plan import Plan, bucket_bytes, working_bytes
from pfspark.mining.ranking import Ranking
from pfspark.mining.reports import Report
from pfspark.mining.series import Measurer
from pfspark.mining.sieve import sieve_for
from pfspark.mining.task import UNCOUNTED_PATTERNS, OutOfRoom, Task
from pfspark.mining.top import top_of_each_group


def mine_shards(pieces: Iterator[Piece], job: Job) -> Iterator[pa.RecordBatch | Note]:
    """Yield the patterns, and note a `Report` for each shard."""
    received: dict[int, tuple[Report, list[Any]]] = {}
    for piece in pieces:
        _receive(piece, *received.setdefault(piece.shard, (Report(piece.shard, job.slot_of(piece.shard)), [])), job)
        del piece
    for shard, (report, held) in received.items():
        began = time.perf_counter()
        try:
            if report.fits:
                yield from _patterns(*_task(shard, held, job), report, job)
        except OutOfRoom:
            report.fits = False
        report.seconds = round(time.perf_counter() - began, 4)
        yield Note(report)


def _receive(piece: Piece, report: Report, held: list[Any], job: Job) -> None:
    """Hold a piece, unless the shard proves larger than planned: then only measure it."""
    rows: Any = piece.rows
    if isinstance(rows, bytes):
        report.received_bytes += len(rows)
        rows = Packed(rows)
    size, cells = (rows.sizes[0], rows.sizes[2]) if isinstance(rows, Packed) else (len(rows.ticks), rows.offsets[-1])
    report.rows, report.cells = report.rows + size, report.cells + int(cells)
    if isinstance(rows, Baskets):
        needed = bucket_bytes(report.rows, report.cells, job.search.uses_tree, rows.values is not None)
    else:
        needed = working_bytes(report.rows, report.cells, job.planned[report.slot].ranking, job.search)
    report.fits = needed <= job.memory
    if report.fits:
        held.append(rows)
    else:
        held.clear()


def _task(shard: int, pieces: list[Any], job: Job) -> tuple[Task, pa.Array | None]:
    """Return the shard's task, and the key of each of its groups. Empties `pieces`."""
    search, slot = job.search, job.slot_of(shard)
    if slot < 0:
        baskets = join(pieces)
        pieces.clear()
        order = baskets.time_order()
        limits = limits_for(search, job.window, *group_bounds(baskets, order))
        ranking = Ranking.of(baskets.vocabulary, baskets.supports(), limits["min_support"].min(), search)
        rows, plan = ranking.rows(baskets, order), Plan(np.zeros(len(ranking), np.int32), 1)
        sieve = sieve_for(search, ranking, baskets)
        return Task(rows, limits, ranking, plan, 0, search, job.memory, sieve), baskets.group_keys
    group = job.planned[slot]
    rows = pieces.pop() if isinstance(pieces[0], Rows) else join_bases(pieces, group.ranking.dtype)
    limits = group.limits.copy()
    limits["first_row"], limits["end_row"] = 0, len(rows.ticks)
    sieve = sieve_for(search, group.ranking)
    task = Task(rows, limits, group.ranking, group.plan, shard - group.first_shard, search, job.memory, sieve)
    return task, None if job.keys is None else job.keys.slice(slot, 1)


def _patterns(task: Task, keys: pa.Array | None, report: Report, job: Job) -> Iterator[pa.RecordBatch | Note]:
    search, due = job.search, min(UNCOUNTED_PATTERNS, job.allowance + 1)
    measurer = job.background and Measurer(task, job.slot_of(report.shard), job.background)

    def as_batch(chunk: Chunk) -> pa.RecordBatch:
        measured = measurer.columns(chunk) if measurer else None
        return to_batch(chunk, task.ranking.vocabulary, keys, task.limits, job.window, search, measured)

    if measurer and search.model.by_score:
        candidates = single_items(measurer), partial(frequent_sets, measurer)
        yield from judge_candidates(*candidates, measurer.slot, search.deciding_score, as_batch)
        return
    try:
        for chunk in top_of_each_group(task.chunks(), search) if search.top_k else task.chunks():
            report.patterns += len(chunk.patterns)
            if not search.top_k and report.patterns >= due > report.patterns - len(chunk.patterns):
                task.refuse_explosion(chunk)
                total = task.count(job.counting_limit)
                if total > job.allowance:
                    report.patterns, report.complete = total, False
                    break
            yield as_batch(chunk)
    except LimitError:
        report.patterns, report.complete = NO_LIMIT, False
    report.group = None if keys is None else keys[task.group].as_py()
