"""Every feature through every interface, on a seed that nothing was tuned to."""

import dataclasses
import gzip
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

import pfspark
from benchmarks.inputs import SHAPES, Inputs, write_lines, write_parquet
from benchmarks.on_spark import mine_to_parquet, session
from benchmarks.timing import ROOT, Row, command, flags, in_process, once, process, script, warm

SIZES = {"10k": 10_000, "1M": 1_000_000}
LIMITS = {"min_support": "0.1%", "max_period": "10%"}
MINING = {
    "all patterns": {},
    "closed": {"patterns": "closed"},
    "maximal": {"patterns": "maximal"},
    "top-k": {"top_k": 100, "min_support": 1},
    "details": {"details": True},
    "no pattern, and why": {"max_period": 100},
    "stable": {"model": "stable", "max_lability": 1000},
    "partial": {"model": "partial", "min_period_support": "0.1%"},
    "ratio": {"model": "ratio", "min_ratio": "99%"},
    "recurring": {"model": "recurring", "max_period": "0.1%", "min_run": 20, "min_recurrence": 2},
    "local": {"model": "local", "max_period": "0.1%", "max_spillover": 100, "min_duration": 5000},
    "rhythm": {"model": "rhythm", "min_support": None, "max_period": None},
    "seasons": {"measures": "seasons"},
    "significant": {"significant": True},
    "rules": {},
    "report": {},
}
_SHOP = {
    "time_col": "sold_at", "item_col": "product", "basket_col": "receipt", "time_unit": "day",
    "min_support": "0.2%", "max_period": "7d",
}  # fmt: skip
_EXTRA_OUTPUTS = {"rules": "rules.parquet", "report": "report.html"}


def _fresh(inputs: Inputs) -> Inputs:
    return dataclasses.replace(inputs, seed=inputs.seed + 1000)


def _warmed(inputs: Inputs) -> Inputs:
    """Return fresh inputs, once the JVM is warm enough for a suite's first row to compare with its last."""
    warm(partial(mine_to_parquet, inputs.quest(1_000_000, ".parquet"), inputs, **LIMITS))
    return _fresh(inputs)


def _options(feature: str) -> dict[str, Any]:
    return {name: value for name, value in (LIMITS | MINING[feature]).items() if value is not None}


def _in_python(feature: str, data: Any, inputs: Inputs) -> None:
    if feature == "suggest":
        pfspark.suggest(data)
    elif feature == "explain":
        pfspark.explain(data, [1, 2])
    else:
        local = not hasattr(data, "write")
        with (pfspark.mine_local if local else pfspark.mine)(data, **_options(feature)) as result:
            found = result.rules() if feature == "rules" else result.patterns
            if feature == "report":
                result.report()
            elif not local:
                found.write.parquet(str(inputs.work / "mined.parquet"), mode="overwrite")


def _words(feature: str, path: Path, inputs: Inputs) -> list[object]:
    if feature in ("suggest", "explain"):
        return [feature, path, *["--items=1,2"] * (feature == "explain")]
    extra = [f"--{feature}", inputs.work / _EXTRA_OUTPUTS[feature]] if feature in _EXTRA_OUTPUTS else []
    output = ["--output", inputs.work / "feature.parquet", "--overwrite"]
    return ["mine", path, *flags(_options(feature)), *extra, *output]


def _submit(name: str, *words: object) -> None:
    environment = {**os.environ, "PATH": f"{script('')}{os.pathsep}{os.environ['PATH']}"}
    settings = ["--properties-file", ROOT / "conf" / "spark-laptop.conf"]
    process(script("spark-submit"), *settings, ROOT / "jobs" / f"{name}.py", *words, env=environment)


def features(inputs: Inputs) -> Iterator[Row]:
    """Seconds for each feature, on Quest T10I4 at 0.1% and 10%"""
    inputs = _warmed(inputs)
    for feature in (*MINING, "suggest", "explain"):
        row: Row = {"Feature": feature}
        for label, size in SIZES.items():
            text, parquet = (inputs.quest(size, suffix) for suffix in (".dat", ".parquet"))
            # The small run also warms what the large one needs.
            timed = partial(warm, runs=1) if size == min(SIZES.values()) else once
            row[f"mine_local {label}"] = timed(partial(_in_python, feature, pq.read_table(parquet), inputs))
            row[f"command {label}"] = timed(partial(command, *_words(feature, text, inputs)))
            row[f"mine {label}"] = timed(partial(_in_python, feature, session().read.parquet(str(parquet)), inputs))
        submitted = once(partial(_submit, *_words(feature, parquet, inputs))) if feature in MINING else "no job"
        yield row | {f"spark-submit {label}": submitted}


def shapes(inputs: Inputs) -> Iterator[Row]:
    """Seconds for each shape of data, with max_period at 10%"""
    inputs = _warmed(inputs)
    for name, min_support in SHAPES.items():
        row: Row = {"Shape": name, "min_support": min_support}
        for label, size in {"100k": 100_000, "1M": 1_000_000}.items():
            table, limits = inputs.shape(name, size), LIMITS | {"min_support": min_support}
            parquet = inputs.made(f"{name}-{size}.parquet", partial(write_parquet, table))
            text = inputs.made(f"{name}-{size}.pami", partial(write_lines, table, separator="\t", timed=True))
            row[f"Patterns {label}"] = pfspark.mine_local(table, **limits).summary["patterns"]
            row[f"mine_local {label}"] = once(partial(pfspark.mine_local, table, **limits))
            row[f"command {label}"] = warm(
                partial(command, "mine", text, "--input-format=pami", *flags(limits)), runs=1
            )
            row[f"mine {label}"] = warm(partial(mine_to_parquet, parquet, inputs, **limits), runs=1)
        yield row


def _input_files(inputs: Inputs) -> dict[str, list[object]]:
    text, parquet = (inputs.quest(1_000_000, suffix) for suffix in (".dat", ".parquet"))
    frame = session().read.parquet(str(parquet))
    events = frame.selectExpr("ts", "explode(items) AS items")
    named = partial(write_lines, inputs.shape("long string items", 1_000_000), separator=",", timed=False)
    return {
        "fimi": [text],
        "fimi, gzipped": [inputs.made("in.dat.gz", lambda path: path.write_bytes(gzip.compress(text.read_bytes(), 1)))],
        "pami": [inputs.as_pami(text)],
        "baskets of long names": [inputs.made("in.baskets", named), "--input-format=baskets"],
        "parquet": [parquet],
        "json": [inputs.made("in-json", lambda path: frame.write.json(str(path), mode="overwrite"))],
        "csv, a row per item": [
            inputs.made("in-csv", lambda path: events.write.csv(str(path), "overwrite", header=True))
        ],
    }


def _on_both_engines(name: str, words: list[object]) -> Row:
    seconds = warm(partial(command, "mine", *words, "--overwrite"), runs=1)
    on_spark = warm(partial(in_process, "mine", *words, "--overwrite", "--engine=spark"), runs=1)
    return {"Format": name, "Command, local engine": seconds, "Warm Spark": on_spark}


def formats(inputs: Inputs) -> Iterator[Row]:
    """Seconds for each format: a million rows in, or chess's 953,511 patterns out"""
    inputs = _warmed(inputs)
    for name, words in _input_files(inputs).items():
        yield _on_both_engines(f"in: {name}", [*words, *flags(LIMITS), "--output", inputs.work / "out.parquet"])
    chess = [inputs.baskets("chess"), "--min-support=1597", "--max-period=160", "--output"]
    for name in ("parquet", "csv", "jsonl", "pami", "spmf"):
        yield _on_both_engines(f"out: {name}", [*chess, inputs.work / f"out.{name}"])
    rules = [inputs.work / "out.parquet", "--rules", inputs.work / "rules.parquet"]
    yield _on_both_engines("out: parquet, with rules", [*chess, *rules])


def events(inputs: Inputs) -> Iterator[Row]:
    """Seconds for a shop's CSV file, with timestamps as text and a row for each item sold"""
    for days in (182, 20_000):
        path = inputs.made(f"shop-{days}.csv", lambda draft, days=days: _shop(draft, days, inputs.seed + 1000))
        for name, options in {"events": _SHOP, "groups": _SHOP | {"group_col": "store", "max_period": "30d"}}.items():
            words = ["mine", path, *flags(options), "--output", inputs.work / "out.parquet", "--overwrite"]
            frame = session().read.csv(str(path), header=True)
            yield {
                "Rows": path.read_bytes().count(b"\n") - 1,
                "Feature": name,
                "mine": warm(partial(mine_to_parquet, frame, inputs, **options), runs=1),
                "command": once(partial(command, *words)),
                "spark-submit": once(partial(_submit, *words)),
            }


def _shop(path: Path, days: int, seed: int) -> None:
    command("generate", "shop", *flags({"days": days, "seed": seed, "output": path}), "--overwrite")


def updates(inputs: Inputs) -> Iterator[Row]:
    """Seconds to add 10,000 rows to a window of a million, by interface"""
    inputs, state = _fresh(inputs), inputs.work / "state"
    table = pq.read_table(inputs.quest(1_040_000, ".parquet"))
    shutil.rmtree(state, ignore_errors=True)
    window = pfspark.SlidingWindow(session(), str(state), window=1_000_000, **LIMITS)

    def from_python(_: str, __: Path, path: Path) -> None:
        window.update(session().read.parquet(str(path)), batch_id=path.name).close()

    cuts = [0, 1_000_000, 1_010_000, 1_020_000, 1_030_000, 1_040_000]
    ways = {"first load": from_python, "first slide": from_python, "Python": from_python, "command": command}
    for (name, run), first, end in zip((ways | {"spark-submit": _submit}).items(), cuts, cuts[1:], strict=False):
        path = inputs.made(f"batch-{first}.parquet", partial(write_parquet, table.slice(first, end - first)))
        yield {"Update": name, "s": once(partial(run, "update", state, path))}
