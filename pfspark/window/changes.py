"""Compares two answers under a model with thresholds, and says why each pattern is new or lost."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import offsets_of, one_batch, stable_order, take, to_arrow, to_mask, to_numpy, whole
from pfspark.engines.base import Frame
from pfspark.events.keys import labels
from pfspark.mining.occurrences import Occurrences
from pfspark.mining.ordering import best_rows, rank_keys
from pfspark.mining.regroup import regroup, total
from pfspark.mining.search import Search
from pfspark.window.measures import Measures, Side
from pfspark.window.occurrences import BEFORE, NOW, with_occurrences
from pfspark.window.schemas import Changes, columns_of, counted, filled, first_that_holds, moments, with_columns


@dataclass(frozen=True)
class Comparison:
    before: Side
    now: Side
    has_other_options: bool
    schema: pa.Schema

    def rows(
        self, changed: np.ndarray, is_lost: np.ndarray, measure_before: Callable[[Side], Measures], now: Measures
    ) -> pa.RecordBatch:
        """Return the rows of `changes` for the itemsets at `changed`. `is_lost` has a value for every itemset."""
        before, window, table, size = measure_before(self.before), now.side.window, now.itemsets.table, len(is_lost)
        why_new = _why_new(before, now)
        if self.has_other_options:
            why_new = {"settings": measure_before(replace(self.before, search=self.now.search)).passes, **why_new}
        reasons = first_that_holds(now.faults(), size), first_that_holds(why_new, size)
        period, occurs = now.limit("max_period"), now.support > 0
        is_absent = ~occurs | (now.limit("end") - now.last > period)
        presence = {"absent": is_absent, "back": now.periodicity > period, "present": True}
        columns = {
            **{name: whole(table[name]) for name in ("group", "items") if name in table.column_names},
            "change": first_that_holds({"lost": is_lost, "new": True}, size),
            **{f"{name}_before": to_arrow(values) for name, values in before.columns().items()},
            **{name: to_arrow(values) for name, values in now.columns().items()},
            "reason": pc.if_else(to_arrow(is_lost.view(np.int8)).cast(pa.bool_()), *reasons),
            "gap_start": moments(window.clock, window.to_clock(now.gap_start), is_lost),
            "gap_end": moments(window.clock, window.to_clock(now.gap_start + now.periodicity), is_lost),
            "last_seen": moments(window.clock, window.to_clock(now.last), occurs),
            "presence": first_that_holds({name: holds & is_lost for name, holds in presence.items()}, size),
        }
        return filled({name: take(column, changed) for name, column in columns.items()}, self.schema)


def _why_new(before: Measures, now: Measures) -> dict[str, Any]:
    earlier, later = before.side.window.to_clock, now.side.window.to_clock
    has_occurred = (later(now.last) > earlier(before.last)) | (now.support > before.support)
    has_moved = later(now.limit("origin")) > earlier(before.limit("origin"))
    is_cut = (earlier(before.gap_start) < later(now.limit("origin"))) & (
        before.periodicity > before.limit("max_period")
    )
    # Later occurrences can raise a count or a share of punctual gaps. They mend neither a gap nor a peak of lability.
    must_have_expired = is_cut | ~has_occurred | before.misses.get("lability", False)
    missed_on_gaps = np.any(list(before.misses.values()), axis=0) & ~(before.faults()["support"] & has_occurred)
    return {"old gap": missed_on_gaps & has_moved & must_have_expired, "occurred": has_occurred, "window moved": True}


def _tagged(old: Frame, new: Frame) -> Frame:
    """Return the columns of `old`, and a 1 under `before` or `now`."""
    assert old.schema is not None
    schema = pa.schema([*old.schema, ("before", pa.int64()), ("now", pa.int64())])
    return with_columns(old, schema, before=1, now=0).union(with_columns(new, schema, before=0, now=1))


def differing(old: Frame, new: Frame, size: int) -> Changes:
    """Return the patterns that are in just one answer, with their `change`. `size` is that of both answers."""
    assert old.schema is not None
    schema = old.schema.append(pa.field("change", pa.string()))
    return counted(regroup(_tagged(old, new), ["items"], _differing, schema, rows=size, schema=schema))


def _differing(table: pa.Table, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    patterns = total(table, table.column_names[:-3], dict.fromkeys(("support", "before", "now"), "max"))
    before, now = to_numpy(patterns["before"]), to_numpy(patterns["now"])
    change = first_that_holds({"lost": now < before, "new": True}, len(now))
    yield take(filled(columns_of(patterns) | {"change": change}, schema), before != now)


def across_groups(old: Frame, new: Frame, size: int, least: tuple[int, int], schema: pa.Schema) -> Changes:
    """Return the changes under `min_groups`, which was and is `least`. A pattern's one measure is its groups."""
    return counted(regroup(_tagged(old, new), ["items"], _across_groups, *least, schema, rows=size, schema=schema))


def _across_groups(table: pa.Table, least_before: int, least: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    items, before, now = total(table, ["items"], {"before": "sum", "now": "sum"}).columns
    is_lost = to_numpy(now) < least
    change = first_that_holds({"lost": is_lost, "new": True}, len(now))
    columns = {"items": items, "change": change, "groups_before": before, "groups": now}
    rows = filled(columns | {"reason": first_that_holds({"groups": True}, len(now))}, schema)
    yield take(rows, (to_numpy(before) < least_before) != is_lost)


def measured(changed: Changes, blocks: Mapping[int, Frame], comparison: Comparison) -> Frame:
    """Return the rows of `changes` for `differing` patterns. `blocks` are keyed by the windows that they are in."""
    windows = {BEFORE: comparison.before.window, NOW: comparison.now.window}
    with_ticks, size = comparison.before.needs_ticks or comparison.now.needs_ticks, changed.counts.total()
    return with_occurrences(
        changed.rows, size, blocks, windows, with_ticks, _describe, comparison, schema=comparison.schema
    )


def _describe(found: Mapping[int, Occurrences], comparison: Comparison) -> Iterator[pa.RecordBatch]:
    is_lost = to_mask(pc.equal(whole(found[NOW].itemsets.table["change"]), "lost"))
    before, now = partial(Measures.of_occurrences, found[BEFORE]), Measures.of_occurrences(found[NOW], comparison.now)
    yield comparison.rows(np.arange(len(is_lost)), is_lost, before, now)


def with_ranks_settled(changes: Frame, patterns: Frame, search: Search, size: int) -> Frame:
    """Under top-k, a lost pattern that ranks below all K is outranked, whether or not it is closed or maximal."""
    if not search.top_k or search.patterns == "all":
        return changes
    schema: Any = changes.schema
    keys = ["group"] if "group" in schema.names else []
    return regroup(changes.union(with_columns(patterns, schema)), keys, _outranked, search, rows=size, schema=schema)


def _outranked(table: pa.Table, search: Search) -> Iterator[pa.RecordBatch]:
    order = best_rows(table.select(["items", "support", "periodicity"]), first=rank_keys(search.rank_by))
    groups = labels([table["group"]])[order] if "group" in table.column_names else np.zeros(len(order), np.int64)
    rows, groups = one_batch(take(table, order[stable_order(groups)])), np.sort(groups)
    is_pattern = to_mask(rows["change"].is_null())
    above = offsets_of(is_pattern)
    is_below_all = above[:-1] - above[np.searchsorted(groups, groups)] >= (search.top_k or 0)
    is_outranked = is_below_all & to_mask(pc.starts_with(rows["reason"], "not "))
    columns = columns_of(rows)
    columns["reason"] = pc.if_else(pa.array(is_outranked), "outranked", rows["reason"])
    yield pa.record_batch(list(columns.values()), list(columns)).filter(pa.array(~is_pattern))
