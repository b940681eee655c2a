"""Reads `--value-col`: a double for each item, from numbers or from text with a decimal point or comma."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import as_type, is_list, lists, offsets_of, take, text_buffers, to_arrow, to_mask, to_numpy
from pfspark.engines.base import Note
from pfspark.errors import InputError
from pfspark.progress import Journal
from pfspark.read.bad_rows import BadRows, in_file, shown, tally, undecided
from pfspark.read.rows import Rows

_VALUE = "(value)"
_LARGEST = 1e30
_POINT, _COMMA, _POINT_OR_THOUSANDS, _COMMA_OR_THOUSANDS = range(4)
_GROUPED = r"[1-9]\d{0,2}(?:[%s' \x{a0}\x{202f}]\d{3})+"
# How a number with a point or a comma may be written. The first that fits counts.
_SPELLINGS = {
    _POINT_OR_THOUSANDS: r"[1-9]\d{0,2}\.\d{3}",
    _COMMA_OR_THOUSANDS: r"[1-9]\d{0,2},\d{3}",
    _POINT: rf"(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|{_GROUPED % ','}\.\d+|[1-9]\d{{0,2}}(?:,\d{{3}}){{2,}}",
    _COMMA: rf"(?:\d+,\d*|,\d+)(?:[eE][+-]?\d+)?|{_GROUPED % '.'},\d+|[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,}}",
    None: rf"\d+(?:[eE][+-]?\d+)?|{_GROUPED % ''}",
}


class Spelled(NamedTuple):
    """That a column has a number in one of the `_SPELLINGS`. Only all of them tell what a comma means."""

    column: str
    spelling: int
    example: str

    @staticmethod
    def judge(found: Sequence[Spelled], journal: Journal) -> list[BadRows]:
        for column in sorted({one.column for one in found}):
            own = {one.spelling: shown(one.example) for one in sorted(found, reverse=True) if one.column == column}
            point, comma = own.get(_POINT) or own.get(_POINT_OR_THOUSANDS), own.get(_COMMA)
            if point and (comma or _COMMA_OR_THOUSANDS in own):
                raise InputError(
                    f"{column} has both {point} and {comma or own[_COMMA_OR_THOUSANDS]}, so it is not plain which mark "
                    "is the decimal one. Write all its numbers one way, with nothing between the thousands."
                )
            if _COMMA_OR_THOUSANDS in own and not comma:
                raise InputError(
                    f"In {column}, the comma of {own[_COMMA_OR_THOUSANDS]} could mark decimals or thousands. "
                    "Write its numbers with a decimal point, and with nothing between the thousands."
                )
        return []


def with_values(rows: Rows, names: Sequence[str]) -> Rows:
    """Add the product of these columns."""
    schema: Any = rows.frame.schema
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_string)
    for name in names:
        kind = beside_items(rows, name, "--value-col")
        if not any(test(kind) for test in tests):
            raise InputError(f"{name} is {kind}, but --value-col must name a column of numbers.")
    kind = pa.list_(pa.float64()) if is_list(schema.field(rows.item).type) else pa.float64()
    widened = schema.append(pa.field(_VALUE, kind))
    return replace(rows, frame=rows.frame.map(_read_values, rows.item, names, schema=widened), value=_VALUE)


def beside_items(rows: Rows, name: str, flag: str) -> pa.DataType:
    """Return the type of what a column has for each item."""
    schema: Any = rows.frame.schema
    kind = schema.field(name).type
    if is_list(kind) != is_list(schema.field(rows.item).type):
        raise InputError(
            f"{flag} needs an entry for each item, but only one of {name} and {rows.item} holds lists. "
            "Give a row for each item, or two columns of lists that are equally long."
        )
    return kind.value_type if is_list(kind) else kind


def cells_of(batch: pa.RecordBatch, item: str, names: Sequence[str]) -> tuple[np.ndarray | None, list[pa.Array]]:
    """Return the offsets of the rows' items if they are lists, and the columns with an entry for each item."""
    if not is_list(batch[item].type):
        return None, [batch[name] for name in names]
    lengths = {name: to_numpy(pc.list_value_length(batch[name]).fill_null(0)) for name in (item, *names)}
    for name in names:
        if len(odd := np.flatnonzero(lengths[name] != lengths[item])):
            example = in_file(batch, shown(batch[item][odd[0]].as_py()))
            raise InputError(f"{name} needs an entry for each of {item}, but has not for {example}. Mend the row.")
    return offsets_of(lengths[item]), [batch[name].flatten() for name in names]


def _read_values(batches: Iterator[pa.RecordBatch], item: str, names: Sequence[str]) -> Iterator[Any]:
    bad, spelled = [], dict[tuple[str, int], str]()
    for batch in filter(len, batches):
        offsets, columns = cells_of(batch, item, names)
        values, examples = np.ones(len(columns[0])), []
        for name, column in zip(names, columns, strict=True):
            numbers = _numbers(column, name, spelled)
            if len(unread := np.flatnonzero(~(np.abs(numbers) < _LARGEST))):
                examples.append(f"{shown(column[unread[0]].as_py())} in {name}")
                numbers[unread] = np.nan
            values *= numbers
        column = to_arrow(values) if offsets is None else lists(offsets, to_arrow(values))
        valued = pa.RecordBatch.from_arrays(
            [*batch.columns, column], [*batch.schema.names, _VALUE], metadata=batch.schema.metadata
        )
        if examples:
            is_bad = np.isnan(values) if offsets is None else np.diff(offsets_of(np.isnan(values))[offsets]) > 0
            remedy = "Write plain numbers, such as -12.50 or -12,50, with no currency sign."
            bad.append(BadRows("unreadable values", in_file(batch, examples[0]), remedy, int(is_bad.sum())))
            valued = take(valued, ~is_bad)
        yield valued
    yield from map(Note, tally(bad))
    yield from (Note(undecided(Spelled(*key, example))) for key, example in spelled.items())


def _numbers(column: pa.Array, name: str, spelled: dict[tuple[str, int], str]) -> np.ndarray:
    """What is empty is 0, and what cannot be read is NaN."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not pa.types.is_string(kind):
        column = as_type(column, kind)
        numbers = to_numpy(column.cast(pa.float64(), safe=False))
        return np.where(to_mask(column.is_null(nan_is_null=True)), 0.0, numbers)
    coded = as_type(column, kind).dictionary_encode(null_encoding="encode")
    texts = pc.utf8_trim_whitespace(coded.dictionary)
    is_left = to_mask(texts.is_valid()) & (np.diff(text_buffers(texts)[0]) > 0)
    numbers = np.where(is_left, np.nan, 0.0)
    for spelling, pattern in _SPELLINGS.items():
        fits = is_left & to_mask(pc.match_substring_regex(texts, f"^[+-]?(?:{pattern})$"))
        if len(own := take(texts, fits)):
            if spelling is not None:
                spelled.setdefault((name, spelling), own[0].as_py())
            has_comma = spelling in (_COMMA, _COMMA_OR_THOUSANDS)
            digits = pc.replace_substring_regex(own, r"^\+|[^\deE+,-]" if has_comma else r"^\+|[^\deE+.-]", "")
            numbers[fits] = to_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
            is_left &= ~fits
    return numbers[to_numpy(coded.indices)]
