"""Profiles a dataset, counts the patterns on a grid of thresholds, and picks a pair to start from."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pfspark.analysis import grid
from pfspark.analysis.findings import Findings, summarise_data
from pfspark.analysis.grid import Column
from pfspark.analysis.readable import describe_run, readable
from pfspark.analysis.render import Block, Figure, Table, length, ticks_option
from pfspark.analysis.summary import warn_about
from pfspark.analysis.vocabulary import item_supports
from pfspark.mining.dataset import Dataset
from pfspark.mining.ordering import leading
from pfspark.options.checks import is_set, unweighed
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.words import counted

_READABLE = 40
_ROWS = 7
# A quick look for rhythms judges this many sets in each group, and names the best few patterns.
_SETS_TRIED, _RHYTHMS_NAMED = 20, 3
# Closed patterns are offered if they are at most this share of all.
_SHORTER = 0.8
_FEWEST_TO_WEIGH = 5


class Suggestion(Findings):
    """What `suggest` found."""

    @property
    def options(self) -> dict[str, Any] | None:
        """The keywords for `mine` that give `summary["suggestion"]["patterns"]` patterns, or None if none give any."""
        chosen = self.summary["suggestion"]
        return chosen and self.summary["settings"] | chosen["options"]


class _Choice(NamedTuple):
    cost: float
    support: int
    period: int
    patterns: int
    sets: int
    only_sets: bool


def suggest_thresholds(
    data: Dataset, settings: Settings, journal: Journal, spell: Callable[[Mapping[str, Any]], str]
) -> Suggestion:
    """`spell` turns the chosen options into what the user should run."""
    warn_about(data, {}, settings, journal)
    given, settings = settings, unweighed(settings)
    window, facts = data.survey.window, dict[str, Any](grid=[], suggestion=None, rhythm=None, significant=None)
    if window and data.survey.transactions:
        with journal.step("profile"):
            facts |= _profile(data)
            best = grid.best_periods(data, settings)
        if not is_set(settings, "model") and not settings.parent_col:
            with journal.step("look for rhythms"):
                facts["rhythm"] = _rhythms(data, settings, spell)
        if best:
            with journal.step("count patterns"):
                periods = grid.choose_periods(best[-1], window.ticks, data.clock, settings)
                columns = grid.count_columns(data, periods, settings)
            facts |= _read_off(columns, data, settings, spell, _has_lone_jobs(data, facts["rhythm"]))
            facts["advice"] = _advice(data, best[0], settings)
    summary = summarise_data(data, given, journal) | facts
    return Suggestion(summary, _tell(summary, data))


def rounded(number: int, digits: int) -> int:
    """Round down to some significant digits."""
    return number - number % 10 ** max(0, len(str(number)) - digits)


def _profile(data: Dataset) -> dict[str, Any]:
    supports = item_supports(data).keep()
    return {
        "distinct_items": supports.count(),
        "items_per_transaction": round(data.survey.cells / data.survey.transactions, 2),
        "commonest_items": leading(supports, 5, [("support", True), ("item", False)]).to_pylist(),
    }


def _rhythms(data: Dataset, settings: Settings, spell: Callable[[Mapping[str, Any]], str]) -> dict[str, Any] | None:
    patterns, size = data.mine(settings.but(model="rhythm", max_sets=_SETS_TRIED), Journal())
    if not size:
        return None
    best = leading(patterns, _RHYTHMS_NAMED).select(["items", "schedule"]).to_pylist()
    return {"options": {"model": "rhythm"}, "patterns": size, "best": best, "command": spell({"model": "rhythm"})}


def _has_lone_jobs(data: Dataset, rhythm: dict[str, Any] | None) -> bool:
    is_log = 2 * data.survey.singles >= data.survey.transactions
    return is_log or bool(rhythm and any(len(row["items"]) == 1 for row in rhythm["best"]))


def _advice(data: Dataset, best: int, settings: Settings) -> list[str]:
    if settings.skip_idle or not data.survey.idle:
        return []
    (first, last), clock = data.survey.idle[0], data.clock
    # A pause of its own making is no news in data whose best pattern pauses far longer.
    is_a_moment = first == last and clock.sql_type != "date"
    if is_a_moment or last - first + 2 < best / 2:
        return []
    return [
        f"Nothing at all happened for {length(last - first + 1, clock)} from {clock.label(first)}, which is a gap in "
        "every pattern. If that was a closure, run suggest again with --skip-idle, so that only time with data counts."
    ]


def _choices(columns: Sequence[Column]) -> Iterator[_Choice]:
    """Prefer a readable count, sets of several items, a short period and a round support."""
    for place, column in enumerate(columns):
        supports = {rounded(value, digits): digits for digits in (4, 3, 2, 1) for value in column.supports}
        for support, digits in supports.items():
            if support < column.exact_from:
                continue
            sets = column.sets(support)
            for only_sets, count in ((False, column.patterns(support)), (True, sets)):
                if count:
                    cost = abs(math.log(count / _READABLE)) + 0.25 * place + 0.15 * digits + 0.8 * only_sets
                    cost += 6 * max(0, 0.3 - sets / count) + 2 / support
                    yield _Choice(cost, support, column.period, count, sets, only_sets)


def _choose_supports(columns: Sequence[Column], chosen: _Choice | None) -> list[int]:
    """Return round supports, from those that give a few patterns down to the lowest that a run counted in full."""
    found = sorted(support for column in columns for support in column.supports)
    if not found:
        return []
    floor = int(min((column.exact_from for column in columns if 1 < column.exact_from <= found[-1]), default=1))
    steps = np.geomspace(max(found[0], floor), found[-1], _ROWS).round().astype(np.int64).tolist()
    digits = next((d for d in (1, 2, 3) if len({rounded(step, d) for step in steps}) >= _ROWS - 1), 4)
    lowest = floor + -floor % 10 ** max(0, len(str(floor)) - max(digits, 2))
    supports = {max(rounded(step, digits), lowest) for step in steps} | ({chosen.support} if chosen else set())
    return sorted(supports, reverse=True)


def _cell(column: Column, support: int) -> dict[str, Any]:
    count = column.patterns(support)
    if support >= column.exact_from:
        return {"patterns": count, "sets": column.sets(support)}
    return {"patterns": None, "over": rounded(count - 1, 2) if count > 1 else None}


def _read_off(
    columns: Sequence[Column], data: Dataset, settings: Settings, spell: Callable[[Mapping[str, Any]], str],
    has_lone_jobs: bool,
) -> dict[str, Any]:  # fmt: skip
    def period(ticks: int) -> str:
        return ticks_option(ticks, data.clock, settings.skip_idle)

    chosen = min((one for one in _choices(columns) if not (one.only_sets and has_lone_jobs)), default=None)
    cells = [
        {"min_support": support, "max_period": period(column.period), **_cell(column, support)}
        for support in _choose_supports(columns, chosen)
        for column in columns
    ]
    if chosen is None:
        return {"grid": cells}
    options: dict[str, Any] = {"min_support": chosen.support, "max_period": period(chosen.period)}
    options |= {"min_length": 2} if chosen.only_sets else {}
    counts = {"patterns": chosen.patterns, "sets": chosen.sets}
    if chosen.sets and not settings.parent_col:
        closed = settings.but(min_support=chosen.support, max_period=chosen.period, patterns="closed")
        counts["closed"] = data.mine(closed.but(min_length=2) if chosen.only_sets else closed, Journal()).size
    facts = {"grid": cells, "suggestion": {"options": options, **counts, "command": spell(options)}}
    if real := _beyond_chance(data, settings, columns, chosen):
        support, ticks, sets, patterns = real
        options = {"min_support": support, "max_period": period(ticks), "significant": True}
        facts["significant"] = {"options": options, "sets": sets, "patterns": patterns, "command": spell(options)}
    return facts


def _beyond_chance(
    data: Dataset, settings: Settings, columns: Sequence[Column], chosen: _Choice
) -> tuple[int, int, int, int] | None:
    """If most sets are chance, return a support and a period, with all their sets and the significant ones.

    Popular items have few real ties, so where the chosen thresholds give none, looser ones are tried.
    """
    own, found = next(column for column in columns if column.period == chosen.period), None
    looser = [(one, max(one.exact_from, min(chosen.support, _FEWEST_TO_WEIGH))) for one in (own, columns[-1])]
    for column, floor in [(own, chosen.support), *looser]:
        if floor < math.inf and (sets := column.sets(support := int(floor))):
            real = data.mine(settings.but(min_support=support, max_period=column.period, significant=True), Journal())
            found = (support, column.period, sets, real.size) if 2 * real.size < sets else None
            if real.size:
                break
    return found


def _grid_table(cells: Sequence[dict[str, Any]], transactions: int | None) -> Table:
    rows: dict[int, list[str]] = {}
    for cell in cells:
        support = cell["min_support"]
        share = f" ({100 * support / transactions:.3g}%)" if transactions else ""
        if cell["patterns"] is None:
            text = f"over {cell['over']:,}" if cell["over"] else "?"
        else:
            text = f"{cell['patterns']:,} ({cell['sets']:,})" if cell["patterns"] else "0"
        rows.setdefault(support, [f"{support}{share}"]).append(text)
    periods = dict.fromkeys(cell["max_period"] for cell in cells)
    return Table(["--min-support \\ --max-period", *periods], list(rows.values()))


def _tell(summary: dict[str, Any], data: Dataset) -> Iterator[Block]:
    if not summary["transactions"]:
        yield ["The input has no transactions, so there is nothing to suggest."]
        return
    commonest = ", ".join(f"{row['item']} ({row['support']:,})" for row in summary["commonest_items"])
    yield [
        *describe_run(summary, data.clock),
        f"{counted(summary['distinct_items'], 'distinct item')}, {summary['items_per_transaction']:g} per transaction."
        + (f" The commonest: {commonest}." if commonest else ""),
        *summary.get("advice", ()),
    ]
    if rhythm := summary["rhythm"]:
        best = "; ".join(f"{readable('items', row['items'], data.clock)} ({row['schedule']})" for row in rhythm["best"])
        yield [
            f"A quick look finds {counted(rhythm['patterns'], 'pattern')} more regular than chance, led by {best}.",
            "For schedules, with no thresholds to choose, run:",
        ]
        yield Figure([rhythm["command"]])
    if summary["grid"]:
        together = "" if data.groups is None else ", all groups together"
        yield [f"Patterns at each pair of thresholds{together}. In brackets, those of two or more items."]
        yield _grid_table(summary["grid"], summary["transactions"] if data.groups is None else None)
    if not (chosen := summary["suggestion"]):
        yield [
            "There are no thresholds to suggest: none that were tried give a countable number of patterns. "
            "Loosen the model's limit, --containing or --min-length, or ask for the best few with --top-k."
        ]
        return
    if (real := summary["significant"]) and real["patterns"]:
        yield [
            "Most sets here occur no more often than chance would put their items together. To keep only those "
            f"that do, {real['patterns']:,} of {real['sets']:,}, run:"
        ]
        yield Figure([real["command"]])
    elif real:
        yield ["No set here occurs more often than chance would put its items together, so --significant keeps none."]
    sets = "all" if chosen["sets"] == chosen["patterns"] else f"{chosen['sets'] or 'none'}"
    kinds = f", {sets} of them with two or more items," if chosen["patterns"] > 1 else ","
    yield [f"For {counted(chosen['patterns'], 'pattern')}{kinds} run:"]
    yield Figure([chosen["command"]])
    if data.groups and data.groups > 1:
        yield ["That support is a count, which small groups may never reach. For each group's best, use --top-k."]
    if 0 < chosen.get("closed", 0) <= _SHORTER * chosen["patterns"]:
        yield [
            f"--patterns closed shortens that to {chosen['closed']:,}, by leaving out each pattern that only ever "
            "occurs within a longer one."
        ]
