"""What `explain` leads with: an itemset's schedule, its seasons and its week, and items that narrowly miss."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.analysis.readable import readable
from pfspark.analysis.render import BARS, Figure, length, ticks_option
from pfspark.analysis.traces import Trace, follow
from pfspark.arrays import lists, to_arrow
from pfspark.columns import OPTIONAL
from pfspark.events.clock import Clock
from pfspark.kernel import signatures
from pfspark.kernel.ahead import Code
from pfspark.measures.background import Background, Timeline, tally
from pfspark.measures.registry import measure
from pfspark.measures.schedules import WEEKDAYS
from pfspark.measures.series import Series
from pfspark.mining.dataset import Dataset
from pfspark.mining.limits import limits_for
from pfspark.mining.search import Search
from pfspark.options.quantities import SECOND

_SEASONS_TOLD = 5
_LATEST_TICKS = 50_000
# Items miss narrowly if they come this near, and within this part of the commonest one's mean gap.
_NARROW, _NARROW_SHARE = 600 * SECOND, 0.05


def background_for(data: Dataset, keys: pa.Array | None) -> Background:
    timeline = Timeline(data.window)
    background = Background.of(timeline, data.scan(tally, timeline, keys).collect())
    return dataclasses.replace(background, code=Code(tuple(name for name in OPTIONAL if name in signatures.MEASURES)))


def habits(trace: Trace, search: Search, background: Background) -> dict[str, Any]:
    """Return every measure's columns, and `week`, as JSON values. The background's groups are the traces' own."""
    limits = limits_for(search, trace.window, *np.array([[trace.transactions], [trace.start], [trace.end]]))
    offsets, groups, traffic = np.array([0, len(trace.ticks)]), np.zeros(1, np.int64), background.traffic[trace.number]
    series = Series(offsets, trace.ticks, trace.counts, groups, limits, lambda: traffic, search.model_name)
    columns = measure(OPTIONAL, series, background)
    found = {name: _plain(column[0].as_py(), trace.window.clock) for name, column in columns.items()}
    return found | {"week": _week(trace, background.timeline)}


def _plain(value: Any, clock: Clock) -> Any:
    if isinstance(value, list):
        return [{name: _plain(part, clock) for name, part in one.items()} for one in value]
    return clock.label(clock.bound(value.isoformat(), "start")) if isinstance(value, date | datetime) else value


def _week(trace: Trace, timeline: Timeline) -> list[list[int]] | None:
    """Return the transactions of each weekday, by the hour if the ticks are that fine."""
    if not timeline.day:
        return None
    parts = 24 if timeline.day >= 24 else 1
    places = np.floor(timeline.walls(timeline.times(trace.ticks)) * parts / timeline.day).astype(np.int64)
    return np.bincount(places % (7 * parts), trace.counts, 7 * parts).astype(np.int64).reshape(7, -1).tolist()


def tell_habits(one: dict[str, Any], clock: Clock) -> Iterator[str]:
    if one["schedule"]:
        yield f"Schedule: {one['schedule']} (rhythm score {one['rhythm_score']:g})."
    elif one["period"] is not None:
        yield f"No rhythm beyond chance. Its median gap is {length(one['period'], clock)}."
    if one["status"]:
        was = "is" if one["status"] == "on time" else "was"
        state = "has stopped" if one["status"] == "stopped" else f"is {one['status']}"
        yield f"It {state}, and {was} next expected at {one['next_expected']}."
    for season in one["seasons"][:_SEASONS_TOLD]:
        yield (
            f"Season: {season['start']} to {season['end']}, with {readable('support', season['support'], clock)} of "
            f"its transactions and {season['ratio']:,.3g} times its share elsewhere."
        )
    if len(one["seasons"]) > _SEASONS_TOLD:
        yield f"It has {len(one['seasons'])} seasons in all."


def draw_week(week: list[list[int]]) -> Figure:
    most = max(map(max, week))
    if len(week[0]) == 1:
        bars = ((BARS[-1] * math.ceil(24 * count / most)).ljust(24) for [count] in week)
        head = []
    else:
        bars = ("".join(BARS[math.ceil(count * (len(BARS) - 1) / most)] for count in day) for day in week)
        head = ["    " + "".join(f"{hour:02}:00 " for hour in range(0, 24, 6))]
    rows = (f"{name} {bar} {sum(day):,}" for name, bar, day in zip(WEEKDAYS, bars, week, strict=True))
    return Figure([line.rstrip() for line in (*head, *rows)])


def narrow_miss(data: Dataset, items: pa.Array, key: pa.Array | None, search: Search) -> str | None:
    """Return a --session-gap that would join the items in one group, if they mostly miss each other by little."""
    singles = {"items": lists(np.arange(len(items) + 1), items)}
    groups = {} if key is None else {"group": key.take(to_arrow(np.zeros(len(items), np.int64)))}
    rarest, *others = sorted(follow(data, pa.table(groups | singles), search, _on_clock, latest=_LATEST_TICKS), key=len)
    if len(rarest) < 3:
        return None
    rarest, spread = rarest[rarest >= max(one[0] if len(one) == _LATEST_TICKS else rarest[0] for one in others)], 0
    for ticks in others:
        after = np.searchsorted(ticks, rarest).clip(1, len(ticks) - 1)
        spread = np.maximum(spread, np.minimum(abs(ticks[after] - rarest), abs(ticks[after - 1] - rarest)))
    reach = _NARROW_SHARE * (others[-1][-1] - others[-1][0]) / (len(others[-1]) - 1)
    if unit := data.clock.unit:
        reach = 0 if unit.months else min(reach, _NARROW / unit.micros)
    misses = np.sort(np.extract((spread > 0) & (spread <= reach), spread))
    if len(misses) < max(3, len(rarest) / 3):
        return None
    return ticks_option(int(misses[math.ceil(0.95 * len(misses)) - 1]), data.clock, skip_idle=False)


def _on_clock(trace: Trace, search: Search) -> np.ndarray:
    return trace.window.to_clock(trace.ticks)
