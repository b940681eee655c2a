"""Hands the writers a result from this process, a bounded part at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import conformed, in_lots, one_batch, rows_by_label
from pfspark.columns import ITEM_COLUMNS
from pfspark.engines.base import Engine, Frame
from pfspark.engines.local import spill
from pfspark.errors import NeedsSparkError
from pfspark.mining.ordering import best_batches, best_first, best_rows
from pfspark.options.settings import Settings
from pfspark.storage.base import Storage
from pfspark.storage.paths import split_uri

if TYPE_CHECKING:
    from pfspark.write.line_formats import TextFormat
    from pfspark.write.outputs import Output

# Others, such as hdfs and s3a, name Hadoop's connectors, whose endpoints and keys are in Spark's settings.
_OWN_SCHEMES = ("", "file", "s3", "gs", "gcs")
_SAMPLES_PER_RANGE = 256


class Sinks:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def check(self, output: Output) -> None:
        if output.needs_spark:
            raise NeedsSparkError(f"it writes {'a catalog table' if output.is_table else output.format}")
        self.check_store(output.path, output.settings)

    def check_store(self, path: str, settings: Settings) -> None:
        """Leave Hadoop's stores to Spark, unless the user has asked for pyarrow's way to them."""
        if split_uri(path)[0] not in _OWN_SCHEMES and settings.engine != "local":
            raise NeedsSparkError(f"it reaches {path} through Hadoop")

    def location(self, table: str) -> str | None:
        raise NeedsSparkError("it uses a catalog table")

    def tasks_write_to(self, storage: Storage, path: str) -> bool:
        return False

    def sorted_table(self, frame: Frame) -> pa.Table:
        """Return the rows best first, in the types of the schema."""
        return pa.Table.from_batches(
            best_batches(_coded_table(frame.collect(), frame.schema), frame.schema), frame.schema
        )

    def sorted_lines(self, frame: Frame, text: TextFormat) -> Iterator[memoryview]:
        from pfspark.write.lines import sorted_lines

        kept: Any = frame.keep()
        if kept.size <= spill.HELD_BYTES:
            yield from sorted_lines(_coded_table(kept.collect(), frame.schema), text)
            return
        ranges = 2 * kept.size // spill.HELD_BYTES
        step = max(1, kept.count() // (_SAMPLES_PER_RANGE * ranges))
        samples = best_first(_coded_table(kept.map(_sample, step).collect(), frame.schema))
        cuts = samples.take(np.arange(1, ranges) * len(samples) // ranges)
        for batches in kept.map(_by_range, cuts.to_batches(), frame.schema).exchange(ranges).streams():
            yield from sorted_lines(_coded_table(batches, frame.schema), text)

    def tables(self, frame: Frame) -> tuple[pa.Schema, Iterable[pa.Table]]:
        kept: Any = frame.keep()
        lots = in_lots(chain.from_iterable(kept.streams()), lambda batch: batch.nbytes, spill.HELD_BYTES // 2)
        # Parquet's writer spells out every item once the dictionary changes.
        tables = (_coded_table(lot, frame.schema).unify_dictionaries() for lot in lots)
        first = next(tables, _coded_table([], frame.schema))
        return first.schema, chain([first], (table.cast(first.schema) for table in tables))


def _coded_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """Return all rows, with the items left as codes if every batch has them so."""
    batches = list(filter(len, batches))
    for at, field in enumerate(schema):
        if field.name in ITEM_COLUMNS and len(layouts := {batch.schema.types[at] for batch in batches}) == 1:
            schema = schema.set(at, field.with_type(layouts.pop()))
    return pa.Table.from_batches([conformed(batch, schema) for batch in batches], schema)


def _sample(batches: Iterator[pa.RecordBatch], step: int) -> Iterator[pa.RecordBatch]:
    dice = np.random.default_rng(0)
    for batch in filter(len, batches):
        yield batch.take(dice.integers(len(batch), size=-(-len(batch) // step)))


def _by_range(
    batches: Iterator[pa.RecordBatch], cuts: list[pa.RecordBatch], schema: pa.Schema
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Sort each lot together with the cuts, which then stand between its ranges."""
    for lot in in_lots(batches, lambda batch: batch.nbytes, spill.HELD_BYTES // 4):
        rows = one_batch(_coded_table([*cuts, *lot], schema))
        order = best_rows(pa.Table.from_batches([rows]))
        is_cut = order < sum(map(len, cuts))
        ranges, order = np.cumsum(is_cut)[~is_cut], order[~is_cut]
        for number, own in rows_by_label(ranges):
            yield number, rows.take(order[own])
