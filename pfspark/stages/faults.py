"""Settles the bad rows that travelled with the data."""

from collections import Counter
from collections.abc import Iterable

from pfspark.errors import InputError
from pfspark.progress import Journal
from pfspark.settings import Settings


def settle_faults(faults: Iterable[tuple[str, int]], settings: Settings, journal: Journal) -> None:
    """Raise InputError, or count the rows where `bad_rows` says to skip them.

    A fault is its kind, an example and a remedy, between tabs. A kind that starts with `!` is never skipped.
    """
    counts, examples = Counter[str](), dict[str, str]()
    for fault, count in faults:
        kind = fault.partition("\t")[0]
        counts[kind] += count
        examples[kind] = min(examples.get(kind, fault), fault)
    fatal = sorted(kind for kind in counts if settings.bad_rows != "skip" or kind.startswith("!"))
    if fatal:
        raise InputError("\n".join(_message(examples[kind], counts[kind]) for kind in fatal))
    for kind, count in sorted(counts.items()):
        journal.count("skipped_rows", count)
        journal.warn(f"Skipped {count:,} {kind}, such as {_parts(examples[kind])[1]}.")


def _parts(fault: str) -> tuple[str, str, str]:
    kind, _, rest = fault.partition("\t")
    example, _, remedy = rest.rpartition("\t")
    return kind, example, remedy


def _message(fault: str, count: int) -> str:
    kind, example, remedy = _parts(fault)
    skip = "" if kind.startswith("!") or "--bad-rows" in remedy else " To leave such rows out, add --bad-rows skip."
    return f"The input has {kind.lstrip('!')} ({count:,}), such as {example}. {remedy}{skip}"
