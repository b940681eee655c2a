"""Deals suffixes into shards of about equal cost that fit in memory."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from pfspark.kernel.records import SHARED
from pfspark.mining.ranking import Ranking
from pfspark.mining.search import Search

# A suffix is split over all shards when the search below it, not its rows, is the work.
_DENSE_SHARE = 0.15
_DEEP_PATTERN = 6


class Plan(NamedTuple):
    owners: np.ndarray  # each rank's shard, or SHARED
    shards: int
    heavy: int = 0  # so many first ranks belong to no shard, since their bases would not fit


def working_bytes(rows: float, cells: float, ranking: Ranking, search: Search) -> float:
    """Return a task's peak: the blocks it is sent, its rows in order, and the sort or the search."""
    # A search by value holds the values, and lists of rows in place of bit columns.
    per_cell = 2 * np.dtype(ranking.dtype).itemsize + 24 * ranking.with_values
    return rows * 30 + cells * per_cell + _tree_bytes(rows, cells, search.uses_tree)


def bucket_bytes(rows: float, cells: float, uses_tree: bool, has_values: bool = False) -> float:
    """Return the peak of a task that mines whole groups, which also has to merge and rank their items."""
    return rows * 64 + cells * (14 + 28 * has_values) + _tree_bytes(rows, cells, uses_tree)


def _tree_bytes(rows: float, cells: float, uses_tree: bool) -> float:
    return rows * 32 + cells * 44 if uses_tree else 0


def _shared(ranking: Ranking, transactions: int, min_support: int) -> np.ndarray:
    shares = ranking.supports / transactions
    if shares.mean() >= _DENSE_SHARE:
        return np.ones(len(shares), bool)
    # Would the suffix still be frequent with the commonest items, if they were independent?
    return ranking.supports * shares[:_DEEP_PATTERN].prod() >= min_support


def _deal(costs: np.ndarray, ways: int) -> np.ndarray:
    """Give each of the dearest suffixes to the shard with least so far, and deal the rest in turn."""
    order = np.argsort(-costs, kind="stable")
    owners = np.empty(len(costs), np.int32)
    owners[order] = np.arange(len(costs)) % ways
    loads = [(0.0, shard) for shard in range(ways)]
    for rank in order[: 64 * ways].tolist():
        load, owners[rank] = loads[0]
        heapq.heapreplace(loads, (load + costs[rank], loads[0][1]))
    return owners


def plan_shards(
    ranking: Ranking,
    transactions: int,
    min_support: int,
    ways: int,
    search: Search,
    memory: float = np.inf,
) -> Plan:
    """Plan at least `ways` shards where there are suffixes for them, and more if `memory` asks for it."""
    if not len(ranking):
        return Plan(np.empty(0, np.int32), 0)
    supports = ranking.supports.astype(float)
    reach = np.cumsum(supports) if search.patterns == "all" else np.full(len(supports), supports.sum())

    def size(occurrences: Any, last: Any) -> Any:
        rows = np.minimum(transactions, occurrences)
        # Rows that hold a given item are longer than the average row.
        cells = np.minimum(reach[last], occurrences + 1.2 * rows * reach[last] / transactions)
        return working_bytes(rows, cells, ranking, search) + 4 * occurrences

    costs = supports * (8 + reach / transactions)
    if size(max(supports.sum() / ways, supports.max()), -1) <= memory:
        shared = _shared(ranking, transactions, min_support) & (ways > 1 and not search.uses_tree)
        if size(supports[shared].sum() + supports[~shared].sum() / ways, -1) > memory:
            shared[:] = False
        ways = ways if shared.any() else min(ways, len(supports))
        return Plan(np.where(shared, SHARED, _deal(costs * ~shared, ways)).astype(np.int32), ways)
    # Neighbours in rank go together: the early shards then get only short prefixes.
    heavy = 0
    if (search.model.judge_totals or search.model.measure) and not search.uses_tree:
        too_large = np.flatnonzero(size(supports, np.arange(len(supports))) > memory)
        heavy = max(int(too_large[-1]) + 1, ranking.required) if len(too_large) else 0
    owners, shard, occurrences, cost = np.empty(len(supports), np.int32), 0, 0.0, 0.0
    fair_cost = costs[heavy:].sum() / ways
    for rank, support in enumerate(supports[heavy:].tolist(), heavy):
        if occurrences and (size(occurrences + support, rank) > memory or cost >= fair_cost):
            shard, occurrences, cost = shard + 1, 0.0, 0.0
        owners[rank], occurrences, cost = shard, occurrences + support, cost + costs[rank]
    owners[:heavy] = shards = shard + (heavy < len(supports))
    return Plan(owners, shards, heavy)
