"""Association rules with one item as the consequent, in the columns of MLlib's `associationRules`."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import lists, offsets_of, take, to_arrow, to_numpy
from pfspark.columns import RULES
from pfspark.engines.base import Frame
from pfspark.measures.strength import in_parts, pooled_ratio
from pfspark.mining.columns import result_schema
from pfspark.mining.dataset import Dataset, Merged, Mined
from pfspark.mining.occurrences import Parts, group_slots, with_parts
from pfspark.mining.ordering import Itemsets
from pfspark.mining.regroup import regroup, total
from pfspark.mining.search import Search
from pfspark.options.checks import chooses_afterwards, filters_by_strength, is_set, model_of
from pfspark.options.settings import Settings

_PATTERNS_PER_BATCH = 2**14
_RULES_PER_PATTERN = 3
_SIDES = ("antecedent", "consequent")
# What each group adds to a rule under `min_groups`. The last two are expected supports, `in_parts`.
_TERMS = ("groups", "support", "periodicity", "without", "transactions", "independent", "expected")


class _Floor(NamedTuple):
    confidence: Fraction
    must_exceed: bool = False

    @classmethod
    def of(cls, least: Fraction, transactions: int) -> "_Floor":
        """No ratio of two supports lies between `least` and the nearest such ratio, whose terms fit in 64 bits."""
        nearest = least.limit_denominator(max(1, min(transactions, 2**62 // transactions)))
        return cls(nearest, nearest < least)

    def passes(self, supports: np.ndarray, without: np.ndarray) -> np.ndarray:
        return supports * self.confidence.denominator >= without * self.confidence.numerator + int(self.must_exceed)


def association_rules(
    data: Dataset, mined: Mined, settings: Settings, least: Fraction, with_strength: bool = False
) -> Frame:
    """Return [group,] antecedent, consequent, confidence, lift, support, periodicity[, groups][, strength].

    The strength is there if the patterns have it, or `with_strength`. Rules are not kept, since that takes
    longer than deriving them again.
    """
    is_merged = isinstance(mined, Merged)
    each = mined.in_groups if isinstance(mined, Merged) else mined
    has_strength = "strength" in each.patterns.schema.names  # type: ignore[union-attr]
    # Here the support is a share.
    fields = [*result_schema(data.shape, RULES, not is_merged), ("support", pa.float64()), ("periodicity", pa.int64())]
    fields += [("groups", pa.int64())] if is_merged else []
    schema = pa.schema([*fields, ("strength", pa.float64())] if has_strength or with_strength else fields)
    if not mined.size:
        return data.engine.frame([], schema)
    if with_strength and not has_strength:
        each = _with_strength(data, each, settings)
    floor, has_subsets = _Floor.of(least, data.survey.transactions), _has_every_subset(settings)
    if not isinstance(mined, Merged):
        return with_parts(data, each, has_subsets, _rules, floor, schema.names, schema=schema)
    terms = pa.schema([*fields[:2], *((name, pa.float64() if name in _TERMS[-2:] else pa.int64()) for name in _TERMS)])
    in_groups = with_parts(data, each, has_subsets, _terms, schema=terms)
    rows = _RULES_PER_PATTERN * each.size
    return regroup(in_groups, _SIDES, _pooled, floor, mined.least_groups, schema.names, rows=rows, schema=schema)


def _with_strength(data: Dataset, mined: Mined, settings: Settings) -> Mined:
    schema = result_schema(data.shape, ["items", "support", "periodicity", "expected", "strength"])
    scales = data.scales(Search.of(settings, data.window, data.item_type))
    return Mined(scales.weigh(mined.patterns, mined.size, ["strength"], schema).keep(), mined.size)


def _has_every_subset(settings: Settings) -> bool:
    """Top-k alone keeps them, since a pattern never outranks its subsets, unless by a score."""
    thinning = ("patterns", "min_length", "containing", "min_gap", "min_mean_gap", "max_std_gap", "min_value")
    if filters_by_strength(settings) or (settings.top_k and chooses_afterwards(settings)):
        return False
    return model_of(settings).anti_monotone and not any(is_set(settings, name) for name in thinning)


def _split(
    supports: np.ndarray, itemsets: Itemsets, parts: Parts, floor: _Floor
) -> Iterator[tuple[list[pa.Array], np.ndarray, np.ndarray]]:
    """Yield for some rules their two sides, their patterns, and the cells of their consequents."""
    offsets, lengths = itemsets.offsets, np.diff(itemsets.offsets)

    def side(bounds: np.ndarray, cells: np.ndarray) -> pa.Array:
        return lists(
            bounds, pa.DictionaryArray.from_arrays(to_arrow(itemsets.codes[cells]), itemsets.names, safe=False)
        )

    for first in range(0, len(lengths), _PATTERNS_PER_BATCH):
        end = min(first + _PATTERNS_PER_BATCH, len(lengths))
        rows, cells = np.repeat(np.arange(first, end), lengths[first:end]), np.arange(offsets[first], offsets[end])
        without = parts.without[offsets[first] : offsets[end]]
        kept = floor.passes(supports[rows], without) & (lengths[rows] > 1) & (without > 0)
        rows, cells = rows[kept], cells[kept]
        sizes = lengths[rows] - 1
        bounds = offsets_of(sizes)
        others = np.repeat(offsets[rows] - bounds[:-1], sizes) + np.arange(bounds[-1])
        others += others >= np.repeat(cells, sizes)
        yield [side(bounds, others), side(np.arange(len(cells) + 1), cells)], rows, cells


def _rules(
    patterns: pa.Table, itemsets: Itemsets, parts: Parts, floor: _Floor, names: list[str]
) -> Iterator[pa.RecordBatch]:
    supports, (keys, slots) = to_numpy(patterns["support"]), group_slots(patterns)
    carried = [to_numpy(patterns[name]) for name in names[names.index("periodicity") :]]
    for sides, rows, cells in _split(supports, itemsets, parts, floor):
        confidence, transactions = supports[rows] / parts.without[cells], parts.transactions[rows]
        measures = confidence, confidence * transactions / parts.alone[cells], supports[rows] / transactions
        group = [] if keys is None else [take(keys, slots[rows])]
        columns = map(to_arrow, (*measures, *(own[rows] for own in carried)))
        yield pa.RecordBatch.from_arrays([*group, *sides, *columns], names)


def _terms(patterns: pa.Table, itemsets: Itemsets, parts: Parts) -> Iterator[pa.RecordBatch]:
    supports, periods = (to_numpy(patterns[name]) for name in ("support", "periodicity"))
    expected = to_numpy(patterns["expected"]) if "expected" in patterns.column_names else np.ones(len(patterns))
    for sides, rows, cells in _split(supports, itemsets, parts, _Floor(Fraction(0))):
        without, transactions = parts.without[cells], parts.transactions[rows]
        counts = np.ones(len(rows), np.int64), supports[rows], periods[rows], without, transactions
        by_chance = map(in_parts, (parts.alone[cells] / transactions * without, expected[rows]))
        yield pa.RecordBatch.from_arrays([*sides, *map(to_arrow, (*counts, *by_chance))], [*_SIDES, *_TERMS])


def _pooled(terms: pa.Table, floor: _Floor, least_groups: int, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Measure each rule over the groups in which its pattern passes, taken together."""
    rules = total(terms, _SIDES, dict.fromkeys(_TERMS, "sum") | {"periodicity": "max"})
    groups, support, periodicity, without, transactions, independent, expected = (to_numpy(rules[n]) for n in _TERMS)
    measures = [support / without, pooled_ratio(support, independent), support / transactions, periodicity, groups]
    measures += [pooled_ratio(support, expected)] if "strength" in names else []
    pooled = pa.RecordBatch.from_arrays([*rules.columns[:2], *map(to_arrow, measures)], names)
    yield take(pooled, (groups >= least_groups) & floor.passes(support, without))
