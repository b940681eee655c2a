"""From the totals of patterns' gaps to what the search would say of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pfspark.kernel.records import DETAIL, NO_LIMIT, PASS, PATTERN, PRUNE, Record
from pfspark.kernel.stretches import TOTALS, append_totals
from pfspark.mining.search import Search


class Judged(NamedTuple):
    verdicts: np.ndarray
    patterns: np.ndarray  # PATTERN, but for the length
    details: np.ndarray


def needs_all_gaps(search: Search) -> bool:
    limits_gaps = search.min_gap or search.min_mean_gap or search.max_mean_gap is not None
    limits_gaps = limits_gaps or search.max_std_gap is not None
    return bool(search.model.column or search.shows_details or limits_gaps)


def judge_totals(inner: np.ndarray, limits: Record, search: Search) -> Judged:
    """`inner` are the totals of the gaps between occurrences, to which the head and the tail are added here."""
    origin, end, period = (int(limits[name]) for name in ("origin", "end", "max_period"))
    whole = _one_tick(len(inner), origin)
    append_totals(whole, inner, period)
    # A tail of no length is a gap all the same.
    is_closed = whole["last"] == end
    append_totals(whole, _one_tick(len(inner), end), period)
    whole["gaps"] += is_closed
    whole["on_time"] += is_closed

    # Otherwise the model's measure decides.
    judge = search.model.judge_totals
    verdicts, values, scales = judge(inner, whole, limits) if judge else (PASS, 0, 1)
    fails = (inner["support"] < limits["min_support"]) | (whole["longest"] > limits["longest_gap"])
    fails |= whole["gaps"] - 1 < limits["min_ticks"]

    patterns, details = np.zeros(len(inner), PATTERN), np.zeros(len(inner), DETAIL)
    patterns["support"], patterns["periodicity"] = inner["support"], whole["longest"]
    patterns["value"], patterns["scale"] = values, scales
    details["first_seen"], details["last_seen"] = inner["first"], inner["last"]
    details["min_gap"] = np.where(inner["gaps"], inner["shortest"], NO_LIMIT)
    details["gaps"], details["longest_gap_start"] = whole["gaps"], whole["longest_start"]
    spread = whole["gaps"] * whole["squares"] - float(end - origin) ** 2
    details["std_gap"] = np.sqrt(np.maximum(spread, 0)) / whole["gaps"]
    return Judged(np.where(fails, PRUNE, verdicts), patterns, details)


def _one_tick(size: int, tick: int) -> np.ndarray:
    totals = np.zeros(size, TOTALS)
    totals["support"], totals["first"], totals["last"] = 1, tick, tick
    return totals
