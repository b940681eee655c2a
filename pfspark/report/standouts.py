"""The patterns that must be on the page wherever they rank: the strongest and the most valuable."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from pfspark.arrays import take, to_mask, to_numpy
from pfspark.mining.search import Search
from pfspark.report.choose import choose

if TYPE_CHECKING:
    from pfspark.result import Result

_MOST_OF_A_KIND = 250
# A rare pair can be very strong by luck.
_LEAST_SCORE = 5
_STRENGTH = [("strength", pa.float64()), ("strength_score", pa.float64())]


def standouts(result: Result, search: Search) -> Iterator[pa.Table]:
    """Yield rows of the result. Unless it has strengths, only its pairs are weighed, which are few."""
    patterns, size = result.mined
    schema = patterns.schema
    assert schema is not None
    if "value" in schema.names:
        yield choose(patterns, _MOST_OF_A_KIND, [("value", True)]).rows
    if "strength_score" not in schema.names:
        if result.settings.min_groups:
            return
        pairs = patterns.map(_pairs, schema=schema)
        patterns = result.data.scales(search).weigh(pairs, size, ("strength",), pa.schema([*schema, *_STRENGTH]))
    sure = patterns.map(_sure, schema=patterns.schema)
    yield choose(sure, _MOST_OF_A_KIND, [("strength", True)]).rows.select(schema.names)


def _pairs(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        yield take(batch, to_numpy(batch["items"].value_lengths()) == 2)


def _sure(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        scores = batch["strength_score"]
        yield take(batch, to_mask(scores.is_valid()) & (to_numpy(scores) >= _LEAST_SCORE))
