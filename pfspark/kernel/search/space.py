"""The working memory of the depth-first search. It is all here, so a search can pause and resume."""

from typing import NamedTuple

import numpy as np

from pfspark.kernel.jit import inline
from pfspark.kernel.records import MEASURES, Sieve, longs
from pfspark.kernel.search.widest import RUNGS
from pfspark.kernel.vectors import LANES

# A one-item extension of a node. `data` is where its rows start: a list in `members`, or a bit
# column in `words` that holds the item's rows of the whole conditional base. In a search by value,
# no pattern below it is worth more than `bound`. So many first words of the column hold all of the node's rows there.
ENTRY = longs(*MEASURES, "item", "data", "bound", "agrees")

# A pattern on the stack, with its extensions in entries[first:end]. Those before `split` are searched. The rest
# only witness that it is not closed or maximal. In bit columns, those keep the measures they had with an ancestor.
NODE = longs(
    *MEASURES,
    "length",
    "absorbed",  # how many of its items were taken in because they are in all its rows
    "first",
    "split",
    "end",
    "visited",
    "width",  # words in a bit column, or 0 when the extensions are lists of rows
    "column",
    "ticks",  # where the ticks of the conditional base start in `words`
    "members_top",
    "words_top",
    "shared",  # every shard passes through this node
    "key",
    "worth",  # its value, once it is reported
)
# The arrays that grow on demand come first in Space, in this order.
ENTRIES, MEMBERS, WORDS = range(3)
# None in a plain search: all strict patterns, with no top-k, details or limits on gaps. Numba then leaves
# out whatever is under `extras is not None`, which is a third of the compiling.
Extras = Sieve | None
BATCH_CELLS = 2**19


class Space(NamedTuple):
    entries: np.ndarray
    members: np.ndarray
    words: np.ndarray
    needs: np.ndarray
    nodes: np.ndarray
    path: np.ndarray
    cells: np.ndarray  # a batch of rows, each followed by the mark
    tally: np.ndarray  # per rank, and last for the mark; all zero between steps
    touched: np.ndarray
    gaps: np.ndarray
    reach: np.ndarray  # of the one base on the stack that has bit columns
    heap: np.ndarray


def new_space(items: int, rows: int, longest_row: int, top_k: int) -> Space:
    return Space(
        entries=np.zeros(1024, ENTRY),
        members=np.empty(2**14, np.uint32),
        words=np.empty(0, np.int64),
        needs=np.zeros(3, np.int64),
        nodes=np.zeros(longest_row + 2, NODE),
        path=np.zeros(longest_row + 1, np.int32),
        cells=np.empty(BATCH_CELLS + longest_row + LANES + 1, np.int32),
        tally=np.zeros(items + 1, np.int64),
        touched=np.empty(items + 1, np.int32),
        gaps=np.empty(rows + 2, np.int64),
        reach=np.empty(RUNGS, np.int64),
        heap=np.empty((top_k, 3), np.int64),
    )


@inline
def lacks(needs: np.ndarray, which: int, array: np.ndarray, size: int) -> bool:
    """Say whether `array` is shorter than `size`, and if so ask the caller to grow it."""
    if size > len(array):
        needs[which] = size
    return size > len(array)
