"""Lists the stretches of time in which a series meets the recurring or the local model."""

import numpy as np

from pfspark.kernel.jit import kernel


@kernel
def find_intervals(
    offsets: np.ndarray, ticks: np.ndarray, skipped: np.ndarray, groups: np.ndarray, all_limits: np.ndarray,
    is_local: bool, intervals: np.ndarray,
) -> int:  # fmt: skip
    """Write (series, first, last, length, distinct ticks), with first and last as places in `ticks`. Return how many.

    A run of the recurring model is a stretch that allows no spillover. For `skipped`, see `Series`.
    """
    written = 0
    for index in range(len(groups)):
        first, end, limits = offsets[index], offsets[index + 1], all_limits[groups[index]]
        allowed, most_steps = limits.second_limit if is_local else 0, (2**63 - 1) // limits.max_period
        spillover, size = allowed, 1
        for last in range(offsets[index], end):
            is_tail = last + 1 == end
            following, steps = (limits.end, 1) if is_tail else (ticks[last + 1], skipped[last + 1] + 1)
            spillover = max(0, spillover + (following - ticks[last]) - min(steps, most_steps) * limits.max_period)
            if spillover <= allowed and not is_tail:
                size += steps
                continue
            # A stretch that survives the tail runs to the window's end.
            length = (following if is_local and spillover <= allowed else ticks[last]) - ticks[first]
            if (last > first and length >= limits.limit) if is_local else size >= limits.second_limit:
                row = intervals[written]
                row[0], row[1], row[2], row[3], row[4] = index, first, last, length, size
                written += 1
            first, spillover, size = last + 1, allowed, 1
    return written
