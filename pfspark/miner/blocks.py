"""Packs transactions into compact binary blocks, for Spark's cache and its shuffle."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import binaries, lists, offsets_of
from pfspark.miner.baskets import Baskets
from pfspark.miner.survey import Window


def pack(ticks: np.ndarray, *arrays: np.ndarray) -> bytes:
    """Join ascending ticks and arrays of whole numbers, each in the narrowest type that holds it."""
    # As unsigned, a step is right even when it is too long for a signed number.
    steps = np.diff(ticks, prepend=ticks[:1]).view(np.uint64)
    narrow = [array.astype(np.min_scalar_type(int(array.max(initial=0))), copy=False) for array in (steps, *arrays)]
    header = [
        int(ticks[0]),
        len(narrow),
        *(size for array in narrow for size in (len(array), array.itemsize)),
    ]
    return b"".join([np.array(header, np.int64).data, *(np.ascontiguousarray(array).data for array in narrow)])


def unpack(data: Any) -> tuple[int, list[np.ndarray]]:
    """Return the first tick, then views of the steps between ticks and of the other arrays."""
    first, count = np.frombuffer(data, np.int64, 2).tolist()
    shapes = np.frombuffer(data, np.int64, 2 * count, 16).reshape(-1, 2).tolist()
    at, arrays = 16 + 16 * count, []
    for size, width in shapes:
        arrays.append(np.frombuffer(data, f"u{width}", size, at))
        at += size * width
    return first, arrays


def ticks_from(first: int, steps: np.ndarray) -> np.ndarray:
    return np.cumsum(steps, dtype=np.uint64).view(np.int64) + np.int64(first)


def one_list(values: pa.Array) -> pa.Array:
    return lists(np.array([0, len(values)]), values)


def to_block(baskets: Baskets) -> dict[str, pa.Array]:
    """Return one row of `data`, `vocabulary` and `group_keys`. Requires rows in time order."""
    groups = () if baskets.groups is None else (baskets.groups,)
    keys = pa.nulls(0, pa.string()) if baskets.group_keys is None else baskets.group_keys
    return {
        "data": binaries([pack(baskets.ticks, np.diff(baskets.offsets), baskets.codes, *groups)]),
        "vocabulary": one_list(baskets.vocabulary),
        "group_keys": one_list(keys),
    }


def from_block(batch: pa.RecordBatch, row: int) -> Baskets:
    first, (steps, lengths, codes, *groups) = unpack(batch["data"][row].as_buffer())
    vocabulary = batch["vocabulary"][row].values
    baskets = Baskets(ticks_from(first, steps), offsets_of(lengths), codes.astype(np.int32), vocabulary)
    if not groups:
        return baskets
    return baskets._replace(groups=groups[0].astype(np.int32), group_keys=batch["group_keys"][row].values)


def read_blocks(batches: Iterable[pa.RecordBatch], window: Window) -> Iterator[Baskets]:
    """Yield each block's rows within the window, in mined ticks."""
    for batch in batches:
        for row in range(batch.num_rows):
            baskets = from_block(batch, row)
            if baskets.ticks[0] < window.first or baskets.ticks[-1] > window.last:
                baskets = baskets.select(np.flatnonzero(window.holds(baskets.ticks))).trimmed()
            if len(baskets.ticks):
                yield baskets._replace(ticks=window.to_mined(baskets.ticks))
