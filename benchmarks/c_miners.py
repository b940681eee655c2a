"""`mine_local` against pyfim's miners in C, which compute no gaps."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import fim
import pyarrow as pa
import pyarrow.compute as pc

import pfspark
from benchmarks.inputs import Inputs, table_of
from benchmarks.timing import Row, in_turns, once

# For each file, a max_period that binds, and three supports.
_CONDENSED = {
    "chess.dat": (160, [1918, 1597, 1000]),
    "connect.dat.gz": (1000, [50000, 40000, 30000]),
    "mushroom.dat": (2000, [812, 200, 20]),
    "retail.dat": (20000, [88, 20, 5]),
    "BMS2.txt": (15000, [40, 20, 5]),
    "Temporal_airpollutionJapan.csv": (60, [350, 335, 320]),
}
_SPARSE = {
    "T10I4D100K.dat": (20000, [99, 20, 5]),
    "retail.dat": (20000, [88, 20, 5]),
    "BMS2.txt": (15000, [40, 20, 5]),
}
_TARGETS = {"all": "s", "closed": "c", "maximal": "m"}


def _mine(table: pa.Table, **options: Any) -> pa.Table:
    return pfspark.mine_local(table, **options).patterns


def _race(table: pa.Table, kind: str, support: int, period: int) -> Row:
    baskets = table["items"].to_pylist()
    miners = [partial(miner, baskets, target=_TARGETS[kind], supp=-support) for miner in (fim.fpgrowth, fim.eclat)]
    theirs = min(miners, key=lambda miner: once(partial(miner, report="#")))
    free, bound = (partial(_mine, table, patterns=kind, min_support=support, max_period=p) for p in ("100%", period))
    supports = free()["support"]
    # pyfim leaves out a set that is in every row.
    if pc.sum(pc.less(supports, len(table))).as_py() != sum(theirs(report="#").values()):
        raise SystemExit(f"pyfim disagrees on the number of {kind} patterns at a support of {support}.")
    counting, listing, ours, ours_bound = in_turns(
        partial(theirs, report="#"), theirs, free, bound, runs=3 if len(supports) < 1_000_000 else 1
    )
    return {
        "Patterns": len(supports), "Its miner": theirs.func.__name__, "Counting, s": counting, "Listing, s": listing,
        "pfspark, s": ours, "Ratio to counting": counting / ours, "Ratio to listing": listing / ours,
        "Periodic": len(bound()), "Bound, s": ours_bound, "Bound ratio": counting / ours_bound,
    }  # fmt: skip


def _races(inputs: Inputs, cases: dict[str, tuple[int, list[int]]], *kinds: str) -> Iterator[Row]:
    rows = []
    for name, (period, supports) in cases.items():
        table = table_of(inputs.data / "baskets" / name)
        for kind in kinds:
            for support in supports:
                rows.append({"Data": name, "Kind": kind, "Support": support} | _race(table, kind, support, period))
                yield rows[-1]
    ratios = [name for name in rows[0] if "ratio" in name.lower()]
    yield {"Data": "geometric mean"} | {name: statistics.geometric_mean(row[name] for row in rows) for name in ratios}


def pyfim_closed(inputs: Inputs) -> Iterator[Row]:
    """Closed and maximal patterns against the faster of pyfim's fpgrowth and eclat"""
    return _races(inputs, _CONDENSED, "closed", "maximal")


def pyfim_all(inputs: Inputs) -> Iterator[Row]:
    """All patterns of sparse data against the faster of pyfim's fpgrowth and eclat"""
    return _races(inputs, _SPARSE, "all")
