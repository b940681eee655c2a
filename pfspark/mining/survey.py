"""What is known of the transactions before mining: their window, their count and their idle stretches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pfspark.arrays import is_text, text_buffers
from pfspark.engines.base import Note
from pfspark.errors import InputError, SettingsError
from pfspark.events.baskets import Baskets
from pfspark.events.clock import Clock
from pfspark.kernel.records import NO_LIMIT
from pfspark.options.quantities import Duration
from pfspark.options.settings import Settings

# Idle stretches shorter than this part of the window go unreported, which bounds what a slice must say.
_RESOLUTION = 4096
_STRETCHES_KEPT = 3


class Slice(NamedTuple):
    """The facts about some of the transactions. Slices may overlap in time."""

    transactions: int
    cells: int
    singles: int
    busy: Sequence[int]  # first and last tick of each stretch with no long pause, flattened
    has_letters: bool  # whether items may differ by letter case
    items: int  # distinct

    @classmethod
    def of(cls, baskets: Baskets) -> "Slice":
        """Requires at least one row, in time order."""
        ticks, offsets, names = baskets.ticks, baskets.offsets, baskets.vocabulary
        has_letters = is_text(names.type) and text_buffers(names)[1].max(initial=0) >= ord("A")
        pause = max(1, (int(ticks[-1]) - int(ticks[0])) // _RESOLUTION)
        breaks = np.flatnonzero(np.diff(ticks).view(np.uint64) > pause)
        busy = np.concatenate([ticks[:1], np.column_stack([ticks[breaks], ticks[breaks + 1]]).ravel(), ticks[-1:]])
        singles = int(np.count_nonzero(np.diff(offsets) == 1))
        return cls(len(ticks), int(offsets[-1]), singles, busy.tolist(), bool(has_letters), len(names))

    @property
    def lists_every_pause(self) -> bool:
        return self.busy[-1] - self.busy[0] < 2 * _RESOLUTION


@dataclass(frozen=True)
class Window:
    """The stretch that is mined, from `first` to `last` on the clock.

    Mining counts from `start` to `end`. That is the same, unless `active` lists the ticks that
    count: then they are numbered from 1.
    """

    clock: Clock
    first: int
    last: int
    active: np.ndarray | None = None

    @classmethod
    def around(cls, slices: Sequence[Slice], settings: Settings, clock: Clock) -> "Window | None":
        """Apply `start`, `end` and `window`. Return None if they and the data leave no time at all."""
        first, last = given_bounds(settings, clock)
        if last is None and slices:
            last = max(piece.busy[-1] for piece in slices)
        if first is None and slices:
            first = min(piece.busy[0] for piece in slices)
        if last is not None and isinstance(settings.window, int | Duration):
            reach = clock.window_start(last, settings.window)
            first = reach if first is None or first > last else max(first, reach)
        if first is None or last is None or first > last:
            return None
        if last - first >= NO_LIMIT - 1 or first == -(2**63):
            raise InputError(
                f"The times run from {first} to {last}, over more than 2^62 ticks. Drop the stray ones with "
                "--start and --end, or count in a coarser unit."
            )
        return cls(clock, first, last)

    @property
    def start(self) -> int:
        return self.first if self.active is None else 1

    @property
    def end(self) -> int:
        return self.last if self.active is None else len(self.active)

    @property
    def ticks(self) -> int:
        return self.end - self.start + 1

    def cuts(self, slices: Sequence[Slice]) -> bool:
        return any(piece.busy[0] < self.first or piece.busy[-1] > self.last for piece in slices)

    def holds(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks >= self.first) & (ticks <= self.last)

    def to_mined(self, ticks: np.ndarray) -> np.ndarray:
        return ticks if self.active is None else np.searchsorted(self.active, ticks).astype(np.int64) + 1

    def to_clock(self, ticks: np.ndarray) -> np.ndarray:
        """The inverse of `to_mined`. Outside the window every tick is taken to count."""
        if self.active is None:
            return ticks
        inside = self.active[np.clip(ticks, 1, self.end) - 1]
        return np.where(
            ticks < 1,
            self.first + ticks - 1,
            np.where(ticks > self.end, self.last + ticks - self.end, inside),
        )

    def label(self, tick: int) -> str:
        return self.clock.label(int(self.to_clock(np.array([tick]))[0]))


def describe_slices(blocks: Iterator[Baskets]) -> Iterator[Slice]:
    return map(Slice.of, blocks)


def with_slices(blocks: Iterator[Baskets]) -> Iterator[Baskets | Note]:
    for baskets in blocks:
        yield baskets
        yield Note(Slice.of(baskets))


def in_window(blocks: Iterator[Baskets], window: Window) -> Iterator[Baskets]:
    """Yield each block's rows within the window, in mined ticks."""
    for baskets in blocks:
        if baskets.ticks[0] < window.first or baskets.ticks[-1] > window.last:
            baskets = baskets.select(np.flatnonzero(window.holds(baskets.ticks))).trimmed()
        if len(baskets.ticks):
            yield baskets._replace(ticks=window.to_mined(baskets.ticks))


def given_bounds(settings: Settings, clock: Clock) -> tuple[int | None, int | None]:
    first = None if settings.start is None else clock.bound(settings.start, "start")
    last = None if settings.end is None else clock.bound(settings.end, "end")
    if first is not None and last is not None and first > last:
        raise SettingsError(f"--start {settings.start} is after --end {settings.end}. Swap or correct them.")
    return first, last


@dataclass(frozen=True)
class Survey:
    window: Window | None
    transactions: int = 0
    cells: int = 0
    singles: int = 0
    idle: tuple[tuple[int, int], ...] = ()  # first and last idle tick on the clock, longest first

    @classmethod
    def of(cls, slices: Sequence[Slice], window: Window | None) -> "Survey":
        """Requires slices that lie within the window, in the clock's ticks."""
        if window is None or not slices:
            return cls(window)
        transactions, cells, singles, *_ = zip(*slices, strict=True)
        return cls(window, sum(transactions), sum(cells), sum(singles), _longest_idle(slices, window))


def _longest_idle(slices: Sequence[Slice], window: Window) -> tuple[tuple[int, int], ...]:
    busy = np.concatenate([np.asarray(piece.busy, np.int64) for piece in slices]).reshape(-1, 2) - window.first
    busy = busy[np.argsort(busy[:, 0])]
    firsts = np.append(0, np.maximum.accumulate(busy[:, 1]) + 1)
    lengths = np.append(busy[:, 0], window.last - window.first + 1) - firsts
    longest = np.argsort(-lengths, kind="stable")[:_STRETCHES_KEPT]
    shortest = max(1, (window.last - window.first) // _RESOLUTION)
    return tuple(
        (window.first + int(firsts[at]), window.first + int(firsts[at] + lengths[at] - 1))
        for at in longest
        if lengths[at] >= shortest
    )
