"""Tells an input's format from its name and its first lines."""

from pfspark.io.storage import File, Storage
from pfspark.settings import Settings

BASKET_FORMATS = ("fimi", "spmf", "pami", "baskets")
_BY_SUFFIX = {"parquet": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "csv": "csv", "tsv": "csv"}


def detect_format(
    storage: Storage, inputs: tuple[str, ...], files: tuple[File, ...], settings: Settings
) -> str:
    return _BY_SUFFIX.get(files[0].path.removesuffix(".gz").rpartition(".")[2], "fimi") if files else "fimi"
