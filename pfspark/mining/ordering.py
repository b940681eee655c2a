"""The order in which results are written and shown. It is the same on both engines."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import (
    conformed,
    frozen,
    in_lots,
    is_list,
    lists,
    offsets_of,
    rows_by_label,
    take,
    to_arrow,
    to_numpy,
    whole,
)
from pfspark.columns import ITEM_COLUMNS, RANKS
from pfspark.engines.base import Frame
from pfspark.threads import on_threads

_HIGHEST_FIRST = ("confidence", "lift", "groups", "support")
_ROWS_PER_THREAD = 2**15
_ROWS_PER_SELECTION = 2**20

# Columns to sort by, each with whether it descends.
Order = Sequence[tuple[str, bool]]


class Key(NamedTuple):
    column: str
    descending: bool = False
    itemset: bool = False  # shorter lists come first, then those with smaller items


class Itemsets(NamedTuple):
    """Row `i` holds `names[codes[offsets[i]:offsets[i + 1]]]`. The names are sorted."""

    offsets: np.ndarray  # int64
    codes: np.ndarray  # int32
    names: pa.Array

    def take(self, rows: np.ndarray) -> pa.Array:
        from pfspark.kernel.text.formatting import gather_lists

        firsts = self.offsets.take(rows)
        bounds = offsets_of(self.offsets[1:].take(rows) - firsts)
        codes = np.empty(bounds[-1], np.int32)
        gather_lists(firsts, bounds, self.codes, np.arange(len(self.names), dtype=np.int32), codes[:0], codes)
        return lists(bounds, take(self.names, codes))


def rank_keys(rank_by: str) -> Order:
    """Return what goes before the usual order."""
    return [] if rank_by == "support" else [(rank_by, rank_by in RANKS)]


def sort_keys(columns: Sequence[str], with_lists: Sequence[str]) -> list[Key]:
    """Say what a result with these columns, of which some hold lists, is sorted by. Nulls come last."""
    itemsets = [name for name in ITEM_COLUMNS if name in with_lists]
    # The user's group columns come first, and may have any name.
    first = columns.index(itemsets[0]) if itemsets else 0
    groups, ours = columns[:first], columns[first:]
    scores = [name for name in takewhile(lambda name: name not in _HIGHEST_FIRST, ours) if name in RANKS]
    keys = [Key(name, descending=True) for name in (*scores, *_HIGHEST_FIRST) if name in ours]
    keys += [Key("periodicity")] if "periodicity" in ours else []
    keys += [Key(name, itemset=True) for name in itemsets]
    return keys + [Key(name) for name in groups]


def best_first(table: pa.Table, limit: int | None = None, first: Order = ()) -> pa.Table:
    """Return the first `limit` rows: by `first`, then by support, highest first, periodicity, length and items."""
    return table.take(to_arrow(best_rows(table, limit=limit, first=first)))


def best_batches(table: pa.Table, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Like `best_first` for a large table, on threads, and in the types of `schema`."""
    itemsets = itemsets_of(table)
    others = {name: whole(table[name]) for name in table.column_names if name not in itemsets}

    def batch(rows: np.ndarray) -> pa.RecordBatch:
        taken = [itemsets[name].take(rows) if name in itemsets else take(others[name], rows) for name in schema.names]
        return conformed(pa.record_batch(taken, schema.names), schema)

    order = best_rows(table, itemsets)
    return on_threads(batch, (order[at : at + _ROWS_PER_THREAD] for at in range(0, len(order), _ROWS_PER_THREAD)))


def leading(frame: Frame, limit: int, first: Order = ()) -> pa.Table:
    """Return a frame's `best_first` rows."""
    return best_first(frame.map(_leaders, limit, first, schema=frame.schema).table(), limit, first)


def _leaders(batches: Iterator[pa.RecordBatch], limit: int, first: Order) -> Iterator[pa.RecordBatch]:
    for lot in in_lots(batches, len, _ROWS_PER_SELECTION):
        chosen = best_rows(pa.Table.from_batches(lot), limit=limit, first=first)
        starts = offsets_of(np.array([len(batch) for batch in lot]))
        for at, rows in rows_by_label(np.searchsorted(starts, chosen, "right") - 1):
            yield lot[at].take(to_arrow(chosen[rows] - starts[at]))


def best_rows(
    table: pa.Table, itemsets: dict[str, Itemsets] | None = None, limit: int | None = None, first: Order = ()
) -> np.ndarray:
    """Return the row numbers of `best_first`. Pass the `itemsets_of` the table if they are at hand."""
    itemsets = itemsets_of(table) if itemsets is None else itemsets
    keys = [Key(name, descending, name in itemsets) for name, descending in first]
    keys += sort_keys(table.column_names, list(itemsets))
    keys = [key for key in keys if key.itemset or not pa.types.is_nested(table[key.column].type)]
    if table.num_rows < 2:
        return np.arange(table.num_rows)[:limit]
    return _order(table, itemsets, keys, limit)[:limit]


def itemsets_of(table: pa.Table) -> dict[str, Itemsets]:
    """Flatten each column that holds lists of items."""
    fields = [field for field in table.schema if field.name in ITEM_COLUMNS and is_list(field.type)]
    return {field.name: _flatten(table[field.name]) for field in fields}


def _flatten(column: pa.ChunkedArray) -> Itemsets:
    offsets, values, row, total = np.zeros(len(column) + 1, np.int64), [], 0, 0
    for chunk in filter(len, column.chunks):
        own = to_numpy(chunk.offsets)
        np.add(own[1:], total - int(own[0]), out=offsets[row + 1 : row + len(own)], dtype=np.int64)
        values.append(chunk.values[int(own[0]) : int(own[-1])])
        row, total = row + len(chunk), total + len(values[-1])
    if not total:
        return Itemsets(frozen(offsets), frozen(np.empty(0, np.int32)), pa.nulls(0))
    if not pa.types.is_dictionary(column.type.value_type):
        values = [whole(pa.chunked_array(values)).dictionary_encode(null_encoding="encode")]
    # The batches of one task share their dictionary.
    lots = [list(lot) for _, lot in groupby(values, lambda part: part.dictionary)]
    merged = pa.concat_arrays([lot[0].dictionary for lot in lots]).dictionary_encode(null_encoding="encode")
    by_value = pc.sort_indices(merged.dictionary)
    ranks = np.argsort(to_numpy(by_value)).astype(np.int32)[to_numpy(merged.indices)]
    codes = []
    for lot in lots:
        own, ranks = np.split(ranks, [len(lot[0].dictionary)])
        is_same = np.array_equal(own, np.arange(len(own)))
        codes += [to_numpy(part.indices) if is_same else own[to_numpy(part.indices)] for part in lot]
    return Itemsets(frozen(offsets), frozen(np.concatenate(codes), np.int32), merged.dictionary.take(by_value))


def _order(table: pa.Table, itemsets: dict[str, Itemsets], keys: list[Key], limit: int | None) -> np.ndarray:
    """Sort by the keys up to the first itemset, and let the others break the ties that remain."""
    count = next((place + 1 for place, key in enumerate(keys) if key.itemset), len(keys))
    row_bits = table.num_rows.bit_length()
    heads, size = np.zeros(table.num_rows, np.int64), 1
    for key in keys[:count]:
        values = np.diff(itemsets[key.column].offsets) if key.itemset else _comparable(table, key)
        ranks, span = _ranks(values, key.descending)
        if size * span >= 2**63:
            heads, size = _dense(heads)
        heads *= span
        heads += ranks
        size *= span
    if size.bit_length() > 63 - row_bits:
        heads, size = _dense(heads)
    if not keys or not keys[count - 1].itemset:
        return np.argsort(heads, kind="stable")
    offsets, codes, names = itemsets[keys[count - 1].column]
    rows = _order(table, itemsets, keys[count:], None) if keys[count:] else None
    if limit and limit < len(heads):
        wanted = heads <= np.partition(heads, limit - 1)[limit - 1]
        rows = np.flatnonzero(wanted) if rows is None else rows[wanted[rows]]
    if rows is None:
        return _sort(heads, size, offsets, codes, len(names))
    lengths = np.diff(offsets)[rows]
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    codes = codes[np.repeat(offsets[rows] - bounds[:-1], lengths) + np.arange(bounds[-1])]
    return rows[_sort(heads[rows], size, frozen(bounds), frozen(codes), len(names))]


def _comparable(table: pa.Table, key: Key) -> np.ndarray:
    column = table[key.column]
    if not column.null_count and (pa.types.is_signed_integer(column.type) or column.type == pa.float64()):
        return to_numpy(column)
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    ranks = to_numpy(pc.rank(whole(column), tiebreaker="dense")).astype(np.int64)
    # Nulls rank highest, but come last in either direction.
    return ranks % ranks.max() if key.descending and column.null_count else ranks


def _ranks(values: np.ndarray, descending: bool) -> tuple[np.ndarray, int]:
    """Return numbers from 0 in the wanted order, and a bound on them of at most 2^31."""
    if values.dtype.kind != "i" or int(values.max()) - int(values.min()) >= 2**31:
        values = _dense(values)[0]
    values, low, high = values.astype(np.int64, copy=False), int(values.min()), int(values.max())
    return (high - values if descending else values - low), high - low + 1


def _dense(values: np.ndarray) -> tuple[np.ndarray, int]:
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.astype(np.int64, copy=False), len(distinct)


def _sort(heads: np.ndarray, size: int, offsets: np.ndarray, codes: np.ndarray, names: int) -> np.ndarray:
    """Return the stable order by `heads`, which are below `size` and are overwritten, and then by codes."""
    from pfspark.kernel.ordering import pack_keys, settle_ties

    row_bits, code_bits = len(heads).bit_length(), max(1, (names - 1).bit_length())
    in_head = (63 - row_bits - size.bit_length()) // code_bits
    tails, rows = np.empty_like(heads), np.empty_like(heads)
    cuts = [*range(0, len(heads), _ROWS_PER_THREAD), len(heads)]

    def pack(span: tuple[int, int]) -> None:
        pack_keys(offsets, codes, code_bits, in_head, row_bits, heads, tails, *span)

    def settle(part: slice) -> None:
        np.bitwise_and(heads[part], (1 << row_bits) - 1, out=rows[part])
        settle_ties(offsets, codes, heads[part] >> row_bits, tails[rows[part]], rows[part])

    list(on_threads(pack, list(pairwise(cuts))))
    heads.sort()
    # Each cut moves back to the start of its run, so that no run of ties is split.
    cuts[:-1] = np.searchsorted(heads, heads[cuts[:-1]] >> row_bits << row_bits).tolist()
    list(on_threads(settle, [slice(low, high) for low, high in pairwise(cuts)]))
    return rows
