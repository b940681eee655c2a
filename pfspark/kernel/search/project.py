"""Finds a pattern's extensions by reading its rows, and builds its conditional base.

The base is held as bit columns over just these rows, unless it is so sparse that lists of rows
are cheaper or the columns would not fit.
"""

import numpy as np

from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import ALL, NO_LIMIT, PRUNE, SHARED, Record, Rows
from pfspark.kernel.search.columns import whole_blocks, width_for
from pfspark.kernel.search.gaps import gaps_of_rows, measure_extension, measure_gaps
from pfspark.kernel.search.space import ENTRIES, MEMBERS, WORDS, Extras, Space, lacks
from pfspark.kernel.search.sweep import always_followed, count_ranks, fill_columns, fill_lists, find_giant
from pfspark.kernel.search.widest import measure_reach
from pfspark.kernel.search.worth import FIRST_LINES, drop_cheap_ranks, fill_table
from pfspark.kernel.sorting import sort_in_place
from pfspark.kernel.vectors import BLOCK

_MOST_VALUES = 2**24


@inline
def _prefers_bits(node: Record, size: int, items: int, occurrences: int, cells: int, run: Record) -> bool:
    width = width_for(size)
    if node.words_top + (items + 2) * width + size > run.word_budget:
        return False
    if run.vertical:
        return True
    if node.length == 0 and width > 32 * BLOCK and 2 * occurrences < items * size:
        return False  # Each suffix's own rows make far narrower columns than all rows do.
    # Rough cycles: all pairs of columns, against reading each extension's rows twice.
    return items / 6 * items * width < occurrences * (40 + 3 * cells / size)


@inline
def _keep_viable(
    rows: Rows, item: int, node: Record, space: Space, run: Record, limits: Record, extras: Extras
) -> None:
    kept = node.split = node.first
    for index in range(node.first, node.end):
        entry = space.entries[index]
        space.tally[entry.item] = 0
        if node.width:
            # The column has not been measured yet, so it has no measures to pass on.
            column = space.entries[node.end]
            column.data, column.support, column.periodicity = entry.data, -1, 0
            measure_extension(entry, entry.support, node, column, space, run, limits, extras)
        else:
            members = space.members[entry.data : entry.data + entry.support]
            count = gaps_of_rows(rows.ticks, members, limits, space.gaps)
            measure_gaps(entry, space.gaps[:count], run, limits, extras)
        if entry.verdict != PRUNE:
            space.entries[kept] = entry
            kept += 1
            node.split += entry.item < item
    node.end = kept


@inline
def _list_frequent(distinct: int, node: Record, space: Space, limits: Record) -> tuple[int, int]:
    """Move the frequent ranks to the front of `touched`. Return their number and their occurrences."""
    for rank in space.path[: node.length]:
        space.tally[rank] = 0
    items = occurrences = 0
    for rank in space.touched[:distinct]:
        if space.tally[rank] >= limits.min_support:
            space.touched[items] = rank
            items += 1
            occurrences += space.tally[rank]
        else:
            space.tally[rank] = 0
    sort_in_place(space.touched[:items])
    return items, occurrences


@routine
def project(
    rows: Rows, members: np.ndarray, item: int, owners: np.ndarray, node: Record, space: Space, run: Record,
    limits: Record, extras: Extras,
) -> bool:  # fmt: skip
    """List the extensions of `node`, whose rows are `members`. Return False if room is lacking.

    `item` is the node's last item, or NO_LIMIT at the root. Sets the node's verdict to PRUNE
    if it and all below it cannot be closed.
    """
    if extras is not None and run.kind != ALL and run.depth == 0 and always_followed(rows, members, item):
        node.verdict = PRUNE
        return True
    size, below = len(members), item if run.kind == ALL else NO_LIMIT
    giant = find_giant(rows, members, run, limits)
    distinct, cells, copied = count_ranks(rows, members, below, giant, space)
    run.work += 16 * (size + cells)
    items, occurrences = _list_frequent(distinct, node, space, limits)
    # For closed and maximal patterns every rank is a witness.
    if extras is not None and len(rows.values) and run.kind == ALL and items:
        items, occurrences = drop_cheap_ranks(rows, members, items, node, space, limits, extras.bounds)
        copied = 0
    as_bits = _prefers_bits(node, size, items, occurrences, cells, run)
    if extras is not None and len(rows.values):
        as_bits = as_bits and (FIRST_LINES + items) * size <= min(_MOST_VALUES, run.word_budget // 2)
    has_room = not lacks(space.needs, ENTRIES, space.entries, node.first + items + 2)
    listed = 0
    for rank in space.touched[:items]:
        support, space.tally[rank] = space.tally[rank], 0
        if rank > item and support == size:
            node.verdict = PRUNE
        foreign = node.length == 0 and owners[rank] != run.shard and owners[rank] != SHARED
        if has_room and (as_bits or not foreign):
            entry = space.entries[node.end]
            entry.item, entry.support, entry.agrees = rank, support, 0
            node.end += 1
            listed += support
    if not has_room or node.verdict == PRUNE or node.end == node.first:
        return has_room
    if as_bits:
        node.width, node.column = width_for(size), node.words_top
        node.ticks = node.column + (items + 1) * node.width
        node.words_top = whole_blocks(node.ticks + size)
        if lacks(space.needs, WORDS, space.words, node.words_top + node.width + BLOCK):
            return False
        fill_columns(rows, members, below, giant, items, copied, node, space)
        measure_reach(
            space.words[node.ticks : node.ticks + size], node.width >= BLOCK and 8 * listed > items * size, space.reach
        )
    else:
        if lacks(space.needs, MEMBERS, space.members, node.members_top + listed):
            return False
        fill_lists(rows, members, below, giant, items, copied, node, space)
    _keep_viable(rows, item, node, space, run, limits, extras)
    if extras is not None and len(rows.values) and as_bits:
        needed = node.words_top + (FIRST_LINES + node.end - node.first) * size + node.width + 2 * BLOCK
        if lacks(space.needs, WORDS, space.words, needed):
            return False
        fill_table(rows, members, node, space, run, extras)
    return True
