"""Passes over the rows that hold a pattern, its `members`: to count their items, and to index them.

Only ranks under `below` matter. The member at index `giant`, if that is not -1, is too long to
read for each of its items, so it is only searched for the items that other members bring up.
"""

import numpy as np

from pfspark.kernel.bits import prefetch
from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import NO_LIMIT, Record, Rows
from pfspark.kernel.space import Space

_LONG_ROW = 1024


@inline
def _row(rows: Rows, members: np.ndarray, i: int) -> slice:
    """Return where the i-th member's ranks are. Members lie far apart, so fetch later ones meanwhile."""
    if i + 48 < len(members):
        prefetch(rows.offsets, members[i + 48])
        prefetch(rows.ranks, rows.offsets[members[i + 24]])
    row = members[i]
    return slice(rows.offsets[row], rows.offsets[row + 1])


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
    return _following(rows, row, int(np.int64(rank)) - 1) == rank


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
def count_ranks(rows: Rows, members: np.ndarray, below: int, giant: int, space: Space) -> tuple[int, int]:
    """Fill `tally` and `touched`. Return how many distinct ranks there are, and how many were read."""
    tally, touched = space.tally, space.touched
    # Neighbouring rows are one stretch, which spares a mispredicted branch at each row's end.
    is_stretch = below == NO_LIMIT and giant < 0 and members[-1] - members[0] == len(members) - 1
    stretch = slice(rows.offsets[members[0]], rows.offsets[members[-1] + 1])
    distinct = cells = 0
    for i in range(1 if is_stretch else len(members)):
        if i == giant:
            continue
        for rank in rows.ranks[stretch if is_stretch else _row(rows, members, i)]:
            if rank >= below:
                break
            seen = tally[rank]
            if seen == 0:
                touched[distinct] = rank
                distinct += 1
            tally[rank] = seen + 1
            cells += 1
    for known in touched[: distinct if giant >= 0 else 0]:
        tally[known] += _holds(rows, members[giant], known)
    return distinct, cells


@inline
def fill_columns(rows: Rows, members: np.ndarray, below: int, giant: int, node: Record, space: Space) -> None:
    """Give each of the node's entries a bit column over the members, and copy their ticks."""
    words, tally = space.words, space.tally
    words[node.column : node.ticks] = 0
    words[node.column : node.column + node.width] = -1
    for index in range(node.first, node.end):
        entry = space.entries[index]
        tally[entry.item] = (index - node.first + 1) * node.width
        entry.data = node.column + tally[entry.item]
        if giant >= 0 and _holds(rows, members[giant], entry.item):
            words[entry.data + (giant >> 6)] = 1 << (giant & 63)
    # Other ranks fall on the node's own column, which is full already. That saves a branch.
    for i in range(len(members)):
        word, bit = node.column + (i >> 6), 1 << (i & 63)
        prefetch(rows.ticks, members[min(i + 48, len(members) - 1)])
        words[node.ticks + i] = rows.ticks[members[i]]
        for rank in rows.ranks[_row(rows, members, i)]:
            if rank >= below or i == giant:
                break
            words[np.uint64(word + tally[rank])] |= bit


@inline
def fill_lists(rows: Rows, members: np.ndarray, below: int, giant: int, node: Record, space: Space) -> None:
    """Give each of the node's entries the list of the members that hold its item."""
    lists, tally = space.members, space.tally
    for index in range(node.first, node.end):
        entry = space.entries[index]
        tally[entry.item] = entry.data = node.members_top
        node.members_top += entry.support
    for i in range(len(members)):
        member = members[i]
        if i == giant:
            for entry in space.entries[node.first : node.end]:
                if _holds(rows, member, entry.item):
                    lists[tally[entry.item]] = member
                    tally[entry.item] += 1
            continue
        for rank in rows.ranks[_row(rows, members, i)]:
            if rank >= below:
                break
            # Other ranks fall on slot 0, which is never read.
            at = tally[rank]
            lists[np.uint64(at)] = member
            tally[rank] = at + (at > 0)
