"""Settles a result that goes by a score: the false discovery rate, sets that add nothing, and the k best."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import offsets_of, one_batch, rows_by_label, to_arrow, to_numpy
from pfspark.engines.base import Frame, Note
from pfspark.events.items import positions_in
from pfspark.events.keys import labels
from pfspark.mining.candidates import Sets, floor_of
from pfspark.mining.columns import Chunk
from pfspark.mining.job import Job
from pfspark.mining.ordering import itemsets_of
from pfspark.mining.regroup import regroup
from pfspark.mining.search import Search
from pfspark.mining.task import too_many
from pfspark.mining.top import best_of_each_group
from pfspark.progress import Journal

FALSE_DISCOVERY_RATE = 0.01
# Marks the sets that the search found, as against the rows of items, until the result is settled.
IS_SET = pa.field("is_set", pa.int8())
# Scores have two decimals. They are counted up to one that passes however many patterns there are.
_STEPS, _HIGHEST = 100, 20
LOWEST = round(-np.log10(FALSE_DISCOVERY_RATE))


class Judged(NamedTuple):
    """What one task judged. The sets of a large group are listed, since only all its tasks know where to cut."""

    slot: int
    items: np.ndarray  # how many had each score
    set_scores: np.ndarray
    set_supports: np.ndarray
    found_supports: np.ndarray
    floor: int


def histogram(scores: np.ndarray) -> np.ndarray:
    return np.bincount(np.rint(scores.clip(0, _HIGHEST) * _STEPS).astype(np.int64), minlength=_HIGHEST * _STEPS + 1)


def judge_candidates(
    singles: Iterable[Chunk], find_sets: Callable[[], Sets | None], slot: int, score: str,
    to_batch: Callable[[Chunk], pa.RecordBatch],
) -> Iterator[pa.RecordBatch | Note]:  # fmt: skip
    """Yield those that could pass, and note the scores of all."""
    none = np.empty(0, np.int64)

    def hopeful(batch: pa.RecordBatch, is_set: bool) -> pa.RecordBatch:
        batch = batch.take(to_arrow(np.flatnonzero(to_numpy(batch[score]) >= LOWEST)))
        marks = to_arrow(np.full(len(batch), is_set, np.int8))
        return pa.record_batch([*batch.columns, marks], [*batch.schema.names, IS_SET.name])

    items, scores, supports = histogram(none), none, none
    for batch in map(to_batch, singles):
        items += histogram(to_numpy(batch[score]))
        yield hopeful(batch, False)
    if (sets := find_sets()) and len(sets.chunk.patterns):
        batch = to_batch(sets.chunk)
        scores, supports = (to_numpy(batch[name]).copy() for name in (score, "support"))
        yield hopeful(batch, True)
    if sets and slot >= 0:
        yield Note(Judged(slot, items, scores, supports, sets.supports, 0))
    else:
        yield Note(Judged(slot, items, histogram(scores), none, none, sets.floor if sets else 0))


def least_score(counts: np.ndarray, tried: float = 0) -> float:
    """Benjamini and Hochberg's bound: the lowest score from which chance would supply at most the rate.

    `counts` are a `histogram`. More may have been `tried` than were scored.
    """
    scores, passing = np.arange(len(counts)) / _STEPS, np.cumsum(counts[::-1])[::-1]
    is_enough = max(passing[0], tried) * 10.0**-scores <= FALSE_DISCOVERY_RATE * np.maximum(passing, 1)
    return max(float(scores[np.argmax(is_enough)]), LOWEST)


def discoveries(found: Frame, job: Job, journal: Journal) -> tuple[Frame, int]:
    """Return what passes of all that `judge_candidates` gave, and a bound on its size."""
    notes, search = found.noted(Judged), job.search
    assert found.schema is not None and search.top_k is not None
    items, budget, floors = sum(note.items for note in notes) + histogram(np.empty(0)), search.top_k - 1, []
    sets = sum(note.set_scores for note in notes if not len(note.found_supports)) + histogram(np.empty(0))
    for slot in range(len(job.planned)):
        own = [note for note in notes if note.slot == slot and len(note.found_supports)]
        floors.append(floor_of(np.concatenate([note.found_supports for note in own]), budget) if own else 0)
        sets += sum(histogram(note.set_scores[note.set_supports >= floors[slot]]) for note in own)
    least = least_score(items + sets)
    journal.facts["judged"] = {
        "items": int(items.sum()),
        "sets": int(sets.sum()),
        "max_sets": budget,
        "sets_down_to_support": max([*floors, *(note.floor for note in notes)], default=0) or None,
        "false_discovery_rate": FALSE_DISCOVERY_RATE,
        "least_score": least,
    }
    schema = pa.schema(list(found.schema)[:-1])
    passed = found.map(_passing, search.deciding_score, least, job.keys, np.array([*floors, 0]), schema=schema)
    items_passed, sets_passed = (int(counts[round(least * _STEPS) :].sum()) for counts in (items, sets))
    if sets_passed:
        passed = regroup(passed, _keys(job), _unexplained, search, rows=items_passed + sets_passed, schema=schema)
    return passed.map(_wanted, search, schema=schema), items_passed + sets_passed


def settle(patterns: Frame, most: int, job: Job) -> tuple[Frame, int]:
    """Return the result, kept, and its size, which is no more than `most`."""
    search, schema = job.search, patterns.schema
    if search.wanted.top_k:
        ranked = search.but(top_k=search.wanted.top_k, rank_by=search.wanted.rank_by)
        patterns = regroup(patterns, _keys(job), best_of_each_group, ranked, rows=most, schema=schema)
    kept = patterns.map(_counted, schema=schema).keep()
    if sum(kept.noted(int)) > search.max_patterns:
        raise too_many(search)
    return kept, sum(kept.noted(int))


def _keys(job: Job) -> list[str]:
    return [] if job.keys is None else ["group"]


def _counted(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    for batch in filter(len, batches):
        yield from (batch, Note(len(batch)))


def _passing(
    batches: Iterator[pa.RecordBatch], score: str, least: float, keys: pa.Array | None, floors: np.ndarray
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        passes, is_set = to_numpy(batch[score]) >= least, to_numpy(batch[IS_SET.name]) > 0
        if floors.any() and is_set.any():
            slots = 0 if keys is None else positions_in(keys, batch["group"])
            passes &= ~is_set | (to_numpy(batch["support"]) >= floors[slots])
        batch = pa.record_batch(batch.columns[:-1], batch.schema.names[:-1])
        yield batch if passes.all() else batch.take(to_arrow(np.flatnonzero(passes)))


def _unexplained(patterns: pa.Table, search: Search) -> Iterator[pa.RecordBatch]:
    """Drop each set that has a part which scores as high, such as two jobs that merely coincide now and then."""
    (offsets, codes, _), scores = itemsets_of(patterns)["items"], to_numpy(patterns[search.deciding_score])
    groups = labels([patterns["group"]]) if "group" in patterns.column_names else np.zeros(len(patterns), np.int64)
    lengths, is_kept = np.diff(offsets), np.ones(len(patterns), bool)
    with_sets = np.flatnonzero(np.isin(groups, groups[lengths > 1]))
    for _, places in rows_by_label(groups[with_sets]):
        rows, better = with_sets[places], defaultdict[int, list[set[int]]](list)
        for row in rows[np.lexsort((lengths[rows], -scores[rows]))].tolist():
            own = set(codes[offsets[row] : offsets[row + 1]].tolist())
            is_kept[row] = not any(part <= own for code in own for part in better[code])
            if is_kept[row]:
                better[min(own)].append(own)
    yield one_batch(patterns.take(to_arrow(np.flatnonzero(is_kept))))


def _wanted(batches: Iterator[pa.RecordBatch], search: Search) -> Iterator[pa.RecordBatch]:
    wanted = search.wanted
    for batch in filter(len, batches):
        if wanted.min_length > 1 or len(wanted.containing):
            offsets, codes, names = itemsets_of(pa.Table.from_batches([batch]))["items"]
            held = np.diff(offsets_of((positions_in(wanted.containing, names) >= 0)[codes])[offsets])
            is_wanted = (np.diff(offsets) >= wanted.min_length) & (held == len(wanted.containing))
            batch = batch.take(to_arrow(np.flatnonzero(is_wanted)))
        yield batch
