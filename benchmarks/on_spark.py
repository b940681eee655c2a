"""pfspark on Spark, against MLlib and against the least that Spark itself needs."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import pfspark
from benchmarks.inputs import Inputs, with_names, write_parquet
from benchmarks.timing import Row, command, in_process, in_turns, once, process, warm
from pfspark.engines.spark.session import unix_sockets

SPARSE = {"min_support": "0.1%", "max_period": "2.5%"}
RETAIL = "--time-col InvoiceDate --item-col StockCode --basket-col InvoiceNo --time-unit day"
_TRIVIAL = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
spark.range(10).mapInArrow(lambda batches: batches, "id long").collect()
spark.stop()
"""


@functools.cache
def session() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"spark.driver.memory": "12g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    settings |= unix_sockets(tempfile.gettempdir())
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def mine_to_parquet(source: Path | DataFrame, inputs: Inputs, **options: Any) -> dict[str, Any]:
    frame = session().read.parquet(str(source)) if isinstance(source, Path) else source
    with pfspark.mine(frame, **options) as result:
        result.patterns.write.parquet(str(inputs.work / "mined.parquet"), mode="overwrite")
        return result.summary


def _itemsets(path: Path) -> set[tuple[Any, ...]]:
    rows = pq.read_table(path).to_pylist()
    return {(frozenset(row["items"]), row.get("freq") or row["support"]) for row in rows}


def _fp_growth(path: Path, share: float, target: Path, partitions: int | None = None) -> None:
    from pyspark.ml.fpm import FPGrowth

    baskets = session().read.parquet(str(path))
    tuning = {"numPartitions": partitions} if partitions else {}
    FPGrowth(minSupport=share, **tuning).fit(baskets).freqItemsets.write.parquet(str(target), mode="overwrite")


def mllib(inputs: Inputs) -> Iterator[Row]:
    """Against MLlib's FPGrowth, Parquet to Parquet in a warm session"""
    small, theirs = inputs.as_parquet(inputs.baskets("T10I4D100K")), inputs.work / "mllib.parquet"
    _fp_growth(small, 0.05, theirs)
    for name, path, share, max_period, partitions in [
        ("T10I4D100K", small, 0.001, 5000, (None, 16, 128, 1024)),
        ("Quest 1M", inputs.quest(1_000_000, ".parquet"), 0.01, "2.5%", (None, 128)),
    ]:
        mine = partial(mine_to_parquet, path, inputs, min_support=share)
        free = warm(partial(mine, max_period="100%"), runs=5)
        frequent = _itemsets(inputs.work / "mined.parquet")
        ours = warm(partial(mine, max_period=max_period), runs=5)
        seconds = {count: once(partial(_fp_growth, path, share, theirs, count)) for count in partitions}
        if frequent != _itemsets(theirs) or not _itemsets(inputs.work / "mined.parquet") <= frequent:
            raise SystemExit(f"MLlib disagrees on {name}.")
        best = min(seconds, key=seconds.get)
        yield {
            "Data": name, "Limits": f"{share:.1%}, {max_period}", "pfspark, s": ours, "Any period, s": free,
            "MLlib, s": seconds[None], "Ratio": seconds[None] / ours, "Best numPartitions": best,
            "Then, s": seconds[best], "Tuned ratio": seconds[best] / ours,
        }  # fmt: skip


def count_through_arrow(path: Path, columns: Sequence[str] = ("*",)) -> None:
    def count(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([pa.array([sum(batch.num_rows for batch in batches)])], ["rows"])

    session().read.parquet(str(path)).select(*columns).mapInArrow(count, "rows long").collect()


def _group_by_invoice(folder: Path) -> None:
    rows = session().read.csv(str(folder), header=True, escape='"')
    invoices = rows.groupBy("InvoiceNo").agg(F.min("InvoiceDate"), F.collect_set("StockCode"))
    invoices.write.format("noop").mode("overwrite").save()


def _pair(what: str, against: str, seconds: float, base: float) -> Row:
    return {"What": what, "s": seconds, "Against": against, "Its s": base, "Ratio": seconds / base}


def floors(inputs: Inputs) -> Iterator[Row]:
    """Against Spark's own floors, warm; lower ratios are better"""
    million, ten_million = (inputs.quest(rows, ".parquet") for rows in (1_000_000, 10_000_000))
    named = inputs.made("named.parquet", lambda path: write_parquet(with_names(pq.read_table(million), "SKU-"), path))
    long_named = inputs.made("long.parquet", partial(write_parquet, inputs.shape("long string items", 1_000_000)))
    mining = [partial(mine_to_parquet, path, inputs, **SPARSE) for path in (ten_million, million, named, long_named)]
    counting = [partial(count_through_arrow, path) for path in (ten_million, million, long_named)]
    large, small, strings, long_strings, floor, small_floor, long_floor = in_turns(*mining, *counting)
    yield _pair("10M rows", "a counting mapInArrow pass", large, floor)
    yield _pair("10M rows", "1M rows", large, small)
    yield _pair("1M rows, string items", "integer items", strings, small)
    yield _pair("1M rows, items of 50 characters", "integer items", long_strings, small)
    yield _pair("Counting those", "counting the integer items", long_floor, small_floor)
    folder, output = inputs.data / "events" / "online_retail", inputs.work / "retail.parquet"
    arguments = f"{RETAIL} --min-support 100 --max-period 7d --skip-idle --overwrite".split()
    ours = partial(in_process, "mine", folder, *arguments, "--output", output, "--engine=spark")
    yield _pair(
        "online_retail", "reading it and grouping by invoice", *in_turns(ours, partial(_group_by_invoice, folder))
    )


def start(inputs: Inputs) -> Iterator[Row]:
    """Whole processes on next to no work"""
    tiny, output = inputs.quest(1000, ".parquet"), inputs.work / "tiny.parquet"
    arguments = ["mine", tiny, "--min-support=2%", "--max-period=20%", "--output", output, "--overwrite"]
    arguments.append("--engine=spark")
    environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    trivial = partial(process, sys.executable, "-c", _TRIVIAL, env=environment)
    yield _pair("The command on Spark", "one trivial mapInArrow", *in_turns(partial(command, *arguments), trivial))
    yield {"What": "pfspark mine --help", "s": warm(partial(command, "mine", "--help"))}
    yield {"What": "An argument error", "s": warm(_fail)}


def _fail() -> None:
    try:
        command("mine", "absent.dat", "--min-support=0")
    except RuntimeError:
        return
    raise SystemExit("A support of 0 was accepted.")
