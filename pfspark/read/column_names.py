"""Matches the names that the user typed to an input's columns."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

from pfspark.errors import InputError
from pfspark.words import listed


@lru_cache(maxsize=2**14)
def fold(name: str) -> str:
    """Return what is left of a name without case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFC", name).casefold())


def quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def places_of(name: str, present: Sequence[str]) -> list[int]:
    """Return the columns that `name` may mean: those spelled exactly so, or else loosely."""
    exact = [place for place, column in enumerate(present) if column == name]
    folded = fold(name)
    return exact or [place for place, column in enumerate(present) if column and fold(column) == folded]


def places_like(glob: str, present: Sequence[str]) -> list[int]:
    """Return the columns that a glob matches as it is spelled, or else loosely."""
    exact = [place for place, column in enumerate(present) if column and fnmatchcase(column, glob)]
    return exact or [place for place, column in enumerate(present) if column and fnmatchcase(fold(column), fold(glob))]


def locate(
    wanted: Mapping[str, str], present: Sequence[str], source: str = "The input", remedy: str = ""
) -> dict[str, int]:
    """Return the place of each wanted column. `wanted` gives the flag that asks for it."""
    found = {name: places_of(name, present) for name in wanted}
    for name, places in found.items():
        if len(places) > 1:
            twins = listed([repr(present[place]) for place in places])
            raise InputError(f"{source} has several columns that {wanted[name]} {name} may mean: {twins}. Rename one.")
    if missing := {name: flag for name, flag in wanted.items() if not found[name]}:
        named = " or ".join(f"{name!r} ({flag})" for name, flag in missing.items())
        remedy = remedy or " ".join(dict.fromkeys(_remedy(name, flag, present) for name, flag in missing.items()))
        raise InputError(f"{source} has no column {named}. {listing(present)} {remedy}")
    return {name: places[0] for name, places in found.items()}


def _remedy(name: str, flag: str, present: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, present, n=1)
    return f"Did you mean {close[0]} for {flag}?" if close else f"Name one of them with {flag}."


def listing(present: Sequence[str]) -> str:
    return f"Its columns are: {listed([name for name in present if name]) or 'none'}."


def folder_columns(path: str, present: Sequence[str] = ()) -> dict[str, str | None]:
    """Return the columns that folders such as `store=North` add to a file that has the columns `present`."""
    pairs = ((unquote(name), value) for name, value in re.findall(r"([^/=]+)=([^/]*)(?=/)", path))
    return {
        name: None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for name, value in pairs
        if not places_of(name, present)
    }
