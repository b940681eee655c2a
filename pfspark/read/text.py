"""Gets the text of files to the tasks, as chunks of whole lines in UTF-8."""

from __future__ import annotations

import codecs
import math
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from pfspark.engines.base import Engine, Frame, partitions_for
from pfspark.errors import InputError
from pfspark.read.encoding import ENCODING_REMEDY, codec_of
from pfspark.read.sources import Source, reading
from pfspark.storage.base import GZIP_MARK, File

if TYPE_CHECKING:
    from pfspark.storage.base import Storage

CHUNK_BYTES = 8 * 2**20
LONGEST_LINE = 64 * 2**20
_USUAL_LINE = 2**12
_TASK_BYTES = 2**30
_MEMORY_PER_BYTE = 4
# No value of a CSV file is longer, so a quote that is open at a cut was opened within this many bytes.
_AROUND_A_CUT = 2**19
_OTHER_PACKINGS = (".bz2", ".zst", ".lz4", ".snappy", ".deflate", ".xz", ".zip")


class Chunk(NamedTuple):
    """(file, start) puts chunks in order, and `start` is 0 at the top of a file."""

    file: int
    start: int
    data: bytes
    piece: int = 0  # the `start` of the first chunk that the same task read of this file


class Stored(NamedTuple):
    """Some bytes as they are stored. Those of one piece follow each other in one partition."""

    file: int
    piece: int
    data: bytes


def read_text(
    engine: Engine, source: Source, encoding: str, uncut: Collection[int] = (), has_quotes: bool = False,
    longest_line: int = LONGEST_LINE,
) -> Frame:  # fmt: skip
    """Return `Chunk`s. A file is cut among tasks unless it is `uncut`, and with `has_quotes` never inside quotes."""
    is_wide = "\n".encode(codec_of(encoding)) != b"\n"
    if opens_directly(engine, source):
        share = sum(file.size for file in source.files) / _tasks_for(engine, source.files)
        pieces = []
        for number, file in enumerate(source.files):
            parts = 1 if is_wide or number in uncut else round(file.size / share)
            path = full_path(file.path)
            pieces += [((number, path, a, b), b - a) for a, b in pairwise(_cuts(path, file.size, parts, has_quotes))]
        stored = spread(engine, source.files, pieces).map(_read_pieces)
    elif is_wide:
        stored = engine.scans.whole_files(source, range(len(source.files)))
    else:
        stored = engine.scans.text_files(source, uncut, has_quotes)
    return stored.map(to_chunks, [file.path for file in source.files], encoding, longest_line)


def opens_directly(engine: Engine, source: Source) -> bool:
    """Whether tasks can open the files themselves, so that no byte need pass through the JVM."""
    storage = source.storage
    if engine.shares_memory or not source.files:
        return True
    path = source.files[0].path
    return storage.is_local and storage.for_writer(path).startswith("file:") and engine.shares_disk(storage, path)


def full_path(path: str) -> str:
    """Spark's workers have a folder of their own."""
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def _tasks_for(engine: Engine, files: Sequence[File]) -> int:
    tasks = partitions_for(engine, _MEMORY_PER_BYTE * sum(file.size for file in files), _TASK_BYTES)
    return tasks if tasks <= engine.cores else math.ceil(tasks / engine.cores) * engine.cores


def spread(engine: Engine, files: Sequence[File], pieces: Sequence[tuple[Any, float]]) -> Frame:
    """Hand out pieces of the files, given with their sizes, so that each task gets as many bytes."""
    tasks, total, before = _tasks_for(engine, files), sum(size for _, size in pieces) + 1, 0.0
    partitions: list[list[Any]] = [[] for _ in range(tasks)]
    for piece, size in pieces:
        partitions[int((before + size / 2) / total * tasks)].append(piece)
        before += size
    return engine.frame([partition for partition in partitions if partition] or [[]])


def _cuts(path: str, size: int, parts: int, has_quotes: bool) -> list[int]:
    cuts = {0, size}
    if parts > 1:
        with reading(), open(path, "rb") as file:
            for part in range(1, 1 if file.read(2) == GZIP_MARK else parts):
                end = size * part // parts
                start = file.seek(max(0, end - _AROUND_A_CUT))
                *lines, rest = file.read(end - start).split(b"\n")
                if len(lines) > 1 and not (has_quotes and any(line.count(b'"') % 2 for line in lines[1:])):
                    cuts.add(end - len(rest))
    return sorted(cuts)


def _read_pieces(pieces: Iterator[tuple[int, str, int, int]]) -> Iterator[Stored]:
    for number, path, start, end in pieces:
        with reading(), open(path, "rb") as file:
            at = start
            while at < end:
                # A block that ends with a line need not be copied.
                size = min(CHUNK_BYTES, end - at)
                file.seek(at + max(0, size - _USUAL_LINE))
                last = file.read(min(size, _USUAL_LINE))
                if size == CHUNK_BYTES and b"\n" in last:
                    size -= len(last.rpartition(b"\n")[2])
                file.seek(at)
                yield Stored(number, start, file.read(size))
                at += size


def to_chunks(stored: Iterator[Stored], paths: Sequence[str], encoding: str, longest_line: int) -> Iterator[Chunk]:
    for (file, piece), blocks in groupby(stored, lambda block: block[:2]):
        texts = _text_of((block.data for block in blocks), paths[file], encoding, longest_line)
        yield from (Chunk(file, piece + number, data, piece) for number, data in enumerate(texts))


def open_text(stream: IO[bytes], name: str, encoding: str) -> Iterator[bytes]:
    """Yield a stream's text as a task would get it."""
    return _text_of(iter(lambda: stream.read(CHUNK_BYTES), b""), name, encoding, LONGEST_LINE)


def text_head(storage: Storage, path: str, encoding: str, lines: int) -> str:
    """Return at least the first `lines` of a file, unless they are very long. The last may be cut short."""
    if path.lower().endswith(_OTHER_PACKINGS):
        raise InputError(f"{path} is packed, but text is read only plain or gzipped. Unpack it first.")
    for size in (2**16, 2**20, 2**23):
        with reading():
            head = storage.head(path, size)
        if len(head) < size // 2 or max(head.count(b"\n"), head.count(b"\r")) > lines:
            break
    try:
        return codecs.getincrementaldecoder(codec_of(encoding))().decode(head).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _undecodable(error, path, encoding) from None


def _text_of(blocks: Iterator[bytes], name: str, encoding: str, longest_line: int) -> Iterator[bytes]:
    first, codec = next(blocks, b""), codec_of(encoding)
    blocks = _gunzipped(chain([first], blocks), name) if first.startswith(GZIP_MARK) else chain([first], blocks)
    blocks = (block[at : at + CHUNK_BYTES] for block in blocks for at in range(0, len(block), CHUNK_BYTES))
    if codec != "utf-8":
        blocks = (text.encode() for text in codecs.iterdecode(blocks, codec))
    try:
        for number, data in enumerate(_whole_lines(blocks, name, longest_line)):
            if not data.isascii():
                data.decode()
            yield data if number else data.removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        raise _undecodable(error, name, encoding) from None


def _undecodable(error: UnicodeError, name: str, encoding: str) -> InputError:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        cause = "it holds " + repr(error.object[max(error.start - 20, 0) : error.end + 20])[1:]
    return InputError(f"{name} is not {encoding}: {cause}. {ENCODING_REMEDY}")


def _gunzipped(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31)
    try:
        for data in blocks:
            # Files that were joined end to end have several members, and tapes pad with zeros.
            while data := data.lstrip(b"\0") if member.eof else data:
                member = zlib.decompressobj(wbits=31) if member.eof else member
                yield member.decompress(data, CHUNK_BYTES)
                data = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
        if not member.eof:
            raise zlib.error("it ends too soon")
    except zlib.error as fault:
        raise InputError(f"{name} is a damaged gzip file ({fault}). Fetch it again.") from None


def _whole_lines(blocks: Iterable[bytes], name: str, longest_line: int) -> Iterator[bytes]:
    held: list[bytes] = []
    for block in blocks:
        # A last carriage return may be half of a line end.
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join([*filter(None, held), block[:end]])
            held = []
        held.append(block[end:])
        if sum(map(len, held)) > longest_line:
            raise InputError(
                f"{name} has a line of more than {longest_line >> 20:,} MB. Break it into lines, or check --encoding."
            )
    if rest := b"".join(held):
        yield rest


def count_lines(data: bytes) -> int:
    """Count line ends of any kind."""
    import numpy as np

    codes = np.frombuffer(data, np.uint8)
    is_feed = codes == 10
    if b"\r" not in data:
        return int(np.count_nonzero(is_feed))
    is_return = codes == 13
    return int(np.count_nonzero(is_feed | is_return) - np.count_nonzero(is_return[:-1] & is_feed[1:]))
