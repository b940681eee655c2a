"""Local: on time for one long enough stretch. Late gaps spill over, and early ones make up for them."""

import numpy as np

from pfspark.kernel.jit import inline
from pfspark.kernel.models.model import Model
from pfspark.kernel.records import PASS, PRUNE, Record


@inline
def stretch_from(first: int, gaps: np.ndarray, limits: Record) -> tuple[int, int]:
    """Return the last occurrence of the stretch that begins at `first`, and its length in ticks.

    Occurrence i lies between gaps i and i + 1. A stretch that survives the tail runs to the window's end.
    """
    if first + 2 >= len(gaps) or gaps[first + 1] > limits.max_period:
        return first, 0
    gap, ticks, spillover = first + 1, 0, limits.second_limit
    while gap < len(gaps):
        spillover = max(0, spillover + gaps[gap] - limits.max_period)
        if spillover > limits.second_limit:
            break
        gap, ticks = gap + 1, ticks + gaps[gap]
    return min(gap - 1, len(gaps) - 2), ticks


@inline
def judge(gaps: np.ndarray, limits: Record) -> tuple[int, int, int]:
    first = longest = 0
    while first + 1 < len(gaps):
        last, ticks = stretch_from(first, gaps, limits)
        first, longest = last + 1, max(longest, ticks)
    return PASS if longest >= limits.limit else PRUNE, longest, 1


LOCAL = Model(
    name="local",
    judge=judge,
    option="min_duration",
    second_option="max_spillover",
    column="duration",
    measure="intervals",
    limit_is_floor=True,
    needs_min_support=False,
    # A stretch begins with all its spillover spent, so its gaps are on time on average.
    least_support=lambda ticks, max_period, limit, second: max(2, -(-limit // max_period)),
)
