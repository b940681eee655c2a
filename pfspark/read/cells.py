"""Reads what untyped text hides in a cell: a list of items, or an id that pandas or a spreadsheet respelled."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import as_type, is_list, lists, strings, take, text_buffers, to_numpy
from pfspark.engines.base import Note
from pfspark.errors import InputError
from pfspark.events.items import clean_texts
from pfspark.events.keys import mixed
from pfspark.progress import Journal
from pfspark.read.bad_rows import BadRows, in_file, shown, undecided

AS_WRITTEN = "none"  # the --item-sep that leaves every cell whole
_MOST_CELLS = 2000
_MOST_CHECKED = 10_000
_LIST = re.compile(r"(?s)(?:frozenset|set)\((.*)\)|([\[({].*[\])}])")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
_STARTS_A_LIST = r"^\s*(?:[\[({]|(?:frozen)?set\()"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# NumPy prints arrays without commas, and pandas saves Parquet's lists so.
_ARRAY = re.compile(rf"\[(?:\s*+(?:{_QUOTED}|-?[\d.]++))++\s*\]")
# NA is not among them, since it also names a region and a country.
_MISSING = ("NaN", "nan", "NULL", "null", "N/A", "n/a", "\\N", "<NA>", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?")
_STARTS_A_MARKER = np.isin(np.arange(256), [ord(marker[0]) for marker in _MISSING])
_KEEP_WHOLE = f"If each cell is one name, add --item-sep {AS_WRITTEN}."


def list_in(cell: str) -> list[str] | None:
    """Return the items of a list as JSON or Python prints it, or None for any other text."""
    if not (found := _LIST.fullmatch(cell.strip())):
        return None
    text, value = found[2] or found[1] or "[]", None
    if _ARRAY.fullmatch(text):
        text = "[" + ",".join(re.findall(rf"{_QUOTED}|[-\d.]+", text)) + "]"
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore") if "\\" in text else contextlib.nullcontext():
                value = parse(text)
            break
    if not isinstance(value, list | tuple | set) or not all(isinstance(v, str | int | float | None) for v in value):
        return None
    items = (str(item).removesuffix(".0") if isinstance(item, float) else item for item in value if item is not None)
    return [str(item).encode(errors="replace").decode() for item in items]


def _any_list_in(cell: str) -> list[str] | None:
    """Also read what PostgreSQL and DuckDB write, with quotes only where needed. Alone, that may be a name."""
    if (items := list_in(cell)) is not None or not _BRACKETED.fullmatch(cell):
        return items
    parts = (part.strip() for part in re.findall(rf"\s*(?:{_QUOTED})\s*(?=,|$)|[^,]+", cell[1:-1]))
    return [re.sub(r"\\(.)", r"\1", p[1:-1]) if re.fullmatch(_QUOTED, p) else p for p in parts if p != "NULL"]


def holds_lists(cells: Sequence[Any]) -> bool:
    """Judge by some cells. `read_cells` refuses any other cell that disagrees."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
    # A JSON object is no list.
    if all(_BRACKETED.fullmatch(text) and '":' not in text for text in texts) and any("," in text for text in texts):
        return True
    return any(isinstance(cell, list) for cell in cells) or any(list_in(text) is not None for text in texts)


def on_distinct(column: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Change text, or lists of it, and only once for each value of a dictionary."""
    if is_list(column.type):
        return lists(to_numpy(column.offsets), on_distinct(column.values, change))
    if not pa.types.is_dictionary(column.type):
        return change(column)
    before = column.dictionary
    after = change(before)
    if after is before:
        return column
    merged = after.dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(column.indices), merged.dictionary, safe=False)


class Rounded(NamedTuple):
    """An id such as 4.71000E+12."""

    column: str
    example: str

    @staticmethod
    def judge(found: Sequence[Rounded], journal: Journal) -> list[BadRows]:
        for column, example in dict(sorted(found, reverse=True)).items():
            journal.warn(
                f"{column} holds ids such as {example}, which a spreadsheet has rounded, so different ids may count "
                "as one. Export the column again as text."
            )
        return []


def mend_ids(
    batches: Iterator[pa.RecordBatch], names: Sequence[str], required: Sequence[str] = ()
) -> Iterator[pa.RecordBatch | Note]:
    """Read `1001.0` as `1001`, note ids that were rounded, and find the `required` that are missing."""
    rounded: set[Rounded] = set()
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        for name in required:
            columns[name] = on_distinct(columns[name], _without_markers)
        for name in names:
            columns[name] = on_distinct(columns[name], lambda ids, name=name: _mended(ids, name, rounded))  # type: ignore[misc]
        yield pa.RecordBatch.from_arrays(list(columns.values()), list(columns), metadata=batch.schema.metadata)
    yield from (Note(undecided(found)) for found in rounded)


def _mended(ids: pa.Array, name: str, rounded: set[Rounded]) -> pa.Array:
    text = bytes(ids.buffers()[2] or b"")
    if b"+" in text and (found := ids.filter(pc.match_substring_regex(ids, r"^\s*\d(?:[.,]\d{1,6})?E\+\d\d\s*$"))):
        rounded.add(Rounded(name, pc.min(found).as_py().strip()))
    if b"." not in text or b".0" not in text:
        return ids
    coded = ids.dictionary_encode()
    return pc.replace_substring_regex(coded.dictionary, r"^\s*(-?(?:0|[1-9]\d*))\.0\s*$", r"\1").take(coded.indices)


def _without_markers(ids: pa.Array) -> pa.Array:
    """Make null what programs write for a missing id, which would join all such rows into one basket."""
    offsets, data = text_buffers(ids)
    if not len(data) or not _STARTS_A_MARKER[data.take(offsets[:-1], mode="clip")].any():
        return ids
    return pc.if_else(pc.is_in(ids, strings(_MISSING)), pa.nulls(len(ids), ids.type), ids)


class Names(NamedTuple):
    """Some of a column's distinct cells, chosen by their hash, so that the order of the rows plays no part."""

    column: str
    cells: list[tuple[int, str]]

    @staticmethod
    def judge(found: Sequence[Names], journal: Journal) -> list[BadRows]:
        cells = [cell for _, cell in sorted({pair for names in found for pair in names.cells})[:_MOST_CELLS]]
        are_numbers = all(re.fullmatch(r"[\d ]+", cell) for cell in cells)
        for separator in [" "] if are_numbers else [*",;|\t\n", " + "]:
            if example := _plain_list(cells, separator):
                flag = "--item-sep " + repr(separator)
                raise InputError(
                    f"The cells of {found[0].column} look like lists, such as {shown(example)}. "
                    f"To split them, add {flag}. {_KEEP_WHOLE}"
                )
        return []


def _plain_list(cells: Sequence[str], separator: str) -> str | None:
    """A part of a name, as in `Smith, J.`, keeps its place. An item of a list leads one cell and follows in another."""
    split = {cell: [part.strip() for part in cell.split(separator) if part.strip()] for cell in cells}
    joined = {cell: parts for cell, parts in split.items() if len(parts) > 1}
    moving = {parts[0] for parts in split.values() if parts} & {part for ps in joined.values() for part in ps[1:]}
    examples = [cell for cell, parts in joined.items() if moving.intersection(parts)]
    return min(examples) if 4 * len(joined) >= len(cells) and 2 * len(examples) > len(joined) else None


def _some_names(cells: pa.Array) -> list[tuple[int, str]]:
    if not len(cells := cells.drop_null()):
        return []
    offsets, data = text_buffers(cells)
    hashes = mixed(np.add.reduceat(mixed(np.arange(256, dtype=np.uint64))[data], offsets[:-1]))
    chosen = np.flatnonzero(hashes <= np.sort(hashes)[:_MOST_CELLS][-1])
    return list(zip(hashes[chosen].tolist(), take(cells, chosen).to_pylist(), strict=True))


def read_cells(
    batches: Iterator[pa.RecordBatch], item: str, separator: str | None, has_lists: bool
) -> Iterator[pa.RecordBatch | Note]:
    """Split the text of `item` at `separator`, or read it as lists, or make sure that it is neither."""
    seen: set[tuple[int, str]] = set()
    checked = strings([])
    for batch in batches:
        column = batch[item]
        if separator and not (separator == "," and _all_bracketed(column)):
            column = _split(column, separator)
        else:
            column = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
            if has_lists:
                column = _parsed(clean_texts(column.dictionary), batch, item).take(column.indices)
            elif len(new := _new_cells(column, checked)):
                _refuse_lists(cells := clean_texts(new), batch, item)
                seen = set(sorted(seen.union(_some_names(cells)))[:_MOST_CELLS])
                checked = pa.concat_arrays([checked, new])[:_MOST_CHECKED]
        columns = [column if name == item else batch[name] for name in batch.schema.names]
        yield pa.RecordBatch.from_arrays(columns, batch.schema.names, metadata=batch.schema.metadata)
    if seen:
        yield Note(undecided(Names(item, list(seen))))


def _new_cells(column: pa.Array, checked: pa.Array) -> pa.Array:
    """Return the distinct cells that some row holds, without those that are `checked`."""
    if pc.is_in(column.dictionary, checked).false_count == 0:
        return checked[:0]
    held = column.dictionary.take(column.indices.unique().drop_null())
    return held.filter(pc.invert(pc.is_in(held, checked)))


def _all_bracketed(column: pa.Array) -> bool:
    if is_list(column.type):
        return False
    return not pc.match_substring_regex(clean_texts(column), f"(?s)^(?:{_BRACKETED.pattern})$").false_count


def _split(column: pa.Array, separator: str) -> pa.Array:
    if not is_list(column.type):
        return pc.split_pattern(as_type(column, pa.string()), separator)
    return pc.split_pattern(pc.binary_join(as_type(column, pa.list_(pa.string())), separator), separator)


def _parsed(cells: pa.Array, batch: pa.RecordBatch, item: str) -> pa.Array:
    found = [_any_list_in(cell) if cell else [] for cell in cells.to_pylist()]
    _refuse_mixed(cells.filter(pa.array([items is None for items in found], pa.bool_())), batch, item)
    return pa.array(found, pa.list_(pa.string()))


def _refuse_lists(cells: pa.Array, batch: pa.RecordBatch, item: str) -> None:
    suspects = cells.filter(pc.match_substring_regex(cells, _STARTS_A_LIST)).to_pylist()
    _refuse_mixed(strings([cell for cell in suspects if list_in(cell) is not None]), batch, item)


def _refuse_mixed(odd: pa.Array, batch: pa.RecordBatch, item: str) -> None:
    # A dictionary still holds the values of the rows that --where dropped.
    if len(odd) and len(odd := odd.filter(pc.is_in(odd, clean_texts(batch[item])))):
        raise InputError(
            f"{item} mixes lists and single items, such as {in_file(batch, shown(pc.min(odd).as_py()))}. "
            f"Write every cell as a list, or leave those rows out with --where. {_KEEP_WHOLE}"
        )
