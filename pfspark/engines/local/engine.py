"""The engine that holds partitions as lists, and runs a thread for each core."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from importlib import import_module
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from pfspark.engines.base import Engine, Frame, Step, first_rows, run_steps
from pfspark.engines.local.spill import HELD_BYTES, Spill, loaded
from pfspark.errors import NeedsSparkError
from pfspark.storage.base import Storage
from pfspark.storage.paths import is_uri
from pfspark.storage.stores import storage_for
from pfspark.threads import cores, raise_if_cancelled, run_tasks

if TYPE_CHECKING:
    import pyarrow as pa

# A byte of basket text takes up to 12 while it is mined, if the lines are tiny. The rest is for the patterns.
_MEMORY_PER_BYTE = 16

# Takes the list for its notes, and yields the partition's values.
Partition = Callable[[list[Any]], Iterator[Any]]


class LocalFrame(Frame):
    engine: LocalEngine
    size = 0
    """Of a kept frame: the bytes of its batches."""

    def __init__(
        self, engine: LocalEngine, partitions: Callable[[], list[Partition]], schema: pa.Schema | None = None
    ) -> None:
        """`partitions` is called at each computation, and may first have to compute an exchange."""
        self.engine, self._partitions, self.schema = engine, partitions, schema

    def map(self, step: Step, *args: Any, schema: pa.Schema | None = None) -> Frame:
        def mapped(partition: Partition, notes: list[Any]) -> Iterator[Any]:
            return run_steps(partition(notes), [(step, args)], notes)

        return LocalFrame(self.engine, lambda: [partial(mapped, one) for one in self._partitions()], schema)

    def exchange(self, partitions: int, in_order: bool = False) -> Frame:
        def regrouped() -> list[Partition]:
            spill = Spill(self.engine.work_dir)
            sent, notes = self._compute(lambda parcel: (*parcel[:-1], spill.put(parcel[-1])))
            received: list[list[Any]] = [[] for _ in range(partitions)]
            parcels = chain.from_iterable(sent)
            for partition, *_, value in sorted(parcels, key=itemgetter(1)) if in_order else parcels:
                received[partition].append(value)
            return [partial(_handed_over, values, [] if at else notes) for at, values in enumerate(received)]

        return LocalFrame(self.engine, regrouped)

    def coalesce(self, partitions: int) -> Frame:
        return self

    def union(self, *others: Frame) -> Frame:
        frames: list[Any] = [self, *others]
        return LocalFrame(self.engine, lambda: [one for frame in frames for one in frame._partitions()], self.schema)

    def keep(self, checksum: Callable[[Any], int] | None = None) -> Frame:
        if self.size:
            return self
        spill = Spill(self.engine.work_dir)
        values, notes = self._compute(spill.put)
        kept = self.engine.frame(values, self.schema)
        kept.notes, kept.size = notes, spill.size
        return kept

    def release(self) -> None:
        self._partitions = list

    def collect(self) -> list[Any]:
        if 0 < self.size <= HELD_BYTES:  # There is nothing for threads to do.
            return list(chain.from_iterable(self.streams()))
        return list(chain.from_iterable(self._compute(lambda value: value)[0]))

    def head(self, rows: int) -> pa.Table:
        with closing(batch for partition in self.streams() for batch in partition) as stream:
            return self.engine.frame([list(first_rows(stream, rows))], self.schema).table()

    def count(self) -> int:
        return sum(map(sum, self._compute(len)[0]))

    def filter(self, condition: Any) -> Frame:
        return condition.apply(self)

    def for_users(self) -> pa.Table:
        return self.engine.sinks.sorted_table(self)

    def streams(self) -> Iterator[Iterator[Any]]:
        """Compute one partition after the other, as they are read."""
        return (partition([]) for partition in self._partitions())

    def _compute(self, hold: Callable[[Any], Any]) -> tuple[list[list[Any]], list[Any]]:
        def compute(partition: Partition) -> tuple[list[Any], list[Any]]:
            values, notes = [], list[Any]()
            for value in partition(notes):
                raise_if_cancelled()
                values.append(hold(value))
            return values, notes

        done = run_tasks(compute, self._partitions())
        return [values for values, _ in done], [note for _, notes in done for note in notes]


def _held(values: Sequence[Any], notes: list[Any]) -> Iterator[Any]:
    return map(loaded, values)


def _handed_over(values: list[Any], earlier: list[Any], notes: list[Any]) -> Iterator[Any]:
    """Let go of each value as it is taken, so that a task can free it."""
    notes += earlier
    values.reverse()
    while values:
        yield loaded(values.pop())


class LocalEngine(Engine):
    name = "local"
    shares_memory = True

    def __init__(self, memory: float = math.inf, work_dir: str | None = None) -> None:
        self._memory, self.work_dir = memory, None if work_dir is None or is_uri(work_dir) else work_dir

    def admit(self, size: float) -> None:
        if size * _MEMORY_PER_BYTE > self._memory:
            raise NeedsSparkError(
                f"{size / 2**20:,.0f} MB of input may not fit in the {self._memory / 2**20:,.0f} MB of memory here"
            )

    @property
    def cores(self) -> int:
        return cores()

    def frame(self, partitions: Sequence[Sequence[Any]], schema: pa.Schema | None = None) -> LocalFrame:
        return LocalFrame(self, lambda: [partial(_held, values) for values in partitions], schema)

    def storage(self, path: str) -> Storage:
        return storage_for(path)

    def shares_disk(self, storage: Storage, path: str) -> bool:
        return True

    def scope(self, work_dir: str | None = None) -> Engine:
        return self

    def close(self) -> None:
        """Kept values go with the last frame that refers to them."""

    # These are imported on first use, to keep start-up quick.
    @property
    def scans(self) -> Any:
        return import_module("pfspark.engines.local.scans").Scans(self)

    @property
    def sinks(self) -> Any:
        return import_module("pfspark.engines.local.sinks").Sinks(self)

    @property
    def folders(self) -> Any:
        return import_module("pfspark.engines.local.folders").Folders(self)
