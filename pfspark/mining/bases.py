"""A shard's conditional pattern bases: cut from each slice of the rows, and put together again."""

from collections.abc import Iterator

import numpy as np

from pfspark.arrays import is_sorted, offsets_of, stable_order
from pfspark.events.baskets import require_indexable, unseen
from pfspark.events.packed import Packed, pack
from pfspark.kernel.bases import Needs, list_bases, take_rows
from pfspark.kernel.records import Rows
from pfspark.mining.plan import Plan

_LENGTHS, _RANKS, _VALUES = 1, 2, 3
_WHOLE = np.empty(0, np.uint32)
_EVERY_RANK = Needs(*np.empty((2, 0), np.int64))


def cut_bases(rows: Rows, plan: Plan, whole: bool, partners: np.ndarray | None) -> Iterator[tuple[int, bytes]]:
    """Yield each shard's packed rows. Closed and maximal need `whole` rows, not just prefixes."""
    # The heavy suffixes have a last shard to themselves, which is not sent.
    shards = plan.shards + bool(plan.heavy)
    owners, sizes = plan.owners.copy(), np.zeros(shards, np.int64)
    list_bases(rows, owners, False, unseen(shards), sizes, *np.empty((2, 1), np.uint32))
    starts = offsets_of(sizes + 1)
    members, lengths = np.empty((2, starts[-1]), np.uint32)
    list_bases(rows, owners, True, unseen(shards), starts[:-1].copy(), members, lengths)
    # One buffer serves all shards in turn, and so stays in the processor's cache.
    room = _like(rows)
    for shard in np.flatnonzero(sizes[: plan.shards]).tolist():
        size = sizes[shard]
        own = slice(starts[shard], starts[shard] + size)
        needs = _EVERY_RANK if partners is None else _needs(np.flatnonzero(owners == shard), partners)
        take_rows(rows, members[own], _WHOLE if whole else lengths[own], needs, room)
        ranks = room.ranks[: room.offsets[size]]
        values = [room.values[: len(ranks)].view(np.uint64)] if len(rows.values) else []
        yield shard, pack(room.ticks[:size], np.diff(room.offsets[: size + 1]), ranks, *values)


def _needs(suffixes: np.ndarray, partners: np.ndarray) -> Needs:
    own = np.zeros(len(partners), np.int64)
    own[suffixes] = 1 << np.arange(len(suffixes)) % 64
    are_frequent = np.unpackbits(partners[suffixes], axis=1, count=len(partners))
    return Needs(own, np.bitwise_or.reduce(are_frequent * own[suffixes, None]))


def join_bases(pieces: list[Packed], dtype: type) -> Rows:
    """Return one shard's rows in time order. Empties `pieces`, to free their memory."""
    pieces.sort(key=lambda piece: piece.first_tick, reverse=True)
    size, cells = (sum(piece.sizes[index] for piece in pieces) for index in (_LENGTHS, _RANKS))
    has_values = len(pieces[0].sizes) > _VALUES
    rows = Rows(
        np.empty(size, np.int64), np.zeros(size + 1, np.uint32), np.empty(cells, dtype), np.empty(cells * has_values)
    )
    row = cell = 0
    while pieces:
        piece = pieces.pop()
        rows.ticks[row : row + piece.sizes[0]] = piece.ticks()
        row += len(piece.read(_LENGTHS, rows.offsets[row + 1 :]))
        if has_values:
            piece.read(_VALUES, rows.values[cell:].view(np.uint64))
        cell += len(piece.read(_RANKS, rows.ranks[cell:]))
    np.cumsum(rows.offsets, out=rows.offsets)
    return _in_time_order(rows)


def join_rows(parts: list[Rows]) -> Rows:
    """Return the rows of all parts in time order."""
    if len(parts) == 1:
        return parts[0]
    ticks, offsets, ranks, values = zip(*parts, strict=True)
    starts = offsets_of(np.array([len(one) for one in ranks]))
    require_indexable(starts[-1])
    ends = (own[1:] + np.uint32(start) for own, start in zip(offsets, starts, strict=False))
    return _in_time_order(Rows(*map(np.concatenate, (ticks, [offsets[0][:1], *ends], ranks, values))))


def _in_time_order(rows: Rows) -> Rows:
    if is_sorted(rows.ticks):
        return rows
    order = stable_order(rows.ticks).astype(np.uint32)
    take_rows(rows, order, _WHOLE, _EVERY_RANK, in_order := _like(rows))
    return in_order


def _like(rows: Rows) -> Rows:
    return Rows(*map(np.empty_like, rows))
