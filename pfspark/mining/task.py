"""One mining task: drives a kernel over some rows, and hands out its patterns in chunks."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pfspark.arrays import aligned, offsets_of
from pfspark.errors import LimitError
from pfspark.kernel import records
from pfspark.kernel.models.registry import MODELS
from pfspark.kernel.records import DETAIL, NO_LIMIT, PATTERN, RUN, Found, Rows, Sieve
from pfspark.kernel.vectors import LANES
from pfspark.mining.columns import Chunk
from pfspark.mining.plan import Plan
from pfspark.mining.ranking import Ranking
from pfspark.mining.search import Search
from pfspark.mining.sieve import sieve_for
from pfspark.progress import log
from pfspark.threads import raise_if_cancelled

_CHUNK_PATTERNS = 2**16
_CHUNK_CODES = 2**20
# Past this many patterns, count them all before writing more. Counting keeps nothing and is far
# quicker, so an explosion costs seconds and no memory.
UNCOUNTED_PATTERNS = 2**22
_SECONDS_BETWEEN_NEWS = 10
_SPARE_BYTES = 2**20  # what even the smallest search takes


class OutOfRoom(Exception):
    """The search needs more than the task's memory."""


def too_many(search: Search, group: str | None = None) -> LimitError:
    where = f", a limit passed in group {group}" if group else ""
    fewer = "--patterns closed, " if search.patterns == "all" else ""
    return LimitError(
        f"There are more than {search.max_patterns:,} patterns{where}. Raise --min-support, lower --max-period, "
        f"ask for fewer with {fewer}--top-k or --max-length, or raise --max-patterns. "
        "`pfspark suggest` finds thresholds that fit."
    )


class Lengths(NamedTuple):
    """In ranks, of which the first stands for all the items under `containing`."""

    shortest: int
    longest: int
    fatal: int  # one pattern this long has too many subsets


def length_limits(search: Search, required: int) -> Lengths:
    required, riders = min(required, 1), max(required - 1, 0)
    shortest, longest = max(search.min_length - riders, 1), min((search.max_length or NO_LIMIT) - riders, NO_LIMIT)
    filtered = search.top_k or search.patterns != "all" or search.min_gap or search.min_mean_gap
    filtered = filtered or search.max_std_gap is not None or search.sieves
    if filtered or not search.model.anti_monotone:
        return Lengths(shortest, longest, NO_LIMIT)
    return Lengths(shortest, longest, _fatal_length(shortest, longest, required, search.max_patterns))


@cache
def _fatal_length(shortest: int, longest: int, required: int, max_patterns: int) -> int:
    for length in range(shortest, shortest + 64):
        sizes = range(shortest, min(length, longest) + 1)
        if sum(math.comb(length - required, size - required) for size in sizes) > max_patterns:
            return length
    return NO_LIMIT


@dataclass
class Task:
    rows: Rows
    limits: np.ndarray
    ranking: Ranking
    plan: Plan
    shard: int
    search: Search
    memory: float = math.inf
    sieve: Sieve | None = None
    group: int = 0  # the one reached, which is the one to name when there are too many patterns

    def chunks(self) -> Iterator[Chunk]:
        for run, found in self._turns(counting=False):
            if run["total"] >= NO_LIMIT:
                raise too_many(self.search)
            if run["found"]:
                details = found.details[: run["found"] * run["details"]]
                yield Chunk(
                    found.patterns[: run["found"]].copy(),
                    details.copy(),
                    found.codes[: run["found_items"]].copy(),
                )

    def count(self, most: float) -> int:
        """Count the patterns, but stop once there are more than `most`."""
        total = 0
        for run, _ in self._turns(counting=True):
            total = int(run["total"])
            if total > most:
                break
        return total

    def refuse_explosion(self, chunk: Chunk) -> None:
        """Raise if the chunk's longest pattern alone proves that there are too many closed ones.

        Where some row lacks just one of a closed pattern's items, the pattern is closed without that
        item too, and without any set of such items.
        """
        is_narrowed = self.ranking.required or self.search.min_length > 1 or self.search.sieves
        if self.search.patterns != "closed" or is_narrowed:
            return
        longest = int(chunk.patterns["length"].argmax())
        start, end = offsets_of(chunk.patterns["length"])[longest : longest + 2]
        limits = self.limits[chunk.patterns["group"][longest]]
        offsets = self.rows.offsets[limits["first_row"] : limits["end_row"] + 1].astype(np.int64)
        numbers = np.zeros(len(self.ranking), np.int64)
        numbers[np.argsort(self.ranking.code_of_rank)[chunk.codes[start:end]]] = 1 << 40 | np.arange(end - start)
        sums = np.diff(offsets_of(numbers[self.rows.ranks[offsets[0] : offsets[-1]]])[offsets - offsets[0]])
        # Each sum holds how many of the items a row has, and the sum of their places.
        spare = len(np.unique(sums[sums >> 40 == end - start - 1]))
        is_unbounded = end - start <= (self.search.max_length or NO_LIMIT)
        if is_unbounded and spare >= length_limits(self.search.but(patterns="all"), 0).fatal:
            raise too_many(self.search)

    def _turns(self, counting: bool) -> Iterator[tuple[Any, Found]]:
        runs, limits = self._new_run(counting), self.limits.copy()
        run, longest_row = runs[0], int(runs[0]["longest_row"])
        kernel, space = self._new_search(longest_row)
        extra_codes = self.ranking.code_of_rank[1 : self.ranking.required].copy()
        found = Found(
            np.empty(_CHUNK_PATTERNS, PATTERN),
            np.empty(_CHUNK_PATTERNS, DETAIL),
            np.empty(_CHUNK_CODES + longest_row + len(extra_codes), np.int32),
            self.ranking.code_of_rank.copy(),
            extra_codes,
            np.empty(longest_row + len(extra_codes) + LANES, np.int32),
        )
        owners, status = self.plan.owners.copy(), records.PAUSED
        news_due = time.monotonic() + _SECONDS_BETWEEN_NEWS
        while status in (records.PAUSED, records.NEEDS_ROOM):
            raise_if_cancelled()
            status = kernel(self.rows, limits, owners, runs, space, found)
            if time.monotonic() > news_due and run["total"]:
                log.info("%s patterns so far in shard %s.", f"{run['total']:,}", self.shard + 1)
                news_due = time.monotonic() + _SECONDS_BETWEEN_NEWS
            self.group = min(int(run["group"]), len(limits) - 1)
            if status == records.NEEDS_ROOM:
                space = self._grown(space)
            else:
                yield run, found
                run["found"] = run["found_items"] = run["work"] = 0

    def _new_search(self, longest_row: int) -> tuple[Any, Any]:
        """Import only the kernel in use, since loading one takes time."""
        size = (
            len(self.ranking),
            int((self.limits["end_row"] - self.limits["first_row"]).max()),
            longest_row,
        )
        if self.search.uses_tree:
            from pfspark.kernel.tree.growth import grow
            from pfspark.kernel.tree.nodes import new_forest

            return grow, new_forest(*size)
        from pfspark.kernel.search.space import new_space
        from pfspark.kernel.search.vertical import search

        extras = None if self.search.kernel == "plain" else self.sieve or sieve_for(self.search, self.ranking)
        return partial(search, extras=extras), new_space(*size, self._top_k)

    @property
    def _top_k(self) -> int:
        return min(self.search.top_k or self.search.top_values or 0, self.search.max_patterns + 1)

    @property
    def _rows_bytes(self) -> int:
        return sum(array.nbytes for array in self.rows)

    def _new_run(self, counting: bool) -> np.ndarray:
        search = self.search
        lengths = length_limits(search, self.ranking.required)
        all_gaps = search.model_name != "strict" or search.max_mean_gap is not None
        values = {
            "model": list(MODELS).index(search.model_name),
            "kind": records.KINDS[search.patterns],
            "top_k": self._top_k,
            "by_periodicity": search.rank_by == "periodicity",
            "by_value": bool(search.top_values),
            "sieves": search.sieves,
            "confidence": search.min_all_confidence.numerator,
            "confidence_scale": search.min_all_confidence.denominator,
            "min_length": lengths.shortest,
            "max_length": lengths.longest,
            "fatal_length": lengths.fatal,
            "required": min(self.ranking.required, 1),
            "min_gap": search.min_gap,
            "details": (search.shows_details or search.due_dates) and not counting,
            "all_gaps": all_gaps,
            "defers": not all_gaps and (search.patterns != "all" or (counting and not self._top_k)),
            "counting": counting,
            "vertical": search.algorithm == "rfpid",
            "greedy": search.algorithm == "pfp-growth++",
            "word_budget": min((self.memory - self._rows_bytes) / 2, 2**31) // 8,
            "longest_row": np.diff(self.rows.offsets).max(initial=0),
            "shard": self.shard,
            "shards": self.plan.shards,
            "depth": -1,
        }
        return np.array([tuple(int(values.get(name, 0)) for name in RUN.names or ())], RUN)

    def _grown(self, space: Any) -> Any:
        arrays = list(space)
        for index, size in enumerate(space.needs.tolist()):
            if size > len(arrays[index]):
                old = arrays[index]
                arrays[index] = aligned(size + max(size // 8, 2**15), old.dtype)
                arrays[index][: len(old)] = old
        used = self._rows_bytes + sum(array.nbytes for array in arrays[: len(space.needs)])
        if used > self.memory + _SPARE_BYTES:
            raise OutOfRoom
        return type(space)(*arrays)
