"""The Python interface. Each function takes the options of `pfspark --help` as keywords."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pfspark import prepare
from pfspark.checks import check_mining
from pfspark.errors import InputError, spark_faults
from pfspark.progress import Journal
from pfspark.run import mine_dataset
from pfspark.settings import PYTHON_SECTIONS, Settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from pfspark.result import Result


def mine(df: DataFrame, **options: Any) -> Result:
    """Find the periodic-frequent patterns in a Spark DataFrame, on its own session.

    `min_support` is a number of transactions or a share such as "1%". `max_period` is a number of
    ticks, a share of the window, or a duration such as "7d". `time_col` and `item_col` name the
    columns, and default to `ts` and `items`.

        with pfspark.mine(sales, min_support="1%", max_period="7d", time_col="sold_on", item_col="sku") as result:
            result.patterns.show()
    """
    settings, journal = _checked(options), Journal()
    if not prepare.is_spark_frame(df):
        raise InputError(f"mine takes a Spark DataFrame, not {type(df).__name__}. Use pfspark.mine_local for that.")
    with spark_faults():
        with journal.step("read"):
            data = prepare.on_spark(df, settings, journal)
        return mine_dataset(data, settings, journal)


def mine_local(baskets: Any, *, times: Sequence[int] | None = None, **options: Any) -> Result:
    """Find the periodic-frequent patterns in this process, with no Spark and no Java.

    Takes baskets, which happen at `times` or else at 1, 2, 3..., or an Arrow table or pandas frame
    with integer times and lists of items.

    >>> mine_local([["a", "b"], ["a"], ["a", "b"]], min_support=2, max_period=1).patterns.to_pylist()
    [{'items': ['a'], 'support': 3, 'periodicity': 1}]
    """
    settings, journal = _checked(options), Journal()
    with journal.step("read"):
        data = prepare.in_process(baskets, times, settings)
    return mine_dataset(data, settings, journal)


def _checked(options: dict[str, Any]) -> Settings:
    settings = Settings.of(options, PYTHON_SECTIONS)
    check_mining(settings)
    return settings
