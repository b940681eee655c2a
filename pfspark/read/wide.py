"""Turns items that stand in several columns into one column of lists."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import as_type, lists, offsets_of, strings, take, to_mask, to_numpy
from pfspark.errors import InputError
from pfspark.read.bad_rows import shown

_PRESENT = {"true", "1", "1.0", "yes", "t", "y"}
_ABSENT = {"false", "0", "0.0", "no", "f", "n"}
_EMPTY = {"", "none", "nan", "na", "<na>", "null"}
_AMOUNT = re.compile(r"\d+(?:\.\d+)?")
# How R and pandas write the cells to the right of a short basket.
_PADDING = ("NA", "NaN", "nan", "<NA>")


def _word(value: Any) -> str:
    return str(value).strip().lower()


def are_flags(columns: Sequence[Sequence[Any]], or_empty: bool = False) -> bool:
    words = {_word(value) for column in columns for value in column} - _EMPTY
    return words <= _PRESENT | _ABSENT and (or_empty or bool(words))


def are_counts(columns: Sequence[Sequence[Any]]) -> bool:
    """Whether these say how many of each item there were, as a crosstab does. Then many of them are 0."""
    words = [word for column in columns for value in column if (word := _word(value)) not in _EMPTY]
    return all(map(_AMOUNT.fullmatch, words)) and 4 * sum(word in _ABSENT for word in words) >= len(words) > 0


def is_count(first: Sequence[Any], others: Sequence[Sequence[Any]]) -> bool:
    """Whether a column only says how many of the others are filled."""
    counts = [sum(_word(cell) not in _EMPTY for cell in row) for row in zip(*others, strict=True)]
    return bool(counts) and [_word(value).removesuffix(".0") for value in first] == list(map(str, counts))


def side_by_side(columns: Sequence[pa.Array], kind: pa.DataType) -> pa.Array:
    cells = pa.concat_arrays([as_type(column, kind) for column in columns])
    is_item = to_mask(cells.is_valid())
    if kind == pa.string():
        import pyarrow.compute as pc

        is_item = is_item & ~to_mask(pc.is_in(cells, strings(("", *_PADDING))))
    is_item = is_item.reshape(len(columns), len(columns[0])).T
    rows, places = np.nonzero(is_item)
    return lists(offsets_of(is_item.sum(axis=1)), take(cells, places * len(is_item) + rows))


def flags_as_lists(columns: Sequence[pa.Array], names: Sequence[str], source: str) -> pa.Array:
    """Return for each row the names of the columns that are true or above 0 in it."""
    found = [np.flatnonzero(_is_present(*pair, source)) for pair in zip(columns, names, strict=True)]
    rows = np.concatenate(found)
    places = np.repeat(np.arange(len(names)), list(map(len, found)))[np.argsort(rows, kind="stable")]
    return lists(offsets_of(np.bincount(rows, minlength=len(columns[0]))), take(strings(names), places))


def _is_present(column: pa.Array, name: str, source: str) -> np.ndarray:
    if pa.types.is_boolean(column.type):
        return to_mask(column)
    if column.null_count == len(column):
        return np.zeros(len(column), bool)
    coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    words = list(map(_word, coded.dictionary.to_pylist()))
    present = _PRESENT | {word for word in words if _AMOUNT.fullmatch(word) and float(word)}
    if others := {word for word in set(words) - present - _ABSENT - _EMPTY if not _AMOUNT.fullmatch(word)}:
        raise InputError(
            f"{source} starts as a one-hot table, but its column {name} holds {shown(min(others))}. "
            "Write true and false, or counts, or name only the other columns with --item-col."
        )
    return np.array([*(word in present for word in words), False])[to_numpy(coded.indices.fill_null(-1))]
