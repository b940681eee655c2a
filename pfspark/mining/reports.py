"""What each mining task says of its shard, and what the driver makes of that."""

from collections.abc import Sequence
from dataclasses import dataclass

from pfspark.errors import LimitError
from pfspark.mining.job import Job
from pfspark.mining.search import Search


@dataclass
class Report:
    """Whether a limit is passed shows only in the sum of all reports."""

    shard: int  # -1 for heavy patterns
    slot: int  # of its planned group, or -1 for a bucket
    patterns: int = 0
    complete: bool = True  # False if its patterns were only counted
    fits: bool = True
    group: str | None = None
    rows: int = 0
    cells: int = 0
    received_bytes: int = 0
    seconds: float = 0.0


def count_patterns(reports: Sequence[Report], job: Job) -> int:
    """Under top-k, each shard of a planned group offers its own k best."""
    totals = [0] * (len(job.planned) + 1)
    for report in reports:
        totals[report.slot] += report.patterns
    return totals[-1] + sum(min(total, job.search.top_k or total) for total in totals[:-1])


def describe_tasks(reports: Sequence[Report]) -> dict[str, float]:
    seconds = [report.seconds for report in reports] or [0.0]
    return {
        "shards": len(reports),
        "shuffle_bytes": sum(report.received_bytes for report in reports),
        "largest_shard_bytes": max((report.received_bytes for report in reports), default=0),
        "mean_seconds": round(sum(seconds) / len(seconds), 4),
        "slowest_seconds": max(seconds),
    }


def too_large(rows: int, search: Search) -> LimitError:
    if search.uses_tree:
        cause, remedy = f"--algorithm {search.algorithm}", "Use --algorithm auto, which has no such limit. Or raise"
    else:
        cause, remedy = "This search", "Raise"
    return LimitError(
        f"{cause} needs one task for {rows:,} transactions, and that takes more than --task-memory "
        f"({search.task_memory / 2**20:,.4g} MB). {remedy} it along with spark.executor.memoryOverhead, mine a "
        "shorter --window, or leave out the commonest items with --excluding."
    )
