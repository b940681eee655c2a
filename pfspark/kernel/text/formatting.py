"""Joins pieces of text, rendered beforehand, and whole numbers into lines.

Piece `p` is the first `sizes[p]` bytes from `words[starts[p]]` on. Pieces are copied a word at a time,
so the output needs SLACK spare bytes at its end.
"""

import numpy as np

from pfspark.kernel.bits import prefetch
from pfspark.kernel.jit import inline, kernel
from pfspark.kernel.sorting import sort_distinct

# What one step of a line writes, after its label.
NOTHING, NUMBER, PIECE, PIECES = range(4)
NUMBER_BYTES = 20
SLACK = 8
_AHEAD = 24


@kernel
def mark_used(codes: np.ndarray, used: np.ndarray) -> None:
    for code in codes:
        used[np.uint32(code)] = True


@kernel
def gather_lists(
    firsts: np.ndarray, bounds: np.ndarray, codes: np.ndarray, pieces: np.ndarray, room: np.ndarray, out: np.ndarray
) -> None:
    """Copy list `i` from `codes[firsts[i]:]` to `out[bounds[i]:bounds[i + 1]]`, as piece numbers.

    If there is `room` for `sort_distinct`, each list is sorted by those.
    """
    for row in range(len(firsts)):
        if row + _AHEAD < len(firsts):
            prefetch(codes, firsts[row + _AHEAD])
            prefetch(codes, firsts[row + _AHEAD] + bounds[row + _AHEAD + 1] - bounds[row + _AHEAD] - 1)
        source, start, size = firsts[row], bounds[row], bounds[row + 1] - bounds[row]
        target, first = (room, 0) if len(room) else (out, start)
        for at in range(size):
            target[np.uint64(first + at)] = pieces[np.uint32(codes[np.uint64(source + at)])]
        if len(room):
            sort_distinct(room, size, out, start)


@inline
def _put_piece(words: np.ndarray, starts: np.ndarray, sizes: np.ndarray, piece: int, out: np.ndarray, at: int) -> int:
    source, end = starts[np.uint64(piece)], at + sizes[np.uint64(piece)]
    while at < end:
        word = words[np.uint64(source)]
        # The compiler turns these eight stores into one.
        for byte in range(8):
            out[np.uint64(at) + np.uint64(byte)] = (word >> (8 * byte)) & 255
        source += 1
        at += 8
    return end


@inline
def _put_number(number: int, out: np.ndarray, at: int) -> int:
    """Requires: `number` is not negative."""
    ten, rest = np.uint64(10), np.uint64(number)
    end, probe = at + 1, rest
    while probe >= ten:
        probe //= ten
        end += 1
    for place in range(end - 1, at - 1, -1):
        out[np.uint64(place)] = np.uint64(48) + rest % ten
        rest //= ten
    return end


@kernel
def write_lines(
    steps: np.ndarray,
    cells: np.ndarray,
    members: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write a line for each of `cells`' columns but the last, and return the bytes written.

    Step `s` is (the piece that is its label, what it writes). For row `r` that is the number or the piece
    `cells[s, r]`, or the pieces `members[cells[s, r]:cells[s, r + 1]]`, each of which ends in a separator
    of one byte. The last separator is dropped.
    """
    at = 0
    for row in range(cells.shape[1] - 1):
        for step in range(len(steps)):
            at = _put_piece(words, starts, sizes, steps[step, 0], out, at)
            what, cell = steps[step, 1], cells[step, row]
            if what == NUMBER:
                at = _put_number(cell, out, at)
            elif what == PIECE:
                at = _put_piece(words, starts, sizes, cell, out, at)
            elif what == PIECES and cell < cells[step, row + 1]:
                for member in range(cell, cells[step, row + 1]):
                    at = _put_piece(words, starts, sizes, members[np.uint64(member)], out, at)
                at -= 1
    return at
