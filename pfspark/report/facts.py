"""What the page knows of each of its patterns, whatever the run asked for: timeline, gap, measures and rules."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.analysis.habits import background_for
from pfspark.arrays import offsets_of, take, to_arrow, to_numpy
from pfspark.events.baskets import Baskets
from pfspark.measures.background import Background, Traffic
from pfspark.measures.registry import MEASURES
from pfspark.measures.series import Series
from pfspark.mining.dataset import Dataset, Mined
from pfspark.mining.limits import limits_for
from pfspark.mining.occurrences import Parts, Traces, group_slots, trace, with_parts
from pfspark.mining.occurrences.timelines import timelines
from pfspark.mining.ordering import Itemsets
from pfspark.mining.search import Search
from pfspark.mining.survey import Window
from pfspark.mining.weighing.choose import weigh_and_choose
from pfspark.options.quantities import DAY, SECOND
from pfspark.progress import Journal

Facts = dict[str, Any]

_OF_TIME, _OF_STRENGTH = ("rhythm", "seasons"), ("strength", "strength_score")
_MOST_BARS = 400
_ROUND_WIDTHS = (SECOND, 60 * SECOND, 900 * SECOND, 3600 * SECOND, 6 * 3600 * SECOND, DAY, 7 * DAY)
# Schedules and seasons take each occurrence to a task. These bound the task, and the time.
_MOST_FOR_ONE, _MOST_FOR_ALL = 2**21, 2**24
_LONGEST_WITH_RULES = 30


def bar_width(window: Window) -> int:
    """Return the ticks in a bar of a timeline: whole hours, days or weeks if they fit, so that cycles do not jar."""
    least, unit = -(-window.ticks // _MOST_BARS), window.clock.unit
    if unit is None or unit.months or window.active is not None:
        return least if least == 1 else 2 * least
    fitting = (micros // unit.micros for micros in _ROUND_WIDTHS if micros % unit.micros == 0)
    return next((width for width in fitting if least <= width < 8 * least), least)


def gather(data: Dataset, itemsets: pa.Table, search: Search, measured: Sequence[str]) -> list[Facts]:
    """Return the facts of each row of [group,] items, the most wanted first. `measured` need not be taken again."""
    window, width = data.window, bar_width(data.window)
    found, bars = timelines(data, itemsets, width, search.task_memory)
    slots, size = found.itemsets.groups, len(itemsets)
    sizes, firsts, lasts = found.group_bounds(window.start, window.end)
    limits = limits_for(search, window, sizes, firsts, lasts)[slots]
    # LIMITS holds the support that the other limits imply, which is not the one that was asked for.
    asked = limits_for(
        search.but(model_name="strict", max_period=None, max_mean_gap=None), window, sizes, firsts, lasts
    )
    longest, before = found.longest_gaps(limits)

    def moments(ticks: np.ndarray, known: np.ndarray) -> list[Any]:
        values = window.clock.moments(window.to_clock(ticks[:size].clip(window.start, window.end))).to_pylist()
        return [value if is_known else None for value, is_known in zip(values, known, strict=True)]

    occurs = found.support > 0
    columns = {
        "support": found.support.tolist(),
        "periodicity": longest.tolist(),
        "transactions": sizes[slots].tolist(),
        "first_seen": moments(found.first, occurs),
        "last_seen": moments(found.last, occurs),
        # These are null where the gap reaches the window's edge.
        "gap_from": moments(before, occurs & (before >= found.first[:size])),
        "gap_to": moments(before + longest, occurs & (before < found.last[:size])),
        "gap_ticks": (np.column_stack([before, before + longest]) - window.start).tolist(),
        "bars": bars,
        "limits": limits,
        "least_support": asked["min_support"][slots],
    }
    facts = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    numbered = itemsets.append_column("support", to_arrow(found.support))
    numbered = numbered.append_column("number", to_arrow(np.arange(size)))
    learnt, lengths = [], found.itemsets.lengths[:size]
    if len(sets := take(numbered, occurs & (lengths > 1))):
        learnt += _strengths(data, sets, search)
    if len(sets := take(numbered, occurs & (lengths > 1) & (lengths <= _LONGEST_WITH_RULES))):
        learnt += _rules(data, sets)
    if (names := [name for name in _OF_TIME if name not in measured]) and occurs.any():
        if width == 1:
            # The timeline then has every tick.
            owners, places = np.nonzero(bars[occurs])
            bounds = (values[slots[occurs]] for values in (sizes, firsts, lasts))
            series = Traces(
                offsets_of(np.bincount(owners)), places + window.start, bars[occurs][owners, places], *bounds
            )
        else:
            series, occurs = None, occurs & (found.support <= _MOST_FOR_ONE)
            occurs &= np.cumsum(found.support * occurs) <= _MOST_FOR_ALL
        learnt += _over_time(data, take(numbered, occurs), series, names, search)
    for number, more in learnt:
        facts[number] |= more
    return facts


def _over_time(
    data: Dataset, itemsets: pa.Table, series: Traces | None, names: Sequence[str], search: Search
) -> list[tuple[int, Facts]]:
    if not len(itemsets):
        return []
    keys, slots = group_slots(itemsets)
    itemsets, args = itemsets.append_column("slot", to_arrow(slots)), (names, search, background_for(data, keys))
    tables = trace(data, itemsets, _measure, *args).collect() if series is None else _measure(itemsets, series, *args)
    return [(row.pop("number"), row) for table in tables for row in table.to_pylist()]


def _measure(
    itemsets: pa.Table, traces: Traces, names: Sequence[str], search: Search, background: Background
) -> Iterator[pa.Table]:
    slots, firsts, groups = np.unique(to_numpy(itemsets["slot"]), return_index=True, return_inverse=True)
    bounds = (values[firsts] for values in (traces.transactions, traces.firsts, traces.lasts))
    limits = limits_for(search, background.timeline.window, *bounds)
    traffic = functools.partial(_joined, [background.traffic[slot] for slot in slots])
    series = Series(traces.offsets, traces.ticks, traces.counts, groups, limits, traffic, search.model_name)
    columns = {column: values for name in names for column, values in MEASURES[name](series, background).items()}
    yield pa.table({"number": itemsets["number"], **columns})


def _joined(groups: Sequence[Traffic]) -> Traffic:
    counts = np.concatenate([np.diff(group.before) for group in groups])
    bounds = offsets_of(np.array([len(group.busy) for group in groups]))
    return Traffic(bounds, np.concatenate([group.busy for group in groups]), offsets_of(counts))


def _rules(data: Dataset, sets: pa.Table) -> list[tuple[int, Facts]]:
    mined = Mined(data.engine.frame([sets.to_batches()], sets.schema), len(sets))
    return [pair for pairs in with_parts(data, mined, False, _parts, schema=None).collect() for pair in pairs]


def _parts(patterns: pa.Table, itemsets: Itemsets, parts: Parts) -> Iterator[list[tuple[int, Facts]]]:
    """For each item of a set: the support of the other items, and its own."""
    pairs = np.split(np.column_stack([parts.without, parts.alone]), itemsets.offsets[1:-1])
    yield [(number, {"rules": own.tolist()}) for number, own in zip(patterns["number"].to_pylist(), pairs, strict=True)]


def _strengths(data: Dataset, sets: pa.Table, search: Search) -> list[tuple[int, Facts]]:
    """Return the strength of the sets that --significant would keep."""
    scales = data.scales(search)
    if "group" not in sets.column_names and scales.keys is not None:
        scales = dataclasses.replace(scales, slices=scales.slices.map(_without_groups), keys=None)
    search = search.but(weights=("strength",), wanted=search.wanted._replace(floors={}, significant=True))
    schema = pa.schema([*sets.schema, *((name, pa.float64()) for name in _OF_STRENGTH)])
    patterns = data.engine.frame([sets.to_batches()], sets.schema)
    kept, significant, _ = weigh_and_choose(scales, patterns, len(sets), search, schema, Journal())
    rows = significant.table().select(["number", *_OF_STRENGTH]).to_pylist()
    kept.release()
    return [(row.pop("number"), row | {"is_strong": True}) for row in rows]


def _without_groups(slices: Iterator[Baskets]) -> Iterator[Baskets]:
    return (baskets._replace(groups=None, group_keys=None) for baskets in slices)
