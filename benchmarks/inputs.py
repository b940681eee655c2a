"""The benchmarks' inputs. Generated ones are seeded, and kept in the work folder between runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pfspark.samples.generate import generate_quest

_LONG_NAME = "Organic wholemeal product with a long name no. "


def table_of(path: Path) -> pa.Table:
    """Return a FIMI file as `ts` and integer `items`. A PAMI file's times give way to line numbers."""
    text = pa.input_stream(path).read().decode()
    lines = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pa.array(text.splitlines())))
    items = pc.list_slice(lines, 1) if path.name.startswith("Temporal_") else lines
    return pa.table({"ts": np.arange(1, len(lines) + 1), "items": items.cast(pa.list_(pa.int32()))})


def with_names(table: pa.Table, prefix: str) -> pa.Table:
    items = table["items"].combine_chunks()
    names = pc.binary_join_element_wise(prefix, items.flatten().cast(pa.string()), "")
    return table.set_column(1, "items", pa.ListArray.from_arrays(items.offsets, names))


def write_lines(table: pa.Table, path: Path, separator: str, timed: bool) -> None:
    lines = pc.binary_join(table["items"].cast(pa.list_(pa.string())), separator)
    if timed:
        lines = pc.binary_join_element_wise(table["ts"].cast(pa.string()), lines, separator)
    path.write_text("\n".join(lines.to_pylist()) + "\n")


def write_parquet(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path, row_group_size=min(100_000, table.num_rows // 4 + 1))


def _drawn(rows: int, length: int, draw: Callable[[int], np.ndarray]) -> pa.Table:
    items = pa.ListArray.from_arrays(np.arange(rows + 1) * length, draw(rows * length).astype(np.int32))
    return pa.table({"ts": np.arange(1, rows + 1), "items": items})


@dataclass(frozen=True)
class Inputs:
    data: Path
    work: Path
    seed: int = 1

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.work / f"{self.seed}-{name}"
        if not path.exists():
            draft = path.with_name(f"draft-{path.name}")
            write(draft)
            os.replace(draft, path)
        return path

    def quest(self, rows: int, suffix: str, shape: tuple[int, int] = (10, 4), items: int = 1000) -> Path:
        options = {"rows": rows, "avg_items": shape[0], "avg_pattern": shape[1], "items": items, "seed": self.seed}
        name = f"T{shape[0]}I{shape[1]}N{items}D{rows}{suffix}"
        return self.made(name, lambda path: generate_quest(str(path), overwrite=True, **options))

    def baskets(self, name: str) -> Path:
        """Return a public FIMI file by name, or generated rows."""
        rows = {"Quest 300k": 300_000, "Quest 1M": 1_000_000}.get(name)
        return self.quest(rows, ".dat") if rows else self.data / "baskets" / f"{name}.dat"

    def as_pami(self, path: Path) -> Path:
        return self.made(f"{path.stem}.pami", lambda target: write_lines(table_of(path), target, "\t", timed=True))

    def as_parquet(self, path: Path) -> Path:
        return self.made(f"{path.stem}-copy.parquet", lambda target: write_parquet(table_of(path), target))

    def as_fimi(self, shape: str, rows: int) -> Path:
        return self.made(f"{shape}-{rows}.dat", lambda path: write_lines(self.shape(shape, rows), path, " ", False))

    def shape(self, name: str, rows: int) -> pa.Table:
        """Return data of one of the `SHAPES`."""
        rng = np.random.default_rng(self.seed)
        if name == "Zipf items":
            weights = 1 / np.arange(1, 20_001)
            return _drawn(rows, 10, lambda size: rng.choice(len(weights), size, p=weights / weights.sum()))
        if name == "100,000 items":
            return _drawn(rows, 10, lambda size: rng.integers(100_000, size=size))
        if name == "dense rows":
            return _drawn(rows, 24, lambda size: np.arange(size) % 24 * 2 + (rng.random(size) < 0.25))
        table = pq.read_table(self.quest(rows, ".parquet"))
        if name == "bursty times":
            steps = np.where(rng.random(rows) < 0.002, rng.integers(1000, size=rows), 0)
            return table.set_column(0, "ts", pa.array(np.cumsum(steps))).take(rng.permutation(rows))
        return with_names(table, _LONG_NAME) if name == "long string items" else table


# Each shape with a min_support that gives it a result worth having. max_period is 10% throughout.
SHAPES = {
    "sparse rows": "0.1%",
    "long string items": "0.1%",
    "bursty times": "0.1%",
    "Zipf items": "0.1%",
    "100,000 items": "0.01%",
    "dense rows": "20%",
}
