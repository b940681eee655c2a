"""Where measures are found. Each runs in the tasks, and returns the columns that `pfspark.columns` declares for it."""

from collections.abc import Iterable

import pyarrow as pa

from pfspark.measures import intervals, rhythm, seasons
from pfspark.measures.background import Background
from pfspark.measures.series import Series

MEASURES = {"rhythm": rhythm.compute, "seasons": seasons.compute, "intervals": intervals.compute}


def measure(names: Iterable[str], series: Series, background: Background) -> dict[str, pa.Array]:
    return {column: values for name in names for column, values in MEASURES[name](series, background).items()}
