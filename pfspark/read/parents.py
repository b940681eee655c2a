"""Reads `--parent-col`: each item becomes one text with its parents, which `events/parents.py` takes apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from pfspark.arrays import as_type, is_list, lists, plain_type, strings, take, to_arrow
from pfspark.errors import InputError
from pfspark.events.items import LINEAGE, clean_texts, item_type_of
from pfspark.events.keys import first_rows, labels
from pfspark.read.rows import Rows
from pfspark.read.values import beside_items, cells_of

_ITEM = "(lineage)"


def with_lineages(rows: Rows, parents: Mapping[str, str]) -> Rows:
    """`parents` gives each column under the name by which its values are to be known."""
    schema: Any = rows.frame.schema
    item_type_of(schema.field(rows.item))
    for name in parents.values():
        if name == rows.item:
            raise InputError(f"{name} is both --item-col and --parent-col. Name the column of the items' categories.")
        if pa.types.is_nested(kind := beside_items(rows, name, "--parent-col")) or pa.types.is_binary(kind):
            raise InputError(f"{name} is {kind}, but --parent-col must name a column of text or numbers.")
    widened = schema.append(pa.field(_ITEM, pa.list_(pa.string()) if is_list(schema.field(rows.item).type) else "str"))
    return replace(rows, frame=rows.frame.map(_lineages, rows.item, dict(parents), schema=widened), item=_ITEM)


def _lineages(batches: Iterator[pa.RecordBatch], item: str, parents: dict[str, str]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        offsets, columns = cells_of(batch, item, [item, *parents.values()])
        found = labels(columns)
        firsts = to_arrow(first_rows(found))
        texts = [
            _lineage(*row, prefixes=parents) for row in zip(*(_texts(c.take(firsts)) for c in columns), strict=True)
        ]
        column = take(strings(texts), found)
        yield pa.RecordBatch.from_arrays(
            [*batch.columns, column if offsets is None else lists(offsets, column)],
            [*batch.schema.names, _ITEM],
            metadata=batch.schema.metadata,
        )


def _texts(column: pa.Array) -> list[str]:
    column = as_type(column, plain_type(column.type))
    texts, is_absent = clean_texts(column.cast(pa.string())), column.is_null(nan_is_null=True)
    pairs = zip(texts.to_pylist(), is_absent.to_pylist(), strict=True)
    return ["" if absent or not text else text.replace(LINEAGE, " ") for text, absent in pairs]


def _lineage(item: str, *parents: str, prefixes: Mapping[str, str]) -> str:
    """The prefix keeps a category apart from a product of the same name."""
    named = [f"{prefix}={parent}" for prefix, parent in zip(prefixes, parents, strict=True) if parent]
    return LINEAGE.join([item, *named]) if item else ""
