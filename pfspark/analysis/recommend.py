"""Suggests items for baskets, from rules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import (
    as_type,
    frozen,
    is_list,
    lists,
    offsets_of,
    plain_type,
    spans,
    stable_order,
    take,
    to_numpy,
    whole,
)
from pfspark.errors import InputError
from pfspark.events.groups import encode_groups
from pfspark.events.items import encode_items, positions_in
from pfspark.events.parents import Kin
from pfspark.kernel.suggestions import Room, Tree, suggest_items
from pfspark.mining.occurrences import group_slots
from pfspark.mining.ordering import itemsets_of
from pfspark.read.column_names import locate, places_of
from pfspark.read.in_memory import baskets_as_table, columns_of
from pfspark.threads import on_threads

_ROWS_AT_ONCE = 20_000
_SUGGESTIONS_AT_ONCE = 2**20


class Recommender:
    """Takes [group,] antecedent, consequent, confidence and strength.

    An item ranks by the strongest rule that suggests it, then by that rule's confidence, and then by its name.
    """

    def __init__(self, rules: pa.Table, group_type: pa.Schema | None, kin: Kin | None) -> None:
        self.item_type = rules.schema.field("consequent").type.value_type
        self._keys, roots = group_slots(rules)
        self.group_type = None if self._keys is None else group_type
        (offsets, codes, names), (_, targets, suggested) = itemsets_of(rules).values()
        kin = kin or Kin(*[pa.nulls(0, self.item_type)] * 2)
        self._names = pa.concat_arrays([as_type(one, self.item_type) for one in (names, suggested, *kin)]).unique()
        children, parents = (positions_in(self._names, side) for side in kin)
        self._parents = parents[stable_order(children)]
        self._parent_bounds = offsets_of(np.bincount(children, minlength=len(self._names) + 1))

        order = np.lexsort((targets, -to_numpy(rules["confidence"]), -to_numpy(rules["strength"])))
        nodes, size = roots.astype(np.int64), 1 if self._keys is None else len(self._keys)
        edges = [np.full(size, -1 << 32)]
        # Each level's nodes are numbered by their parents and then their items, so a node's children are neighbours.
        for depth in range(np.diff(offsets).max(initial=0)):
            deeper = np.flatnonzero(np.diff(offsets) > depth)
            level, places = np.unique(nodes[deeper] << 32 | codes[offsets[deeper] + depth], return_inverse=True)
            nodes[deeper], size = size + places, size + len(level)
            edges.append(level)
        self._tree = Tree(
            children=np.searchsorted(np.concatenate(edges) >> 32, np.arange(size + 1)),
            items=np.concatenate(edges) & 2**32 - 1,
            bounds=offsets_of(np.bincount(nodes, minlength=size)),
            rules=stable_order(nodes[order]),
            consequents=positions_in(self._names, suggested)[targets[order]].astype(np.int64),
        )

    def suggest(self, baskets: pa.Array, *groups: pa.Array) -> pa.Array:
        """Return a list for each basket. `groups` are the columns of `group_type`."""
        try:
            offsets, codes, vocabulary = encode_items(baskets, plain_type(baskets.type.value_type))
            codes = positions_in(self._names, vocabulary)[codes]
            roots = np.zeros(len(baskets), np.int64)
            if self.group_type is not None:
                found, keys = encode_groups(self.group_type.names, list(map(as_type, groups, self.group_type.types)))
                roots = positions_in(self._keys, keys)[found].astype(np.int64)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as fault:
            raise InputError(f"The baskets must have the types of the data that was mined. {fault}") from None
        if len(self._parents):
            # Each item is followed by its parents. An unknown one takes the last bounds, which hold none.
            firsts, counts = self._parent_bounds[:-1][codes], np.diff(self._parent_bounds)[codes]
            places, codes = offsets_of(counts + 1), np.repeat(codes, counts + 1)
            codes[spans(places[:-1] + 1, counts)], offsets = self._parents[spans(firsts, counts)], places[offsets]
        return self._suggestions(roots, frozen(offsets, np.int64), frozen(codes))

    def _suggestions(self, roots: np.ndarray, offsets: np.ndarray, codes: np.ndarray) -> pa.Array:
        size, ends, parts, done = len(self._names), np.zeros(len(roots) + 1, np.int64), [np.empty(0, np.int64)], 0
        room = Room(*(np.full(length, -1) for length in (size, size, size, len(self._tree.items) + 1)))
        while done < len(roots):
            found, own = np.empty(_SUGGESTIONS_AT_ONCE + size, np.int64), ends[done + 1 :]
            count = suggest_items(self._tree, roots[done:], offsets[done:], codes, room, own, found)
            parts.append(found[: own[count - 1]])
            own[:count] += ends[done]
            done += count
        return lists(ends, take(self._names, np.concatenate(parts)))


class Columns(NamedTuple):
    given: list[str]  # the items, and then the groups
    prediction: str


def choose_columns(present: Sequence[str], recommender: Recommender, items: Sequence[str], prediction: str) -> Columns:
    """The items are in the first of `items` that the table has."""
    if prediction in present:
        raise InputError(f"The baskets have a column {prediction} already. Choose another name with prediction_col.")
    name = next((name for name in items if places_of(name, present)), items[0])
    groups = recommender.group_type.names if recommender.group_type else []
    places = locate({name: "item_col"} | dict.fromkeys(groups, "group_col"), present, "The table of baskets")
    return Columns([present[place] for place in places.values()], prediction)


def needs_lists(name: str) -> InputError:
    return InputError(f"{name} must hold a list of items for each basket. Gather each basket's rows into one first.")


def predict_here(baskets: Any, recommender: Recommender, items: Sequence[str], prediction: str) -> pa.Table:
    if source := columns_of(baskets):
        table = source[1](range(len(source[0])), None)
    else:
        table, items = baskets_as_table(baskets, None, 1).select(["items"]), ["items"]
    given = table.select(choose_columns(table.column_names, recommender, items, prediction).given)
    if not is_list(given[0].type):
        raise needs_lists(given.column_names[0])
    lots = [given[first : first + _ROWS_AT_ONCE] for first in range(0, len(given), _ROWS_AT_ONCE)]
    found = list(on_threads(partial(_suggest, recommender), lots))
    return table.append_column(prediction, pa.chunked_array(found, pa.list_(recommender.item_type)))


def _suggest(recommender: Recommender, given: pa.Table) -> pa.Array:
    return recommender.suggest(*map(whole, given.columns))
