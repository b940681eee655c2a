"""Turns Arrow rows into lines of text, in this process or on an executor.

Python spells each distinct value once. A kernel then copies those pieces into lines.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pfspark.arrays import frozen, offsets_of, take, to_numpy, whole
from pfspark.kernel.text import formatting
from pfspark.kernel.vectors import LANES
from pfspark.mining.ordering import Itemsets, best_rows, itemsets_of
from pfspark.threads import on_threads
from pfspark.write.line_formats import Cell, TextFormat

_CHUNK_BYTES = 4 * 2**20


def sorted_lines(table: pa.Table, text: TextFormat) -> Iterator[memoryview]:
    """Yield the table's lines, best first, in chunks. There is no header."""
    if table.num_rows:
        itemsets = itemsets_of(table)
        lines = _Lines(table, itemsets, text)
        yield from on_threads(lines.write, lines.chunks(best_rows(table, itemsets)))


def lines_of(batch: pa.RecordBatch, text: TextFormat) -> Iterator[memoryview]:
    """Yield the batch's lines as they come, in chunks, on this thread. There is no header."""
    if batch.num_rows:
        table = pa.Table.from_batches([batch])
        lines = _Lines(table, itemsets_of(table), text)
        yield from map(lines.write, lines.chunks(np.arange(batch.num_rows)))


class _Lines:
    """A table made ready for the kernel. Making one refuses any value that the format cannot hold."""

    def __init__(self, table: pa.Table, itemsets: dict[str, Itemsets], text: TextFormat) -> None:
        line = text.line(table.column_names, list(itemsets))
        self._pieces: list[bytes] = []
        self._longest_line = 0
        self._scalars: dict[int, np.ndarray] = {}
        self._itemsets: dict[int, tuple[Itemsets, np.ndarray, int]] = {}
        steps = []
        for step, cell in enumerate(line.cells):
            if cell.separator:
                what = self._add_itemsets(step, cell, itemsets[cell.column], line.numeric_order)
            else:
                what = self._add_scalars(step, cell, whole(table[cell.column]))
            steps.append((self._add([cell.label]), what))
        self._steps = np.array([*steps, (self._add([line.ending]), formatting.NOTHING)], np.int64)
        self._sizes = np.fromiter(map(len, self._pieces), np.int64, len(self._pieces))
        self._starts = offsets_of((self._sizes + 7) // 8)
        self._words = frozen(np.frombuffer(b"".join(p + bytes(-len(p) % 8) for p in self._pieces), "<i8"))

    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        size = max(1, _CHUNK_BYTES // self._longest_line)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def write(self, rows: np.ndarray) -> memoryview:
        cells = np.zeros((len(self._steps), len(rows) + 1), np.int64)
        for step, values in self._scalars.items():
            cells[step, :-1] = values.take(rows)
        total, firsts = 0, {}
        for step, (itemsets, _, _) in self._itemsets.items():
            firsts[step] = itemsets.offsets.take(rows)
            cells[step] = offsets_of(itemsets.offsets[1:].take(rows) - firsts[step]) + total
            total = cells[step, -1]
        members = np.empty(total, np.int32)
        for step, (itemsets, pieces, room) in self._itemsets.items():
            formatting.gather_lists(
                firsts[step], cells[step], itemsets.codes, pieces, np.empty(room, np.int32), members
            )
        out = np.empty(len(rows) * self._longest_line + formatting.SLACK, np.uint8)
        end = formatting.write_lines(self._steps, cells, members, self._words, self._starts, self._sizes, out)
        return out[:end].data

    def _add(self, texts: list[str], per_line: int = 1) -> int:
        """Keep these pieces, of which a line has at most `per_line`, and return the first one's number."""
        first = len(self._pieces)
        self._pieces += [text.encode() for text in texts]
        self._longest_line += per_line * max(map(len, self._pieces[first:]), default=0)
        return first

    def _add_scalars(self, step: int, cell: Cell, column: pa.Array) -> int:
        if pa.types.is_signed_integer(column.type) and not column.null_count and to_numpy(column).min() >= 0:
            self._scalars[step] = to_numpy(column)
            self._longest_line += formatting.NUMBER_BYTES
            return formatting.NUMBER
        distinct, codes = column, np.arange(len(column))
        if not pa.types.is_nested(column.type) and not pa.types.is_null(column.type):
            coded = column.dictionary_encode(null_encoding="encode")
            distinct, codes = coded.dictionary, to_numpy(coded.indices)
        self._scalars[step] = codes + self._add([cell.spell(value) for value in distinct.to_pylist()])
        return formatting.PIECE

    def _add_itemsets(self, step: int, cell: Cell, itemsets: Itemsets, numeric_order: bool) -> int:
        is_used = np.zeros(len(itemsets.names), np.bool_)
        formatting.mark_used(itemsets.codes, is_used)
        used = np.flatnonzero(is_used)
        texts = [cell.spell(name) for name in take(itemsets.names, used).to_pylist()]
        order = natural = list(range(len(used)))
        if numeric_order and itemsets.names.type in (pa.string(), pa.large_string()):
            order = sorted(natural, key=lambda place: _digits_first(texts[place]))
        longest = int(np.diff(itemsets.offsets).max())
        first = self._add([texts[place] + cell.separator for place in order], longest)
        pieces = np.zeros(len(itemsets.names), np.int32)
        pieces[used[order]] = np.arange(first, first + len(used))
        self._itemsets[step] = (itemsets, pieces, 0 if order == natural else longest + LANES)
        return formatting.PIECES


def _digits_first(text: str) -> tuple[int, int, str]:
    if not (text.isascii() and text.isdigit()):
        return (1, 0, "")
    return (0, len(text.lstrip("0")), text.lstrip("0"))
