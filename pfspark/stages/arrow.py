"""The one door from Spark into our Python code."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from pfspark.errors import SetupError, missing_on_executors


def map_batches(
    frame: DataFrame, function: Callable[..., Iterator[Any]], schema: StructType | str, *args: Any
) -> DataFrame:
    """Run `function(batches, *args)` on each partition's Arrow batches.

    `function` lives at the top of a module, so that each worker loads its kernels once.
    """
    call, missing = pickle.dumps((function, args)), missing_on_executors("{} ({})")

    # This travels by value and names nothing of pfspark, so it can explain that pfspark is absent.
    def run(batches: Iterator[Any]) -> Iterator[Any]:
        import sys

        try:
            work, arguments = pickle.loads(call)
            yield from work(batches, *arguments)
        except ModuleNotFoundError as fault:
            raise RuntimeError(missing.format(fault.name, sys.executable)) from None

    try:
        return frame.mapInArrow(run, schema)
    except ImportError as fault:
        raise SetupError(f"Spark needs pandas and pyarrow in the driver's Python. Install them. {fault}") from None
