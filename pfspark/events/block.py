"""Events in memory: rows that have a tick and items, and are yet to be gathered into transactions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import as_type, is_list, lists, plain_type, take, to_arrow, to_numpy
from pfspark.events import baskets
from pfspark.events.baskets import Baskets
from pfspark.events.items import VALUE_PARTS, encode_valued


class Events(NamedTuple):
    baskets: Baskets
    ids: pa.Array | None = None  # each row's basket, as text
    instants: np.ndarray | None = None  # where baskets or sessions are made of dates
    lasts: np.ndarray | None = None  # of the pieces of sessions: where each ends

    @property
    def size(self) -> int:
        return self.baskets.size

    def select(self, chosen: np.ndarray) -> Events:
        ids = None if self.ids is None else take(self.ids, chosen)
        return Events(self.baskets.select(chosen), ids, *(None if x is None else x[chosen] for x in self[2:]))

    def trimmed(self) -> Events:
        return self._replace(baskets=self.baskets.trimmed())

    def to_batch(self, has_lists: bool = True) -> pa.RecordBatch:
        """Return [group,] [basket,] ts, [instant,] [value,] items. Without lists, each row has one `item` or null."""
        rows = self.baskets
        items = take(rows.vocabulary, rows.codes)
        columns = {
            "group": None if rows.group_keys is None else rows.group_keys.take(pa.array(rows.groups)),
            "basket": self.ids,
            "ts": to_arrow(rows.ticks),
            "instant": None if self.instants is None else to_arrow(self.instants),
        }
        cells = {} if rows.values is None else {"value": to_arrow(rows.values / VALUE_PARTS)}
        for name, own in {**cells, "items" if has_lists else "item": items}.items():
            if has_lists:
                columns[name] = lists(rows.offsets, own)
            else:
                columns[name] = own.take(pa.array(rows.offsets[:-1], mask=np.diff(rows.offsets) == 0))
        present = {name: column for name, column in columns.items() if column is not None}
        return pa.record_batch(list(present.values()), list(present))

    @staticmethod
    def of(batch: pa.RecordBatch) -> Events:
        """The inverse of `to_batch`. Other columns are ignored."""
        names = batch.schema.names
        items = batch["items" if "items" in names else "item"]
        kind = plain_type(items.type)
        amounts = batch["value"] if "value" in names else None
        offsets, codes, vocabulary, values = encode_valued(items, kind.value_type if is_list(kind) else kind, amounts)
        rows = Baskets(to_numpy(batch["ts"]), offsets, codes, vocabulary, values=values)
        if "group" in names:
            keys = as_type(batch["group"], pa.string()).dictionary_encode()
            rows = rows._replace(groups=to_numpy(keys.indices), group_keys=keys.dictionary)
        ids = as_type(batch["basket"], pa.string()) if "basket" in names else None
        return Events(rows, ids, to_numpy(batch["instant"]) if "instant" in names else None)


def join(parts: list[Events]) -> Events:
    if len(parts) == 1:
        return parts[0]
    rows, ids, *numbers = zip(*parts, strict=True)
    return Events(
        baskets.join(list(rows)),
        None if ids[0] is None else pa.concat_arrays(ids),
        *(None if arrays[0] is None else np.concatenate(arrays) for arrays in numbers),
    )
