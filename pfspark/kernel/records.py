"""What the searches take, keep and give. A record travels as one pointer, and reads by name."""

from typing import Any, NamedTuple

import numpy as np

Record = Any
NO_LIMIT = 2**62

# Why a search returned.
DONE, PAUSED, NEEDS_ROOM, EXPLODED = range(4)
# What a model says of a pattern. HIDE fails it but lets its supersets be searched.
PRUNE, HIDE, PASS = range(3)
ALL, CLOSED, MAXIMAL = range(3)
KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
# The owner of a suffix whose branches are spread over several shards.
SHARED = -1


def longs(*names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names], align=True)


# One per group. The kernels narrow the thresholds as a top-k search proceeds.
LIMITS = longs(
    "first_row",
    "end_row",
    "origin",  # start - 1
    "end",
    "min_support",
    "max_period",
    "longest_gap",  # the model's bound on any one gap
    "limit",  # the model's own limit is limit / scale
    "scale",
    "second_limit",  # of a model that has two
    "max_std_gap",  # in millionths of a tick
    "min_ticks",  # distinct ticks, from the limits on the mean gap
    "max_ticks",
    "min_value",
    "least_gaps",  # no pattern with enough support has fewer gaps
)

# One per search: first what is wanted, then how far it has come.
RUN = longs(
    "model",
    "kind",
    "top_k",
    "by_periodicity",
    "by_value",
    "sieves",  # value, all-confidence or parents rule out some patterns
    "confidence",  # the least all-confidence is confidence / confidence_scale
    "confidence_scale",
    "min_length",
    "max_length",
    "fatal_length",  # one pattern this long proves that there are too many
    "required",  # 1 when rank 0 is in every row and must be in every pattern
    "min_gap",
    "details",
    "all_gaps",  # the largest gap alone does not settle a verdict
    "defers",  # in bit columns, periodicity is only a lower bound until a pattern is reported
    "counting",  # count patterns and write none
    "vertical",  # bit columns from the root, as RFPID has them
    "greedy",  # the prunings of PFP-growth++
    "word_budget",
    "longest_row",
    "shard",
    "shards",
    "group",
    "depth",
    "work",
    "total",
    "heap_size",
    "table",  # where the values of the base that has bit columns start in `words`
    "table_rows",
    "table_length",  # of that base's pattern
    "found",
    "found_items",
)

MEASURES = ("support", "periodicity", "verdict", "value", "scale")
PATTERN = longs("group", "length", "support", "periodicity", "value", "scale")
DETAIL = np.dtype(
    longs("first_seen", "last_seen", "min_gap", "gaps", "longest_gap_start").descr + [("std_gap", np.float64)],
    align=True,
)


class Rows(NamedTuple):
    """Transactions in time order within each group, each with its ranks ascending."""

    ticks: np.ndarray  # int64
    offsets: np.ndarray  # uint32
    ranks: np.ndarray  # uint16, or int32 for more items than that holds
    values: np.ndarray = np.empty(0)  # of each rank, if the search prunes by value


class Sieve(NamedTuple):
    """What rules out a pattern apart from its own occurrences. An array is empty where it is not wanted."""

    items: np.ndarray  # group << 32 | rank, ascending
    supports: np.ndarray  # of each of those
    kin: np.ndarray  # rank << 32 | rank, ascending, for each two that no pattern may hold, in both orders
    bounds: np.ndarray  # room for a value for each rank
    lines: np.ndarray  # and for its line in a base's table of values


class Found(NamedTuple):
    """One chunk of results, and the codes under which items are written to it."""

    patterns: np.ndarray
    details: np.ndarray
    codes: np.ndarray
    code_of_rank: np.ndarray
    extra_codes: np.ndarray  # required items that ride along with rank 0
    unsorted: np.ndarray  # room for one pattern's codes
