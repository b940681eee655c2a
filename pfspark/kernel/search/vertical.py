"""The depth-first search behind `auto` and `rfpid`, for every model and every choice of patterns."""

import numpy as np

from pfspark.kernel.jit import inline, kernel, routine
from pfspark.kernel.records import (
    ALL,
    DONE,
    EXPLODED,
    HIDE,
    MAXIMAL,
    NEEDS_ROOM,
    NO_LIMIT,
    PASS,
    PAUSED,
    PRUNE,
    SHARED,
    Found,
    Record,
    Rows,
    Sieve,
)
from pfspark.kernel.search.best import admit, is_outranked
from pfspark.kernel.search.columns import Pair
from pfspark.kernel.search.emit import describe, deviation, emit, must_pause, smallest_inner_gap
from pfspark.kernel.search.gaps import copy_measures, gaps_of_bits, gaps_of_rows
from pfspark.kernel.search.intersect import drop_failing_witnesses, extend, leap, put_rarest_last
from pfspark.kernel.search.project import project
from pfspark.kernel.search.sieve import admits
from pfspark.kernel.search.space import MEMBERS, Extras, Space, lacks
from pfspark.kernel.search.widest import widest_gap
from pfspark.kernel.search.worth import bound_entries, value_in_bits, value_in_rows

# Below a shared suffix, shards part ways at the pattern's fourth item. By then there are
# thousands of branches and none is large, so a hash balances them with no cost model.
_PARTING_DEPTH = 3


@inline
def _begin(node: Record, first: int, members_top: int, words_top: int) -> None:
    node.first = node.split = node.end = first
    node.visited = node.width = 0
    node.members_top, node.words_top = members_top, words_top


@routine
def _open_group(rows: Rows, owners: np.ndarray, space: Space, run: Record, limits: Record, extras: Extras) -> bool:
    size = limits.end_row - limits.first_row
    if lacks(space.needs, MEMBERS, space.members, 1 + size):
        return False
    root, members = space.nodes[0], space.members[1 : 1 + size]
    _begin(root, 0, 1 + size, 0)
    root.support, root.periodicity, root.verdict, root.length, root.absorbed = -1, 0, HIDE, 0, 0
    previous, burst, largest_burst = limits.origin, 0, 1
    for i in range(size):
        members[i] = limits.first_row + i
        tick = rows.ticks[members[i]]
        root.periodicity = max(root.periodicity, tick - previous)
        burst = burst + 1 if tick == previous else 1
        previous, largest_burst = tick, max(largest_burst, burst)
    limits.least_gaps = (limits.min_support + largest_burst - 1) // largest_burst + 1
    run.heap_size = 0
    return project(rows, members, NO_LIMIT, owners, root, space, run, limits, extras)


@inline
def _claim(parent: Record, item: int, owners: np.ndarray, node: Record, run: Record) -> tuple[bool, bool]:
    """Return whether this shard enters the node, and whether it reports it."""
    if run.depth == 0 and owners[item] != SHARED:
        node.shared = 0
        return owners[item] == run.shard, True
    if run.depth > 0 and not parent.shared:
        node.shared = 0
        return True, True
    mixed = ((parent.key if run.depth else 0) + item + 1) * 0x2545F4914F6CDD1D
    node.key = (mixed ^ (mixed >> 29)) & (NO_LIMIT - 1)
    ours = (node.key >> 16) % run.shards == run.shard
    node.shared = run.depth < _PARTING_DEPTH
    return ours or run.depth < _PARTING_DEPTH, ours


@routine
def _absorb(node: Record, entries: np.ndarray, path: np.ndarray) -> None:
    """Move into the pattern the extensions that are in all of its rows."""
    first = node.split
    for index in range(node.split - 1, node.first - 1, -1):
        if entries[index].support == node.support:
            path[node.length] = entries[index].item
            node.length += 1
            node.absorbed += 1
        else:
            first -= 1
            if first > index:
                entries[first] = entries[index]
    node.first = first


@routine
def _count_variants(node: Record, run: Record) -> int:
    """Count the ways to pick among the absorbed items, within the limits on length."""
    core = node.length - node.absorbed
    total, ways = 0.0, 1.0
    for picked in range(min(node.absorbed, run.max_length - core) + 1):
        total += ways if core + picked >= run.min_length else 0.0
        ways = ways * (node.absorbed - picked) / (picked + 1)
    return int(min(total + 0.5, NO_LIMIT / 2))


@inline
def _columns_of(parent: Record, entry: Record, node: Record) -> Pair:
    """Return the node's rows as bit columns. Their width is 0 if it has a list of rows instead."""
    if node.support != entry.support:  # It leapt, so only its own column holds its rows.
        return Pair(node.column, node.column, node.width, node.ticks)
    return Pair(parent.column, entry.data, parent.width, parent.ticks)


@routine
def _gaps_of(parent: Record, entry: Record, node: Record, rows: Rows, space: Space, limits: Record) -> int:
    pair = _columns_of(parent, entry, node)
    if pair.width:
        return gaps_of_bits(space.words, pair, limits, space.gaps)
    return gaps_of_rows(rows.ticks, space.members[entry.data : entry.data + entry.support], limits, space.gaps)


@routine
def _value_of(parent: Record, entry: Record, node: Record, rows: Rows, space: Space, run: Record, sieve: Sieve) -> int:
    pair = _columns_of(parent, entry, node)
    if pair.width:
        return value_in_bits(
            space.words[pair.left : pair.left + pair.width], space.words[pair.right :], node, space, run, sieve
        )
    return value_in_rows(rows, space.members[entry.data : entry.data + entry.support], space.path[: node.length])


@inline
def _report(
    parent: Record,
    entry: Record,
    node: Record,
    rows: Rows,
    space: Space,
    found: Found,
    run: Record,
    limits: Record,
    extras: Extras,
) -> None:
    if node.verdict != PASS or (run.kind == MAXIMAL and node.end > node.first):
        return
    as_variants = run.counting and run.kind == ALL and not run.sieves
    if not as_variants and not run.min_length <= node.length <= run.max_length:
        return
    if extras is not None and run.defers and (run.top_k or not run.counting):
        pair = _columns_of(parent, entry, node)
        if pair.width:
            floor = max(node.periodicity, parent.periodicity)
            node.periodicity = widest_gap(space.words, pair, floor, space.reach, limits)
    if is_outranked(node, node.length, space.heap, run):
        return
    if extras is not None and run.sieves:
        if run.kind != ALL and not admits(space.path[: node.length], node.support, run, extras):
            return
        if len(rows.values):
            node.worth = _value_of(parent, entry, node, rows, space, run, extras)
            if node.worth < limits.min_value:
                return
    if extras is not None and (run.details or run.min_gap or min(limits.max_ticks, limits.max_std_gap) < NO_LIMIT):
        gaps = space.gaps[: _gaps_of(parent, entry, node, rows, space, limits)]
        run.work += 4 * node.support
        if len(gaps) - 1 > limits.max_ticks or (run.min_gap and smallest_inner_gap(gaps) < run.min_gap):
            return
        if limits.max_std_gap < NO_LIMIT and round(deviation(gaps, limits) * 10**6) > limits.max_std_gap:
            return
        if run.details:
            describe(gaps, limits, found.details[run.found])
    run.total = min(run.total + (_count_variants(node, run) if as_variants else 1), NO_LIMIT)
    if extras is not None and run.top_k:
        admit(node, space.heap, run, limits)
    if not run.counting:
        emit(node, space.path[: node.length], found, run)


@inline
def _expand(
    parent: Record, index: int, node: Record, rows: Rows, owners: np.ndarray, space: Space, run: Record,
    limits: Record, extras: Extras,
) -> bool:  # fmt: skip
    """List the node's extensions where they can matter. Return False if room is lacking."""
    entry = space.entries[index]
    _begin(node, parent.end, parent.members_top, parent.words_top)
    if run.kind == ALL:
        at_limit = node.length - node.absorbed >= run.max_length
        if at_limit or is_outranked(node, node.length + 1, space.heap, run):
            return True
    if parent.width:
        if run.kind == ALL and index == parent.first:
            return True
        has_room = extend(parent, index, node, space, run, limits, extras)
    else:
        members = space.members[entry.data : entry.data + entry.support]
        has_room = project(rows, members, entry.item, owners, node, space, run, limits, extras)
    if not has_room or node.verdict == PRUNE:
        return has_room
    # A shard must count just the patterns that it would list, so a count takes no shortcut before the shards part.
    if run.kind != ALL or (run.counting and not run.sieves and not node.shared):
        _absorb(node, space.entries, space.path)
    # Shards must agree on the way down to where they part, though one may have bit columns where another has lists.
    if node.width and not node.shared and node.split - node.first > 1:
        put_rarest_last(node, space.entries)
        if extras is not None and run.kind == MAXIMAL:
            leap(node, space, run, limits, extras)
    if extras is not None and run.kind == MAXIMAL and node.width and node.first == node.split:
        drop_failing_witnesses(node, space, run, limits, extras)
    if extras is not None and len(rows.values) and node.split > node.first:
        bound_entries(rows, space.members[entry.data : entry.data + entry.support], node, space, run, extras)
    return True


@inline
def _enter(parent: Record, entry: Record, node: Record, path: np.ndarray, run: Record) -> None:
    copy_measures(node, entry)
    node.length, node.absorbed = parent.length, parent.absorbed
    if run.depth == 0 and run.required and entry.item > 0:
        path[0], node.length = 0, 1
    path[node.length] = entry.item
    node.length += 1


@inline
def _has_prospects(node: Record, run: Record) -> bool:
    extensions = node.split - node.first
    length = node.length - node.absorbed if run.kind == ALL else node.length
    return extensions > 0 and length < run.max_length and node.length + extensions >= run.min_length


@kernel
def search(
    rows: Rows, groups: np.ndarray, owners: np.ndarray, runs: np.ndarray, space: Space, found: Found, extras: Extras
) -> int:
    """Mine this shard's suffixes in each group, from where the last call stopped.

    Invariant: nodes[:depth + 1] is the path from the root. A step that lacks room leaves no
    trace, so it is simply taken again.
    """
    run = runs[0]
    while run.group < len(groups):
        limits = groups[run.group]
        if must_pause(found, run):
            return PAUSED
        if run.depth < 0:
            if not _open_group(rows, owners, space, run, limits, extras):
                return NEEDS_ROOM
            run.depth = 0
        parent, node = space.nodes[run.depth], space.nodes[run.depth + 1]
        if parent.first + parent.visited == parent.split:
            run.depth -= 1
            run.group += run.depth < 0
            continue
        # Top-k wants strong patterns early. Otherwise long ones come first, to expose an explosion.
        index = parent.first + parent.visited if run.top_k else parent.split - 1 - parent.visited
        entry = space.entries[index]
        enters, reports = _claim(parent, entry.item, owners, node, run)
        _enter(parent, entry, node, space.path, run)
        enters = enters and not is_outranked(node, node.length, space.heap, run)
        if extras is not None and run.sieves:
            enters = enters and not (len(rows.values) and run.depth and entry.bound < limits.min_value)
            enters = enters and admits(space.path[: node.length], node.support, run, extras)
        if enters and not _expand(parent, index, node, rows, owners, space, run, limits, extras):
            return NEEDS_ROOM
        parent.visited += 1
        run.work += 64
        if enters and node.verdict != PRUNE:
            if node.length >= run.fatal_length:
                run.total = NO_LIMIT
                return EXPLODED
            if reports:
                _report(parent, entry, node, rows, space, found, run, limits, extras)
            run.depth += _has_prospects(node, run)
    return DONE
