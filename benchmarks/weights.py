"""Strength, value and suggestions: beside the same run without them, SPMF's PHM and MLlib."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pfspark
from benchmarks.inputs import Inputs, table_of, write_parquet
from benchmarks.peers import spmf_jar
from benchmarks.timing import Row, command, in_turns, once, process, warm

_RETAIL = "--time-col InvoiceDate --item-col StockCode --basket-col InvoiceNo --time-unit day --max-period 30d"


def significance(inputs: Inputs) -> Iterator[Row]:
    """--significant beside the same command without it"""
    output = ["--output", inputs.work / "significant.parquet", "--overwrite"]
    for name, words in {
        "online_retail": [inputs.data / "events" / "online_retail", *_RETAIL.split(), "--min-support", 50],
        "T10I4D100K": [inputs.baskets("T10I4D100K"), "--min-support", 50, "--max-period", "20%"],
        "retail": [inputs.baskets("retail"), "--min-support", 5, "--max-period", "100%"],
        "chess": [inputs.baskets("chess"), "--min-support", 1597, "--max-period", "100%"],
        "Quest 1M": [inputs.baskets("Quest 1M"), "--min-support", "0.1%", "--max-period", "2.5%"],
    }.items():
        runs = [partial(command, "mine", *words, *output, *more) for more in ([], ["--significant"])]
        counts = [(run(), pq.read_metadata(output[1]).num_rows)[1] for run in runs]
        plain, ours = in_turns(*runs)
        yield {
            "Data": name, "Patterns": counts[0], "Significant": counts[1], "Without, s": plain, "With, s": ours,
            "Ratio": ours / plain,
        }  # fmt: skip


def _with_values(path: Path, inputs: Inputs) -> tuple[Path, Path]:
    """Give each item a log-normal price and each row a quantity. Return that as Parquet, and in SPMF's lines."""
    table, rng = table_of(path), np.random.default_rng(inputs.seed)
    items = table["items"].combine_chunks()
    codes = items.flatten().to_numpy()
    paid = np.ceil(rng.lognormal(2, 1, codes.max() + 1)).astype(np.int64)[codes] * rng.integers(1, 6, len(codes))
    table = table.append_column("paid", pa.ListArray.from_arrays(items.offsets, paid))

    def write_lines(target: Path) -> None:
        rows = zip(items.to_pylist(), table["paid"].to_pylist(), strict=True)
        target.write_text("".join(f"{' '.join(map(str, i))}:{sum(v)}:{' '.join(map(str, v))}\n" for i, v in rows))

    parquet = inputs.made(f"{path.stem}-valued.parquet", partial(write_parquet, table))
    return parquet, inputs.made(f"{path.stem}-valued.txt", write_lines)


def values(inputs: Inputs) -> Iterator[Row]:
    """--min-value against SPMF's PHM: whole commands, and by PHM's own clock against a warm call"""
    ours, theirs = inputs.work / "valued.parquet", inputs.work / "phm.out"
    for name, least, period in [("T10I4D100K", 10_000, 10_000), ("retail", 5_000, 20_000), ("mushroom", 500_000, 2000)]:
        table, lines = _with_values(inputs.baskets(name), inputs)
        limits = {"value_col": "paid", "min_value": least, "max_period": period}
        flags = [f"--{option}={value}" for option, value in limits.items()]
        whole = warm(partial(command, "mine", table, *flags, "--output", ours, "--overwrite"))
        inner = warm(lambda table=table, limits=limits: pfspark.mine(pq.read_table(table), **limits).patterns)
        words, said = (
            ["java", "-Xmx12g", "-jar", spmf_jar(), "run", "PHM", lines, theirs, least, 0, period, 0, period],
            [],
        )
        peer = once(lambda words=words, said=said: said.append(process(*words)))
        peer_inner = float(re.findall(r"[Tt]ime\W+([\d.]+) ms", said[0])[-1]) / 1000
        found = {(frozenset(row["items"]), row["value"], row["support"]) for row in pq.read_table(ours).to_pylist()}
        matches = re.findall(r"(?m)^([\d ]+)#UTIL: (\d+) #SUP: (\d+)", theirs.read_text())
        if found != {(frozenset(map(int, items.split())), int(value), int(count)) for items, value, count in matches}:
            raise SystemExit(f"PHM disagrees on {name}.")
        yield {
            "Data": name, "Limits": f"{least:,}, {period:,}", "Patterns": len(found), "PHM, s": peer,
            "pfspark, s": whole, "Ratio": peer / whole, "PHM inside, s": peer_inner, "Warm call, s": inner,
            "Inner ratio": peer_inner / inner,
        }  # fmt: skip


def transform(inputs: Inputs) -> Iterator[Row]:
    """`transform` against MLlib's, in a warm session"""
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import functions as F

    from benchmarks.on_spark import session
    from pfspark.ml import PFPGrowth

    baskets = session().read.parquet(str(inputs.as_parquet(inputs.baskets("T10I4D100K"))))
    asked = baskets.where("ts <= 4000").repartition(session().sparkContext.defaultParallelism).cache()
    ours, theirs = (kind(minSupport=0.00095, minConfidence=0.1).fit(baskets) for kind in (PFPGrowth, FPGrowth))
    theirs.freqItemsets.cache().count()
    sums = []

    def run(model: PFPGrowth) -> None:
        sums.append(model.transform(asked).agg(F.sum(F.hash("ts", F.array_sort("prediction")))).first())

    rules = theirs.associationRules.cache().count()
    seconds, peer = warm(partial(run, ours)), once(partial(run, theirs))
    if len(set(sums)) > 1 or rules != ours.associationRules.count():
        raise SystemExit("MLlib disagrees.")
    yield {"Rules": rules, "Baskets": asked.count(), "MLlib, s": peer, "pfspark, s": seconds, "Ratio": peer / seconds}
