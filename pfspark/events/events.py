"""Turns the user's rows into events: a tick, items, and the keys of their basket and group."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import as_type, in_lots, is_list, is_text, one_batch, plain_type, take, to_arrow, to_mask, to_numpy
from pfspark.engines.base import Frame, Note
from pfspark.errors import InputError
from pfspark.events.baskets import Baskets
from pfspark.events.block import Events, join
from pfspark.events.clock import Clock
from pfspark.events.groups import encode_groups, group_type_of
from pfspark.events.items import clean_texts, encode_valued, item_type_of
from pfspark.events.keys import hashes, json_keys
from pfspark.events.spellings import COMPACT, DAY_FIRST, MONTH_FIRST, SHORT_DATE, TICKS
from pfspark.events.time_census import TimeCensus, advice_for, choose_reader, given_format, needs_census, take_census
from pfspark.events.times import TimeReader, time_values
from pfspark.events.zones import Zone
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read.bad_rows import BadRows, in_file, raise_for_bad_rows, shown, tally
from pfspark.read.column_names import fold
from pfspark.read.rows import Rows

_SAMPLE_ROWS = 200
_BATCH_BYTES = 2**21
_BLOCK_SIZE = 1_500_000
_UNREADABLE = "unreadable times"
_FILL_IN = "Fill them in, or leave them out with --where."


@dataclass(frozen=True)
class Shape:
    """What kind of events an input has. Passing `time_format` back as a setting reads more in the same way."""

    clock: Clock
    time_format: str | None
    item_type: pa.DataType
    has_lists: bool
    group_type: pa.Schema | None


class EventSet(NamedTuple):
    frame: Frame
    shape: Shape
    rows: int  # of the input, without bad ones
    cells: int
    first: int | None
    last: int | None
    lacks_years: bool = False  # so that `start` had to supply them


class _Counts(NamedTuple):
    rows: int
    cells: int
    first: int
    last: int


@dataclass(frozen=True)
class _Recipe:
    time: tuple[str, ...]
    item: str
    basket: tuple[str, ...]
    group: tuple[str, ...]
    item_type: pa.DataType
    reader: TimeReader
    keeps_instants: bool
    gathers: bool
    value: str | None


def read_events(
    rows: Rows, settings: Settings, journal: Journal, gather: bool = True, then: Callable[[Frame], Frame] | None = None
) -> EventSet:
    """Read the rows once, keep their `Events`, and refuse or count the bad ones.

    With `gather`, neighbours that share their time and keys become one event. `then` adds steps
    to the same pass. Times are read as a sample suggests, and read again if all the rows say otherwise.
    """
    schema: Any = rows.frame.schema
    item_type, has_lists = item_type_of(schema.field(rows.item)), is_list(schema.field(rows.item).type)
    group_type = group_type_of([schema.field(name) for name in rows.group]) if rows.group else None
    spans = bool(rows.basket) or settings.session_gap is not None

    def read(reader: TimeReader) -> Frame:
        gathers = gather and not has_lists
        recipe = _Recipe(rows.time, rows.item, rows.basket, rows.group, item_type, reader, spans, gathers, rows.value)
        events = rows.frame.map(to_events, recipe)
        return (then(events) if then else events).keep(_checksum)

    reader, is_guess = _first_reader(rows, settings)
    kept = read(reader)
    if is_guess and _is_doubtful(kept, reader) and (settled := _reader_for_all(rows, settings)) != reader:
        kept.release()
        kept = read(reader := settled)
    if reader.time_format in (DAY_FIRST, MONTH_FIRST) and not settings.time_format:
        journal.note(f"Reading the dates as {reader.time_format}. --time-format chooses another way.")
    raise_for_bad_rows(kept.noted(BadRows), settings, journal)
    shape = Shape(reader.clock, reader.time_format, item_type, has_lists, group_type)
    if not (counts := kept.noted(_Counts)):
        return EventSet(kept, shape, 0, 0, None, None)
    sizes, cells, firsts, lasts = zip(*counts, strict=True)
    return EventSet(kept, shape, sum(sizes), sum(cells), min(firsts), max(lasts), reader.first_day is not None)


def _checksum(block: Events | Baskets) -> int:
    """Add up each item, its tick and its group, so that neither the order of the rows nor their gathering counts."""
    rows = block.baskets if isinstance(block, Events) else block
    keys = hashes(to_arrow(rows.ticks))
    if rows.group_keys is not None:
        keys += hashes(rows.group_keys)[rows.groups]
    weights = np.maximum(np.diff(rows.offsets), 1).view(np.uint64)
    counts = np.bincount(rows.codes, minlength=len(rows.vocabulary))
    return int(keys @ weights) + int(hashes(rows.vocabulary) @ counts.view(np.uint64))


def _time_column(rows: Rows) -> tuple[str, pa.DataType]:
    schema: Any = rows.frame.schema
    return ",".join(rows.time), plain_type(schema.field(rows.time[0]).type) if len(rows.time) == 1 else pa.string()


def _first_reader(rows: Rows, settings: Settings) -> tuple[TimeReader, bool]:
    """Return a reader, and whether it rests on only some of the rows."""
    name, kind = _time_column(rows)
    if rows.is_blank:
        return choose_reader(name, pa.string(), TimeCensus(), settings), False
    if rows.is_numbered or not needs_census(kind, settings):
        return choose_reader(name, kind, TimeCensus(integers=1), settings), False
    # With no times, the clock is the one that the options expect.
    expects_ticks = choose_reader(name, pa.string(), TimeCensus(), settings.but(time_format=None)).clock.unit is None
    if pa.types.is_integer(kind) and settings.time_format is None and expects_ticks:
        return choose_reader(name, kind, TimeCensus(integers=1), settings), True
    sample = (rows.unfiltered or rows.frame).head(_SAMPLE_ROWS) if rows.sample is None else rows.sample
    (census,) = take_census(sample.to_batches(), rows.time, Zone.of(settings.time_zone), given_format(settings))
    with contextlib.suppress(InputError):
        reader = choose_reader(name, kind, census, settings)
        # Rows that --where drops are never found unreadable, but still count against day-first or month-first.
        if not census.is_partial and not (census.unordered and settings.where):
            return reader, True
    return _reader_for_all(rows, settings), False


def _is_doubtful(kept: Frame, reader: TimeReader) -> bool:
    if any(bad.kind == _UNREADABLE for bad in kept.noted(BadRows)):
        return True
    counts = kept.noted(_Counts)
    may_be_dates = all(re.match(f"{COMPACT}|{SHORT_DATE}", str(count.first)) for count in counts)
    return reader.time_format == TICKS and bool(counts) and may_be_dates


def _reader_for_all(rows: Rows, settings: Settings) -> TimeReader:
    census, zone = TimeCensus(), Zone.of(settings.time_zone)
    for part in (rows.unfiltered or rows.frame).map(take_census, rows.time, zone, given_format(settings)).collect():
        census.add(part)
    return choose_reader(*_time_column(rows), census, settings)


def to_events(batches: Iterator[pa.RecordBatch], recipe: _Recipe) -> Iterator[Events | Note]:
    notes: list[Any] = []
    found = filter(None, (_events_in(batch, recipe, notes) for batch in _enlarged(batches)))
    yield from map(join, in_lots(found, lambda events: events.size, _BLOCK_SIZE))
    yield from map(Note, tally(note for note in notes if isinstance(note, BadRows)))
    yield from (Note(note) for note in notes if isinstance(note, _Counts))


def _enlarged(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join the small batches of one file, since each batch costs a millisecond."""
    for _, alike in groupby(filter(len, batches), lambda batch: (batch.schema, batch.schema.metadata)):
        for lot in in_lots(alike, lambda batch: batch.nbytes, _BATCH_BYTES):
            yield lot[0] if len(lot) == 1 else one_batch(pa.Table.from_batches(lot))


def _events_in(batch: pa.RecordBatch, recipe: _Recipe, notes: list[Any]) -> Events | None:
    keys = {name: batch[name] for name in (*recipe.time, *recipe.basket, *recipe.group)}
    amounts = batch[recipe.value] if recipe.value else None
    offsets, codes, vocabulary, parts = encode_valued(batch[recipe.item], recipe.item_type, amounts)
    bounds = np.arange(len(batch) + 1)
    if recipe.gathers:
        bounds = _run_bounds(list(keys.values()))
    if len(bounds) <= len(batch):
        offsets, keys = offsets[bounds], {name: take(column, bounds[:-1]) for name, column in keys.items()}
    values = time_values([keys[name] for name in recipe.time], recipe.reader.zone)
    ticks, instants, is_good = recipe.reader.read(values)
    groups = encode_groups(recipe.group, [keys[name] for name in recipe.group]) if recipe.group else ()
    ids, lacks_id = _basket_ids({name: keys[name] for name in recipe.basket}) if recipe.basket else (None, False)
    events = Events(
        Baskets(ticks, offsets, codes, vocabulary, *groups)._replace(values=parts),
        ids,
        instants if recipe.keeps_instants else None,
    )
    sizes = np.diff(bounds)
    if not is_good.all() or np.any(lacks_id):
        notes += _bad_rows(batch, values, sizes, ~is_good, is_good & lacks_id, recipe.reader)
        chosen = np.flatnonzero(is_good & np.logical_not(lacks_id))
        if not len(chosen):
            return None
        events, sizes = events.select(chosen).trimmed(), sizes[chosen]
    rows = events.baskets
    notes.append(_Counts(int(sizes.sum()), rows.size, int(rows.ticks.min()), int(rows.ticks.max())))
    return events


def _run_bounds(columns: list[pa.Array]) -> np.ndarray:
    """Return where each run of rows with equal values starts, and where the last ends."""
    is_bound = np.ones(len(columns[0]) + 1, bool)
    is_bound[1:-1] = False
    for column in columns:
        if pa.types.is_dictionary(column.type):
            column = column.indices
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            return np.arange(len(is_bound))
        column = column.cast(pa.string()) if str(column.type) == "string_view" else column
        is_bound[1:-1] |= to_mask(pc.not_equal(column[1:], column[:-1]), nulls=True)
    return np.flatnonzero(is_bound)


def _basket_ids(columns: dict[str, pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """Return each row's basket as text, and which rows lack a part of it."""
    columns = {fold(name): as_type(column, plain_type(column.type)) for name, column in columns.items()}
    tidied = (clean_texts(column) if is_text(column.type) else column for column in columns.values())
    lacks_id = np.any([to_mask(column.is_null(nan_is_null=True)) for column in tidied], axis=0)
    first, *others = columns.values()
    is_plain = not others and (is_text(first.type) or pa.types.is_integer(first.type))
    return first.cast(pa.string()) if is_plain else json_keys(columns), lacks_id


def _bad_rows(
    batch: pa.RecordBatch, times: pa.Array, sizes: np.ndarray, lacks_time: np.ndarray, lacks_id: np.ndarray,
    reader: TimeReader,
) -> Iterator[BadRows]:  # fmt: skip
    def least(rows: np.ndarray) -> str:
        values = times.filter(pa.array(rows))
        with contextlib.suppress(pa.ArrowException):
            return pc.min(values.cast(pa.string())).as_py()
        return str(to_numpy(values).min())

    is_missing = to_mask(times.is_null())
    if is_missing.any():
        yield BadRows("missing times", in_file(batch, "an empty value"), _FILL_IN, int(sizes[is_missing].sum()))
    if (is_unreadable := lacks_time & ~is_missing).any():
        example, count = least(is_unreadable), int(sizes[is_unreadable].sum())
        yield BadRows(_UNREADABLE, in_file(batch, shown(example)), advice_for(example) or _remedy(reader), count)
    if lacks_id.any():
        example = in_file(batch, f"the row at {least(lacks_id)}")
        yield BadRows("missing basket ids", example, _FILL_IN, int(sizes[lacks_id].sum()))


def _remedy(reader: TimeReader) -> str:
    if reader.clock.unit is None:
        return "Times that are plain numbers must be whole. For Unix times, add --time-format epoch-seconds."
    now = f" (now {reader.time_format})" if reader.time_format else ""
    return f"Mend them, or say how they are written with --time-format{now}."
