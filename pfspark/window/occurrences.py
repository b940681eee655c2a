"""Finds where given itemsets occur in one window or two, in one pass over the blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import offsets_of, run_starts, take, to_numpy
from pfspark.engines.base import Frame, Step
from pfspark.events.baskets import Baskets
from pfspark.events.keys import hashes
from pfspark.mining.occurrences import Occurrences, SoughtItemsets, Summary
from pfspark.mining.ordering import best_first, best_rows
from pfspark.mining.survey import Window

# Which windows a block belongs to, as bits.
BEFORE, NOW = 1, 2
_ITEMSETS_PER_ROUND = 1_000_000
_ITEMSETS_PER_TASK = 100_000
_TICKS_PER_TASK = 2_000_000


def with_occurrences(
    itemsets: Frame, size: int, blocks: Mapping[int, Frame], windows: Mapping[int, Window], with_ticks: bool,
    step: Step, *args: Any, schema: pa.Schema | None = None,
) -> Frame:  # fmt: skip
    """Run `step({window: Occurrences}, *args)` on lots of the `size` itemsets, which have a `support`.

    `blocks` are keyed by the windows that they are in.
    """
    rounds, done = max(1, -(-size // _ITEMSETS_PER_ROUND)), []
    for number in range(rounds):
        share = itemsets.map(_share, number, rounds, schema=itemsets.schema).table()
        loads = np.full(len(share), _TICKS_PER_TASK // _ITEMSETS_PER_TASK)
        if with_ticks:
            share = best_first(share)
            loads += to_numpy(share["support"])
        cuts = [*run_starts(offsets_of(loads)[:-1] // _TICKS_PER_TASK).tolist(), len(share)]
        lots = [by_prefix(share[first:end]) for first, end in pairwise(cuts)]
        # Each lot must reach the step, also if there is no block.
        frames = blocks or {NOW: itemsets.engine.frame([[]])}
        first, *others = (f.map(_summarise, lots, key, windows[min(key, NOW)], with_ticks) for key, f in frames.items())
        summaries = (first.union(*others) if others else first).exchange(max(1, len(lots)))
        done.append(summaries.map(_join, lots, list(windows), step, args, schema=schema))
    return done[0] if rounds == 1 else done[0].keep().union(*(frame.keep() for frame in done[1:]))


def by_prefix(itemsets: pa.Table) -> pa.Table:
    """Neighbours that share their group and a prefix share its work."""
    keys = [name for name in ("group", "items") if name in itemsets.column_names]
    return take(itemsets, best_rows(itemsets.select(keys), first=[(name, False) for name in keys]))


def _share(batches: Iterator[pa.RecordBatch], number: int, rounds: int) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        yield take(batch, hashes(batch["items"]) % np.uint64(rounds) == number)


def _summarise(
    blocks: Iterator[Baskets], lots: Sequence[pa.Table], key: int, window: Window, with_ticks: bool
) -> Iterator[tuple[int, Any]]:
    searches = [SoughtItemsets(lot) for lot in lots]
    for baskets in blocks:
        ticks = window.to_mined(baskets.ticks)
        for number, sought in enumerate(searches):
            if summary := sought.summarise(baskets._replace(ticks=ticks), with_ticks):
                yield number, (int(ticks[0]), int(ticks[-1]), key, number, summary.to_bytes(int(ticks[0])))
    yield from ((number, (0, 0, 0, number, b"")) for number in range(len(lots)))


def _join(summaries: Iterator[Any], lots: Sequence[pa.Table], sides: list[int], step: Step, args: tuple) -> Iterable:
    if not (ordered := sorted(summaries)):
        return ()
    sought = SoughtItemsets(lots[ordered[0][3]])
    found = {side: Occurrences(sought) for side in sides}
    for first, _, key, _, data in ordered:
        for side in sides:
            if key & side:
                found[side].add(Summary.from_bytes(data, first))
    return step(found, *args)
