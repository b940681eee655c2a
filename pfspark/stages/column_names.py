"""Matches the names that the user typed to a source's columns. Needs no Spark."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from pfspark.errors import InputError
from pfspark.settings import Settings

# What a reader may add to its rows: what is wrong with a row, and the file it came from.
FAULT, FILE = "_pfspark_fault", "_pfspark_file"
# A text column's metadata may hold some of its values under this key, which saves a job.
SAMPLE = "pfspark.sample"
# This column marks an input so empty that it names no columns of its own.
BLANK = "_pfspark_blank"


def fold(name: str) -> str:
    """Return what is left of a name without case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFC", name).casefold())


def quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def wanted_columns(settings: Settings) -> dict[str, str]:
    """Return each column that the settings name, with its flag. The time comes first."""
    return {
        **dict.fromkeys(settings.time_col, "--time-col"),
        settings.item_col: "--item-col",
        **dict.fromkeys(settings.basket_col, "--basket-col"),
        **dict.fromkeys(settings.group_col, "--group-col"),
    }


def places_of(name: str, present: Sequence[str]) -> list[int]:
    """Return the columns that `name` may mean: those spelled exactly so, or else loosely."""
    exact = [place for place, column in enumerate(present) if column == name]
    folded = fold(name)
    return exact or [place for place, column in enumerate(present) if column and fold(column) == folded]


def place_of(name: str, present: Sequence[str], flag: str, source: str = "The input") -> int:
    places = places_of(name, present)
    if len(places) > 1:
        twins = " and ".join(repr(present[place]) for place in places)
        raise InputError(f"{source} has several columns that {flag} {name} may mean: {twins}. Rename one.")
    if not places:
        close = difflib.get_close_matches(name, present, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Name one of them with {flag}."
        raise InputError(f"{source} has no column {name!r} ({flag}). {listing(present)} {remedy}")
    return places[0]


def listing(present: Sequence[str]) -> str:
    names = [name if name.isprintable() else repr(name) for name in present if name not in ("", FAULT, FILE)]
    return f"Its columns are: {', '.join(name[:80] for name in names[:200]) or 'none'}."
