"""Passes over the rows that hold a pattern, its `members`: to count their items, and to index them.

Only ranks under `below` matter. The member at index `giant`, if that is not -1, is too long to
read for each of its items, so it is only searched for the items that other members bring up.

A loop over one row ends where the processor cannot foresee, which costs more than the row itself.
So rows are first copied end to end, and each pass is one flat loop over that.
"""

import numpy as np

from pfspark.kernel.bits import lowest_bit, prefetch
from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import NO_LIMIT, Record, Rows
from pfspark.kernel.search.space import BATCH_CELLS, Space
from pfspark.kernel.vectors import BLOCK, LANES, copy_lanes

_LONG_ROW = 1024


@inline
def _row(rows: Rows, members: np.ndarray, i: int) -> slice:
    """Return where the i-th member's ranks are. Members lie far apart, so fetch later ones meanwhile."""
    if i + 96 < len(members):
        prefetch(rows.offsets, members[np.uint64(i + 96)])
        later = np.int64(rows.offsets[members[np.uint64(i + 48)]])
        prefetch(rows.ranks, later)
        prefetch(rows.ranks, later + LANES - 1)
    row = np.uint64(members[np.uint64(i)])
    return slice(np.int64(rows.offsets[row]), np.int64(rows.offsets[row + np.uint64(1)]))


@routine
def _following(rows: Rows, row: int, rank: int) -> int:
    """Return the row's first rank after `rank`, or -1."""
    ranks = rows.ranks[rows.offsets[row] : rows.offsets[row + 1]]
    low, high = 0, len(ranks)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ranks[middle] <= rank else (low, middle)
    return ranks[low] if low < len(ranks) else -1


@inline
def _holds(rows: Rows, row: int, rank: int) -> bool:
    return _following(rows, row, rank - 1) == rank


@inline
def always_followed(rows: Rows, members: np.ndarray, item: int) -> bool:
    """Say whether one rank comes straight after `item` in every member: a cheap proof of not closed."""
    follower, agreeing = _following(rows, members[0], item), 0
    while agreeing < len(members) and _following(rows, members[agreeing], item) == follower >= 0:
        agreeing += 1
    return agreeing == len(members)


@inline
def find_giant(rows: Rows, members: np.ndarray, run: Record, limits: Record) -> int:
    """Return the index of a member that dwarfs all the others together, or -1."""
    if run.longest_row < _LONG_ROW or limits.min_support < 2:
        return -1
    giant = longest = total = 0
    for i in range(len(members)):
        length = len(rows.ranks[_row(rows, members, i)])
        total += length
        giant, longest = (i, length) if length > longest else (giant, longest)
    return giant if longest > 16 * (total - longest) else -1


@inline
def _copy_prefix(ranks: np.ndarray, at: int, end: int, below: int, cells: np.ndarray, filled: int) -> int:
    while at + LANES <= len(ranks):
        taken = min(lowest_bit(~copy_lanes(ranks, at, cells, filled, below)), end - at)
        at, filled = at + taken, filled + taken
        if taken < LANES:
            return filled
    while at < end and ranks[at] < below:
        cells[filled] = ranks[at]
        at, filled = at + 1, filled + 1
    return filled


@routine
def _batch(rows: Rows, members: np.ndarray, i: int, below: int, giant: int, known: int, space: Space) -> int:
    """Copy members from the i-th on to `cells`, and return how many cells that fills.

    Of the giant, only those among the first `known` ranks in `touched` are copied.
    """
    cells, mark, filled = space.cells, len(space.tally) - 1, 0
    while i < len(members) and filled < BATCH_CELLS:
        row = _row(rows, members, i)
        if i == giant:
            for rank in space.touched[:known]:
                cells[filled] = rank
                filled += _holds(rows, members[i], rank)
        else:
            filled = _copy_prefix(rows.ranks, row.start, row.stop, min(below, mark), cells, filled)
        cells[np.uint64(filled)] = mark
        i, filled = i + 1, filled + 1
    return filled


@inline
def _count(ranks: np.ndarray, distinct: int, space: Space) -> int:
    for rank in ranks:
        seen = space.tally[np.uint32(rank)]
        space.touched[np.uint64(distinct)] = rank
        distinct += seen == 0
        space.tally[np.uint32(rank)] = seen + 1
    return distinct


@inline
def count_ranks(rows: Rows, members: np.ndarray, below: int, giant: int, space: Space) -> tuple[int, int, int]:
    """Fill `tally` and `touched`. Return how many distinct ranks there are, and how many were read.

    Last comes the number of `cells` that now hold all the members, or 0.
    """
    if below == NO_LIMIT and giant < 0 and members[-1] - members[0] == len(members) - 1:
        stretch = rows.ranks[rows.offsets[members[0]] : rows.offsets[members[-1] + 1]]
        return _count(stretch, 0, space), len(stretch), 0
    # The marks count the members. Starting from one keeps the mark out of `touched`.
    tally, distinct, cells, filled = space.tally, 0, 0, 0
    tally[-1] = 1
    while tally[-1] <= len(members):
        filled = _batch(rows, members, tally[-1] - 1, below, giant, 0, space)
        distinct, cells = _count(space.cells[:filled], distinct, space), cells + filled
    tally[-1] = 0
    for known in space.touched[: distinct if giant >= 0 else 0]:
        tally[known] += _holds(rows, members[giant], known)
    return distinct, cells - len(members), cells if cells == filled and giant < 0 else 0


@inline
def fill_columns(
    rows: Rows, members: np.ndarray, below: int, giant: int, known: int, copied: int, node: Record, space: Space
) -> None:
    """Give each of the node's entries a bit column over the members, and copy their ticks."""
    words, tally, mark = space.words[node.column :], space.tally, len(space.tally) - 1
    words[: node.ticks - node.column] = 0
    words[: node.width] = -1
    for index in range(node.first, node.end):
        entry = space.entries[index]
        tally[entry.item] = (index - node.first + 1) * node.width
        entry.data = node.column + tally[entry.item]
    i, spread = 0, min(node.width, BLOCK) - 1
    while i < len(members):
        # Other ranks fall on the node's own column, which is full already. That saves a branch, and since
        # they fall on several words, none waits for the one before.
        for cell in range(copied or _batch(rows, members, i, below, giant, known, space)):
            rank = space.cells[cell]
            column = tally[np.uint32(rank)]
            words[np.uint64(column + (i >> 6) if column else cell & spread)] |= 1 << (i & 63)
            i += rank == mark
    ticks = space.words[node.ticks :]
    for i in range(len(members)):
        prefetch(rows.ticks, members[min(i + 48, len(members) - 1)])
        ticks[i] = rows.ticks[members[i]]


@inline
def fill_lists(
    rows: Rows, members: np.ndarray, below: int, giant: int, known: int, copied: int, node: Record, space: Space
) -> None:
    """Give each of the node's entries the list of the members that hold its item."""
    lists, tally, mark = space.members, space.tally, len(space.tally) - 1
    for index in range(node.first, node.end):
        entry = space.entries[index]
        tally[entry.item] = entry.data = node.members_top
        node.members_top += entry.support
    i = 0
    while i < len(members):
        # Other ranks fall on slot 0, which is never read.
        for rank in space.cells[: copied or _batch(rows, members, i, below, giant, known, space)]:
            at = tally[np.uint32(rank)]
            lists[np.uint64(at)] = members[np.uint64(i)]
            tally[np.uint32(rank)] = at + (at > 0)
            i += rank == mark
