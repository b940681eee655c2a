"""Reads Excel workbooks. The driver spells a sheet as CSV, so that both follow one set of rules."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from pfspark.engines.base import Engine, Frame
from pfspark.errors import InputError, SetupError
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read.column_names import places_of
from pfspark.read.csv_files import read_csv_text
from pfspark.read.csv_header import HEAD_LINES, find_header
from pfspark.read.layouts import Table, item_places, wanted_names
from pfspark.read.sources import Source, reading
from pfspark.read.text import Chunk
from pfspark.words import listed

_HEAD_BYTES = 2**22


def read_excel(engine: Engine, source: Source, settings: Settings, journal: Journal) -> Table | None:
    @cache
    def text(file: int) -> bytes:
        path = source.files[file].path
        with reading():
            return _sheet_text(_sheets(source.storage.read(path), path), settings, path)

    def head(file: int) -> str:
        return text(file)[:_HEAD_BYTES].decode(errors="ignore")

    def chunks(cut: Sequence[int]) -> Frame:
        return engine.frame([[Chunk(file, 0, text(file))] for file in range(len(source.files))])

    return read_csv_text(source, head, chunks, [], settings, journal)


def _sheets(content: bytes, path: str) -> dict[str, pa.RecordBatch]:
    """Return each visible sheet that holds anything."""
    try:
        import fastexcel
    except ImportError:
        raise SetupError(f"{path} is a workbook. Install pfspark's [excel] extra, or save it as CSV.") from None
    try:
        book = fastexcel.read_excel(content)
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
        return {sheet.name: sheet.to_arrow() for sheet in sheets if sheet.height and sheet.visible == "visible"}
    except fastexcel.FastExcelError as fault:
        cause = str(fault).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a workbook ({cause}). Save it again as .xlsx or CSV.") from None


def _sheet_text(sheets: dict[str, pa.RecordBatch], settings: Settings, path: str) -> bytes:
    """Return the sheet that holds the rows, as CSV."""
    if not sheets:
        return b""
    texts = {name: _as_csv(cells) for name, cells in sheets.items()}
    name = _chosen_sheet(texts, wanted_names(settings), path)
    if settings.time_format is None:
        for cells in sheets[name].columns:
            _refuse_swapped_dates(cells, settings.time_col, path)
    return texts[name]


def _as_csv(cells: pa.RecordBatch) -> bytes:
    stream = pa.BufferOutputStream()
    table = pa.table([_as_shown(column) for column in cells.columns], cells.schema.names)
    arrow_csv.write_csv(table, stream, arrow_csv.WriteOptions(include_header=False))
    return stream.getvalue().to_pybytes()


def _as_shown(cells: Any) -> pa.Array:
    """Excel holds a date as its midnight, and a time of day on the first day of its calendar."""
    cells = pc.replace_substring_regex(cells, r"^(?:1899-12-3[01]|1904-01-01) (\d\d:)", r"\1")
    if pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d [\d:]*[1-9]").true_count:
        return cells
    return pc.replace_substring_regex(cells, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")


def _refuse_swapped_dates(cells: Any, time_cols: Sequence[str], path: str) -> None:
    """An Excel that expects the other order of day and month makes dates of the days up to 12, and leaves the rest."""

    def matching(pattern: str) -> list[str]:
        return cells.filter(pc.match_substring_regex(cells, pattern)).unique().to_pylist()

    if not any(places_of(name, cells[:HEAD_LINES].drop_null().to_pylist()) for name in time_cols):
        return
    typed = matching(r"^\d\d?[-/.]\d\d?[-/.]\d\d")
    days = [int(cell[8:10]) for cell in matching(r"^\d{4}-\d\d-\d\d ")]
    if typed and days and max(days) <= 12 < min(max(map(int, re.split("[-/.]", text)[:2])) for text in typed):
        raise InputError(
            f"{path} has date cells only up to the 12th, and later days as text such as {min(typed)!r}, so Excel may "
            "have swapped day and month. Mine the file that it was made from. If the cells are right, add "
            "--time-format day-first or month-first for the text."
        )


def _chosen_sheet(sheets: dict[str, bytes], wanted: Sequence[str], path: str) -> str:
    """Return the one sheet that has most of the wanted columns."""

    def score(text: bytes) -> int:
        header, _ = find_header(text[:_HEAD_BYTES].decode(errors="ignore").splitlines(True)[:HEAD_LINES], wanted, path)
        return sum(bool(item_places(name, header.names)) for name in wanted)

    scores = {name: score(text) for name, text in sheets.items()}
    best = [name for name in sheets if scores[name] == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that may hold the rows: {listed(best)}. To read them all, save each as "
            "a file of its own. To read one, hide the others."
        )
    return best[0]
