"""A bad row stays in the data, so that finding it costs no pass of its own.

Its fault is the text `kind<TAB>example<TAB>remedy`. A kind that starts with `!` cannot be skipped.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F


def fault(kind: str, value: Column | None, remedy: str, file: Column | None = None) -> Column:
    """Return the fault of a row that holds `value`, or of one with nothing to show."""
    if value is None:
        example = F.lit("an empty value")
    else:
        example = F.concat(F.lit("'"), F.substring(F.coalesce(value.cast("string"), F.lit("")), 1, 200), F.lit("'"))
    if file is not None:
        example = F.concat_ws(", ", file, example)
    return F.concat(F.lit(f"{kind}\t"), F.translate(example, "\t\r\n", "   "), F.lit(f"\t{remedy}"))


def no_fault() -> Column:
    return F.lit(None).cast("string")
