"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from pfspark.miner.dataset import Dataset, Frame, Mined
    from pfspark.settings import Settings


@dataclass(eq=False)
class Result:
    """The patterns of a run, and its summary. Close it, or use `with`, to free what Spark keeps for it."""

    summary: dict[str, Any]
    mined: Mined = field(repr=False)
    data: Dataset = field(repr=False)
    settings: Settings = field(repr=False)

    @cached_property
    def patterns(self) -> Frame:
        """[group columns,] items, support, periodicity: a DataFrame, or from `mine_local` an Arrow table."""
        if self.data.engine == "local":
            from pfspark.miner.ordering import best_first

            return _decoded(best_first(self.mined.patterns))
        return self.for_users(self.mined.patterns)

    @property
    def for_writers(self) -> Frame:
        """The patterns in the form that is quickest to write."""
        return self.for_users(self.mined.patterns)

    def for_users(self, frame: Frame) -> Frame:
        """Put the user's own group columns in place of the key that stands for them."""
        if self.data.group_type is None or self.settings.min_groups:
            return frame
        from pfspark.stages.groups import with_group_columns

        return with_group_columns(frame, self.data.group_type)

    def head(self, limit: int = 20) -> list[dict[str, Any]]:
        """Return the best patterns as dicts: highest support first, or as `rank_by` says."""
        by_periodicity = self.settings.rank_by == "periodicity" and not self.settings.min_groups
        if self.data.engine == "local":
            from pfspark.miner.ordering import best_first

            best = best_first(self.mined.patterns, None if by_periodicity else limit)
            return self.data.leading(best, [("periodicity", False)], limit) if by_periodicity else best.to_pylist()
        from pfspark.io.write_spark import best_first_columns

        order = ["periodicity"] * by_periodicity + best_first_columns(self.patterns)
        return [row.asDict() for row in self.patterns.orderBy(*order).limit(limit).collect()]

    def close(self) -> None:
        self.data.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _decoded(table: Any) -> Any:
    import pyarrow as pa

    plain = pa.list_(table["items"].type.value_type.value_type)
    chunks = [chunk.from_arrays(chunk.offsets, chunk.values.dictionary_decode()) for chunk in table["items"].chunks]
    return table.set_column(0, "items", pa.chunked_array(chunks, plain))
