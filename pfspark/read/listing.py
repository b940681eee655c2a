"""Lists the files that the inputs name, without those that are not data."""

import operator
import os
import re
from collections.abc import Sequence
from itertools import takewhile

from pfspark.errors import InputError
from pfspark.progress import Journal
from pfspark.read.committed import committed, table_above
from pfspark.storage.base import File, Storage
from pfspark.storage.paths import name_of, slashed
from pfspark.words import counted

# What people and their programs leave beside data. `~$` marks a workbook that is open in Excel.
_NOTE = re.compile(
    r"(?:read[ _-]?me|licen[cs]e|copying|notice|changelog|notes)(?:\.(?:txt|text|1st))?"
    r"|.*\.(?:md|rst|pdf|html?|docx?|md5|sha\d+|bak|swp)|thumbs\.db|desktop\.ini|~\$.*|.*~",
    re.IGNORECASE,
)
# What browsers, transfer programs and log shippers call a file until it is whole.
_UNFINISHED = re.compile(
    r"\.(?:(?:file)?part|partial|(?:te?mp|in[-_]?progress)(?:[-._]?[\da-f-]*\d[\da-f-]*)?|(?:cr|op)?download"
    r"|incomplete|(?:up|down)loading|_copying_|!qb|!ut|aria2)(?:/|$)",
    re.IGNORECASE,
)
_TABLE_FILE = re.compile(r"\.(?:parquet|orc)$|(?:^|/)(?:_delta_log|\.hoodie)/")
_TABLE_REMEDIES = {
    "delta": "Give that folder as the input, with no --input-format, and choose rows with --where.",
    "hudi": "Give that folder with --input-format hudi, on a Spark that has Hudi, or give table:NAME.",
}


def list_files(storage: Storage, inputs: Sequence[str], journal: Journal) -> list[File]:
    """Return the files that hold data in name order, each once."""
    found: dict[str, File] = {}
    takes_unfinished = asks_for_unfinished(storage, inputs)
    for name in inputs:
        files = storage.files(name)
        if not files and not storage.matches(name):
            where = f" from {os.getcwd()}" if storage.is_local and not os.path.isabs(name) else ""
            raise InputError(f"The input {name} was not found{where}. Check the path, or write table:NAME for a table.")
        for file in files:
            base = name_of(file.path)
            below = _past_shared_start(slashed(file.path), slashed(name))
            if (is_unfinished(base) and not takes_unfinished) or _UNFINISHED.search(below.removesuffix(base)):
                journal.warn(f"Skipped {file.path}, which is unfinished by its name. If it is whole, rename it.")
            elif file.path != name and _NOTE.fullmatch(base):
                journal.warn(f"Skipped {file.path}, which is not data by its name. To read it, name it as an input.")
            elif file.size:
                # Asking a remote store for each file's full name is slow, and one input repeats none.
                key = storage.absolute(file.path) if storage.is_local or len(inputs) > 1 else file.path
                found.setdefault(key, file)
    return sorted(found.values())


def _past_shared_start(path: str, name: str) -> str:
    shared = takewhile(bool, map(operator.eq, path, name))
    return path[len(list(shared)) :]


def asks_for_unfinished(storage: Storage, inputs: Sequence[str]) -> bool:
    """Naming one such file among others is not enough, since a shell hands over a glob's matches so."""
    return all(is_unfinished(name) and not storage.is_dir(name) for name in inputs)


def is_unfinished(path: str) -> bool:
    return bool(_UNFINISHED.search(name_of(path)))


def plain_files(storage: Storage, files: Sequence[File], journal: Journal) -> list[File]:
    """Return those files that can be read one by one, as their folders' logs have it."""
    if table := table_above(storage, [file for file in files if _TABLE_FILE.search(slashed(file.path))]):
        folder, format = table
        raise InputError(
            f"The input has files of the {format.title()} table {folder}, and only its log says which rows are "
            f"current. {_TABLE_REMEDIES[format]}"
        )
    kept = committed(storage, files)
    if left := sorted(set(files) - set(kept)):
        journal.warn(
            f"Skipped {counted(len(left), 'file')} that the folder's log does not list as committed, "
            f"such as {left[0].path}."
        )
    return kept
