"""The tables of the page: the patterns, and after an update what has changed and what is due."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import as_type, strings, take, to_mask, to_numpy
from pfspark.columns import DETAILS, DUE_DATES, SCORES
from pfspark.events.groups import encode_groups
from pfspark.mining.limits import thresholds
from pfspark.mining.search import Search
from pfspark.report.choose import Chosen, choose
from pfspark.report.facts import Facts
from pfspark.report.standouts import standouts

if TYPE_CHECKING:
    from pfspark.result import Result

MOST_PATTERNS, MOST_CHANGES = 5000, 2000
# A pattern is nearly due when no more than this part of --max-period is left.
_NEARLY = 1 / 3
_CHANGES = {
    "silent": ("Silent", "These have sent nothing for unusually long."),
    "stopped": ("Stopped", "Absent for far longer than their schedules allow."),
    "late": ("Late", "Absent for longer than their schedules allow."),
    "lost": ("Lost", "Regular at the last update, and not now."),
    "resumed": ("Resumed", "Back after an absence."),
    "new": ("New", "Regular now, and not at the last update."),
}
_IN_WORDS = {
    "gap": "absent too long",
    "support": "too few transactions",
    "lability": "too much lateness",
    "period_support": "too few gaps on time",
    "periodic_ratio": "too few gaps on time",
    "groups": "its number of groups changed",
    "strength": "too little strength",
    "significance": "no longer beyond chance",
    "value": "too little value",
    "outranked": "others rank higher",
    "settings": "the settings changed",
    "old gap": "an old gap left the window",
    "occurred": "it occurred again",
    "window moved": "the window moved",
    "silent group": "its group sent nothing",
    "silent input": "the input sent nothing",
    "absent": "still missing",
    "back": "back again",
    "present": "never away",
}
# What the table of patterns shows only when asked for more columns, unless it ranks the rows.
_MINOR = {*DETAILS, *DUE_DATES, *SCORES.values(), "period", "jitter", "strength_score", "expected"}


class Table(NamedTuple):
    title: str
    note: str
    chosen: Chosen
    main: Sequence[str]  # the columns that it shows. A row's own value goes before its pattern's.
    minor: Sequence[str] = ()
    option: str = "--output"  # what writes all its rows
    reword: Callable[[Facts, Facts], Facts] = lambda row, facts: row


def pattern_table(result: Result, search: Search) -> Table:
    first = result.ranked_first_by
    chosen = choose(result.mined.patterns, MOST_PATTERNS, first)
    if not chosen.is_whole:
        chosen = chosen.including(standouts(result, search), first)
    own = [name for name in chosen.rows.column_names if name not in ("group", "items")]
    main = [name for name in own if name not in _MINOR or name in dict(first)]
    main += ["regular_in"] if "groups" in own else []
    main = list(dict.fromkeys([*main, "support", "periodicity", "strength", "schedule", "seasons"]))
    note = "Open a pattern for its timeline, longest gap, schedule and rules."
    if "groups" in own:
        note += " Its transactions, gaps and timeline are those of all groups together."
    return Table("Patterns", note, chosen, main)


def change_tables(result: Result, search: Search) -> list[Table]:
    """Return none for a result that is no update. The first update has nothing to compare with."""
    changes, data = getattr(result, "changed", None), result.data
    if changes is None:
        return []
    if keys := changes.schema.get_field_index("items"):
        assert data.group_type is not None
        schema = pa.schema([("group", pa.string()), *list(changes.schema)[keys:]])
        changes = changes.map(_keyed, data.group_type.names, schema.names, schema=schema)
    counts, tables = result.summary["update"], []
    for kind, (title, note) in _CHANGES.items():
        if counts.get(kind) and (kind != "new" or counts["number"] > 1):
            first = [(name, True) for name in ("groups_before", "support_before") if name in changes.schema.names]
            of_kind = changes.map(_of_kind, kind, schema=changes.schema)
            chosen = choose(of_kind, MOST_CHANGES, first if kind == "lost" else ())
            tables.append(
                Table(title, note, chosen, *_change_columns(kind, chosen.rows), "--changes", _reworded(search))
            )
    return tables + _due_tables(result, search)


def _keyed(batches: Iterator[pa.RecordBatch], keys: list[str], names: list[str]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        places, distinct = encode_groups(keys, batch.columns[: len(keys)])
        yield pa.RecordBatch.from_arrays([take(distinct, places), *batch.columns[len(keys) :]], names)


def _of_kind(batches: Iterator[pa.RecordBatch], kind: str) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        is_wanted = pc.equal(as_type(batch["change"], pa.string()), strings([kind])[0])
        yield take(batch, to_mask(is_wanted))


def _change_columns(kind: str, rows: pa.Table) -> tuple[list[str], list[str]]:
    own = [name for name in rows.column_names if rows[name].null_count < len(rows)]
    # The end of a gap that is still open is no date on which anything was seen.
    unsaid = ("group", "items", "change", *(() if kind == "resumed" else ("gap_start", "gap_end")))
    names = sorted((name for name in own if name not in unsaid), key="reason".__ne__)
    if kind == "lost" and "groups" not in own:
        names += ["gap_from", "gap_to"]
    minor = ["periodicity_before", "rhythm_score", "presence", *(["last_seen"] if kind in ("lost", "new") else [])]
    return [name for name in names if name not in minor], [name for name in names if name in minor]


def _reworded(search: Search) -> Callable[[Facts, Facts], Facts]:
    def reword(row: Facts, facts: Facts) -> Facts:
        """The changes give the first limit that a pattern fails, and the page all."""
        reasons, model = [row["reason"]], search.model
        if row["change"] == "lost" and row["periodicity"] is not None and facts:
            limits = facts["limits"]
            reasons += ["support"] if row["support"] < facts["least_support"] else []
            if model.column is None and row["periodicity"] > limits["max_period"]:
                reasons.append("gap")
            elif model.column:
                excess = row[model.column] - limits["limit"] / limits["scale"]
                reasons += [model.column] if (excess < 0 if model.limit_is_floor else excess > 0) else []
        said = " and ".join(map(_in_words, dict.fromkeys(filter(None, reasons))))
        return row | {"reason": said or None, "presence": _IN_WORDS.get(row.get("presence", ""))}

    return reword


def _in_words(reason: str) -> str:
    return " or ".join(_IN_WORDS.get(part, part.replace("_", " ")) for part in reason.split(" or "))


def _due_tables(result: Result, search: Search) -> list[Table]:
    patterns: Any = result.mined.patterns
    if "due_by" not in patterns.schema.names or not result.mined.size or search.max_period is None:
        return []
    window, clock = result.data.window, result.data.clock
    period = thresholds(search, window, result.data.survey.transactions)["max_period"]
    ahead = np.arange(2) * int(min(period, window.ticks) * _NEARLY)
    end, soon = to_numpy(clock.moments(window.last + ahead)).tolist()

    def with_time_left(row: Facts, _: Facts) -> Facts:
        due = row["due_by"]
        return row | {"time_left": clock.bound(due.isoformat() if clock.unit else str(due), "start") - window.last}

    def table(title: str, note: str, after: int | None, until: int, *columns: str) -> Table:
        chosen = choose(patterns.map(_due, after, until, schema=patterns.schema), MOST_CHANGES, [("due_by", False)])
        return Table(title, note, chosen, [*columns, "due_by", "last_seen", "support"], reword=with_time_left)

    is_strict = search.model.column is None
    too_late = "Regular now, but the next occurrence can only come too late"
    too_late += ", so they are past saving." if is_strict else ", which this model may forgive."
    note = f"Regular now, but each will be {'lost' if is_strict else 'late'} unless it occurs again by its own date."
    note += " A date takes all time after the window's end to be trading time." * (window.active is not None)
    tables = [
        table("Nearly due", note, end, soon, "time_left"),
        table("Out of time", too_late, None, end),
    ]
    return [one for one in tables if len(one.chosen.rows)]


def _due(batches: Iterator[pa.RecordBatch], after: int | None, until: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        due = to_numpy(batch["due_by"])
        yield take(batch, (due <= until) & (after is None or due > after))
