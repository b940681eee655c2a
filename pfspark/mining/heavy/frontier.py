"""The search among heavy patterns. The driver grows them, and each pass over the rows measures a lot of them."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pfspark.arrays import offsets_of
from pfspark.kernel.records import PASS, PRUNE
from pfspark.kernel.stretches import Probes
from pfspark.mining.columns import Chunk
from pfspark.mining.heavy.measures import Measures
from pfspark.mining.heavy.stretches import Stretches
from pfspark.mining.heavy.verdicts import judge_totals, needs_all_gaps
from pfspark.mining.job import Planned
from pfspark.mining.search import Search
from pfspark.mining.sieve import admits, sieve_for
from pfspark.mining.task import length_limits, too_many

_BYTES_PER_PATTERN, _BYTES_PER_EXTENSION = 200, 12
# What one lane, and all lanes together, send to the driver after a pass.
_LANE_BYTES, _PASS_BYTES = 16 * 2**20, 128 * 2**20
_FIRST_TOP_K_PASS = 256
_NONE = np.empty(0, np.int32)


class Found(NamedTuple):
    ranks: tuple[int, ...]
    pattern: Any
    detail: Any


@dataclass(eq=False)
class Candidate:
    """A closed pattern, which is maximal unless one of the extensions that it waits for passes."""

    found: Found
    waiting: int = 0
    is_beaten: bool = False


@dataclass(eq=False)
class Node:
    """A pattern to measure. It grows by those of its `extensions` that rank below `limit`.

    The others only witness that it is not closed or not maximal.
    """

    ranks: tuple[int, ...]
    extensions: np.ndarray
    limit: int
    bound: tuple[int, ...]  # neither it nor a superset ranks better under top-k
    parent: Candidate | None = None
    otherwise: list[Node] = field(default_factory=list)  # of a leap: what to search if it fails
    is_witness: bool = False  # only its verdict is wanted, by its parent


class Frontier:
    def __init__(self, stretches: Stretches, measures: Measures, group: Planned, search: Search) -> None:
        self._measures = measures
        self._stretches, self._ranking, self._search = stretches, group.ranking, search
        self._limits = group.limits[0]
        self._lengths = length_limits(search, group.ranking.required)
        self._sieve = sieve_for(search, group.ranking)
        self._queue: list[tuple[Any, int, Node]] = []
        self._serial = count()
        self._best: list[tuple[int, ...]] = []  # under top-k: the k best keys, negated
        self._found: list[Found] = []
        required, heavy = group.ranking.required, group.plan.heavy
        ranks = np.arange(required, heavy if search.patterns == "all" else len(group.ranking), dtype=np.int32)
        if required:
            self._push(Node((0,), ranks, heavy, ()))
        else:
            self._push(*self._children((), ranks, group.ranking.supports[ranks], heavy, 0, None))

    def chunks(self) -> Iterator[Chunk]:
        """Yield the patterns of each pass. Under top-k, they include the k best."""
        most = _FIRST_TOP_K_PASS if self._search.top_k else 2**62
        while nodes := self._next_lot(most):
            self._measure(nodes)
            most *= 2
            if self._found:
                yield self._as_chunk(self._found)
                self._found = []

    def _push(self, *nodes: Node) -> None:
        for node in nodes:
            if node.parent:
                node.parent.waiting += 1
            # Longest first keeps the queue short.
            heapq.heappush(
                self._queue, (node.bound if self._search.top_k else -len(node.ranks), next(self._serial), node)
            )

    def _next_lot(self, most: int) -> list[Node]:
        nodes, room = list[Node](), min(_LANE_BYTES, _PASS_BYTES // self._stretches.lanes)
        while self._queue and room > 0 and len(nodes) < most:
            node = heapq.heappop(self._queue)[-1]
            if self._is_outranked(node.bound) or len(node.ranks) > self._lengths.longest:
                node.extensions, node.is_witness = _NONE, True
            if node.is_witness and not node.otherwise and (node.parent is None or node.parent.is_beaten):
                continue
            nodes.append(node)
            room -= _BYTES_PER_PATTERN + _BYTES_PER_EXTENSION * len(node.extensions)
        # Neighbours that share a prefix share its intersections.
        return sorted(nodes, key=lambda node: node.ranks)

    def _measure(self, nodes: list[Node]) -> None:
        ranks, extensions = [node.ranks for node in nodes], [node.extensions for node in nodes]
        offsets, bounds = (offsets_of(np.array(list(map(len, lists)))) for lists in (ranks, extensions))
        probes = Probes(offsets, np.concatenate(ranks).astype(np.int32), bounds, np.concatenate(extensions))
        totals, counts = self._stretches.measure(probes, int(self._limits["max_period"]), needs_all_gaps(self._search))
        judged = judge_totals(totals, self._limits, self._search)
        if self._search.model.measure == "intervals" and len(left := np.flatnonzero(judged.verdicts != PRUNE)):
            found_in = self._measures.judge([ranks[at] for at in left], totals["support"][left])
            judged.verdicts[left], judged.patterns["value"][left] = found_in
        for at, (node, verdict) in enumerate(zip(nodes, judged.verdicts.tolist(), strict=True)):
            if verdict == PRUNE:
                self._push(*node.otherwise)
            elif not node.is_witness:
                found = Found(node.ranks, judged.patterns[at], judged.details[at])
                self._grow(node, found, verdict == PASS, counts[bounds[at] : bounds[at + 1]])
            if parent := node.parent:
                parent.waiting, parent.is_beaten = parent.waiting - 1, parent.is_beaten or verdict == PASS
                if not parent.waiting and not parent.is_beaten:
                    self._report(parent.found)

    def _grow(self, node: Node, found: Found, passes: bool, supports: np.ndarray) -> None:
        kind, (_, _, support, periodicity, *_) = self._search.patterns, found.pattern.item()
        if not admits(self._sieve, found.ranks, support, self._search):
            return
        everywhere = node.extensions[supports == support]
        if passes and len(found.ranks) + len(everywhere) >= self._lengths.fatal:
            raise too_many(self._search)
        is_frequent = supports >= self._limits["min_support"]
        if kind != "all":
            if (everywhere >= node.limit).any():
                return  # Its closure belongs to another branch.
            found = found._replace(ranks=(*found.ranks, *everywhere.tolist()))
            is_frequent &= supports < support
        extensions, supports = node.extensions[is_frequent], supports[is_frequent]
        if kind == "maximal" and len(extensions):
            self._await_extensions(found, extensions, supports, node.limit)
            return
        if passes:
            self._report(found)
        if len(extensions):
            self._push(*self._children(found.ranks, extensions, supports, node.limit, periodicity, None))

    def _await_extensions(self, found: Found, extensions: np.ndarray, supports: np.ndarray, limit: int) -> None:
        parent, periodicity = Candidate(found), int(found.pattern["periodicity"])
        own = extensions < limit
        nodes = self._children(found.ranks, extensions, supports, limit, periodicity, parent)
        nodes += [
            Node((*found.ranks, rank), _NONE, 0, (), parent, is_witness=True) for rank in extensions[~own].tolist()
        ]
        if own.sum() > 2:
            # If all its extensions pass together, nothing between can be maximal.
            ranks = (*found.ranks, *extensions[own].tolist())
            bound = self._key(int(supports[own].max()), periodicity, len(found.ranks) + 1)
            nodes = [Node(ranks, extensions[~own], 0, bound, parent, nodes)]
        self._push(*nodes)

    def _children(
        self, ranks: tuple[int, ...], extensions: np.ndarray, supports: np.ndarray, limit: int, periodicity: int,
        parent: Candidate | None,
    ) -> list[Node]:  # fmt: skip
        nodes, is_all = [], self._search.patterns == "all"
        is_last = is_all and len(ranks) + 1 >= self._lengths.longest
        own = extensions[extensions < limit].tolist()
        for at, (rank, support) in enumerate(zip(own, supports.tolist(), strict=False)):
            bound = self._key(support, periodicity, len(ranks) + 1)
            if parent or not self._is_outranked(bound):
                others = _NONE if is_last else extensions[:at] if is_all else np.delete(extensions, at)
                nodes.append(Node((*ranks, rank), others, rank, bound, parent))
        return nodes

    def _key(self, support: int, periodicity: int, length: int) -> tuple[int, ...]:
        if self._search.rank_by == "periodicity":
            return periodicity, -support, length
        return -support, periodicity, length

    def _is_outranked(self, key: tuple[int, ...]) -> bool:
        return len(self._best) == self._search.top_k and key > tuple(-part for part in self._best[0])

    def _report(self, found: Found) -> None:
        search, length, detail = self._search, len(found.ranks), found.detail
        if not self._lengths.shortest <= length <= self._lengths.longest:
            return
        if not admits(self._sieve, found.ranks, int(found.pattern["support"]), search):
            return
        if detail["min_gap"] < search.min_gap or detail["gaps"] - 1 > self._limits["max_ticks"]:
            return
        if search.max_std_gap is not None and round(detail["std_gap"] * 10**6) > self._limits["max_std_gap"]:
            return
        if search.top_k:
            key = self._key(int(found.pattern["support"]), int(found.pattern["periodicity"]), length)
            if self._is_outranked(key):
                return
            keep = heapq.heappush if len(self._best) < search.top_k else heapq.heappushpop
            keep(self._best, tuple(-part for part in key))
        self._found.append(found)

    def _as_chunk(self, found: list[Found]) -> Chunk:
        ranks, patterns, details = zip(*found, strict=True)
        riders = tuple(range(1, self._ranking.required))
        codes = [np.sort(self._ranking.code_of_rank[list(own + riders)]) for own in ranks]
        chunk = Chunk(np.array(patterns), np.array(details), np.concatenate(codes))
        chunk.patterns["length"] = list(map(len, codes))
        return chunk
