"""Small tools for NumPy and Arrow arrays, and moves between the two through buffers.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which takes longer than a small run.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa


def to_arrow(values: np.ndarray, kind: pa.DataType | None = None) -> pa.Array:
    """Wrap numbers without a copy. `kind` may be any type of the same width, such as a date."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(kind or pa.from_numpy_dtype(values.dtype), len(values), buffers)


def with_nulls(values: pa.Array, valid: np.ndarray) -> pa.Array:
    """Requires values from `to_arrow`."""
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")), values.buffers()[1]]
    return pa.Array.from_buffers(values.type, len(values), buffers)


def take(values: Any, rows: np.ndarray) -> Any:
    """Return some rows of an Arrow array, batch or table, by their numbers or by a mask."""
    if rows.dtype != bool:
        return values.take(to_arrow(rows))
    return values if np.count_nonzero(rows) == len(values) else values.take(to_arrow(np.flatnonzero(rows)))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """View a column of numbers, dates or times. A null reads as an arbitrary value."""
    array = whole(column)
    kind = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    dtype = np.dtype(f"{kind}{array.type.bit_width // 8}")
    if len(array) == 0:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def frozen(values: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """Return a contiguous read-only view.

    Numba compiles a kernel again for a read-only array, and Arrow's are of both kinds.
    """
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def aligned(size: int, dtype: Any) -> np.ndarray:
    """Like `np.empty`, but from the start of a cache line, where vectors load fastest."""
    spare = np.empty(size * np.dtype(dtype).itemsize + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][: len(spare) - 64].view(dtype)


def words_of(data: np.ndarray) -> np.ndarray:
    """View bytes so that element `i` is the eight from `data[i]` on, the first of them lowest."""
    return np.ndarray((len(data) - 7,), "<u8", data.data, strides=(1,))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return so many consecutive numbers from each start, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def binaries(values: Collection[bytes]) -> pa.Array:
    offsets = offsets_of(np.fromiter(map(len, values), np.int64, len(values))).astype(np.int32)
    return pa.Array.from_buffers(
        pa.binary(), len(values), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))]
    )


def strings(texts: Iterable[str]) -> pa.Array:
    return binaries([text.encode() for text in texts]).view(pa.string())


def lists(offsets: np.ndarray, values: pa.Array) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int32))]
    return pa.Array.from_buffers(pa.list_(values.type), len(offsets) - 1, buffers, children=[values])


def is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the one type that stands for all the layouts of the same values, and that Spark has too."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if is_list(kind):
        return pa.list_(plain_type(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return pa.string() if is_text(kind) or pa.types.is_null(kind) else kind


def as_type(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return the same values in another layout, such as their `plain_type`."""
    if values.type == kind:
        return values
    if pa.types.is_dictionary(values.type):
        return as_type(values.dictionary, kind).take(values.indices)
    if pa.types.is_list(values.type) and not values.null_count and len(values):
        offsets = to_numpy(values.offsets)
        return lists(offsets - offsets[0], as_type(values.values[offsets[0] : offsets[-1]], kind.value_type))
    # Only nanoseconds are lost by an unsafe cast.
    return values.cast(kind, safe=not pa.types.is_timestamp(kind)) if len(values) else pa.nulls(0, kind)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Return a batch with these columns, in this order, in exactly the schema's types."""
    return pa.RecordBatch.from_arrays(list(map(as_type, batch.columns, schema.types)), schema=schema)


def to_ipc(rows: pa.RecordBatch | pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False, unify_dictionaries=True)
    with pa.ipc.new_stream(stream, rows.schema, options=options) as writer:
        writer.write(rows)
    return stream.getvalue().to_pybytes()


def from_ipc(data: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def one_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([whole(column) for column in table.columns], schema=table.schema)


def to_mask(flags: pa.Array, nulls: bool = False) -> np.ndarray:
    flags = flags.fill_null(nulls) if flags.null_count else flags
    return to_numpy(flags.cast(pa.int8())).view(bool)


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """View a string or binary array as offsets from 0, and bytes."""
    if len(texts) == 0:
        return np.zeros(1, np.int32), np.empty(0, np.uint8)
    _, bounds, data = texts.buffers()
    offsets = np.frombuffer(bounds, np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def is_sorted(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def stable_order(*keys: np.ndarray) -> np.ndarray:
    """Return the row numbers by the first key, then the second. The keys are whole numbers."""
    size = len(keys[0])
    if size == 0 or (len(keys) == 1 and is_sorted(keys[0])):
        return np.arange(size)
    # Sorting numbers that end in their row number is several times as fast as argsort.
    bits = row_bits = size.bit_length()
    packed = np.arange(size)
    for key in reversed(keys):
        low = int(key.min())
        width = (int(key.max()) - low).bit_length()
        if bits + width > 63:
            return np.lexsort(keys[::-1])
        packed |= (key.astype(np.int64, copy=False) - low) << bits
        bits += width
    packed.sort()
    return np.bitwise_and(packed, (1 << row_bits) - 1, out=packed)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Return where each run of equal neighbours starts."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]])[: len(values)])


def rows_by_label(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each label with the positions that have it, ascending."""
    order = stable_order(labels)
    for rows in np.split(order, run_starts(labels[order]))[1:]:
        yield int(labels[rows[0]]), rows


def in_lots(values: Iterable[Any], size_of: Callable[[Any], int], enough: int) -> Iterator[list[Any]]:
    """Gather neighbours until their sizes add up to `enough`."""
    lot, size = [], 0
    for value in values:
        lot.append(value)
        if (size := size + size_of(value)) >= enough:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot
