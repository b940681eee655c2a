"""Reads data that already has typed columns: Arrow tables in this process, and Spark's DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from pfspark.arrays import in_lots, one_batch, plain_type
from pfspark.engines.base import Engine, Frame
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read.layouts import COLUMN, SAMPLE_ROWS, Layout, Places, Table, choose_layout

_BATCH_ROWS = 250_000
_BYTES_WORTH_A_THREAD = 2**21

# Returns the columns at some places, and of those only the first rows if a number is given.
Select = Callable[[Sequence[int], int | None], pa.Table]


def read_arrow(engine: Engine, names: Sequence[str], select: Select, settings: Settings, journal: Journal) -> Table:
    def peek(places: Sequence[int]) -> list[list[Any]]:
        return values_of(select(places, SAMPLE_ROWS)) if places else []

    layout = choose_layout(names, peek, settings, journal, "The input")
    places = layout.places(names, "The input")
    rows = select(places.used, None)
    schema = layout.schema([(places, dict(zip(places.used, rows.schema.types, strict=True)))])
    share = len(rows) // min(engine.cores, 1 + rows.get_total_buffer_size() // _BYTES_WORTH_A_THREAD) + 1
    lots = in_lots(rows.to_batches(share // -(-share // _BATCH_ROWS) + 1), len, share)
    partitions = [[(order, batch) for batch in lot] for order, lot in enumerate(lots)]
    frame = engine.frame(partitions or [[]]).map(_pick, places.used, places, layout, schema, schema=schema)
    first = dict(zip(places.used, one_batch(rows.slice(0, SAMPLE_ROWS)).columns, strict=True))
    return Table(frame, layout, pa.Table.from_batches([layout.pick(places, first, schema)]))


def read_frame(engine: Engine, rows: Any, settings: Settings, journal: Journal, name: str = "The input") -> Table:
    """Read a Spark DataFrame."""

    def peek(places: Sequence[int]) -> list[list[Any]]:
        return engine.scans.first_values(rows, places, SAMPLE_ROWS) if places else []

    layout = choose_layout(rows.columns, peek, settings, journal, name)
    places = layout.places(rows.columns, name)
    used = list(places.keys.values()) if layout.kind == COLUMN else places.used
    frame = engine.scans.columns(rows, used)
    schema = layout.schema([(places, dict(zip(used, frame.schema.types, strict=True)))])
    return Table(picked(frame, used, places, layout, schema), layout, has_order=False)


def picked(frame: Any, used: Sequence[int], places: Places, layout: Layout, schema: pa.Schema) -> Frame:
    """Take a frame of the columns at `used`. Where it needs no step, a condition can still be pushed down."""
    if layout.kind == COLUMN and frame.schema == schema:
        return frame
    return frame.map(_in_no_order).map(_pick, used, places, layout, schema, schema=schema)


def values_of(rows: pa.Table) -> list[list[Any]]:
    """Python has no nanoseconds, so times come as text."""
    kinds = [pa.string() if pa.types.is_temporal(plain_type(kind)) else kind for kind in rows.schema.types]
    return [column.cast(kind).to_pylist() for column, kind in zip(rows.columns, kinds, strict=True)]


def _in_no_order(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    return ((0, batch) for batch in batches)


def _pick(
    batches: Iterator[tuple[int, pa.RecordBatch]], used: Sequence[int], places: Places, layout: Layout,
    schema: pa.Schema,
) -> Iterator[pa.RecordBatch]:  # fmt: skip
    for order, batch in batches:
        yield layout.pick(places, dict(zip(used, batch.columns, strict=True)), schema, order=order)
