"""`suggest` beside one mining run at the lowest support and the longest period of its grid."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import csv

import pfspark
from benchmarks.inputs import Inputs, table_of
from benchmarks.timing import Row, in_turns

_SALES = {"time_col": "InvoiceDate", "item_col": "StockCode", "basket_col": "InvoiceNo", "time_unit": "day"}


def _online_retail(inputs: Inputs) -> pa.Table:
    kinds = {"InvoiceDate": pa.timestamp("s"), "StockCode": pa.string(), "InvoiceNo": pa.string()}
    options = csv.ConvertOptions(include_columns=list(kinds), column_types=kinds)
    days = sorted((inputs.data / "events" / "online_retail").glob("*.csv"))
    return pa.concat_tables(csv.read_csv(day, convert_options=options) for day in days).combine_chunks()


def _mine(data: Any, **options: Any) -> None:
    with pfspark.mine(data, **options) as result:
        len(result.patterns) if isinstance(data, pa.Table) else result.patterns.count()


def _row(name: str, data: Any, runs: int, **options: Any) -> Row:
    summaries = []
    corner = pfspark.suggest(data, **options).summary["grid"][-1]
    limits = {option: corner[option] for option in ("min_support", "max_period")}
    ours, plain = in_turns(
        lambda: summaries.append(pfspark.suggest(data, **options).summary),
        partial(_mine, data, **limits, **options),
        runs=runs,
    )
    steps = {step: min(one["seconds"][step] for one in summaries) for step in ("count patterns", "look for rhythms")}
    return {
        "Data": name, "Limits": "{min_support}, {max_period}".format(**limits), "mine, s": plain, "suggest, s": ours,
        "Ratio": ours / plain, "Of that the grid, s": steps["count patterns"], "Rhythms, s": steps["look for rhythms"],
    }  # fmt: skip


def suggest(inputs: Inputs) -> Iterator[Row]:
    """`suggest` against one mining run at its lowest support, warm"""
    for name in ("T10I4D100K", "retail", "chess"):
        yield _row(name, table_of(inputs.baskets(name)), 3)
    yield _row("online_retail", _online_retail(inputs), 3, **_SALES)

    from benchmarks.on_spark import session

    yield _row("T10I4D100K on Spark", session().read.parquet(str(inputs.as_parquet(inputs.baskets("T10I4D100K")))), 1)
