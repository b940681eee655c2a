"""What `explain` says of an itemset's strength and value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.analysis.readable import readable
from pfspark.arrays import one_batch, take, to_arrow
from pfspark.columns import OF_WEIGHTS
from pfspark.events.clock import Clock
from pfspark.mining.dataset import Dataset
from pfspark.mining.search import Search

# Under this score, chance gives as much in one case of a hundred or more.
_UNREMARKABLE = 2


def weigh_findings(
    data: Dataset, subjects: pa.Table, found: Sequence[dict[str, Any]], search: Search, given: Mapping[str, str]
) -> None:
    """Add the weights to the findings, which are those of the rows of `subjects`, and hold them against the floors."""
    places = np.array([at for at, one in enumerate(found) if one["support"]], np.int64)
    if not len(places):
        return
    weights = {*search.weights, *(["strength"] if len(subjects["items"][0]) > 1 else [])}
    names = [name for weight, own in OF_WEIGHTS.items() if weight in weights for name in own]
    if not names:
        return
    sought = subjects.select([name for name in ("group", "items") if name in subjects.column_names])
    sought = take(sought, places).append_column("place", to_arrow(places))
    sought = sought.append_column("support", to_arrow(np.array([found[at]["support"] for at in places], np.int64)))
    schema = pa.schema([("place", pa.int64()), *((name, pa.float64()) for name in names)])
    patterns = data.engine.frame([[one_batch(sought)]], sought.schema)
    for row in data.scales(search).weigh(patterns, len(places), sorted(weights), schema).table().to_pylist():
        one = found[row.pop("place")]
        one |= row
        for name, floor in search.wanted.floors.items():
            if one[name] is None or one[name] < floor:
                own = f"{name.replace('_', '-')} of {readable(name, one[name], data.clock)}"
                reason = "a single item has no strength for" if one[name] is None else f"its {own} is below"
                one |= {"passes": False, "fails_because": [*one["fails_because"], f"{reason} {given[f'min_{name}']}"]}


def tell_weights(one: Mapping[str, Any], clock: Clock) -> Iterator[str]:
    if one.get("expected") is not None:
        expected, strength = (readable(name, one[name], clock) for name in ("expected", "strength"))
        score = one["strength_score"]
        verdict = f"Chance could well give that (strength score {score:g})."
        if score >= _UNREMARKABLE:
            verdict = f"Chance gives that many less than once in 10^{int(score)} (strength score {score:g})."
        yield f"By chance, allowing for the sizes of the transactions, it would be in {expected}."
        yield f"Its strength is {strength}. {verdict}"
    if "value" in one:
        yield f"Its value is {readable('value', one['value'], clock)}."
