"""What the driver tells the tasks: the item lists and the plan."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pfspark.kernel.ahead import Code
from pfspark.measures.background import Background
from pfspark.mining.plan import Plan
from pfspark.mining.ranking import Ranking
from pfspark.mining.search import Search
from pfspark.mining.survey import Window


@dataclass(frozen=True)
class Planned:
    """A large group, or the whole input, with the shards from `first_shard` on."""

    limits: np.ndarray
    ranking: Ranking
    plan: Plan
    first_shard: int


@dataclass(frozen=True)
class Job:
    """The planned groups take the first shards. All other groups go whole into the `buckets` after them."""

    search: Search
    window: Window
    keys: pa.Array | None  # of the planned groups; None when the input has no groups
    planned: list[Planned]
    buckets: int
    code: Code | None  # takes the compiled search to the tasks
    memory: float = math.inf  # of a task
    allowance: float = math.inf  # a shard with more patterns than this only reports their number
    counting_limit: float = 0  # and stops counting them past this
    background: Background | None = None  # if the search has measures

    @property
    def first_bucket(self) -> int:
        return self.planned[-1].first_shard + self.planned[-1].plan.shards if self.planned else 0

    @property
    def shards(self) -> int:
        return self.first_bucket + self.buckets

    @property
    def heavy_items(self) -> int:
        return sum(group.plan.heavy for group in self.planned)

    def slot_of(self, shard: int) -> int:
        """Return the index in `planned` of the shard's group, or -1 for a bucket."""
        if shard >= self.first_bucket:
            return -1
        return bisect.bisect_right(self.planned, shard, key=lambda group: group.first_shard) - 1
