"""From a user's DataFrame, table or baskets to a `Dataset`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pfspark.checks import needing_spark
from pfspark.errors import InputError, SettingsError
from pfspark.option import flag
from pfspark.progress import Journal
from pfspark.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame

    from pfspark.miner.dataset import Dataset


def is_spark_frame(data: object) -> bool:
    return hasattr(type(data), "mapInArrow")


def on_spark(rows: DataFrame, settings: Settings, journal: Journal) -> Dataset:
    from pfspark.io.keeper import Keeper
    from pfspark.stages.dataset import SparkData
    from pfspark.stages.events import to_events
    from pfspark.stages.pack import to_blocks
    from pfspark.stages.transactions import to_transactions

    if rows.isStreaming:
        raise InputError("This DataFrame is a stream. Call SlidingWindow.update from its foreachBatch.")
    keeper = Keeper(rows.sparkSession, settings.work_dir)
    try:
        events = to_events(rows, settings, journal, confirms=True)
        blocks = keeper.keep(to_blocks(to_transactions(events.rows, settings, events.clock)))
        data = SparkData(blocks, events.clock, events.group_type, keeper, settings, journal)
        if events.confirm and data.some_tick is not None:
            events.confirm(data.some_tick)
        return data
    except BaseException:
        keeper.close()
        raise


def in_process(data: Any, times: Sequence[int] | None, settings: Settings) -> Dataset:
    """Take baskets with optional `times`, or an Arrow table or pandas frame."""
    from pfspark.miner.items import from_arrow
    from pfspark.miner.local import LocalData

    if is_spark_frame(data):
        raise InputError("This is a Spark DataFrame. Pass it to pfspark.mine.")
    if unfit := needing_spark(settings):
        raise SettingsError(f"{unfit[0]} ({flag(unfit[0])}) needs Spark. Pass a Spark DataFrame to pfspark.mine.")
    if hasattr(data, "columns"):
        if times is not None:
            raise SettingsError("A table has its times in a column. Name it with time_col, and leave out times.")
        times, data = (
            _column(data, ",".join(settings.time_col), "time_col"),
            _column(data, settings.item_col, "item_col"),
        )
    items = _items(data)
    return LocalData(from_arrow(_ticks(times, len(items), settings), items), settings)


def _column(table: Any, name: str, option: str) -> Any:
    names = list(getattr(table, "column_names", table.columns))
    if name not in names:
        raise InputError(f"There is no column {name!r}. Set {option} to one of: {', '.join(map(str, names))}.")
    return table[name]


def _as_arrow(values: Any, what: str) -> Any:
    import pyarrow as pa

    try:
        return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as fault:
        raise InputError(f"The {what} must all be of one type, and fit in 64 bits: {fault}") from None


def _items(baskets: Any) -> Any:
    import pyarrow as pa

    if isinstance(baskets, str | bytes) or not isinstance(baskets, Iterable | pa.Array | pa.ChunkedArray):
        raise InputError("Pass a list of baskets or a table. To mine a file, use the pfspark command.")
    if not isinstance(baskets, pa.Array | pa.ChunkedArray):
        baskets = [list(basket) if isinstance(basket, frozenset | range) else basket for basket in baskets]
    items = _as_arrow(baskets, "baskets' items")
    if pa.types.is_null(items.type):
        return items.cast(pa.list_(pa.string()))
    if not hasattr(items.type, "value_field") or pa.types.is_nested(items.type.value_type):
        raise InputError(
            f"Each basket must be a list of text or numbers, but they are {items.type}. For one row per item, "
            "use pfspark.mine(spark.createDataFrame(table), ...)."
        )
    return items


def _ticks(times: Any, size: int, settings: Settings) -> pa.Array:
    import numpy as np
    import pyarrow as pa

    from pfspark.arrays import to_arrow, to_numpy

    if times is None or size == len(times) == 0:
        return to_arrow(np.arange(1, size + 1))
    ticks = _as_arrow(times, "times")
    if len(ticks) != size:
        raise InputError(f"There are {size:,} baskets but {len(ticks):,} times. Give one time for each basket.")
    if ticks.null_count:
        raise InputError(f"{ticks.null_count:,} times are null. Fill them in, or drop those baskets.")
    if not (pa.types.is_integer(ticks.type) or pa.types.is_floating(ticks.type)):
        raise InputError(f"The times are {ticks.type}, but mine_local takes integers. For dates, use pfspark.mine.")
    try:
        ticks = ticks.cast(pa.int64())
    except pa.ArrowInvalid as fault:
        raise InputError(f"Times must be whole numbers. Round or scale them. ({fault})") from None
    refuse_disguised_dates(to_numpy(ticks), settings)
    return ticks


def refuse_disguised_dates(ticks: Any, settings: Settings) -> None:
    """As ticks, 20240131 and 20240201 would lie 70 apart."""
    if settings.time_format or not len(ticks) or not 19000101 <= ticks.min() <= ticks.max() <= 21001231:
        return
    months, days = ticks // 100 % 100, ticks % 100
    if ((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all():
        raise InputError(
            f"The times, such as {ticks[0]}, all read as dates. Say which they are: --time-format yyyyMMdd "
            "(on Spark), or --time-format ticks."
        )
