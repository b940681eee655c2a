"""Between the user's group columns and the one text key, `group`, that stands for them while mining."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from pfspark.arrays import plain_type, take, to_arrow
from pfspark.columns import OF_A_RUN
from pfspark.engines.base import Frame
from pfspark.errors import SettingsError
from pfspark.events.keys import first_rows, json_keys, key_columns, labels
from pfspark.read.column_names import fold


def group_type_of(fields: Sequence[pa.Field]) -> pa.Schema:
    if len({fold(field.name) for field in fields}) < len(fields):
        raise SettingsError("--group-col names one column twice. Give each once.")
    for field in fields:
        if field.name.lower() in OF_A_RUN:
            raise SettingsError(
                f"--group-col cannot be {field.name}, because the result has a column of that name. "
                "Rename it in the input."
            )
    return pa.schema((field.name, plain_type(field.type)) for field in fields)


def encode_groups(names: Sequence[str], columns: Sequence[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Return each row's index among the distinct keys, and those. A respelled header gives the same keys."""
    found = labels(columns)
    firsts = to_arrow(first_rows(found))
    keys = json_keys({fold(name): column.take(firsts) for name, column in zip(names, columns, strict=True)})
    # Values that differ, such as 0.0 and -0.0, may share a key.
    distinct = labels([keys])
    return distinct[found], take(keys, first_rows(distinct))


def with_group_columns(frame: Frame, group_type: pa.Schema | None) -> Frame:
    """Replace a first column `group` by the user's columns."""
    assert frame.schema is not None
    if group_type is None or frame.schema.names[0] != "group":
        return frame
    return frame.map(_unpack_keys, group_type, schema=pa.schema([*group_type, *list(frame.schema)[1:]]))


def _unpack_keys(batches: Iterator[pa.RecordBatch], group_type: pa.Schema) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        columns = [*key_columns(batch[0], group_type), *batch.columns[1:]]
        yield pa.RecordBatch.from_arrays(columns, [*group_type.names, *batch.schema.names[1:]])
