"""Parses CSV bytes into Arrow rows, on an executor.

Spark's parser cannot serve: it lets an unclosed quote swallow rows, replaces undecodable bytes,
and takes one header and separator for all files.
"""

import csv
import gzip
import io
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from pfspark.errors import InputError
from pfspark.io.csv_layout import ENCODING_REMEDY, Layout, find_layout, places_in, undecodable
from pfspark.io.storage import GZIP_MARK
from pfspark.stages.column_names import FAULT, FILE, fold

_CHUNK_CHARACTERS = 2**20
_QUOTING = 'Put quotes around a value that holds a separator, and write a quote inside them as "".'


@dataclass(frozen=True)
class Request:
    """`columns` are those to return, each with the flag that needs it. `wanted` identify a header."""

    wanted: tuple[str, ...]
    columns: dict[str, str | None]
    codec: str
    # For the later splits of a file, which have no header.
    layout: Layout | None = None


class Records:
    """Splits a file's lines, given in chunks, into good rows and the text of malformed ones."""

    def __init__(self, layout: Layout, time_place: int | str) -> None:
        self._layout = layout
        self._key = time_place if isinstance(time_place, int) else 0
        self._header = [fold(name) for name in layout.names]
        self._held: list[str] = []
        field = rf' *+(?:"(?:[^"]|"")*+" *|(?!")[^{layout.separator}\n]*)'
        self._padded = re.compile(rf"{field}(?:[{layout.separator}]{field})*+\n?")

    def split(self, lines: list[str]) -> tuple[list[list[str]], list[str]]:
        """An empty chunk ends the file. Until then, a record that is still open is held back."""
        is_last, lines, self._held = not lines, self._held + lines, []
        width, key = len(self._header), self._key
        suspect = {"", self._layout.names[key], "\ufeff" + self._layout.names[key]}
        good: list[list[str]] = []
        bad: list[str] = []
        at = 0
        while at < len(lines):
            start, reader = at, self._reader(lines, at, strict=True)
            try:
                for row in reader:
                    if len(row) == width and row[key] not in suspect:
                        good.append(row)
                    else:
                        self._judge(row, lines[at], good, bad)
                    at = start + reader.line_num
            except csv.Error:
                row, end = self._padded_record(lines, at)
                if row:
                    self._judge(row, lines[at], good, bad)
                elif end == len(lines) and not is_last:
                    self._held = lines[at:]
                    break
                else:
                    bad.append(lines[at])
                at = end if row else at + 1
        return good, bad

    def _reader(self, lines: list[str], start: int, strict: bool) -> Any:
        rest = map(lines.__getitem__, range(start, len(lines)))
        return csv.reader(rest, delimiter=self._layout.separator, skipinitialspace=True, strict=strict)

    def _padded_record(self, lines: list[str], start: int) -> tuple[list[str], int]:
        """Return the record at `start` if its only fault is space after a closing quote, and its end."""
        reader = self._reader(lines, start, strict=False)
        try:
            row = next(reader)
        except csv.Error:
            return [], start
        end = start + reader.line_num
        return row if self._padded.fullmatch("".join(lines[start:end])) else [], end

    def _judge(self, row: list[str], line: str, good: list[list[str]], bad: list[str]) -> None:
        width = len(self._header)
        if not "".join(row).strip():
            return
        if len(row) < width or "".join(row[width:]).strip():
            bad.append(line)
        # Files joined end to end repeat their header.
        elif fold(row[self._key]) != self._header[self._key] or list(map(fold, row[:width])) != self._header:
            good.append(row)


def tidy(texts: pa.Array) -> pa.Array:
    """Trim and NFC-normalise text. What is then empty becomes null."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        coded = texts.dictionary_encode()
        composed = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
        texts = pa.array(composed, texts.type).take(coded.indices)
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, texts.type), texts)


def parse(batches: Iterator[pa.RecordBatch], request: Request) -> Iterator[pa.RecordBatch]:
    """Turn (file, start, content) into the requested columns, a fault and the file.

    `content` is a whole file or one line. `start` is where in the file its split begins.
    """
    for (uri, start), runs in itertools.groupby(_runs(batches), key=lambda run: run[0]):
        path = re.sub("^file:/+", "/", unquote(uri))
        try:
            yield from _rows(_chunks((run[1] for run in runs), request.codec), path, start == 0, request)
        except UnicodeError as error:
            yield _faults("!files with undecodable bytes", [undecodable(error)], ENCODING_REMEDY, path, request)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            yield _faults("!damaged files", [str(error)], "Fetch them again.", path, request)
        except InputError as error:
            yield _faults("!files with another header", ["its header"], str(error), path, request)


def _runs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int], bytes]]:
    """Yield the consecutive content of each split within each batch."""
    for batch in batches:
        file, start, content = batch.columns
        changes = pc.or_(pc.not_equal(file[1:], file[:-1]), pc.not_equal(start[1:], start[:-1]))
        edges = [0, *(at + 1 for at in pc.indices_nonzero(changes).to_pylist()), len(file)]
        for first, end in itertools.pairwise(edges if len(file) else ()):
            yield (file[first].as_py(), start[first].as_py()), b"".join(content[first:end].to_pylist())


def _chunks(contents: Iterable[bytes], codec: str) -> Iterator[list[str]]:
    for content in contents:
        raw = io.BytesIO(content)
        text = io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if content.startswith(GZIP_MARK) else raw, codec)
        while lines := text.readlines(_CHUNK_CHARACTERS):
            lines[0] = lines[0].removeprefix("\ufeff")
            yield lines


def _rows(chunks: Iterator[list[str]], path: str, has_header: bool, request: Request) -> Iterator[pa.RecordBatch]:
    layout = request.layout
    if has_header or layout is None:
        lines: list[str] = []
        while len(lines) < 200 and (more := next(chunks, None)):
            lines += more
        layout, skipped = find_layout(lines, request.wanted, path)
        chunks = itertools.chain(filter(None, [lines[skipped:]]), chunks)
    if not layout.names:
        if any(line.strip() for lines in chunks for line in lines):
            raise InputError(f"{path} has no header in its first lines. Remove the blank lines above it.")
        return
    places = places_in(layout, path, request.columns)
    records = Records(layout, places[0])
    remedy = f"Each row needs the header's {len(layout.names)} fields. {_QUOTING}"
    for lines in itertools.chain(chunks, [[]]):
        good, bad = records.split(lines)
        if good:
            values = ([row[at] for row in good] if isinstance(at, int) else [at] * len(good) for at in places)
            columns = [tidy(pa.array(texts, pa.string())) for texts in values]
            yield _batch(columns, pa.nulls(len(good), pa.string()), path, request)
        if bad:
            yield _faults("malformed rows", [repr(line.rstrip("\n")[:200]) for line in bad], remedy, path, request)


def _faults(kind: str, examples: list[str], remedy: str, path: str, request: Request) -> pa.RecordBatch:
    place = path.replace("\t", " ")
    faults = pa.array([f"{kind}\t{place}, {example}\t{remedy}" for example in examples], pa.string())
    return _batch([pa.nulls(len(faults), pa.string())] * len(request.columns), faults, path, request)


def _batch(columns: list[pa.Array], faults: pa.Array, path: str, request: Request) -> pa.RecordBatch:
    files = pa.repeat(pa.scalar(path, pa.string()), len(faults))
    return pa.RecordBatch.from_arrays([*columns, faults, files], [*request.columns, FAULT, FILE])
