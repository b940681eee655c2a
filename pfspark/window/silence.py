"""Finds the groups, or the whole input, that have sent nothing for unusually long, and says so once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import lists, one_batch, run_starts, stable_order, strings, take, to_arrow, to_mask, to_numpy, whole
from pfspark.engines.base import Frame, Step
from pfspark.events.baskets import Baskets
from pfspark.events.items import positions_in
from pfspark.events.keys import labels
from pfspark.mining.regroup import combine
from pfspark.mining.survey import Window
from pfspark.window.schemas import Changes, columns_of, counts_in, filled, first_that_holds, moments

INPUT = ""  # in place of a group's key
SILENT_SCHEMA = pa.schema([("group", pa.string()), ("last", pa.int64())])
# `next` is the tick at which a source came back, or `last` if that is not known.
_FOUND = pa.schema([*SILENT_SCHEMA, ("next", pa.int64()), ("is_told", pa.int8()), ("has_resumed", pa.int8())])
_FEWEST_TICKS, _TICKS_TO_TELL_AN_OUTAGE = 5, 20
# A pause this much shorter than the window is only a delay in delivery.
_SLIGHT = 1000


def group_stretches(blocks: Iterator[Baskets]) -> Iterator[pa.RecordBatch]:
    """Cut each group's ticks at its two longest pauses, so that those of the whole window lie between stretches."""
    for baskets in blocks:
        assert baskets.groups is not None
        order = baskets.time_order()
        yield _stretches(baskets.groups[order], baskets.ticks[order], baskets.group_keys)


def input_stretches(blocks: Iterator[Baskets]) -> Iterator[pa.RecordBatch]:
    return (_stretches(np.zeros(len(one.ticks), np.int32), one.ticks, strings([INPUT])) for one in blocks)


def _stretches(groups: np.ndarray, ticks: np.ndarray, keys: pa.Array) -> pa.RecordBatch:
    distinct = np.flatnonzero(np.append(True, (np.diff(groups) != 0) | (np.diff(ticks) != 0)))
    groups, ticks = groups[distinct], ticks[distinct]
    heads = run_starts(groups)
    starts = np.unique([heads, *(places for places, _ in _two_longest(ticks - np.roll(ticks, 1), heads))])
    ends = np.append(starts[1:], len(ticks))
    columns = [take(keys, groups[starts]), *map(to_arrow, (ticks[starts], ticks[ends - 1], ends - starts))]
    return pa.record_batch(columns, ["group", "first", "last", "ticks"])


def _two_longest(pauses: np.ndarray, heads: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the place and the length of each run's longest pause, and of its next. Its head has none before it."""
    pauses, places = pauses.copy(), heads
    for _ in range(2):
        pauses[places] = 0
        longest = np.maximum.reduceat(pauses, heads)
        matches = np.flatnonzero(pauses == np.repeat(longest, np.diff(heads, append=len(pauses))))
        yield (places := matches[np.searchsorted(matches, heads)]), longest


@dataclass(frozen=True)
class Silences:
    """The sources that are silent now or were so at the last update, with the columns of `_FOUND`."""

    found: pa.RecordBatch
    window: Window

    @classmethod
    def of(
        cls, scan: Callable[[Step], Frame], told: pa.Table, window: Window, groups: int | None, period: int | None,
        newest: int | None,
    ) -> Silences:  # fmt: skip
        """`told` were `silent` at the last update. `period` is what loses a pattern, and `newest` the latest row."""
        rule, told_input = _Rule(window, period, window.first), told.filter(pc.equal(told["group"], INPUT))
        stretches = scan(input_stretches).collect()
        if not stretches:
            return cls(_all_expired(told_input, newest), window)
        table = pa.Table.from_batches(stretches)
        parts = list(_judge(table, rule, told_input))
        if groups:
            # A group is not to blame for the time in which nobody sent anything.
            is_silent = not to_numpy(parts[0]["has_resumed"]).all() or _Pauses(table, rule).is_silent[0]
            rule = _Rule(window, period, window.last if is_silent else _Pauses(table, rule).latest_return())
            parts += combine(scan(group_stretches), ["group"], _judge, rule, told, rows=10 * groups)
        return cls(_joined(parts), window)

    @property
    def silent(self) -> pa.Table:
        return pa.Table.from_batches([self._only(self._flags("has_resumed") == 0)]).select(SILENT_SCHEMA.names)

    def _flags(self, name: str) -> np.ndarray:
        return to_numpy(self.found[name])

    def _only(self, is_chosen: np.ndarray) -> pa.RecordBatch:
        return take(self.found, is_chosen)

    def added_to(self, changes: Changes) -> Changes:
        """Return the changes with a row for each source that fell silent or came back, and with it as their reason."""
        if not len(self.found):
            return changes
        rows, schema = changes.rows, changes.rows.schema
        assert schema is not None
        keys = [self._only(self._flags("has_resumed") == flag)["group"] for flag in (0, 1)]
        own = self._rows(schema)
        blamed = rows.map(_blaming, *keys, schema=schema)
        blamed = blamed.union(rows.engine.frame([[own]], schema)) if len(own) else blamed
        return Changes(blamed, changes.counts + counts_in(own))

    def _rows(self, schema: pa.Schema) -> pa.RecordBatch:
        news = self._only((self._flags("is_told") == 0) | (self._flags("has_resumed") > 0))
        size, clock, is_input = len(news), self.window.clock, to_mask(pc.equal(news["group"], INPUT))
        last, back, has_resumed = to_numpy(news["last"]), to_numpy(news["next"]), to_numpy(news["has_resumed"]) > 0
        columns = {
            **of_sources(news["group"], schema),
            "change": first_that_holds({"resumed": has_resumed, "silent": True}, size),
            "reason": first_that_holds({"silent input": is_input, "silent group": True}, size),
            "last_seen": moments(clock, last, ~has_resumed),
            "gap_start": clock.moments(last),
            "gap_end": moments(clock, np.where(has_resumed, back, self.window.last), ~has_resumed | (back > last)),
        }
        return filled(columns, schema)


def of_sources(keys: pa.Array, schema: pa.Schema) -> dict[str, pa.Array]:
    """Return the columns by which a row is about a whole group, or the whole input."""
    return {
        "group": pc.if_else(pc.equal(keys, INPUT), pa.nulls(len(keys), pa.string()), keys),
        "items": lists(np.zeros(len(keys) + 1), pa.nulls(0, schema.field("items").type.value_type)),
    }


@dataclass(frozen=True)
class _Rule:
    window: Window
    period: int | None
    since: int  # a silence counts from this tick at the earliest


class _Pauses:
    """Of each source in a table of stretches. Requires all of its stretches."""

    def __init__(self, stretches: pa.Table, rule: _Rule) -> None:
        owners, firsts, lasts = labels([stretches["group"]]), *(to_numpy(stretches[n]) for n in ("first", "last"))
        order = stable_order(owners, firsts, lasts)
        self.firsts, self.lasts, self.heads = firsts[order], lasts[order], run_starts(owners[order])
        self.keys = take(whole(stretches["group"]), order[self.heads])
        self.last, ticks = (
            np.maximum.reduceat(self.lasts, self.heads),
            np.bincount(owners, to_numpy(stretches["ticks"])),
        )
        (_, longest), (_, second) = _two_longest(self.firsts - np.roll(self.lasts, 1), self.heads)
        # One outage does not excuse the next.
        usual = np.where((longest > 2 * second) & (ticks >= _TICKS_TO_TELL_AN_OUTAGE), second, longest)
        self.allowed = np.maximum(2 * usual - 1, max(1, (rule.window.last - rule.window.first) // _SLIGHT))
        if rule.period is not None:
            self.allowed = np.where(usual <= rule.period, np.minimum(self.allowed, rule.period), self.allowed)
        silence = rule.window.last - np.maximum(self.last, rule.since)
        self.is_silent = (silence > self.allowed) & (ticks >= _FEWEST_TICKS)

    def latest_return(self) -> int:
        """Return the tick before the one source last came back from a silence, or before it began."""
        was_silent = self.firsts[1:] - self.lasts[:-1] - 1 > self.allowed[0]
        return int(self.firsts[np.append(True, was_silent)][-1]) - 1

    def next_after(self, source: int, tick: int) -> int:
        own = slice(*np.append(self.heads, len(self.firsts))[source : source + 2])
        at = np.searchsorted(self.lasts[own], tick, "right")
        return max(int(self.firsts[own][at]), tick)


def _judge(stretches: pa.Table, rule: _Rule, told: pa.Table) -> Iterator[pa.RecordBatch]:
    pauses = _Pauses(stretches, rule)
    places = positions_in(whole(told["group"]), pauses.keys)
    was_silent, earlier = places >= 0, np.append(to_numpy(told["last"]), 0)[places]
    has_resumed = was_silent & (pauses.last > earlier)
    is_told = was_silent & ~has_resumed
    resumed, silent = np.flatnonzero(has_resumed), np.flatnonzero(is_told | pauses.is_silent)
    back = np.array([pauses.next_after(source, earlier[source]) for source in resumed.tolist()], np.int64)
    numbers = (
        np.append(earlier[resumed], pauses.last[silent]),
        np.append(back, pauses.last[silent]),
        np.append(was_silent[resumed], is_told[silent]).astype(np.int8),
        np.repeat(np.array([1, 0], np.int8), [len(resumed), len(silent)]),
    )
    keys = take(pauses.keys, np.append(resumed, silent))
    yield pa.RecordBatch.from_arrays([keys, *map(to_arrow, numbers)], schema=_FOUND)


def _all_expired(told: pa.Table, newest: int | None) -> pa.RecordBatch:
    """An input whose rows have all left the window is silent, if it ever had any."""
    last = to_numpy(told["last"]) if len(told) else np.array([] if newest is None else [newest], np.int64)
    flags = (np.full(len(last), flag, np.int8) for flag in (len(told), 0))
    return pa.RecordBatch.from_arrays(
        [strings([INPUT] * len(last)), *map(to_arrow, (last, last, *flags))], schema=_FOUND
    )


def _joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    return one_batch(pa.Table.from_batches(parts))


def put_down_to_silence(changes: Frame) -> Counter[str]:
    """Count the changes of patterns that have a silence as their reason, by kind."""
    return sum(changes.map(_count_blamed).collect(), Counter())


def _count_blamed(batches: Iterator[pa.RecordBatch]) -> Iterator[Counter[str]]:
    for batch in filter(len, batches):
        is_blamed = to_mask(pc.starts_with(batch["reason"], "silent")) & (to_numpy(batch["items"].value_lengths()) > 0)
        yield counts_in(take(batch, is_blamed))


def _blaming(batches: Iterator[pa.RecordBatch], silent: pa.Array, resumed: pa.Array) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        columns = columns_of(batch)
        is_return = to_mask(pc.equal(batch["change"], "resumed"))
        is_absence = to_mask(pc.and_(pc.not_equal(batch["change"], "new"), pc.not_equal(batch["reason"], "settings")))
        cases = {}
        for reason, keys in (("silent input", strings([INPUT])), ("silent group", columns.get("group"))):
            if keys is not None:
                is_silent, has_resumed = (positions_in(known, keys) >= 0 for known in (silent, resumed))
                cases[reason] = np.where(is_return, has_resumed, is_silent & is_absence)
        columns["reason"] = pc.coalesce(first_that_holds(cases, len(batch)), batch["reason"])
        yield filled(columns, batch.schema)
