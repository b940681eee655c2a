"""Finds the rows that each shard needs, and copies them."""

from typing import NamedTuple

import numpy as np

from pfspark.kernel.jit import kernel
from pfspark.kernel.records import SHARED, Rows

_U = np.uint64


class Needs(NamedTuple):
    """For each rank, some of one shard's suffixes. Each has a bit, which past 64 it shares with others."""

    own: np.ndarray  # the rank itself, if it is one of them
    partners: np.ndarray  # those that it is frequent with


@kernel
def list_bases(
    rows: Rows, owners: np.ndarray, writes: bool, last_row: np.ndarray, cursors: np.ndarray, members: np.ndarray,
    lengths: np.ndarray,
) -> None:  # fmt: skip
    """List for each shard the rows that hold one of its suffixes, and their lengths up to the last of those.

    Each shard's cursor advances, so a first call that does not write measures the space for the second.
    Requires `last_row` to be all -1, and a spare place after each shard's list.
    """
    for row in range(len(rows.ticks)):
        start = _U(rows.offsets[row])
        for length in range(np.int64(rows.offsets[row + 1]) - np.int64(start), 0, -1):
            owner = owners[rows.ranks[start + _U(length - 1)]]
            shard = _U(len(cursors) - 1 if owner == SHARED else owner)
            while True:
                # A row that is listed already is written past the list's end, which saves a branch.
                at = _U(cursors[shard] * writes)
                members[at], lengths[at] = row, length
                cursors[shard] += last_row[shard] != row
                last_row[shard] = row
                if owner != SHARED or shard == 0:
                    break
                shard -= _U(1)
            if owner == SHARED:
                break


@kernel
def take_rows(rows: Rows, members: np.ndarray, lengths: np.ndarray, needs: Needs, taken: Rows) -> None:
    """Copy the rows `members` to the start of `taken`, cut to their `lengths` and to `needs` unless those are empty."""
    cell = _U(0)
    taken.offsets[0] = 0
    for i, row in enumerate(members):
        start = _U(rows.offsets[row])
        end = start + _U(lengths[i]) if len(lengths) else _U(rows.offsets[row + 1])
        at, suffixes = start, 0
        while at < end and len(needs.own):
            suffixes |= needs.own[rows.ranks[at]]
            at += _U(1)
        at = start
        while at < end:
            taken.ranks[cell] = rows.ranks[at]
            if len(rows.values):
                taken.values[cell] = rows.values[at]
            cell += _U(suffixes == 0 or needs.partners[rows.ranks[at]] & suffixes != 0)
            at += _U(1)
        taken.ticks[i], taken.offsets[i + 1] = rows.ticks[row], cell


@kernel
def count_pairs(rows: Rows, counts: np.ndarray) -> None:
    """Add each pair of a row to `counts`, which holds for each rank in turn a place for each rank before it."""
    for row in range(len(rows.ticks)):
        start = _U(rows.offsets[row])
        for last in range(start, _U(rows.offsets[row + 1])):
            rank = np.int64(rows.ranks[last])
            for at in range(start, last):
                counts[_U((rank * (rank - 1) >> 1) + rows.ranks[at])] += 1
