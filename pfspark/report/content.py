"""Puts together what the page shows, as JSON values. report/assets/data.js reads it."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pfspark.analysis.render import group_values
from pfspark.arrays import take
from pfspark.columns import OF_MEASURES
from pfspark.mining.dataset import Merged
from pfspark.mining.discoveries import histogram, least_score
from pfspark.mining.groups import SIZES_SCHEMA, group_sizes
from pfspark.mining.regroup import totals
from pfspark.mining.search import Search
from pfspark.report.cells import cell, column, spelled_bars
from pfspark.report.choose import groups_of
from pfspark.report.facts import Facts, bar_width, gather
from pfspark.report.tables import Table, change_tables, pattern_table
from pfspark.report.words import Spans, about_run, clipped

if TYPE_CHECKING:
    from pfspark.result import Result

# With up to this many groups, the picker also lists those that have no pattern.
_FEW_GROUPS = 300
_LONGEST_NAME = 500
_MOST_SEASONS = 12
_ALWAYS = ("support", "periodicity", "gap_from", "gap_to", "first_seen", "last_seen")
# What a score vouches for.
_CLAIMS = {"rhythm_score": ("schedule", "status", "next_expected"), "season_score": ("seasons",)}


def _key(row: Facts) -> tuple[str | None, tuple]:
    is_of_all_groups = not row["items"] and row.get("reason") == "silent input"
    return None if is_of_all_groups else row.get("group"), tuple(row["items"])


class Content:
    """All that the page could hold. `cut_to` gives as much as is asked for."""

    def __init__(self, result: Result) -> None:
        self._result, self._data, window = result, result.data, result.data.window
        self._spans, self._width = Spans(window), bar_width(window) or 1
        self._search = Search.of(result.settings, window, self._data.item_type)
        self._tables = [*change_tables(result, self._search), pattern_table(result, self._search)]
        self._rows = [table.chosen.rows.to_pylist() for table in self._tables]
        self._bars = self._bar_starts()
        self._facts = self._gather()
        self._rule_out_chance()
        self._names = self._column_names()
        self._patterns = {key: self._pattern(facts) for key, facts in self._facts.items()}
        self._keys = self._group_keys()
        self._totals = [table.chosen.totals(self._keys) for table in self._tables]
        self.longest = max(map(len, self._rows))

    def cut_to(self, most: int) -> dict[str, Any]:
        """Return the content with at most so many rows in each table."""
        keys = dict.fromkeys(_key(row) for rows in self._rows for row in rows[:most])
        numbers = {key: number for number, key in enumerate(keys)}
        items = {item: number for number, item in enumerate(dict.fromkeys(i for _, own in keys for i in own))}
        used = {group for group, _ in keys}
        slots = [slot for slot, key in enumerate(self._keys) if key in used or slot < min(most, _FEW_GROUPS)]
        groups = {self._keys[slot]: number for number, slot in enumerate(slots)}
        group_type = self._data.group_type
        return about_run(self._result, self._spans) | {
            "update": self._result.summary.get("update", {}).get("number"),
            "items": [clipped(str(item), _LONGEST_NAME) for item in items],
            "groupColumns": [clipped(name) for name in group_type.names] if group_type and groups else [],
            "groups": [self._group(key) for key in groups],
            "columns": [column(name, self._spans) for name in self._names],
            "timeline": {
                "labels": [cell("first_seen", start, self._spans) for start in self._bars],
                "ticks": self._width,
                "length": self._spans.text(self._width),
            },
            "units": self._spans.for_axes(),
            "patterns": [
                [groups.get(key[0] or ""), [items[item] for item in key[1]], *self._patterns.get(key, ())]
                for key in keys
            ],
            "tables": [
                self._table(table, rows[:most], numbers) | {"total": total, "totals": [own[slot] for slot in slots]}
                for table, rows, (total, own) in zip(self._tables, self._rows, self._totals, strict=True)
            ],
        }

    def _bar_starts(self) -> list[Any]:
        window = self._data.window
        if not self._data.survey.transactions:
            return []
        ticks = window.start + self._width * np.arange(-(-window.ticks // self._width))
        return window.clock.moments(window.to_clock(ticks)).to_pylist()

    def _gather(self) -> dict[tuple, Facts]:
        """A row about a whole group has no items, and so no facts."""
        own = {_key(row): row for row in self._rows[-1]}
        found: dict[tuple, Facts] = {}
        # Under --min-groups the patterns have no group, though their changes may.
        for names in (["group", "items"], ["items"]):
            kept = [at for at, rows in enumerate(self._rows) if rows and ("group" in rows[0]) == ("group" in names)]
            rows = [row for at in reversed(kept) for row in self._rows[at]]
            places = {_key(row): place for place, row in enumerate(rows) if row["items"]}
            if places and self._data.survey.transactions:
                listed = pa.concat_tables(self._tables[at].chosen.rows.select(names) for at in reversed(kept))
                is_measured = places.keys() <= own.keys() and not self._result.settings.min_groups
                itemsets = take(listed, np.array(list(places.values())))
                facts = gather(self._data, itemsets, self._search, self._search.measures if is_measured else ())
                found |= {key: one | own.get(key, {}) for key, one in zip(places, facts, strict=True)}
        mined = self._result.mined
        if isinstance(mined, Merged) and own:
            for key, groups in zip(own, groups_of(mined, self._tables[-1].chosen.rows), strict=True):
                more = own[key]["groups"] - len(groups)
                named = "; ".join(", ".join(self._group(group)) for group in groups)
                found[key]["regular_in"] = f"{named} and {more:,} more" if more else named
        return found

    def _rule_out_chance(self) -> None:
        """Note under `sure` the scores that hold false discoveries to 1% of the page's patterns."""
        asked = self._tables[-1].chosen.rows.column_names
        for facts in self._facts.values():
            is_strong = facts.get("is_strong") or (self._result.settings.significant and facts.get("strength"))
            facts["sure"] = ["strength"] if is_strong else []
        for score, claims in _CLAIMS.items():
            judged = [facts for facts in self._facts.values() if facts.get(score) is not None]
            least = least_score(histogram(np.array([facts[score] for facts in judged])))
            for facts in judged:
                if facts[score] >= least and facts[claims[0]]:
                    facts["sure"].append(claims[0])
                # The columns of the run itself stay as its output has them.
                elif score not in asked:
                    facts |= dict.fromkeys(claims)

    def _column_names(self) -> list[str]:
        table = self._tables[-1]
        measures = (name for own in OF_MEASURES.values() for name in own)
        names = dict.fromkeys([*table.main, *_ALWAYS, *table.chosen.rows.column_names, *measures, "strength_score"])
        said = (name for name in names if name not in ("group", "items") and not name.startswith("longest_gap_"))
        return [
            n for n in said if n in _ALWAYS or any(facts.get(n) not in (None, []) for facts in self._facts.values())
        ]

    def _pattern(self, facts: Facts) -> list[Any]:
        def place(moment: Any) -> int:
            return bisect_right(self._bars, moment) - 1

        def date(moment: Any) -> str:
            return cell("first_seen", moment, self._spans)

        edges = {"gap_from": "the start", "gap_to": "still missing"}
        facts = facts | {name: words for name, words in edges.items() if facts[name] is None}
        if facts["periodicity"] <= 1 and facts["support"]:
            facts |= dict.fromkeys(edges)
        seasons = sorted(facts.get("seasons") or (), key=lambda season: -season["support"])[:_MOST_SEASONS]
        # The measure's ratio takes such a pattern to have occurred once elsewhere.
        if sum(season["support"] for season in seasons) == facts["support"]:
            seasons = [season | {"ratio": None} for season in seasons]
        return [
            [cell(name, facts.get(name), self._spans) for name in self._names],
            facts["transactions"],
            spelled_bars(facts["bars"]),
            facts["gap_ticks"],
            [[place(s["start"]), place(s["end"]), date(s["start"]), date(s["end"]), s["ratio"]] for s in seasons],
            facts.get("rules", []),
            facts["sure"],
        ]

    def _group_keys(self) -> list[str]:
        keys = [group for rows in reversed(self._rows) for group, _ in map(_key, rows) if group]
        if keys and 0 < (self._data.groups or 0) <= _FEW_GROUPS:
            sizes = totals(self._data.scan(group_sizes, schema=SIZES_SCHEMA), ["group"], {}, _FEW_GROUPS)
            keys += sorted(sizes.table()["group"].to_pylist())
        return list(dict.fromkeys(keys))

    def _group(self, key: str) -> list[str]:
        values = group_values(key, self._data.group_type).values()
        return ["(none)" if value is None else clipped(str(value), _LONGEST_NAME) for value in values]

    def _table(self, table: Table, rows: list[Facts], numbers: dict[tuple, int]) -> dict[str, Any]:
        """A row is its pattern's number, and then its own cells."""
        keys = list(map(_key, rows))
        if table is self._tables[-1]:
            names, own = self._names, []
        else:
            names = [*table.main, *table.minor]
            rows = [table.reword(row, self._facts.get(key, {})) for row, key in zip(rows, keys, strict=True)]
            own = [name for name in names if rows and name in rows[0]]
        ordered = ((numbers[keys[at]], rows[at]) for at in table.chosen.order if at < len(rows))
        return {
            "title": table.title,
            "note": table.note,
            "option": table.option,
            "columns": [column(name, self._spans, name in table.main) for name in names],
            "own": own,
            "rows": [[number, *(cell(name, row[name], self._spans) for name in own)] for number, row in ordered],
        }
