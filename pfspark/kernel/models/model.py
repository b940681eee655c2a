"""What a model of periodicity must supply to the one search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfspark.kernel.records import NO_LIMIT


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    judge: Callable[[np.ndarray, Any], tuple[int, int, int]]
    """Compiled. Takes a pattern's gaps and the group's LIMITS, and returns (verdict, value, scale).

    The gaps lie between distinct ticks, head and tail included. PRUNE must also hold for the
    gaps of every subset of those ticks. The measure is value / scale.
    """
    judge_totals: Callable[[np.ndarray, np.ndarray, Any], tuple[Any, Any, Any]] | None = None
    """The same for many patterns, from the TOTALS of their inner gaps and of all their gaps.

    Without it or a `measure` that decides, each item's transactions must fit in one task on Spark.
    """

    option: str | None = None
    """The setting that holds the model's limit."""
    second_option: str | None = None
    """The setting that holds another limit, in ticks or as a count."""
    plain_second: int = 0
    """The value of it that `explain` assumes."""
    column: str | None = None
    """The result column that holds its measure."""
    is_share: bool = False
    """Whether the limit and the measure are fractions of 1."""
    limit_is_floor: bool = False
    """Whether the measure must reach the limit, rather than stay within it."""
    anti_monotone: bool = True
    """False if `judge` ever says HIDE."""
    needs_min_support: bool = True
    measure: str | None = None
    """The name of a measure whose columns always come with the model's."""
    by_score: bool = False
    """Whether that measure's score decides what is reported, in place of any limit on the gaps."""
    longest_gap: Callable[[int, int], int] = lambda max_period, limit: NO_LIMIT
    """No passing pattern has a longer gap. Early drop and the greedy exit rest on this."""
    least_support: Callable[[int, int, int, int], int] = lambda ticks, max_period, limit, second: 1
    """No passing pattern has a lower support in a window of `ticks`."""

    @property
    def options(self) -> list[str]:
        """The settings that belong to this model alone."""
        return ["max_sets"] if self.by_score else list(filter(None, [self.option, self.second_option]))
