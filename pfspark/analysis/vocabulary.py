"""Questions about the items of a dataset, answered without bringing them all to the driver."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from pfspark.arrays import take, to_arrow
from pfspark.engines.base import Frame
from pfspark.events.baskets import Baskets
from pfspark.mining.dataset import Dataset
from pfspark.mining.regroup import totals

_NEAR = 3
# An item is in about this many cells for each slice that it is in.
_CELLS_PER_ITEM = 50


def item_supports(data: Dataset) -> Frame:
    """Return (item, support) over all groups, for the items that occur."""
    found = data.scan(_supports, schema=pa.schema([("item", data.item_type), ("support", pa.int64())]))
    return totals(found, ["item"], {"support": "sum"}, data.survey.cells // _CELLS_PER_ITEM)


def _supports(slices: Iterator[Baskets]) -> Iterator[pa.RecordBatch]:
    for baskets in slices:
        supports = baskets.supports()
        codes = np.flatnonzero(supports)
        columns = [take(baskets.vocabulary, codes), to_arrow(supports[codes])]
        yield pa.RecordBatch.from_arrays(columns, ["item", "support"])


def near_names(data: Dataset, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the items that each name may have been meant for."""
    known = set().union(*data.scan(_supports).map(_candidates, names).collect())
    return {name: _nearest(name, known) for name in names}


def _candidates(batches: Iterator[pa.RecordBatch], names: Sequence[str]) -> Iterator[set[str]]:
    known = {str(item) for batch in batches for item in batch["item"].to_pylist()}
    yield {near for name in names for near in _nearest(name, known)}


def _nearest(name: str, known: set[str]) -> list[str]:
    """A name that holds the given one counts as near, however much longer it is."""
    name = name.casefold()
    matcher, scored = difflib.SequenceMatcher(None, b=name), []
    for other in known:
        matcher.set_seq1(other.casefold())
        is_part = name in other.casefold()
        if is_part or (matcher.real_quick_ratio() >= 0.6 and matcher.quick_ratio() >= 0.6 and matcher.ratio() >= 0.6):
            scored.append((-matcher.ratio() - 0.2 * is_part, other))
    return [other for _, other in sorted(scored)[:_NEAR]]
