"""Reads basket text on Spark.

One job tallies each file split, which finds the bad lines and gives each split its first number.
The frame that is returned parses the splits again whenever it is used.
"""

import contextlib
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from pfspark.arrays import lists, strings, to_arrow
from pfspark.errors import InputError, spark_faults
from pfspark.io.basket_dialect import Dialect, dialects_of
from pfspark.io.basket_parser import Block, blocks_of, parse, unpacked
from pfspark.io.basket_tally import Fault, Place, Tally, settle
from pfspark.io.scans import spark_paths
from pfspark.io.sources import Source, reading
from pfspark.io.storage import GZIP_MARK, File, split_uri
from pfspark.progress import Journal
from pfspark.settings import Settings
from pfspark.stages.arrow import map_batches
from pfspark.stages.column_names import SAMPLE

SCHEMA = "ts long, items array<string>"
# A split is its file's index, its first byte and its length.
Split = tuple[int, int, int]
# Each file's index, dialect, and whether it comes whole rather than in lines, by `_key`.
Files = dict[str, tuple[int, Dialect, bool]]


def read_basket_frame(
    spark: SparkSession, source: Source, settings: Settings, journal: Journal, first_tick: int = 1
) -> DataFrame:
    """Return (ts, items). Rows with no time are numbered from `first_tick`, in line order."""
    dialects = dialects_of(source, settings, journal)
    if not source.files:
        settle([], [], [], settings, journal, first_tick)
        return spark.range(0).select(F.col("id").alias("ts"), F.array().cast("array<string>").alias("items"))
    with reading():
        whole = [_must_come_whole(source, file, dialect) for file, dialect in zip(source.files, dialects, strict=True)]
        keys = [_key(source.storage.for_writer(file.path)) for file in source.files]
    files = {key: (index, dialects[index], whole[index]) for index, key in enumerate(keys)}
    text = _text(spark, source, whole)
    if not dialects[0].time:
        text = _with_fixed_splits(text)

    splits: list[list[Split]] = [[] for _ in source.files]
    tallies: list[list[Tally]] = [[] for _ in source.files]
    for split, tally in sorted(_tallies(text, files), key=lambda pair: pair[0]):
        splits[split[0]].append(split)
        tallies[split[0]].append(tally)
    numberings = settle(source.files, dialects, tallies, settings, journal, first_tick)
    places = {
        split: place
        for own, numbering in zip(splits, numberings, strict=True)
        for split, place in zip(own, numbering.places, strict=True)
        if place is not None
    }
    rows = map_batches(text, rows_of, SCHEMA, files, places, [numbering.names for numbering in numberings])
    # A sample spares the job that would fetch one, whose early end makes Spark print a broken pipe.
    times = [tally.first_time for own in tallies for tally in own if tally.first_time is not None]
    return rows.withMetadata("ts", {SAMPLE: [str(times[0] if times else 1)]})


def _key(uri: str) -> str:
    """Platforms spell a file's scheme in their own ways, so it is left out."""
    _, authority, path = split_uri(uri)
    return authority + "/" + path.lstrip("/")


def _must_come_whole(source: Source, file: File, dialect: Dialect) -> bool:
    """Spark cuts lines before decoding them, and tells gzip only by the name."""
    name = file.path.rpartition("/")[2]
    if name.startswith(("_", ".")) or ":" in name:
        raise InputError(
            f"Spark cannot read {file.path}, whose name starts with _ or a dot, or has a colon. Rename it."
        )
    is_gzip = source.storage.read(file.path, 2) == GZIP_MARK
    return is_gzip != name.endswith(".gz") or "\n".encode(dialect.encoding) != b"\n"


def _text(spark: SparkSession, source: Source, whole: list[bool]) -> DataFrame:
    """Return each line's bytes with a line break, or a file's if it comes whole, and their split."""
    where = [f"_metadata.{name}" for name in ("file_path", "file_block_start", "file_block_length")]
    scans = []
    for kind, content in (("text", "concat(cast(value as binary), X'0A')"), ("binaryFile", "content")):
        chosen = [file for file, one in zip(source.files, whole, strict=True) if one == (kind == "binaryFile")]
        if chosen:
            # A folder called `value=1` must not become a column.
            scan = spark.read.load(spark_paths(source, chosen), kind, recursiveFileLookup=True)
            scans.append(scan.selectExpr(f"{content} as text", *where))
    return scans[0] if len(scans) == 1 else scans[0].union(scans[1])


def _with_fixed_splits(text: DataFrame) -> DataFrame:
    """Plan the scan once where the JVM is in reach. Splits follow the core count, which can change."""
    with contextlib.suppress(Exception):
        session: Any = text.sparkSession
        return DataFrame(session._jsparkSession.createDataFrame(text._jdf.rdd(), text._jdf.schema()), session)
    return text


def _tallies(text: DataFrame, files: Files) -> Iterator[tuple[Split, Tally]]:
    try:
        with spark_faults():
            rows = map_batches(text, tallies_of, "tally string", files).collect()
    except Exception as fault:
        # Spark 3.5 does not say which file it was reading.
        zipped = [key for key in files if key.endswith(".gz")]
        if zipped and re.search("Unexpected end of input stream|ZipException|gzip stream|invalid distance", str(fault)):
            raise InputError(
                f"A gzip file is damaged, among {', '.join(zipped[:5])}{'...' * (len(zipped) > 5)}. "
                "Find it with gzip --test, and fetch it again."
            ) from None
        raise
    for row in rows:
        found = json.loads(row[0])
        if isinstance(found, str):
            raise InputError(found)
        split, fields = found
        fields["faults"] = {reason: Fault(*fault) for reason, fault in fields["faults"].items()}
        yield tuple(split), Tally(**fields)


def tallies_of(batches: Iterable[pa.RecordBatch], files: Files) -> Iterator[pa.RecordBatch]:
    """Yield each split's tally as JSON, or the message of a fault that a retry would not mend."""
    totals: dict[Split, Tally] = {}
    try:
        for split, _, block in _blocks(batches, files):
            totals.setdefault(split, Tally()).add(block.tally)
        found: list[Any] = [(split, asdict(total)) for split, total in totals.items()]
    except InputError as fault:
        found = [str(fault)]
    yield pa.RecordBatch.from_arrays([strings(map(json.dumps, found))], ["tally"])


def rows_of(
    batches: Iterable[pa.RecordBatch], files: Files, places: dict[Split, Place], names: list[dict[str, str]]
) -> Iterator[pa.RecordBatch]:
    done: dict[Split, int] = {}
    for split, dialect, block in _blocks(batches, files):
        place = None
        if not dialect.time:
            if split not in places:
                raise RuntimeError(
                    "Spark split the basket files differently in two passes, so their lines cannot be numbered. "
                    "Set spark.sql.files.maxPartitionBytes to 4m, and run again."
                )
            place = places[split]._replace(first=places[split].first + done.get(split, 0))
            done[split] = done.get(split, 0) + block.tally.rows(dialect)
        rows = block.placed(place, names[split[0]])
        items = lists(rows.offsets, rows.vocabulary.take(to_arrow(rows.codes)))
        yield pa.RecordBatch.from_arrays([to_arrow(rows.ticks), items], ["ts", "items"])


def _blocks(batches: Iterable[pa.RecordBatch], files: Files) -> Iterator[tuple[Split, Dialect, Block]]:
    """Parse a task's text. A split's lines come together and in order, over any number of batches."""
    lines_seen: dict[Split, int] = {}
    for batch in batches:
        for (uri, start, length), data in _runs(batch):
            index, dialect, whole = files[_key(unquote(uri))]
            split = (index, start, length)
            for text in blocks_of(unpacked(data, unquote(uri)) if whole else data, dialect.encoding):
                seen = lines_seen.get(split, 0)
                block = parse(text, dialect, 0 if start else max(dialect.skip - seen, 0))
                lines_seen[split] = seen + block.tally.lines
                yield split, dialect, block


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[tuple[Any, ...], bytes]]:
    """Yield the text of each split that has rows in this batch."""
    text, *where = batch.columns
    width = np.int64 if pa.types.is_large_binary(text.type) else np.int32

    def split_at(row: int) -> tuple[Any, ...]:
        return tuple(column[row].as_py() for column in where)

    first = 0
    while first < len(text):
        split = split_at(first)
        stop = bisect_left(range(len(text)), True, first, key=lambda row, own=split: split_at(row) != own)  # type: ignore[misc]
        offsets = np.frombuffer(text.buffers()[1], width, text.offset + len(text) + 1)[text.offset :]
        yield split, text.buffers()[2][int(offsets[first]) : int(offsets[stop])].to_pybytes()
        first = stop
