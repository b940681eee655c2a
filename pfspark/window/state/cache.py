"""What is kept only to save work: packed transactions, and the totals of tracked itemsets."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from pfspark.arrays import binaries, strings
from pfspark.mining.survey import Slice
from pfspark.options.settings import Settings
from pfspark.window.state.files import Files
from pfspark.window.state.manifest import Contents, Folder
from pfspark.window.state.segments import overlapping

VERSION = 5


class BlockFacts(NamedTuple):
    slice: Slice
    noted: dict[str, bytes]  # what some steps give for the block, where that is little
    totals: bytes = b""  # of the tracked itemsets
    # With those, by group: its transactions in the block, and the most that an untracked itemset is in.
    groups: dict[str, list[int]] = {}

    @property
    def span(self) -> tuple[int, int]:
        return self.slice.busy[0], self.slice.busy[-1]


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
    facts: Sequence[BlockFacts] = field(default=(), compare=False)
    facts_folder: Folder | None = field(default=None, compare=False)  # None until they are saved

    @property
    def has_totals(self) -> bool:
        return self.blocks is not None and all(block.totals for block in self.facts)

    def without_totals(self) -> Piece:
        if not any(block.totals for block in self.facts):
            return self
        return replace(self, facts=[BlockFacts(*block[:2]) for block in self.facts], facts_folder=None)


@dataclass(frozen=True)
class Tracked:
    """Every itemset that had at least its group's floor of transactions in the `sources`' rows from `low` to `high`."""

    folder: Folder
    itemsets: pa.Table
    floors: dict[str, int]
    share: str  # of its group that a floor is, or 0 if it is a count
    period: int  # the max_period that the totals count by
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

    def saved(self, files: Files) -> Cache:
        def save(piece: Piece, number: int) -> Piece:
            rows = [{**block.noted, "totals": block.totals} for block in piece.facts]
            columns = {name: binaries([row.get(name, b"") for row in rows]) for name in set().union(*rows)}
            numbers = strings(json.dumps([block.slice, block.groups]) for block in piece.facts)
            table = pa.table({"numbers": numbers, **columns})
            return replace(piece, facts_folder=files.save(table, "cache", f"facts/{number}"))

        return replace(self, pieces=[p if p.facts_folder else save(p, at) for at, p in enumerate(self.pieces)])

    def to_json(self) -> dict[str, Any]:
        """Requires a `saved` cache."""

        def plain(record: Piece | Tracked) -> dict[str, Any]:
            fields = {name: value for name, value in vars(record).items() if name not in ("facts", "itemsets")}
            return {name: vars(value) if isinstance(value, Folder) else value for name, value in fields.items()}

        pieces, tracked = list(map(plain, self.pieces)), self.tracked and plain(self.tracked)
        return {"version": VERSION, "pieces": pieces, "tracked": tracked, "resting_until": self.resting_until}

    def folders(self) -> list[Folder]:
        found = [folder for piece in self.pieces for folder in (piece.blocks, piece.facts_folder)]
        return [folder for folder in (*found, self.tracked and self.tracked.folder) if folder]

    @classmethod
    def of(cls, stored: dict[str, Any], files: Files) -> Cache | None:
        """Return an empty one if it is of another version or was deleted, and None if it is damaged."""
        if stored.get("version") != VERSION:
            return cls()
        try:
            pieces, tracked = [_loaded(fields, files) for fields in stored["pieces"]], stored["tracked"]
            if tracked:
                folder = Folder(**tracked["folder"])
                tracked = Tracked(**{**tracked, "folder": folder}, itemsets=files.load(folder))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, KeyError):
            return None
        return cls(pieces, tracked, stored["resting_until"])


def _loaded(fields: dict[str, Any], files: Files) -> Piece:
    blocks, folder = Folder(**fields["blocks"]), Folder(**fields["facts_folder"])
    if not files.store.is_whole(blocks):
        raise FileNotFoundError(blocks.path)
    facts = []
    for row in files.load(folder).to_pylist():
        (numbers, groups), totals = json.loads(row.pop("numbers")), row.pop("totals")
        facts.append(BlockFacts(Slice(*numbers), {name: data for name, data in row.items() if data}, totals, groups))
    return Piece(**{**fields, "blocks": blocks, "facts_folder": folder}, facts=facts)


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
