"""A year of sales, a row for each product on a receipt: against other programs, and against a release."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.inputs import Inputs
from benchmarks.timing import ROOT, Row, command, flags, in_turns, once, process, script
from benchmarks.versus import WORKLOADS

RECEIPTS = 1_000_000
SALES = {
    "time_col": "sold_at", "item_col": "product", "basket_col": "receipt", "time_unit": "day",
    "min_support": RECEIPTS // 1000, "max_period": "7d",
}  # fmt: skip
_BY_RECEIPT = "SELECT list(DISTINCT product) FROM sales GROUP BY receipt"
_MLXTEND = """
import sys, pandas
from mlxtend.frequent_patterns import fpgrowth
sales = pandas.read_csv(sys.argv[1])
baskets = pandas.crosstab(sales["Transaction"], sales["Item"].str.strip()) > 0
fpgrowth(baskets, min_support=20 / len(baskets), use_colnames=True).to_csv(sys.argv[2])
"""
# Times the command in a warm process. It uses only what every release has.
_REPEAT = """
import json, statistics, sys, time
from pfspark.cli.main import task
if sys.argv[2] == "spark":
    from pyspark.sql import SparkSession
    settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g", "spark.sql.shuffle.partitions": "8"}
    SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
def timed(words):
    began = time.perf_counter()
    task([*words, "--engine", sys.argv[2], "--overwrite", "--quiet"])
    return time.perf_counter() - began
runs = json.loads(sys.argv[1])
rounds = [[timed(words) for words in runs] for _ in range(4 if sys.argv[2] == "spark" else 6)]
print(json.dumps([statistics.median(seconds) for seconds in zip(*rounds[1:])]))
"""


def _table(inputs: Inputs, shuffled: bool) -> pa.Table:
    rng = np.random.default_rng(inputs.seed)
    items = pq.read_table(inputs.quest(RECEIPTS, ".parquet"))["items"].combine_chunks()
    seconds = np.sort(rng.integers(365 * 86_400, size=RECEIPTS)) + 1_735_689_600

    def named(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    receipts = pa.table(
        {
            "sold_at": pa.array(seconds * 10**6, pa.timestamp("us")),
            "receipt": named("R", np.arange(RECEIPTS) + 10**7),
            "customer": named("C", rng.integers(100_000, size=RECEIPTS)),
        }
    )
    table = receipts.take(items.value_parent_indices()).append_column("product", named("Product ", items.flatten()))
    return table.take(rng.permutation(len(table))) if shuffled else table


def sales_file(inputs: Inputs, suffix: str, shuffled: bool = False) -> Path:
    def write(path: Path) -> None:
        table = _table(inputs, shuffled)
        if suffix == "parquet":
            pq.write_table(table, path)
            return
        table = table.set_column(0, "sold_at", table["sold_at"].cast(pa.timestamp("s")))
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))

    return inputs.made(f"year{'-shuffled' if shuffled else ''}.{suffix}", write)


def _words(path: Path, inputs: Inputs, options: dict) -> list[str]:
    outputs = ["--output", str(inputs.work / "sales.parquet"), "--summary", str(inputs.work / "sales.json")]
    return ["mine", str(path), *flags({k: v for k, v in options.items() if v is not None}), *outputs, "--overwrite"]


def _patterns(inputs: Inputs) -> int:
    return json.loads((inputs.work / "sales.json").read_text())["patterns"]


def sales(inputs: Inputs) -> Iterator[Row]:
    """Whole processes, against DuckDB grouping into pyfim and against pandas with mlxtend"""
    for suffix, shuffled in (("csv", False), ("parquet", False), ("csv", True), ("parquet", True)):
        path = sales_file(inputs, suffix, shuffled)
        peer = [sys.executable, ROOT / "benchmarks" / "run_pyfim.py", path, _BY_RECEIPT, SALES["min_support"]]
        ours, theirs = in_turns(partial(command, *_words(path, inputs, SALES)), partial(process, *peer), runs=2)
        name = f"{suffix}{', shuffled' if shuffled else ''}"
        yield {"Data": name, "Patterns": _patterns(inputs), "s": ours, "Peer, s": theirs, "Ratio": theirs / ours}
    bakery = inputs.data / "events" / "bakery.csv"
    options = {
        "time_col": "Date",
        "item_col": "Item",
        "basket_col": "Transaction",
        "min_support": 20,
        "max_period": "7d",
    }
    peer = [sys.executable, "-c", _MLXTEND, bakery, inputs.work / "mlxtend.csv"]
    ours, theirs = in_turns(partial(command, *_words(bakery, inputs, options)), partial(process, *peer), runs=5)
    yield {"Data": "bakery", "Patterns": _patterns(inputs), "s": ours, "Peer, s": theirs, "Ratio": theirs / ours}


def grouping(inputs: Inputs) -> Iterator[Row]:
    """Seconds for other ways to group the year's Parquet file"""
    from benchmarks.on_spark import count_through_arrow, mine_to_parquet

    by_customer = {"group_col": "customer", "min_support": 3, "max_period": "200d", "max_length": 2}
    cases = {
        "receipts": (False, {}),
        "receipts, rows shuffled": (True, {}),
        "receipts of 100,000 customers": (False, by_customer),
        "sessions of 10 s": (False, {"basket_col": None, "session_gap": "10s"}),
        "sessions of each customer": (False, by_customer | {"basket_col": None, "session_gap": "30min"}),
    }
    for name, (shuffled, changes) in cases.items():
        path, options = sales_file(inputs, "parquet", shuffled), SALES | changes
        whole = once(partial(command, *_words(path, inputs, options)))
        mine = partial(mine_to_parquet, path, inputs, **options)
        columns = [options[key] for key in ("time_col", "item_col", "basket_col", "group_col") if options.get(key)]
        ours, floor = in_turns(mine, partial(count_through_arrow, path, columns), runs=2 if name == "receipts" else 1)
        yield {
            "Transactions": name,
            "Patterns": _patterns(inputs),
            "Command, s": whole,
            "Warm Spark, s": ours,
            "Counting pass, s": floor,
            "Ratio": ours / floor,
        }


def release(inputs: Inputs) -> Iterator[Row]:
    """Against the checkout that PFSPARK_RELEASE names"""
    if "PFSPARK_RELEASE" not in os.environ:
        return
    roots = [ROOT, Path(os.environ["PFSPARK_RELEASE"])]

    def run(root: Path, *words: object) -> str:
        path = f"{script('')}{os.pathsep}{os.environ['PATH']}"
        extra = {"PYTHONPATH": str(root), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "PATH": path}
        extra["NUMBA_CACHE_DIR"] = str(inputs.work / f"kernels-{roots.index(root)}")
        return process(*words, env=os.environ | extra, cwd=inputs.work)

    def row(what: str, ours: float, theirs: float) -> Row:
        return {"What": what, "s": ours, "Release, s": theirs, "Ratio": theirs / ours}

    cases = {name: (inputs.baskets(name), *limits) for name, limits in WORKLOADS.items()}
    cases |= {f"{name}, any period": (*cases[name][:2], "100%") for name in ("mushroom", "chess")}
    dense = inputs.as_fimi("dense rows", 1_000_000)
    cases |= {f"1M dense rows, period {period}": (dense, "20%", period) for period in ("10%", 50)}
    runs = [
        ["mine", str(path), f"--min-support={support}", f"--max-period={period}", "--output=out.txt"]
        for path, support, period in cases.values()
    ]
    for engine, own in (("local", runs), ("spark", runs[: len(WORKLOADS)])):
        seconds = [json.loads(run(root, sys.executable, "-c", _REPEAT, json.dumps(own), engine)) for root in roots]
        yield from (row(f"{name}, {engine}", *pair) for name, *pair in zip(cases, *seconds, strict=False))
    for suffix in ("csv", "parquet"):
        words = _words(sales_file(inputs, suffix), inputs, SALES)[1:]
        submit = [script("spark-submit"), "--properties-file", ROOT / "conf" / "spark-laptop.conf"]
        if suffix == "csv":
            run(ROOT, sys.executable, "-m", "pfspark", "mine", *words)  # It compiles what baskets do not need.
        seconds = [once(partial(run, root, *submit, root / "jobs" / "mine.py", *words)) for root in roots]
        yield row(f"spark-submit, the year as {suffix}", *seconds)
