"""The packed transactions of each segment, which are what is mined. All of it can be rebuilt from the events.

Blocks here follow one another in time, and share at most a tick at their ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from pfspark.miner.arrays import to_numpy
from pfspark.settings import Settings
from pfspark.stages.arrow import map_batches
from pfspark.stages.pack import FACTS_SCHEMA, block_fields, pack_block
from pfspark.stages.transactions import to_transactions
from pfspark.window.layout import item_type
from pfspark.window.manifest import Contents, Folder, Layout
from pfspark.window.segments import Segments, overlapping
from pfspark.window.shelf import Shelf, slot_of, union
from pfspark.window.store import Store

VERSION = 1
_BLOCK_BYTES = 16 * 2**20
_ROWS_PER_TASK = 1_000_000
_PIECES_WITHOUT_SHUFFLE = 4


@dataclass(frozen=True)
class Piece:
    """The transactions from `first` to `last`, as made from the `sources`' rows from `low` to `high`."""

    first: int
    last: int
    sources: list[str]
    low: int
    high: int
    rows: int  # of its segment
    blocks: Folder | None = field(default=None, compare=False)
    summaries: Folder | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Tracked:
    """Every itemset that had at least `floor` transactions in the `sources`' rows from `low` to `high`."""

    itemsets: Folder
    floor: int
    sources: list[str]
    low: int
    high: int
    rows: int
    transactions: int
    selection: dict[str, Any]
    number: int  # the update that mined them

    def covers(self, piece: Piece) -> bool:
        """Whether each of the piece's transactions is one that was mined then, or a part of one."""
        return set(piece.sources) <= set(self.sources) and self.low <= piece.low and piece.high <= self.high


@dataclass(frozen=True)
class Cache:
    pieces: list[Piece] = field(default_factory=list)
    tracked: Tracked | None = None
    resting_until: int = 0  # the update at which tracking is tried again

    def to_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    def folders(self) -> list[Folder]:
        found = [folder for piece in self.pieces for folder in (piece.blocks, piece.summaries)]
        return [folder for folder in (*found, self.tracked and self.tracked.itemsets) if folder]

    @classmethod
    def of(cls, stored: dict[str, Any], store: Store) -> "Cache":
        """Return as much of it as is still there."""
        if stored.get("version") != VERSION:
            return cls()

        def whole(fields: dict[str, Any] | None) -> Any:
            return folder if fields and store.is_whole(folder := Folder(**fields)) else None

        itemsets = whole(stored["tracked"] and stored["tracked"]["itemsets"])
        pieces = [
            Piece(**{**one, "blocks": whole(one["blocks"]), "summaries": itemsets and whole(one["summaries"])})
            for one in stored["pieces"]
        ]
        tracked = Tracked(**{**stored["tracked"], "itemsets": itemsets}) if itemsets else None
        return cls([piece for piece in pieces if piece.blocks], tracked, stored["resting_until"])


def blocks_schema(layout: Layout) -> T.StructType:
    return T.StructType([*block_fields(item_type(layout)), *from_arrow_schema(FACTS_SCHEMA)])


def read_blocks(shelf: Shelf, layout: Layout, pieces: Sequence[Piece]) -> DataFrame:
    return shelf.read((piece.blocks for piece in pieces if piece.blocks), blocks_schema(layout))


def pieces_of(contents: Contents, settings: Settings, known: Sequence[Piece]) -> list[Piece]:
    """Return a piece for each segment in the window, with blocks if a `known` one still serves."""
    start, end, pieces = contents.start, contents.end, list[Piece]()
    if start is None or end is None:
        return pieces
    # A basket's rows may lie in a neighbour, and a session can chain through the whole window.
    span = contents.basket_span if settings.session_gap is None else end - start
    for segment in overlapping(contents.segments, start, end):
        first, last = max(segment.first, start), min(segment.last, end)
        low, high = max(first - span, start), min(last + span, end)
        sources = overlapping(contents.segments, low, high)
        names = [source.folder.path for source in sources]
        piece = Piece(first, last, names, max(low, sources[0].first), min(high, sources[-1].last), segment.rows)
        pieces.append(next((other for other in known if other == piece), piece))
    return pieces


def packed(segments: Segments, pieces: Sequence[Piece], settings: Settings) -> DataFrame:
    """Return the pieces' blocks, each with its piece's index as `part`."""
    by_name = {segment.folder.path: segment for segment in segments.stored}

    def transactions(some: Sequence[Piece]) -> DataFrame:
        sources = [by_name[name] for name in sorted({name for piece in some for name in piece.sources})]
        events = segments.read(sources).where(f"ts BETWEEN {some[0].low}L AND {some[-1].high}L")
        events = events.withColumn("fault", F.lit(None).cast("string"))
        found = to_transactions(events, settings, segments.layout.clock).drop("fault")
        # An even slot lies between two pieces.
        slot = slot_of([tick for piece in pieces for tick in (piece.first, piece.last + 1)])
        found = found.where(f"ts BETWEEN {some[0].first}L AND {some[-1].last}L").withColumn("part", slot)
        return found.where("part % 2 = 1")

    rows = [sum(by_name[name].rows for name in piece.sources) for piece in pieces]
    if len(pieces) <= _PIECES_WITHOUT_SHUFFLE and max(rows) <= _ROWS_PER_TASK:
        ordered = union(transactions([piece]).coalesce(1).sortWithinPartitions("ts") for piece in pieces)
    else:
        total = sum(by_name[name].rows for name in {name for piece in pieces for name in piece.sources})
        # The hash spreads a tick that is too large for one task.
        ordered = transactions(pieces).repartitionByRange(2 + total // _ROWS_PER_TASK, "ts", F.hash("items"))
        ordered = ordered.sortWithinPartitions("ts")
    return map_batches(ordered, _pack_in_order, blocks_schema(segments.layout).add("part", "integer"))


def built(segments: Segments, pieces: Sequence[Piece], settings: Settings) -> list[Piece]:
    """Write the blocks that the pieces lack."""
    stale = [piece for piece in pieces if piece.blocks is None]
    if not stale:
        return list(pieces)
    folders = iter(segments.shelf.write_parts(packed(segments, stale, settings), "cache", "blocks", range(len(stale))))
    return [piece if piece.blocks else replace(piece, blocks=next(folders)) for piece in pieces]


def _pack_in_order(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    size = slot = 0

    def block() -> pa.RecordBatch:
        row = pack_block(pa.Table.from_batches(held))
        return pa.record_batch([*row.columns, pa.array([slot // 2], pa.int32())], [*row.schema.names, "part"])

    for batch in batches:
        slots = to_numpy(batch["part"])
        for first, stop in pairwise([*np.flatnonzero(np.diff(slots, prepend=-1)).tolist(), len(slots)]):
            if held and (slots[first] != slot or size >= _BLOCK_BYTES):
                yield block()
                held, size = [], 0
            held.append(batch.slice(first, stop - first))
            size, slot = size + held[-1].nbytes, int(slots[first])
    if held:
        yield block()
