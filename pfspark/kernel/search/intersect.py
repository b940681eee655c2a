"""Finds a pattern's extensions by intersecting bit columns."""

import numpy as np

from pfspark.kernel.jit import inline, routine
from pfspark.kernel.records import ALL, CLOSED, MAXIMAL, PRUNE, Record
from pfspark.kernel.search.columns import count_both, intersect
from pfspark.kernel.search.gaps import copy_measures, measure_extension
from pfspark.kernel.search.space import ENTRIES, WORDS, Extras, Space, lacks
from pfspark.kernel.vectors import BLOCK, bytes_beyond

# Up to this width, counting a witness's rows costs less than carrying it after it has become too rare.
_NARROW = 2 * BLOCK


@inline
def _agreement(witness: Record, node: Record, words: np.ndarray) -> int:
    """Return how many words pass before the node has a row that the witness lacks.

    Such a row of an ancestor's is most often still there, and none can come before it, so the look resumes there.
    """
    at = witness.agrees
    if node.width < BLOCK:
        return node.width * (count_both(words, node.column, witness.data, node.width) == node.support)
    if witness.support >= node.support:
        while at < node.width and not bytes_beyond(words, node.column + at, witness.data + at):
            at += BLOCK
    return at


@inline
def _has_companion(first: int, end: int, node: Record, space: Space) -> bool:
    """Say whether one of these entries is in all of the node's rows."""
    index = np.uint64(first)
    while index < end and _agreement(space.entries[index], node, space.words) < node.width:
        index += np.uint64(1)
    return bool(index < end)


@inline
def _list_witnesses(first: int, end: int, node: Record, space: Space, limits: Record) -> None:
    words, column, width, kept = space.words, node.column, node.width, node.end
    for index in range(np.uint64(first), np.uint64(end)):
        witness = space.entries[index]
        space.entries[np.uint64(kept)] = witness
        if width <= _NARROW:
            kept += count_both(words, column, witness.data, width) >= limits.min_support
        else:
            space.entries[np.uint64(kept)].agrees = _agreement(witness, node, words)
            kept += 1
    node.end = kept


@inline
def _list_extensions(
    parent: Record, index: int, node: Record, space: Space, run: Record, limits: Record, extras: Extras
) -> None:
    """List them backwards from `split`, so that the witnesses have a fixed place after them."""
    words, column, width, first = space.words, node.column, node.width, node.first
    for at in range(index - 1, parent.first - 1, -1):
        sibling, entry = space.entries[np.uint64(at)], space.entries[np.uint64(first - 1)]
        if parent.support == sibling.support or parent.support == node.support:
            support = min(sibling.support, node.support)
        else:
            support = count_both(words, column, sibling.data, width)
        if support >= limits.min_support and sibling.item >= run.required:
            measure_extension(entry, support, node, sibling, space, run, limits, extras)
            entry.item, entry.data, entry.agrees = sibling.item, sibling.data, 0
            first -= entry.verdict != PRUNE
    node.first = first


@inline
def extend(parent: Record, index: int, node: Record, space: Space, run: Record, limits: Record, extras: Extras) -> bool:
    """List the extensions of `node`, the parent's entry at `index`. Return False if room is lacking.

    Only a sibling can extend it, since every other item has failed with the parent already.
    """
    node.width, node.ticks, node.column = parent.width, parent.ticks, node.words_top
    node.words_top += node.width
    siblings = (index if run.kind == ALL else parent.end) - parent.first
    if lacks(space.needs, ENTRIES, space.entries, node.first + siblings + 2):
        return False
    if lacks(space.needs, WORDS, space.words, node.words_top + node.width + BLOCK):
        return False
    intersect(space.words, parent.column, space.entries[index].data, node.column, node.width)
    run.work += siblings * node.width
    node.first = node.split = node.end = node.first + index - parent.first
    if extras is not None and run.kind != ALL and _has_companion(index + 1, parent.end, node, space):
        node.verdict = PRUNE
        return True
    _list_extensions(parent, index, node, space, run, limits, extras)
    if extras is not None and (run.kind == MAXIMAL or (run.kind == CLOSED and node.first < node.split)):
        _list_witnesses(index + 1, parent.end, node, space, limits)
    return True


@routine
def put_rarest_last(node: Record, entries: np.ndarray) -> None:
    """Sort the extensions by support. Rare ones then meet many siblings, and most of those fail at once."""
    spare = np.uint64(node.end)
    for index in range(node.first + 1, node.split):
        at, support = np.uint64(index), entries[np.uint64(index)].support
        if entries[at - np.uint64(1)].support < support:
            entries[spare] = entries[at]
            while at > node.first and entries[at - np.uint64(1)].support < support:
                entries[at] = entries[at - np.uint64(1)]
                at -= np.uint64(1)
            entries[at] = entries[spare]


@routine
def _passes_with(
    other: Record, trial: Record, node: Record, space: Space, run: Record, limits: Record, extras: Extras
) -> bool:
    support = count_both(space.words, node.column, other.data, node.width)
    if support >= limits.min_support:
        measure_extension(trial, support, node, other, space, run, limits, extras)
    return support >= limits.min_support and trial.verdict != PRUNE


@routine
def leap(node: Record, space: Space, run: Record, limits: Record, extras: Extras) -> None:
    """If the node passes with all its extensions at once, become that pattern.

    Nothing in between could be maximal. Requires two spare entries and one spare column.
    """
    union, trial, source = space.entries[node.end], space.entries[node.end + 1], node.column
    union.data, union.support, union.periodicity = node.words_top, -1, 0
    for index in range(node.first, node.split):
        intersect(space.words, source, space.entries[index].data, union.data, node.width)
        source = union.data
    if _passes_with(union, trial, node, space, run, limits, extras):
        copy_measures(node, trial)
        node.column = union.data
        for index in range(node.first, node.split):
            space.path[node.length] = space.entries[index].item
            node.length += 1
        node.first = node.split


@routine
def drop_failing_witnesses(node: Record, space: Space, run: Record, limits: Record, extras: Extras) -> None:
    """Stop at the first that passes with the node, which is enough to show that it is not maximal."""
    trial = space.entries[node.end]
    while node.split < node.end and not _passes_with(
        space.entries[node.split], trial, node, space, run, limits, extras
    ):
        node.first = node.split = node.split + 1
