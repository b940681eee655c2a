"""Prints results for people to read."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pfspark.cli.console import printable
from pfspark.insight.readable import describe_run, readable_rows
from pfspark.progress import Journal

if TYPE_CHECKING:
    from pfspark.result import Result

_WIDEST_PADDED = 70


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are set to the left, and the others to the right."""
    lines = [[printable(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [min(_WIDEST_PADDED, max(map(_width, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [cell + pad if at < left else pad + cell for at, (cell, pad) in enumerate(zip(line, pads, strict=True))]
        print("  ".join(cells).rstrip())


def tell(result: Result, journal: Journal) -> None:
    for line in describe_run(result.summary, result.data.clock):
        journal.note(line)


def print_patterns(result: Result) -> None:
    total, rows = result.mined.size, readable_rows(result, result.settings.show)
    if rows:
        header = list(rows[0])
        print_table(header, [list(row.values()) for row in rows], left=header.index("items") + 1)
    more = f", of which the first {len(rows)} are shown. --output writes them all" if len(rows) < total else ""
    print(f"{total:,} pattern{'s' * (total != 1)}{more}.")
