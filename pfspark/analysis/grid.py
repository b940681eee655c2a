"""Counts the patterns under many thresholds at once, from bounded top-k runs."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from pfspark.arrays import to_arrow, to_numpy
from pfspark.errors import LimitError
from pfspark.events.clock import Clock
from pfspark.mining.dataset import Dataset
from pfspark.mining.ordering import leading
from pfspark.mining.regroup import combine, total
from pfspark.options.checks import is_set, model_of
from pfspark.options.quantities import DAY, SECOND
from pfspark.options.settings import Settings
from pfspark.progress import Journal

CAP = 10_000
_MOST_IN_ALL_GROUPS = 500_000
_FEWEST_IN_A_GROUP = 10
_COLUMNS = 5
# A column with so many sets holds every readable choice, so it need not reach a lower support.
_ENOUGH_SETS = 200
_MEASURES = ["support", "periodicity"]
_SUMS = {"patterns": "sum", "sets": "sum"}
_ROUND_TIMES = (
    *(seconds * SECOND for seconds in (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800)),
    *(hours * 3600 * SECOND for hours in (1, 2, 4, 8, 12)),
    *(days * DAY for days in (1, 2, 3, 5, 7, 14, 21, 30, 60, 90, 120, 180, 270, 365, 730, 1825, 3650)),
)


class Column:
    """The counts for one `max_period`, at any `min_support`.

    A row of `tally` has a support, a periodicity, some patterns that have both, and those of them with several items.
    Below the support `exact_from` the run was cut short, and has only some of the patterns.
    """

    def __init__(self, period: int, tally: np.ndarray, exact_from: float) -> None:
        self.period, self._tally, self.exact_from = period, tally, exact_from
        supports, places = np.unique(tally[:, 0], return_inverse=True)
        self.supports: list[int] = supports.tolist()
        self._patterns, self._sets = (_from_each(places, tally[:, at]) for at in (2, 3))

    def patterns(self, support: float) -> int:
        return self._patterns[bisect_left(self.supports, support)]

    def sets(self, support: float) -> int:
        return self._sets[bisect_left(self.supports, support)]

    def within(self, period: int) -> "Column":
        """Return the column of a shorter period. Requires the strict model."""
        return Column(period, self._tally[self._tally[:, 1] <= period], self.exact_from)


def _from_each(places: np.ndarray, counts: np.ndarray) -> list[int]:
    """Return the sum of the counts from each place on, and a last 0."""
    return [*np.bincount(places, counts)[::-1].cumsum()[::-1].astype(np.int64).tolist(), 0]


def best_periods(data: Dataset, settings: Settings) -> list[int]:
    """Return the periodicities of the few most regular patterns, lowest first."""
    unlimited = {name: None for name in [model_of(settings).option] if name}
    strict = settings.but(**unlimited, model="strict", top_k=5, rank_by="periodicity")
    return leading(data.mine(strict, Journal()).patterns, 5, [("periodicity", False)])["periodicity"].to_pylist()


def choose_periods(shortest: int, ticks: int, clock: Clock, settings: Settings) -> list[int]:
    """Return round periods, from about `shortest` up to a quarter of the window."""
    ladder = [step * 10**power for power in range(19) for step in (1, 2, 3, 5)]
    if clock.unit and clock.unit.micros and (not settings.skip_idle or clock.unit.micros == DAY):
        times = [micros // clock.unit.micros for micros in _ROUND_TIMES if micros % clock.unit.micros == 0]
        ladder = times if len(times) > 2 * _COLUMNS and times[0] == 1 else ladder
    ladder = [period for period in ladder if period < ticks]
    # The other models let gaps run late, so they find patterns at shorter periods.
    lowest = shortest / 8 if is_set(settings, "model") else shortest
    fitting = [period for period in ladder if period >= lowest] or [shortest]
    fitting = [*(period for period in ladder if period < lowest), *fitting][-max(3, len(fitting)) :]
    fitting = fitting[: max(3, sum(period <= ticks / 4 for period in fitting))]
    return sorted({fitting[round(place)] for place in np.linspace(0, len(fitting) - 1, _COLUMNS).tolist()})


def count_columns(data: Dataset, periods: Sequence[int], settings: Settings) -> list[Column]:
    k = max(_FEWEST_IN_A_GROUP, min(CAP + 1, _MOST_IN_ALL_GROUPS // (data.groups or 1)))
    settings, floor = settings.but(top_k=k), 1
    if not model_of(settings).anti_monotone:
        # Failing patterns are searched too, so stay at supports where even all itemsets are few.
        unlimited = {str(model_of(settings).option): None}
        frequent = settings.but(**unlimited, model="strict", top_k=k * (1 if data.groups else 5))
        floor = int(min(_column(data, frequent, 0, 1).exact_from, data.survey.transactions + 1))
    columns: list[Column] = []
    for period in reversed(periods):
        # A strict pattern is one at every longer period too, so the longest period's run serves the others.
        column = columns[-1].within(period) if columns and settings.model == "strict" else None
        if column is None or (column.exact_from > 1 and column.sets(column.exact_from) < _ENOUGH_SETS):
            column = _column(data, settings.but(min_support=floor, max_period=period), period, floor)
        columns.append(column)
    return columns[::-1]


def _column(data: Dataset, settings: Settings, period: int, floor: int) -> Column:
    try:
        patterns, size = data.mine(settings, Journal())
    except LimitError:
        return Column(period, np.empty((0, 4), np.int64), math.inf)
    tally, cut = np.empty((0, 4), np.int64), 0
    keys = [] if data.groups is None else ["group"]
    for own_tally, own_cut in combine(patterns.map(_count, keys), keys, _tally, keys, settings.top_k, rows=size):
        tally, cut = np.concatenate([tally, own_tally]), max(cut, own_cut)
    return Column(period, tally, max(floor, cut + 1))


def _count(batches: Iterator[pa.RecordBatch], keys: list[str]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        lengths = to_numpy(batch["items"].value_lengths())
        counts = {"patterns": np.ones(len(batch), np.int64), "sets": (lengths > 1).astype(np.int64)}
        columns = {name: batch[name] for name in (*keys, *_MEASURES)}
        yield total(pa.table(columns | {name: to_arrow(one) for name, one in counts.items()}), list(columns), _SUMS)


def _tally(counts: pa.Table, keys: list[str], k: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield rows of a Column's tally, and the highest support at which a group's list was cut off, or 0."""
    tally = np.column_stack([to_numpy(column) for column in total(counts, _MEASURES, _SUMS).columns])
    if keys:
        lists = total(counts, keys, {"patterns": "sum", "support": "min"})
        sizes, lasts = to_numpy(lists["patterns"]), to_numpy(lists["support"])
    else:
        sizes, lasts = tally[:, 2].sum(keepdims=True), tally[:, 0].min(keepdims=True)
    yield tally, int(lasts[sizes >= k].max(initial=0))
