"""Times the sliding window: python -m benchmarks.slides WORK_FOLDER [ROWS]"""

import json
import shutil
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

import pfspark
from benchmarks.timing import once, warm
from pfspark.io.generate import generate_quest

LIMITS = {"min_support": "0.1%", "max_period": "2.5%"}
_TOTALS = ("count(*)", "sum(size(items))", "sum(support)", "sum(periodicity)")


class _Slides:
    """A full window over Quest T10I4 data, with each later 1% in a Parquet folder of its own."""

    def __init__(self, spark: SparkSession, folder: Path, rows: int, slides: int) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.spark, self.folder, self.rows, self.step, self.slides = spark, folder, rows, rows // 100, slides
        generate_quest(str(folder / "all.parquet"), rows=rows + slides * self.step, seed=1)
        self.all = spark.read.parquet(str(folder / "all.parquet"))
        later = self.all.where(f"ts > {rows}").selectExpr("*", f"(ts - {rows + 1}) div {self.step} AS slide")
        later.write.partitionBy("slide").parquet(str(folder / "batches"))
        self.window = pfspark.SlidingWindow(spark, folder / "state", window=rows, **LIMITS)
        self.load_seconds = once(lambda: self._update(self.all.where(f"ts <= {rows}"), "history"))

    def _update(self, batch: DataFrame, batch_id: str) -> None:
        self.result = self.window.update(batch, batch_id=batch_id)
        self.result.close()

    def __iter__(self) -> Iterator[tuple[float, str]]:
        """Yield each slide's seconds and route. When it returns, its patterns and changes are on disk."""
        for slide in range(self.slides):
            path = str(self.folder / "batches" / f"slide={slide}")
            seconds = once(lambda path=path: self._update(self.spark.read.parquet(path), Path(path).name))
            yield seconds, self.result.summary["update"]["route"]

    @property
    def state_bytes(self) -> int:
        return sum(file.stat().st_size for file in (self.folder / "state").rglob("*") if file.is_file())


def measure_slides(spark: SparkSession, work_folder: str | Path, rows: int, slides: int = 70) -> dict[str, Any]:
    """Time warm 1% slides, refreshes included, against `pfspark.mine` on the last window from Parquet."""
    warm_up = 2
    run = _Slides(spark, Path(work_folder) / "slides", rows, warm_up + slides)
    timed = list(run)[warm_up:]
    last_window = str(run.folder / "window")
    run.all.where(f"ts > {run.slides * run.step}").write.parquet(last_window)
    with pfspark.mine(spark.read.parquet(last_window), **LIMITS) as batch:
        if batch.patterns.selectExpr(*_TOTALS).collect() != run.result.patterns.selectExpr(*_TOTALS).collect():
            raise RuntimeError("The window and the batch run found different patterns.")
    mine_seconds = warm(lambda: pfspark.mine(spark.read.parquet(last_window), **LIMITS).close())
    median, mean = (average(seconds for seconds, _ in timed) for average in (statistics.median, statistics.mean))
    refreshes = [seconds for seconds, route in timed if route == "refresh"]
    return {
        "rows": rows,
        "patterns": batch.summary["patterns"],
        "routes": dict(Counter(route for _, route in timed)),
        "load_seconds": run.load_seconds,
        "mine_seconds": mine_seconds,
        "median_slide_seconds": median,
        "mean_slide_seconds": mean,
        "refresh_seconds": statistics.mean(refreshes) if refreshes else None,
        "median_ratio": mine_seconds / median,
        "mean_ratio": mine_seconds / mean,
    }


def measure_ageing(spark: SparkSession, work_folder: str | Path, rows: int, updates: int = 200) -> dict[str, Any]:
    """Compare the 10th update with the last. Each is the median of the nine around it, to even out noise."""
    run = _Slides(spark, Path(work_folder) / "ageing", rows, updates + 4)
    timed = [(seconds, run.state_bytes) for seconds, _ in run]
    early, late = (list(map(statistics.median, zip(*timed[n - 5 : n + 4], strict=True))) for n in (10, updates))
    return {
        "rows": rows,
        "updates": updates,
        "early_seconds": early[0],
        "late_seconds": late[0],
        "late_to_early_ratio": late[0] / early[0],
        "early_state_bytes": early[1],
        "late_state_bytes": late[1],
    }


if __name__ == "__main__":
    from pfspark.cli.session import Session
    from pfspark.progress import Journal
    from pfspark.settings import Settings

    with Session(Settings()) as session:
        for measure, default in ((measure_slides, 10_000_000), (measure_ageing, 1_000_000)):
            found = measure(session.get(Journal()), sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else default)
            print(json.dumps(found, indent=2), flush=True)
