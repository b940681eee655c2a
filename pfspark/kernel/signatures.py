"""Every kernel with samples of the arguments that it gets, so that it can be compiled before there is data.

Only the samples' types matter. The test suite fails if a kernel is missing here, or is called with other types.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pfspark.kernel.records import DETAIL, LIMITS, PATTERN, RUN, Found, Rows, Sieve

# What is compiled together: one search for one type of rank, or all the small kernels.
STEPS = "steps"
SEARCHES, RANKS = ("plain", "full", "tree"), ("uint16", "int32")
# A measure is a part too, and any measure needs the series.
SERIES, MEASURES = "series", ("rhythm", "seasons", "intervals")
WEIGHTS, SUGGESTIONS = "weights", "suggestions"
_SEARCH_PARTS = [f"{search}-{rank}" for search in SEARCHES for rank in RANKS]
PARTS = (STEPS, *_SEARCH_PARTS, SERIES, *MEASURES, WEIGHTS, SUGGESTIONS, "samples")

Call = tuple[Any, ...]  # a kernel and its arguments


def _array(dtype: Any) -> np.ndarray:
    return np.zeros(2, dtype)


_U8, _I32, _U32, _I64, _U64, _F64 = map(_array, (np.uint8, np.int32, np.uint32, np.int64, np.uint64, np.float64))
_TABLE, _STRIDED = np.zeros((2, 2), np.int64), np.zeros(4, np.uint64)[::2]


def calls_in(part: str) -> Iterator[Call]:
    if part == STEPS:
        return _steps()
    if part in (SERIES, *MEASURES, WEIGHTS, SUGGESTIONS):
        return _measure(part)
    return _samples() if part == "samples" else _search(*part.split("-"))


def _search(search: str, rank: str) -> Iterator[Call]:
    given = (Rows(_I64, _U32, _array(rank)), _array(LIMITS), _I32, _array(RUN))
    found = Found(_array(PATTERN), _array(DETAIL), _I32, _I32, _I32, _I32)
    if search == "tree":
        from pfspark.kernel.tree import growth, nodes

        yield growth.grow, *given, nodes.new_forest(1, 1, 1), found
    else:
        from pfspark.kernel.search import space, vertical

        extras = None if search == "plain" else Sieve(_I64, _I64, _I64, _F64, _I64)
        yield vertical.search, *given, space.new_space(1, 1, 1, 1), found, extras


def _steps() -> Iterator[Call]:
    from pfspark.kernel import bases, hashing, occurrences, ordering, packing, rows, stretches, subsets
    from pfspark.kernel.text import formatting, tokens

    yield tokens.scan, _U8, _STRIDED, (0, 0, True), _TABLE.astype(np.uint64), _TABLE, _I32, _TABLE
    yield tokens.gather, _U8, _TABLE, _U8, _U8, _U8
    yield hashing.hash_texts, _I32, _U8, _U64
    for numbers in (_I32, _I64):
        yield rows.number_items, numbers, 0, _I32, _I32, numbers
    yield rows.count_supports, _I64, _I32, _I64, _I64
    yield rows.add_values, _I64, _I64, _I32, _F64, _I32, _U32, _I32, _I64, _F64
    yield rows.find_runs, _I64, _I64, _I32, 0, _I64, _TABLE
    levels, totals = occurrences.Levels(_I64, _I64, _TABLE, _TABLE), _array(stretches.TOTALS)
    probes = stretches.Probes(_I64, _I32, _I64, _I32)
    yield stretches.append_totals, totals, totals, 0
    for ranks in map(_array, RANKS):
        ranked = Rows(_I64, _U32, ranks)
        yield rows.recode_rows, _I64, _I64, _I32, _I32, True, 0, _I64, _I32, _U32, ranks
        yield bases.list_bases, ranked, _I32, True, _I64, _I64, _U32, _U32
        yield bases.take_rows, ranked, _U32, _U32, bases.Needs(_I64, _I64), ranked
        yield stretches.measure_stretch, ranked, probes, 0, True, _I32, 0, _TABLE, levels, _I64, totals, _I64
    yield bases.count_pairs, Rows(_I64, _U32, _array(RANKS[0])), _U32
    for values in (*map(_array, RANKS), _U32, _I64, _U64):
        yield packing.squeeze, values, 0, _STRIDED
        yield packing.expand, _STRIDED, 0, values
    sought, summaries = _array(occurrences.SOUGHT), _array(occurrences.SUMMARY)
    yield occurrences.summarise_rows, _I64, _I64, _I32, sought, _I32, _TABLE, levels, summaries, _I64
    yield occurrences.judge_gaps, 0, _I64, _I64, _array(LIMITS), _TABLE
    yield subsets.set_bits, _I64, _I32, _TABLE
    yield subsets.count_subsets, _TABLE, _I64, _I32, _TABLE, _TABLE, _I64, _I64
    yield ordering.pack_keys, _I64, _I32, 0, 0, 0, _I64, _I64, 0, 0
    yield ordering.settle_ties, _I64, _I32, _I64, _I64, _I64
    yield formatting.mark_used, _I32, _array(bool)
    yield formatting.gather_lists, _I64, _I64, _I32, _I32, _I32, _I32
    yield formatting.write_lines, _TABLE, _TABLE, _I32, _I64, _I64, _I64, _U8


def _measure(part: str) -> Iterator[Call]:
    doubles, limits = _array(float), _array(LIMITS)
    if part == SERIES:
        from pfspark.kernel.measures import series

        for ranked in (Rows(_I64, _U32, _array(rank)) for rank in RANKS):
            yield series.index_rows, ranked, limits, 0, _I64, _I64, _TABLE, _U32
            yield series.list_ticks, ranked, _U32, *[_I64] * 9
    elif part == "rhythm":
        from pfspark.kernel.measures import records, rhythm

        fits, chance = _array(records.FIT), records.Chance(_array(records.SETTING), doubles, doubles)
        room = records.Scratch(_I64, doubles, doubles, doubles, doubles, doubles, _I64, fits)
        yield rhythm.find_rhythms, _I64, doubles, doubles, room, chance, fits
    elif part == "seasons":
        from pfspark.kernel.measures import seasons

        yield seasons.find_seasons, *[_I64] * 7, 0, seasons.Room(*[_TABLE] * 5), _TABLE, _TABLE.astype(float)
    elif part == "intervals":
        from pfspark.kernel.measures import intervals

        yield intervals.find_intervals, _I64, _I64, _I64, _I64, limits, True, _TABLE
    elif part == WEIGHTS:
        from pfspark.kernel.measures import series, strength, weights

        ranked, probes, table = Rows(_I64, _U32, _I32), _array(weights.PROBE), _TABLE.astype(float)
        bench = weights.Bench(_I64, _I64, _I64, _TABLE, _F64)
        yield series.index_rows, ranked, limits, 0, _I64, _I64, _TABLE, _U32
        yield weights.list_parts, _I64, _I32, _I32, _U64, True, weights.Parts(_I32, _U64, probes, _I32, _I32)
        yield weights.find_rarest, probes, _I32
        yield weights.weigh_sets, ranked, _U32, probes, _I32, True, bench, table
        yield strength.expect, _I64, _I64, _I32, _I32, table, table, _F64, _F64
    elif part == SUGGESTIONS:
        from pfspark.kernel import suggestions

        tree, marks = suggestions.Tree(*[_I64] * 5), suggestions.Room(*[_I64] * 4)
        yield suggestions.suggest_items, tree, _I64, _I64, _I32, marks, _I64, _I64


def _samples() -> Iterator[Call]:
    from pfspark.kernel import quest

    yield quest.fill_baskets, (_I64, _I32, _array(float), _array(float)), _I64, _U64, _I64, _I32
    yield quest.print_baskets, _I32, _I32, _U8
