"""Transactions in memory, as flat arrays."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import from_ipc, frozen, lists, offsets_of, stable_order, take, to_ipc, to_numpy, whole
from pfspark.errors import LimitError
from pfspark.events.packed import Packed, pack
from pfspark.kernel.rows import add_values, count_supports, recode_rows
from pfspark.kernel.vectors import LANES


class Baskets(NamedTuple):
    """Row `i` happened at `ticks[i]`, and holds `vocabulary[codes[offsets[i]:offsets[i + 1]]]`.

    Rows come in any order, and a row may repeat a code. The vocabulary holds each value once,
    in any order, with no nulls and with text already trimmed and normalised.
    """

    ticks: np.ndarray  # int64
    offsets: np.ndarray  # int64, starting at 0
    codes: np.ndarray  # int32
    vocabulary: pa.Array
    groups: np.ndarray | None = None  # each row's index in group_keys
    group_keys: pa.Array | None = None
    values: np.ndarray | None = None  # of each code, in VALUE_PARTS, as whole doubles

    def supports(self) -> np.ndarray:
        supports = np.zeros(len(self.vocabulary), np.int64)
        count_supports(frozen(self.offsets), frozen(self.codes), unseen(len(supports)), supports)
        return supports

    def time_order(self) -> np.ndarray:
        """Return the row numbers by group and then by time."""
        return stable_order(self.ticks) if self.groups is None else stable_order(self.groups, self.ticks)

    @property
    def size(self) -> int:
        return len(self.ticks) + len(self.codes)

    def recode(
        self, chosen: np.ndarray, mapping: np.ndarray, dtype: type, *, ordered: bool, required: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return uint32 offsets and new codes for the `chosen` rows. See `recode_rows`."""
        lengths = self.offsets[chosen + 1] - self.offsets[chosen]
        require_indexable(lengths.sum())
        offsets, codes = np.empty(len(chosen) + 1, np.uint32), np.empty(lengths.sum(), dtype)
        last_row = unseen(int(mapping.max(initial=0)) + 2)
        recode_rows(
            frozen(chosen, np.int64), frozen(self.offsets), frozen(self.codes), frozen(mapping, np.int32), ordered,
            required, last_row, np.empty(lengths.max(initial=0) + LANES, np.int32), offsets, codes,
        )  # fmt: skip
        return offsets, codes[: offsets[-1]]

    def recoded_values(
        self, chosen: np.ndarray, mapping: np.ndarray, offsets: np.ndarray, codes: np.ndarray
    ) -> np.ndarray:
        """Return the values that go with what `recode` gave. Those of a repeated code are added up."""
        assert self.values is not None
        old = frozen(self.offsets), frozen(self.codes), frozen(self.values)
        values, places = np.zeros(len(codes)), unseen(int(mapping.max(initial=0)) + 1)
        new = frozen(offsets), frozen(codes, np.int32)
        add_values(frozen(chosen, np.int64), *old, frozen(mapping, np.int32), *new, places, values)
        return values

    def select(self, chosen: np.ndarray, mapping: np.ndarray | None = None) -> "Baskets":
        """Return the `chosen` rows with no repeated code, optionally mapping codes (-1 drops one)."""
        mapping = np.arange(len(self.vocabulary)) if mapping is None else mapping
        offsets, codes = self.recode(chosen, mapping, np.int32, ordered=False)
        groups = None if self.groups is None else self.groups[chosen]
        values = None if self.values is None else self.recoded_values(chosen, mapping, offsets, codes)
        return Baskets(
            self.ticks[chosen], offsets.astype(np.int64), codes, self.vocabulary, groups, self.group_keys, values
        )

    def by_time(self) -> "Baskets":
        return self.select(stable_order(self.ticks))

    def merged(self, order: np.ndarray, starts: np.ndarray) -> "Baskets":
        """Make one row, at its earliest tick, of the rows `order[start:next start]`."""
        rows = self.select(order)
        return rows._replace(
            ticks=np.minimum.reduceat(rows.ticks, starts),
            offsets=np.append(rows.offsets[starts], rows.offsets[-1]),
            groups=None if rows.groups is None else rows.groups[starts],
        )

    def trimmed(self) -> "Baskets":
        """Return the same rows without the items and group keys that none of them uses."""
        codes, vocabulary = _in_use(self.codes, self.vocabulary)
        if self.groups is None:
            return self._replace(codes=codes, vocabulary=vocabulary)
        return Baskets(self.ticks, self.offsets, codes, vocabulary, *_in_use(self.groups, self.group_keys), self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Rows cross to another process bit-packed. Requires at least one."""
        groups = () if self.groups is None else (self.groups,)
        values = () if self.values is None else (self.values.view(np.uint64),)
        return _unpacked, (
            pack(self.ticks, np.diff(self.offsets), self.codes, *groups, *values),
            self.vocabulary,
            self.group_keys,
        )

    def to_bytes(self) -> bytes:
        """Return the packed rows in a form that is safe to store."""
        data, *names = self.__reduce__()[1]
        columns = [pa.array([data]), *(lists(np.array([0, len(one)]), one) for one in names if one is not None)]
        return to_ipc(pa.record_batch(columns, ["data", "vocabulary", "group_keys"][: len(columns)]))

    @staticmethod
    def from_bytes(stored: bytes | pa.Buffer) -> "Baskets":
        data, *names = map(whole, from_ipc(stored).columns)
        return _unpacked(data[0].as_buffer(), *(one.values for one in names))


def _unpacked(data: Any, vocabulary: pa.Array, group_keys: pa.Array | None = None) -> Baskets:
    packed = Packed(data)
    groups = None if group_keys is None else packed.array(3, np.int32)
    last = 3 + (groups is not None)
    values = packed.array(last, np.uint64).view(float) if last < len(packed.sizes) else None
    return Baskets(
        packed.ticks(), offsets_of(packed.array(1)), packed.array(2, np.int32), vocabulary, groups, group_keys, values
    )


def require_indexable(cells: int) -> None:
    if cells >= 2**32:
        raise LimitError("One process cannot mine over 4 billion item occurrences. Use --engine spark.")


def unseen(size: int) -> np.ndarray:
    return np.full(size, -1, np.int64)


def _in_use(codes: np.ndarray, values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    used = np.zeros(len(values), bool)
    used[codes] = True
    if used.all():
        return codes, values
    return (np.cumsum(used, dtype=np.int32) - np.int32(1))[codes], take(values, used)


def _unify(parts: list[tuple[np.ndarray, pa.Array]]) -> tuple[np.ndarray, pa.Array]:
    merged = pa.concat_arrays([values for _, values in parts]).dictionary_encode()
    indices = to_numpy(merged.indices)
    starts = offsets_of(np.array([len(values) for _, values in parts]))
    recoded, at = np.empty(sum(len(codes) for codes, _ in parts), np.int32), 0
    for (codes, _), start in zip(parts, starts, strict=False):
        indices[start:].take(codes, out=recoded[at : (at := at + len(codes))], mode="clip")
    return recoded, merged.dictionary


def join(parts: list[Baskets]) -> Baskets:
    """Return the rows of all `parts` over one vocabulary."""
    if len(parts) == 1:
        return parts[0]
    ticks = np.concatenate([part.ticks for part in parts])
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    keyed = [(part.groups, part.group_keys) for part in parts if part.groups is not None]
    groups, keys = _unify(keyed) if keyed else (None, None)
    valued = [part.values for part in parts if part.values is not None]
    values = np.concatenate(valued) if valued else None
    return Baskets(ticks, offsets, *_unify([(part.codes, part.vocabulary) for part in parts]), groups, keys, values)
