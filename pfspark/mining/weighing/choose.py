"""Keeps the patterns that weigh enough, and those whose strength is beyond chance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import take, to_arrow, to_mask, to_numpy
from pfspark.engines.base import Frame, Note
from pfspark.events.baskets import Baskets
from pfspark.events.items import positions_in
from pfspark.mining.discoveries import FALSE_DISCOVERY_RATE, LOWEST, histogram, least_score
from pfspark.mining.regroup import combine, total
from pfspark.mining.search import Search, Wanted
from pfspark.mining.weighing.routes import Scales
from pfspark.progress import Journal

_SCORE = "strength_score"
_CELLS_PER_ITEM_ROW = 20


class _Sets(NamedTuple):
    """Of all the sets that one task weighed."""

    scores: np.ndarray  # as a histogram
    pairs: int
    least_support: int


def weigh_and_choose(
    scales: Scales, patterns: Frame, size: int, search: Search, schema: pa.Schema, journal: Journal
) -> tuple[Frame, Frame, int]:
    """Return a kept frame, the patterns chosen from it, and their number, which under `significant` is a bound."""
    kept = scales.weigh(patterns, size, search.weights, schema).map(_hopeful, search.wanted, schema=schema).keep()
    if not (sets := kept.noted(_Sets)):
        return kept, kept, sum(kept.noted(int))
    scores = np.sum([one.scores for one in sets], axis=0)
    # A pair of rare items is frequent only if it was lucky, so those that were not count as tried too.
    tried = int(scores.sum()) - sum(one.pairs for one in sets)
    tried += _possible_pairs(scales, min(one.least_support for one in sets), search.excluding)
    least = least_score(scores, tried)
    facts = {"sets": int(scores.sum()), "tried": tried, "false_discovery_rate": FALSE_DISCOVERY_RATE}
    journal.facts["significance"] = facts | {"least_score": least}
    return kept, kept.map(_reaching, {_SCORE: least}, schema=schema), sum(kept.noted(int))


def _reaching(batches: Iterator[pa.RecordBatch], floors: Mapping[str, float]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        passes = np.ones(len(batch), bool)
        for name, floor in floors.items():
            passes &= to_mask(batch[name].is_valid()) & (to_numpy(batch[name]) >= floor)
        yield take(batch, passes)


def _hopeful(batches: Iterator[pa.RecordBatch], wanted: Wanted) -> Iterator[Any]:
    floors = wanted.floors | ({_SCORE: LOWEST} if wanted.significant else {})
    for batch in filter(len, batches):
        lengths = to_numpy(batch["items"].value_lengths())
        if wanted.significant and len(sets := np.flatnonzero(lengths > 1)):
            scores, supports = (to_numpy(batch[name])[sets] for name in (_SCORE, "support"))
            yield Note(_Sets(histogram(scores), int(np.count_nonzero(lengths == 2)), int(supports.min())))
        for passed in filter(len, _reaching(iter([batch]), floors)):
            yield from (passed, Note(len(passed)))


def _possible_pairs(scales: Scales, support: int, excluded: pa.Array) -> int:
    """Count the pairs of items that each have this support in one group."""
    keys, rows = ["item" if scales.keys is None else "group"], scales.cells // _CELLS_PER_ITEM_ROW
    items = np.concatenate(combine(scales.slices.map(_supports, excluded), keys, _frequent, support, rows=rows))
    items = items.sum(keepdims=True) if scales.keys is None else items
    return int((items * (items - 1) // 2).sum())


def _supports(slices: Iterator[Baskets], excluded: pa.Array) -> Iterator[pa.RecordBatch]:
    for baskets in slices:
        cells, supports = np.arange(len(baskets.vocabulary)), baskets.supports()
        if baskets.groups is not None:
            groups = np.repeat(baskets.groups.astype(np.int64), np.diff(baskets.offsets))
            cells, supports = np.unique(groups << 32 | baskets.codes, return_counts=True)
        codes = cells & 2**32 - 1
        supports = np.where(positions_in(excluded, baskets.vocabulary)[codes] < 0, supports, 0)
        columns = {} if baskets.group_keys is None else {"group": take(baskets.group_keys, cells >> 32)}
        columns |= {"item": take(baskets.vocabulary, codes), "support": to_arrow(supports)}
        yield pa.record_batch(list(columns.values()), list(columns))


def _frequent(supports: pa.Table, least: int) -> Iterator[np.ndarray]:
    """Yield the number of frequent items in each group."""
    items = total(supports, supports.column_names[:-1], {"support": "sum"})
    is_frequent = (to_numpy(items["support"]) >= least).astype(np.int64)
    if "group" not in supports.column_names:
        yield is_frequent.sum(keepdims=True)
    else:
        yield to_numpy(
            total(pa.table({"group": items["group"], "n": to_arrow(is_frequent)}), ["group"], {"n": "sum"})["n"]
        )
