"""Compares a batch with the stored rows, for rows that it brings again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pfspark.arrays import rows_by_label, take, to_arrow, to_numpy
from pfspark.errors import StateError
from pfspark.events.block import Events
from pfspark.events.grouping import ROW, TICK, Grouping
from pfspark.mining.regroup import combine
from pfspark.options.settings import Settings
from pfspark.window.intake import Arrival, Delivery, row_hashes
from pfspark.window.state.manifest import Batch, TakenFile
from pfspark.window.state.segments import Segments, events_within, overlapping
from pfspark.words import counted

_MOST_REPEATS_BY_CHANCE = 20
_NEW = 0  # in place of a batch's number


class RewrittenError(StateError):
    """New files seem to hold the rows of these batches again, so that --replace-batch would correct them."""

    def __init__(self, message: str, batches: Sequence[Batch]) -> None:
        super().__init__(message)
        self.batches = batches


def rewritten_error(gone: str, batches: Sequence[Batch]) -> RewrittenError:
    return RewrittenError(
        f"{gone} is gone since the batch {batches[0].id} took it, and new files seem to hold its rows again, as "
        "after a rewrite or a compaction. So that no row counts twice, run with --replace-batch and no "
        "--batch-id. If all the rows are new, give only the new files, with a --batch-id.",
        batches,
    )


def refuse_changed(arrival: Arrival, delivery: Delivery, confirmed_end: int | None) -> None:
    """Raise if a known path has new content, unless all of it is later than the old."""

    def is_continued(earlier: Batch) -> bool:
        # Stray rows do not say when a file's time ended. Those that waited for --end do.
        newest = earlier.newest if earlier.reached == confirmed_end else earlier.reached
        return earlier.first_tick is None and (arrival.oldest is None or newest is None or arrival.oldest > newest)

    if changed := [(name, b) for name, b in delivery.namesakes if b not in delivery.corrects and not is_continued(b)]:
        raise RewrittenError(
            f"{changed[0][0]} has changed since the batch {changed[0][1].id} took it, so its rows might count twice. "
            "Add --replace-batch if it corrects or extends that file, or a new --batch-id if all its rows are new.",
            [batch for _, batch in changed],
        )


def refuse_rewritten(
    arrival: Arrival, delivery: Delivery, others: Sequence[Batch], segments: Segments, start: int, settings: Settings
) -> None:
    """Raise if the batch stands in for files that have vanished, or copies some. Archived ones do no harm."""
    if not arrival.rows or arrival.is_numbered:
        return
    first, last = max(arrival.stretches[0].first, start), arrival.stretches[-1].last
    near = [b for b in others if b.rows and b.files and first <= min(last, b.newest or 0) and (b.oldest or 0) <= last]
    gone = {batch.number: files for batch in near if (files := delivery.vanished(batch))}
    by = Grouping.of(settings, arrival.layout.shape).by
    # A copy adds transactions only where each row is one. A --batch-id says that the rows are new.
    compared = [b for b in near if b.number in gone or (by == ROW and settings.batch_id is None)]
    if not compared:
        return
    partitions = {file.name.rpartition("/")[0] for file in delivery.files} - {""}
    numbers = [batch.number for batch in compared]
    # A tick holds an item once, so there rows repeat by chance, and cannot count twice.
    rows, shared = (Counter(), Counter()) if by == TICK else _shared_rows(arrival, numbers, segments, first, last)

    def is_rewritten(batch: Batch) -> bool:
        files = gone[batch.number]
        smallest = _rows_of_smallest(files, batch)
        expected = min(smallest, rows[_NEW], rows[batch.number] if (batch.oldest or 0) < start else smallest)
        is_repeated = 2 * shared[batch.number] >= max(expected, 1)
        return is_repeated or any(file.name.rpartition("/")[0] in partitions for file in files)

    if rewritten := [batch for batch in near if batch.number in gone and is_rewritten(batch)]:
        raise rewritten_error(gone[rewritten[0].number][-1].name, rewritten)
    for batch in compared:
        whole_file = 0.9 * min(_rows_of_smallest(batch.files, batch), rows[batch.number])
        if batch.number not in gone and shared[batch.number] >= max(whole_file, _MOST_REPEATS_BY_CHANCE):
            raise StateError(
                f"New files repeat {shared[batch.number]:,} rows of the batch {batch.id}, whose files are still there, "
                "so they would count twice. Remove the copy, or run again once a compaction has deleted the old "
                "files. If all the rows are new, give the new files with a --batch-id."
            )


def refuse_loss(arrival: Arrival, delivery: Delivery, batch: Batch, segments: Segments, first: int) -> None:
    """Raise if replacing a batch's rows from `first` on might drop those of a file that was only archived."""
    gone = delivery.vanished(batch)
    if len(gone) + sum(earlier == batch for _, earlier in delivery.namesakes) < 2 or batch.newest is None:
        return
    rows, shared = _shared_rows(arrival, [batch.number], segments, first, batch.newest)
    if 2 * (lost := rows[batch.number] - shared[batch.number]) > _rows_of_smallest(gone, batch):
        raise StateError(
            f"Correcting the batch {batch.id} would drop {counted(lost, 'row')}, which may be those of its files that "
            f"were only archived, such as {gone[0].name}. Put the archived files back for this run. Or give all "
            f"that the batch is to hold, with --batch-id {batch.id} --replace-batch."
        )


def _rows_of_smallest(files: Sequence[TakenFile], batch: Batch) -> float:
    return batch.rows * min(file.size for file in files) / sum(file.size for file in batch.files)


def has_the_rows_of(batch: Batch, arrival: Arrival, segments: Segments, start: int | None) -> bool:
    if batch.fingerprint is not None:
        return batch.fingerprint == arrival.fingerprint
    # Format 1's fingerprints took Spark to compute, so compare with what is left of the rows.
    if (batch.rows, batch.oldest, batch.newest) != (arrival.rows, arrival.oldest, arrival.newest):
        return False
    if start is None or batch.newest is None:
        return True
    rows, shared = _shared_rows(arrival, [batch.number], segments, start, batch.newest)
    return rows[_NEW] == rows[batch.number] == shared[batch.number]


def _shared_rows(arrival: Arrival, numbers: list[int], segments: Segments, first: int, last: int) -> list[Counter]:
    """Count by batch the rows from `first` to `last`, and those of them that the arrival has too."""
    near = overlapping(segments.stored, first, last)
    hashed = arrival.events.map(_hash_new, first).union(segments.read(near).map(_hash_stored, numbers, first, last))
    parts = combine(hashed, ["hash"], _count_shared, rows=arrival.rows + sum(segment.rows for segment in near))
    return [sum((part[at] for part in parts), Counter()) for at in (0, 1)]


def _hashed(found: np.ndarray, number: int) -> pa.RecordBatch:
    return pa.record_batch([to_arrow(found.view(np.int64)), to_arrow(np.full(len(found), number))], ["hash", "batch"])


def _hash_new(blocks: Iterator[Events], first: int) -> Iterator[pa.RecordBatch]:
    return (_hashed(row_hashes(events)[events.baskets.ticks >= first], _NEW) for events in blocks)


def _hash_stored(batches: Iterator[pa.RecordBatch], numbers: list[int], first: int, last: int) -> Iterator[Any]:
    for batch in batches:
        for number in np.intersect1d(to_numpy(batch["batch"]), numbers).tolist():
            own = take(batch, to_numpy(batch["batch"]) == number)
            yield from (_hashed(row_hashes(events), number) for events in events_within(iter([own]), first, last))


def _count_shared(table: pa.Table) -> Iterator[tuple[Counter, Counter]]:
    found, numbers = np.unique(to_numpy(table["hash"]), return_inverse=True)[1], to_numpy(table["batch"])
    new, rows, shared = np.bincount(found[numbers == _NEW], minlength=len(found)), Counter[int](), Counter[int]()
    for number, own in rows_by_label(numbers):
        distinct, counts = np.unique(found[own], return_counts=True)
        rows[number], shared[number] = len(own), int(np.minimum(counts, new[distinct]).sum())
    yield rows, shared
