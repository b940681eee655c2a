"""Keeps each pattern to its own schedule, and says once that it is new, late, stopped or resumed.

A pattern is watched from the update that finds it until it has left the window, whatever becomes of its score.
Only an occurrence takes it back from late or stopped. So nothing flaps at the edge of a limit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import offsets_of, one_batch, strings, take, to_arrow, to_mask, to_numpy, with_nulls
from pfspark.engines.base import Frame, Note
from pfspark.events.events import Shape
from pfspark.events.items import positions_in
from pfspark.events.keys import labels
from pfspark.kernel.measures.records import EVERY_DAY
from pfspark.kernel.records import LIMITS, NO_LIMIT
from pfspark.measures.background import Background, Timeline
from pfspark.measures.rhythm import STATUSES, fit_schedules
from pfspark.measures.schedules import in_words
from pfspark.measures.series import Series
from pfspark.mining.columns import result_schema
from pfspark.mining.occurrences import Occurrences
from pfspark.mining.regroup import regroup
from pfspark.mining.survey import Window
from pfspark.window.occurrences import NOW, with_occurrences
from pfspark.window.schemas import (
    OF_A_SCHEDULE,
    Changes,
    columns_of,
    counts_in,
    filled,
    first_that_holds,
    moments,
    with_columns,
)

_ON_TIME, _LATE, _STOPPED = range(3)
# A pattern that once had this score was no fluke, and is held to its gaps if its schedule fades, as after an outage.
_PROVEN = 8
_MANY_RUNS = 200
# Its last occurrence, and those after which it is late and has stopped.
_TICKS = ("last", "late_after", "stopped_after")
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Watch:
    background: Background
    watched: pa.Schema
    changes: pa.Schema
    end_before: int | None  # None at the first update
    has_other_options: bool


def watched_schema(shape: Shape) -> pa.Schema:
    shown = result_schema(shape, ["items", "status", *OF_A_SCHEDULE])
    return pa.schema([*shown, *((name, pa.int64()) for name in _TICKS), ("best_score", pa.float64())])


def follow(old: Frame, patterns: Frame, size: int, blocks: Mapping[int, Frame], watch: Watch) -> tuple[Frame, Changes]:
    """Return what is watched now, and the changes. `size` is that of the `old` watched rows and the patterns."""
    keys = [name for name in ("group", "items", "support") if name in watch.watched.names]
    found = patterns.map(_unwatched, keys, watch.watched, schema=watch.watched)
    both = with_columns(old, watch.watched).union(found)
    known = regroup(both, ["items"], _once_each, watch.has_other_options, rows=size, schema=watch.watched)
    windows = {NOW: watch.background.timeline.window}
    pairs = with_occurrences(known, size, blocks, windows, True, _judge, watch).map(_with_counts).keep()
    changes = Changes(pairs.map(_part, 1, schema=watch.changes), sum(pairs.noted(Counter), Counter()))
    return pairs.map(_part, 0, schema=watch.watched), changes


def _unwatched(batches: Iterator[pa.RecordBatch], keys: list[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    return (filled({name: batch[name] for name in keys}, schema) for batch in filter(len, batches))


def _once_each(rows: pa.Table, only_if_found: bool) -> Iterator[pa.RecordBatch]:
    """Take the watched row of a pattern that has one. Other options, such as --excluding, end the watch on some."""
    found = labels([rows[name] for name in ("group", "items") if name in rows.column_names])
    is_watched, is_twice = to_mask(one_batch(rows)["status"].is_valid()), np.bincount(found)[found] > 1
    is_kept = np.where(is_watched, is_twice | (not only_if_found), ~is_twice)
    yield one_batch(take(rows, is_kept))


def _with_counts(pairs: Iterator[Any]) -> Iterator[Any]:
    for pair in pairs:
        yield from (pair, *(Note(counts_in(batch)) for batch in pair[1]))


def _part(pairs: Iterator[Any], place: int) -> Iterator[pa.RecordBatch]:
    return (batch for pair in pairs for batch in pair[place] if len(batch))


def _series(occurrences: Occurrences, window: Window) -> Series:
    limits = np.zeros(occurrences.itemsets.size, LIMITS)
    limits["origin"], limits["end"] = window.start - 1, window.end
    offsets, gaps = occurrences.all_gaps(limits)
    # Each pattern's gaps add up to the window.
    ticks = np.cumsum(gaps) - np.repeat(np.arange(len(limits)), np.diff(offsets)) * window.ticks + (window.start - 1)
    ticks, unused = np.delete(ticks, offsets[1:] - 1), np.empty(0)
    return Series(
        offsets=offsets - np.arange(len(offsets)), ticks=ticks, counts=unused, groups=np.arange(len(limits)),
        limits=limits, traffic=NotImplemented, model="rhythm",
    )  # fmt: skip


def _allow_another_skip(fits: np.ndarray, series: Series) -> None:
    """Skips in a row that come once in 100 runs come every few days, if a job runs often."""
    ticks = np.append(series.ticks, 0)
    runs_often = ticks[series.offsets[1:] - 1] - ticks[series.offsets[:-1]] > _MANY_RUNS * fits["period"]
    skips = (fits["kind"] > 0) & (fits["late"] - fits["expected"] >= fits["period"])
    fits["late"] += fits["period"] * (runs_often & skips)


def _spare_the_weekend(fits: np.ndarray, series: Series, timeline: Timeline) -> None:
    """A job that runs from Monday to Friday looks daily until a weekend lies between two of its runs."""
    day, has_gaps = timeline.day, np.diff(series.offsets) > 1
    if not day or not has_gaps.any():
        return
    days = timeline.walls(timeline.times(series.ticks)) // day
    first, last = (days[np.where(has_gaps, at, 0)] for at in (series.offsets[:-1], series.offsets[1:] - 1))
    saturday = first // 7 * 7 + 5
    is_in_doubt = has_gaps & (first + 3 <= last) & (last < saturday) & (fits["period"] <= 1.1 * day)
    is_in_doubt &= (fits["days"] == EVERY_DAY) | (fits["kind"] == 0)
    begins = timeline.times_at(saturday * day)
    is_next = fits["expected"] >= begins
    for name in ("late", "stopped"):
        fits[name] += 2 * day * (is_in_doubt & (is_next | (fits[name] >= begins + fits["period"] / 4)))
    fits["expected"] += 2 * day * (is_in_doubt & is_next)


def _judge(found: Mapping[int, Occurrences], watch: Watch) -> Iterator[Any]:
    occurrences, timeline = found[NOW], watch.background.timeline
    old, window, support = columns_of(one_batch(occurrences.itemsets.table)), timeline.window, occurrences.support
    series, clock, size = _series(occurrences, window), window.clock, len(support)
    fits, ticks = fit_schedules(series, watch.background), window.to_clock(series.ticks)
    _allow_another_skip(fits, series)
    _spare_the_weekend(fits, series, timeline)

    def on_the_clock(times: np.ndarray) -> np.ndarray:
        return window.to_clock(
            window.start + times.clip(0, min(NO_LIMIT, (_NEVER - window.start) // 2)).astype(np.int64)
        )

    is_new = to_mask(old["status"].is_null())
    was = positions_in(strings(STATUSES), old["status"].fill_null(STATUSES[_ON_TIME]))
    last_before, late_before, stopped_before = (to_numpy(old[name]) for name in _TICKS)
    last = np.where(support > 0, np.append(0, ticks)[series.offsets[1:]], last_before)
    has_occurred = is_new | (last > last_before)
    best = np.maximum(fits["score"], to_numpy(old["best_score"].fill_null(0.0)))

    # With no schedule now, it keeps the dates that it had, until it occurs again.
    has_schedule = fits["kind"] > 0
    is_dated = has_schedule | (has_occurred & (best >= _PROVEN) & (np.diff(series.offsets) > 1))
    late, stopped = (
        np.where(is_dated, on_the_clock(fits[name]), np.where(has_occurred, _NEVER, before))
        for name, before in (("late", late_before), ("stopped", stopped_before))
    )
    end = window.to_clock(np.array([window.end]))[0]
    least = np.where(has_occurred, _ON_TIME, was)
    status = np.maximum(least, (end > late).astype(np.int32) + (end > stopped))
    expected = moments(clock, on_the_clock(fits["expected"] + 0.5), is_dated)
    now = old | {
        "status": take(strings(STATUSES), status),
        "schedule": pc.coalesce(in_words(fits, timeline), old["schedule"]),
        "last_seen": clock.moments(last),
        "next_expected": pc.coalesce(expected, old["next_expected"].take(_places(~has_occurred))),
        "rhythm_score": to_arrow(fits["score"].round(2)),
        "support": to_arrow(support),
        "best_score": to_arrow(best),
        **dict(zip(_TICKS, map(to_arrow, (last, late, stopped)), strict=True)),
    }

    def rows(is_chosen: np.ndarray, change: Mapping[str, Any], reason: Mapping[str, Any], *gap: np.ndarray) -> Any:
        words = {"change": first_that_holds(change, size), "reason": first_that_holds(reason, size)}
        ends = dict(zip(("gap_start", "gap_end"), map(clock.moments, gap), strict=False))
        return take(filled(now | words | ends, watch.changes), is_chosen)

    has_resumed = has_occurred & (was > _ON_TIME)
    earlier = np.diff(offsets_of(ticks <= np.repeat(last_before, np.diff(series.offsets)))[series.offsets])
    back = np.where(has_resumed, np.append(ticks, 0)[series.offsets[:-1] + earlier], last)
    why_new: dict[str, Any] = {"first update": watch.end_before is None, "settings": watch.has_other_options}
    why_new |= {"occurred": last > (watch.end_before or 0), "window moved": True}
    overdue = {"stopped": status == _STOPPED, "late": True}
    changes = [
        rows(is_new, {"new": True}, why_new),
        rows(has_resumed, {"resumed": True}, {"occurred": True}, np.where(is_new, last, last_before), back),
        rows(status > least, overdue, {"overdue": True}, last, np.full(size, window.last)),
    ]
    # One that has left the window stays until there is nothing more to say of it.
    stays = (support > 0) | ((status < _STOPPED) & (stopped < _NEVER))
    yield [take(filled(now, watch.watched), stays)], changes


def _places(is_kept: np.ndarray) -> pa.Array:
    return with_nulls(to_arrow(np.arange(len(is_kept))), is_kept)
