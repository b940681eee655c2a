"""Prunes the search by value.

A superset may be worth more than its subset, but no more than the subset's rows hold of its
items and of those that can still extend it. Negative values are left out of that bound.

A base that has bit columns also has a table of values in `words`, with a place for each of its rows
on each line. The first lines are _SIGNED, _POSITIVE and _RUNNING, and then each extension has one.
"""

import numpy as np

from pfspark.kernel.bits import lowest_bit, prefetch
from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import NO_LIMIT, Record, Rows, Sieve
from pfspark.kernel.search.columns import whole_blocks
from pfspark.kernel.search.sieve import place_of
from pfspark.kernel.search.space import Space

_U = np.uint64
_IN_PATTERN = -1
# The values of the base's own pattern, those of them above 0, and a line to add up in.
_SIGNED, _POSITIVE, _RUNNING, FIRST_LINES = range(4)


@inline
def _whole(value: float) -> int:
    return int(max(min(value, NO_LIMIT), -NO_LIMIT))


@inline
def _cells(rows: Rows, members: np.ndarray, i: int) -> tuple[np.int64, np.int64]:
    if i + 16 < len(members):
        prefetch(rows.offsets, members[i + 16])
        prefetch(rows.ranks, np.int64(rows.offsets[members[i + 8]]))
        prefetch(rows.values, np.int64(rows.offsets[members[i + 8]]))
    return np.int64(rows.offsets[members[i]]), np.int64(rows.offsets[members[i] + 1])


@inline
def _mark_pattern(node: Record, space: Space, mark: int) -> None:
    for rank in space.path[: node.length]:
        space.tally[rank] = mark


@routine
def value_in_rows(rows: Rows, members: np.ndarray, path: np.ndarray) -> int:
    total = 0.0
    for i in range(len(members)):
        low, high = _cells(rows, members, i)
        for rank in path:
            total += rows.values[_U(place_of(rows.ranks, low, high, rank))]
    return _whole(total)


@routine
def _add_bounds(rows: Rows, members: np.ndarray, node: Record, space: Space, is_last: bool, bounds: np.ndarray) -> None:
    """Add to each rank's bound the most that the node can be worth with it.

    Only the ranks with a tally can extend the node. With `is_last`, only lower ones can follow a rank.
    """
    tally, ranks, values = space.tally, rows.ranks, rows.values
    _mark_pattern(node, space, _IN_PATTERN)
    for i in range(len(members)):
        (low, high), worth, found = _cells(rows, members, i), 0.0, _U(0)
        for at in range(_U(low), _U(high)):
            mark = tally[np.uint32(ranks[at])]
            worth += max(values[at], 0.0) * ((mark < 0) | ((mark > 0) & (not is_last)))
            space.cells[found] = at - _U(low)
            found += _U(mark > 0)
        for step in space.cells[:found]:
            worth += max(values[_U(low + step)], 0.0) * is_last
            bounds[np.uint32(ranks[_U(low + step)])] += worth
    _mark_pattern(node, space, 0)


@routine
def drop_cheap_ranks(
    rows: Rows, members: np.ndarray, items: int, node: Record, space: Space, limits: Record, bounds: np.ndarray
) -> tuple[int, int]:
    """Keep those of the first `items` in `touched` that a pattern of enough value may hold.

    Return their number and their occurrences.
    """
    kept = occurrences = 0
    for rank in space.touched[:items]:
        bounds[rank] = 0.0
    _add_bounds(rows, members, node, space, False, bounds)
    for rank in space.touched[:items]:
        if bounds[rank] >= limits.min_value:
            space.touched[kept] = rank
            kept, occurrences = kept + 1, occurrences + space.tally[rank]
        else:
            space.tally[rank] = 0
    return kept, occurrences


@inline
def _line(line: int, run: Record) -> slice:
    return slice(run.table + line * run.table_rows, run.table + (line + 1) * run.table_rows)


@routine
def fill_table(rows: Rows, members: np.ndarray, node: Record, space: Space, run: Record, sieve: Sieve) -> None:
    """Requires room at `words_top`. A line holds a value only where its column has a bit."""
    tally, size = space.tally, len(members)
    # Here the bits of the base's own column stand for rows, so none may lie past the last.
    for at in range(size >> 6, node.width):
        space.words[node.column + at] = (1 << max(size - 64 * at, 0)) - 1
    run.table, run.table_rows, run.table_length = node.words_top, size, node.length
    node.words_top += whole_blocks((FIRST_LINES + node.end - node.first) * size)
    table = space.words[run.table : node.words_top].view(np.float64)
    for index in range(node.first, node.end):
        tally[space.entries[index].item] = sieve.lines[space.entries[index].item] = FIRST_LINES + index - node.first
    _mark_pattern(node, space, _IN_PATTERN)
    for i in range(size):
        (low, high), signed, positive = _cells(rows, members, i), 0.0, 0.0
        for at in range(_U(low), _U(high)):
            mark, value = tally[np.uint32(rows.ranks[at])], rows.values[at]
            # Other ranks fall on the first line, which is written last. That saves a branch.
            table[_U(max(mark, 0) * size + i)] = value
            signed, positive = signed + value * (mark < 0), positive + max(value, 0.0) * (mark < 0)
        table[_SIGNED * size + i], table[_POSITIVE * size + i] = signed, positive
    _mark_pattern(node, space, 0)
    for index in range(node.first, node.end):
        tally[space.entries[index].item] = 0


@routine
def _sum(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> float:
    total = 0.0
    for place in range(len(left)):
        word = left[place] & right[place]
        while word:
            total += values[_U(64 * place + lowest_bit(word))]
            word &= word - 1
    return total


@routine
def _add_line(left: np.ndarray, right: np.ndarray, values: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """In the rows of both columns, add the values above 0 to `before`. Return the sum of what that gives."""
    total = 0.0
    for place in range(len(left)):
        word = left[place] & right[place]
        while word:
            row = _U(64 * place + lowest_bit(word))
            after[row] = worth = before[row] + max(values[row], 0.0)
            total += worth
            word &= word - 1
    return total


@routine
def value_in_bits(left: np.ndarray, right: np.ndarray, node: Record, space: Space, run: Record, sieve: Sieve) -> int:
    table = space.words.view(np.float64)
    total = _sum(left, right, table[_line(_SIGNED, run)])
    for rank in space.path[run.table_length : node.length]:
        total += _sum(left, right, table[_line(sieve.lines[rank], run)])
    return _whole(total)


@routine
def bound_entries(rows: Rows, members: np.ndarray, node: Record, space: Space, run: Record, sieve: Sieve) -> None:
    """Give each extension that is to be searched the most that a pattern below it can be worth.

    Only a node that has lists of rows needs its `members`.
    """
    entries = space.entries[node.first : node.split]
    if node.width == 0:
        for index in range(len(entries)):
            space.tally[entries[index].item], sieve.bounds[entries[index].item] = 1, 0.0
        _add_bounds(rows, members, node, space, True, sieve.bounds)
        for index in range(len(entries)):
            space.tally[entries[index].item], entries[index].bound = 0, _whole(sieve.bounds[entries[index].item])
        return
    table = space.words.view(np.float64)
    own, running = space.words[node.column : node.column + node.width], table[_line(_RUNNING, run)]
    before = table[_line(_POSITIVE, run)]
    for row in range(len(running) if node.length == run.table_length else 0):
        running[row] = before[row]
    for rank in space.path[run.table_length : node.length]:
        _add_line(own, own, table[_line(sieve.lines[rank], run)], before, running)
        before = running
    for index in range(len(entries)):
        column, line = space.words[entries[index].data :], table[_line(sieve.lines[entries[index].item], run)]
        entries[index].bound = _whole(_add_line(own, column, line, running, running))
