"""Recurring: enough runs of on-time occurrences, each of them long enough."""

import numpy as np

from pfspark.kernel.jit import inline
from pfspark.kernel.models.model import Model
from pfspark.kernel.records import HIDE, PASS, PRUNE, Record


@inline
def judge(gaps: np.ndarray, limits: Record) -> tuple[int, int, int]:
    """Occurrence i lies between gaps i and i + 1."""
    first = runs = most = 0
    while first + 1 < len(gaps):
        end = first + 1
        while end + 1 < len(gaps) and gaps[end] <= limits.max_period:
            end += 1
        if end - first >= limits.second_limit:
            # A superset may break a long run into several.
            runs, most = runs + 1, most + (end - first) // limits.second_limit
        first = end
    return PASS if runs >= limits.limit else HIDE if most >= limits.limit else PRUNE, runs, 1


RECURRING = Model(
    name="recurring",
    judge=judge,
    option="min_recurrence",
    second_option="min_run",
    plain_second=2,
    column="recurrence",
    measure="intervals",
    limit_is_floor=True,
    anti_monotone=False,
    needs_min_support=False,
    least_support=lambda ticks, max_period, limit, second: limit * second,
)
