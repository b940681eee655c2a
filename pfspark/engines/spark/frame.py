"""A frame on Spark: a DataFrame, and the steps that are still to be applied to it in one Python task."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from pfspark.engines.base import Frame, Note, Step, first_rows
from pfspark.engines.spark.worker import FAULT_MARK, Work, as_function, notes_of, numbered
from pfspark.errors import INPUT_CHANGED, InputError, PfsparkError, SetupError

if TYPE_CHECKING:
    from pfspark.engines.spark.engine import SparkEngine


class _Seal(NamedTuple):
    """Ends a kept partition, with the sum of its blocks' checksums."""

    checksum: int


@dataclass(eq=False)
class SparkFrame(Frame):
    engine: SparkEngine
    source: DataFrame  # with the columns that `worker` describes
    source_schema: pa.Schema | None
    schema: pa.Schema | None
    steps: tuple[tuple[Step, tuple], ...] = ()
    has_notes: bool = False  # whether `source` has that column
    cached: DataFrame | None = None

    def map(self, step: Step, *args: Any, schema: pa.Schema | None = None) -> SparkFrame:
        return replace(self, steps=(*self.steps, (step, args)), schema=schema, cached=None)

    def exchange(self, partitions: int, in_order: bool = False) -> SparkFrame:
        # Given no number, Spark would merge these small but costly partitions.
        moved = self._run(None, keys=partition_keys(partitions)).repartition(partitions, "key")
        return self._over((moved.sortWithinPartitions("place") if in_order else moved).drop("key", "place"), None)

    def coalesce(self, partitions: int) -> SparkFrame:
        return replace(self, source=self.source.coalesce(partitions), cached=None)

    def union(self, *others: Frame) -> SparkFrame:
        frames: list[Any] = [self, *others]
        return self._over(reduce(lambda a, b: a.union(b), (frame.computed() for frame in frames)), self.schema)

    def keep(self, checksum: Callable[[Any], int] | None = None) -> SparkFrame:
        if checksum:
            kept = self.map(_sealed, checksum).keep()
            checked = replace(kept, steps=((_unsealed, (frozenset(kept.noted(_Seal)),)),))
            checked.notes = kept.notes
            return checked
        cached = self.engine.cache.keep(self.computed())
        # Should Spark have to compute a lost partition again, an error that is new must not pass for its end.
        is_fault = F.substring("note", 1, 1) == F.lit(FAULT_MARK)
        values = cached.where(F.when(is_fault, F.raise_error(INPUT_CHANGED)).otherwise(F.col("note").isNull()))
        values = values.drop("note")
        kept = SparkFrame(self.engine, values, self.schema, self.schema, cached=cached)
        try:
            kept.notes = _notes_in(cached.where(F.col("note").isNotNull()).select("note").collect())
        except PfsparkError:
            kept.release()
            raise
        return kept

    def release(self) -> None:
        if self.cached is not None:
            self.engine.cache.release(self.cached)

    def collect(self) -> list[Any]:
        rows = (self.computed() if self.schema is None else self._run(None)).collect()
        _notes_in(rows)
        return [pickle.loads(row.value) for row in rows if row.value is not None]

    def head(self, rows: int) -> pa.Table:
        some = self.source
        if self.steps:
            # Spark's limit alone would let every task do all its work, and then cut it off.
            some = self.map(first_rows, rows, schema=self.schema).computed().where(F.col("note").isNull())
        # One more lets each task end by itself. A worker that is cut off prints a traceback.
        return replace(self, source=some.limit(rows + 1), source_schema=self.schema, steps=()).table()[:rows]

    def count(self) -> int:
        return self.for_users().count()

    def filter(self, condition: Any) -> Frame:
        return self.engine.filter(self, condition)

    def for_users(self) -> DataFrame:
        assert self.schema is not None
        if self.steps:
            return self._run(self.schema, with_notes=False).toDF(*self.schema.names)
        rows = self.source.where(F.col("note").isNull()).drop("note") if self.has_notes else self.source
        return rows.toDF(*self.schema.names)

    def computed(self) -> DataFrame:
        """Return the values after all steps, with the column `note`."""
        if self.steps:
            return self._run(self.schema)
        return self.source if self.has_notes else self.source.withColumn("note", F.lit(None).cast("binary"))

    def _over(self, source: DataFrame, schema: pa.Schema | None) -> SparkFrame:
        return SparkFrame(self.engine, source, schema, schema, has_notes=True)

    def _run(self, gives: pa.Schema | None, **how: Any) -> DataFrame:
        work = Work(self.steps, self.source_schema, gives, **how)
        try:
            return self.source.mapInArrow(as_function(work), spark_schema(work.columns))
        except ImportError as fault:
            raise SetupError(f"Spark needs pandas and pyarrow in the driver's Python. Install them. {fault}") from None


def spark_schema(schema: pa.Schema) -> Any:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def frame_of(engine: SparkEngine, rows: DataFrame, schema: pa.Schema) -> SparkFrame:
    return SparkFrame(engine, rows.toDF(*(name for name, _ in numbered(schema))), schema, schema)


def handed_out(batches: Iterator[pa.RecordBatch], partitions: Sequence[Sequence[Any]]) -> Iterator[Any]:
    """Turn partition numbers into their values."""
    return (value for batch in batches for number in batch[0].to_pylist() for value in partitions[number])


def _sealed(blocks: Iterator[Any], checksum: Callable[[Any], int]) -> Iterator[Any]:
    total = 0
    for block in blocks:
        total += checksum(block)
        yield block
    yield from (_Seal(total % 2**64), Note(_Seal(total % 2**64)))


def _unsealed(blocks: Iterator[Any], seals: frozenset[_Seal]) -> Iterator[Any]:
    for block in blocks:
        if not isinstance(block, _Seal):
            yield block
        elif block not in seals:
            raise InputError(INPUT_CHANGED)


def _notes_in(rows: Sequence[Any]) -> list[Any]:
    """Raise the error among them that sorts first, so that it does not depend on the order of the tasks."""
    notes = [note for row in rows if row.note is not None for note in notes_of(row.note)]
    if errors := [note for note in notes if isinstance(note, PfsparkError)]:
        raise min(errors, key=str)
    return notes


def partition_keys(partitions: int) -> np.ndarray:
    """Return for each partition an int that Spark hashes to it. Plain ids would leave a third empty."""
    keys = np.arange(32 * partitions + 256, dtype=np.uint32)

    def rotated(values: np.ndarray, bits: int) -> np.ndarray:
        return values << np.uint32(bits) | values >> np.uint32(32 - bits)

    # Murmur3 of one int, with Spark's seed.
    mixed = rotated(keys * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593) ^ np.uint32(42)
    mixed = (rotated(mixed, 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        mixed = (mixed ^ mixed >> np.uint32(shift)) * np.uint32(factor)
    chosen = np.zeros(partitions, np.int32)
    chosen[mixed.view(np.int32) % partitions] = keys
    return chosen
