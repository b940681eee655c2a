"""The transactions of one window, and the steps that mine them: items, plan, partition, search."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pfspark.arrays import rows_by_label, to_numpy, whole
from pfspark.columns import SCORES
from pfspark.engines.base import Frame, Step
from pfspark.errors import InputError
from pfspark.events.baskets import Baskets
from pfspark.events.events import Shape
from pfspark.events.parents import Kin, lineages, with_parents
from pfspark.measures.background import Background, Timeline, tally
from pfspark.mining import items
from pfspark.mining.columns import patterns_schema
from pfspark.mining.discoveries import IS_SET, discoveries, settle
from pfspark.mining.groups import SIZES_SCHEMA, Census, Group, group_sizes, in_enough_groups, take_census
from pfspark.mining.job import Job
from pfspark.mining.limits import limits_for
from pfspark.mining.partition import partition
from pfspark.mining.planner import large_group, plan_job
from pfspark.mining.ranking import Ranking
from pfspark.mining.regroup import combine, regroup
from pfspark.mining.reports import Report, count_patterns, describe_tasks, too_large
from pfspark.mining.search import Search
from pfspark.mining.shards import mine_shards
from pfspark.mining.survey import Slice, Survey, Window, describe_slices, in_window, with_slices
from pfspark.mining.task import too_many
from pfspark.mining.top import best_of_each_group
from pfspark.mining.weighing.choose import weigh_and_choose
from pfspark.mining.weighing.routes import Scales
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read.bad_rows import BadRows, raise_for_bad_rows
from pfspark.words import counted

_CELLS_PER_PASS_TASK = 16_000_000
# An item is in at most about this many cells for each row that a pass over the items gives.
_CELLS_PER_ITEM_ROW = 50
_MOST_ACTIVE_TICKS = 20_000_000
_PATTERNS_PER_FILE = 250_000
# Of a task's memory. A plan rests on average row lengths, and is made again if the rows prove longer.
_PLANNED_SHARES = (1, 1 / 3, 1 / 9, 1 / 64)
_MOST_CASE_VARIANTS = 100


class Mined(NamedTuple):
    """With groups, `patterns` has their key as JSON text in its first column, `group`."""

    patterns: Frame
    size: int


class Merged(Mined):
    """The patterns that pass in at least `least_groups`, with those of each group that they come from."""

    in_groups: Mined
    least_groups: int

    @classmethod
    def of(cls, in_groups: Mined, least_groups: int) -> Merged:
        merged = cls(*in_enough_groups(*in_groups, least_groups))
        merged.in_groups, merged.least_groups = in_groups, least_groups
        return merged


class Dataset:
    """Can be mined any number of times. `blocks` are `Baskets` in time order, which `slices` describe."""

    def __init__(self, blocks: Frame, slices: Sequence[Slice], shape: Shape, settings: Settings) -> None:
        self.engine, self.shape = blocks.engine, shape
        self.clock, self.item_type, self.group_type = shape.clock, shape.item_type, shape.group_type
        self._cores, self._has_letters = self.engine.cores, any(piece.has_letters for piece in slices)
        size = sum(piece.cells + piece.transactions for piece in slices)
        self._blocks = blocks.coalesce(max(self._cores, size // _CELLS_PER_PASS_TASK))
        self.survey = self._survey(slices, settings)
        self.slices = self._blocks.map(in_window, self.window)
        # Too low a figure would bring all those rows to the driver.
        self._item_rows = max(self.survey.cells // _CELLS_PER_ITEM_ROW, sum(piece.items for piece in slices))
        self.kin, self._cells = None, self.survey.cells * (1 + len(settings.parent_col))
        if settings.parent_col and self.survey.transactions:
            self.kin, self.slices = Kin.of(self.scan(lineages).collect()), self.slices.map(with_parents)
        self._census = self._take_census(settings)
        self.groups = self._census.groups

    @classmethod
    def of(cls, transactions: Frame, shape: Shape, settings: Settings, journal: Journal) -> Dataset:
        """Keep the transactions, so that every pass sees the same ones."""
        blocks = transactions.map(with_slices).keep()
        raise_for_bad_rows(blocks.noted(BadRows), settings, journal)
        return cls(blocks, blocks.noted(Slice), shape, settings)

    @property
    def window(self) -> Window:
        """An input with no time at all has a window that holds nothing."""
        return self.survey.window or Window(self.clock, 1, 0)

    def scan(self, step: Step, *args: Any, schema: pa.Schema | None = None) -> Frame:
        """Run a step on `Baskets` in mined ticks. Each is in time order, but they may overlap in time."""
        return self.slices.map(step, *args, schema=schema)

    def mine(self, settings: Settings, journal: Journal, due_dates: bool = False) -> Mined:
        """Apply the thresholds, the choice of patterns and the tuning, but not `min_groups`."""
        search = Search.of(settings, self.window, self.item_type, due_dates, self.groups or 1).but(kin=self.kin)
        schema = patterns_schema(search, self.shape)
        if not self.survey.transactions:
            return Mined(self.engine.frame([], schema), 0)
        bounds = np.array([(g.rows, g.first, g.last) for g in self._census.large], np.int64).reshape(-1, 3)
        limits = limits_for(search, self.window, *bounds.T)
        rankings = self._rank_items(limits, search) if len(limits) else []
        if self.groups is None:
            journal.facts["items_mined"] = len(rankings[0])
        memory = math.inf if self.engine.shares_memory else float(search.task_memory)
        background, survey = self._background_for(search), dataclasses.replace(self.survey, cells=self._cells)
        of_tasks = patterns_schema(search.but(weights=()), self.shape)
        for part in _PLANNED_SHARES:
            job = plan_job(self._census, limits, rankings, survey, self._cores, part * memory, search)
            share = search.max_patterns / max(1, job.shards)
            job = dataclasses.replace(job, memory=memory, allowance=share, counting_limit=share, background=background)
            if job.heavy_items:
                journal.note(f"No task holds the rows of {counted(job.heavy_items, 'item')}, so it takes longer.")
            # Rhythm may refuse a heavy item's ticks, which is best known early. Shards are quicker to refuse the rest.
            is_heavy_first = "rhythm" in search.measures
            heavy = self._mine_heavy(job, of_tasks) if is_heavy_first else []
            found = self._run(job, of_tasks.append(IS_SET) if search.model.by_score else of_tasks)
            unfit = [report.rows for report in found.noted(Report) if not report.fits]
            if not unfit:
                journal.facts["tasks"] = describe_tasks(found.noted(Report)) | {"heavy_items": job.heavy_items}
                heavy = heavy if is_heavy_first else self._mine_heavy(job, of_tasks)
                return self._result(_joined(found, heavy), job, schema, journal)
            for frame in (found, *(frame for frame, _ in heavy)):
                frame.release()
        raise too_large(max(unfit), search)

    def scales(self, search: Search) -> Scales:
        """Return what weighs any itemsets in these transactions."""
        unsized = search.excluding
        if self.kin:
            unsized = pa.concat_arrays([unsized, self.kin.parents]).unique()
        sizes = self.survey.transactions, self._cells, search.task_memory
        return Scales(self.slices, self._census.keys, unsized, *sizes)

    def case_variants(self) -> list[list[str]]:
        """Return the first sets of items that differ only by letter case."""
        if not self._has_letters:
            return []
        named = self.scan(items.lettered_items)
        found = combine(named, ["lower"], items.case_variants, _MOST_CASE_VARIANTS, rows=self._item_rows)
        return sorted(found)[:_MOST_CASE_VARIANTS]

    def close(self) -> None:
        """Free what is kept for this dataset and for everything mined from it."""
        self.engine.close()

    def _survey(self, slices: Sequence[Slice], settings: Settings) -> Survey:
        window = Window.around(slices, settings, self.clock)
        if window and window.cuts(slices):
            slices = self._blocks.map(in_window, window).map(describe_slices).collect()
        if window and slices and settings.skip_idle:
            window = dataclasses.replace(window, active=self._active_ticks(window, slices))
        return Survey.of(slices, window)

    def _active_ticks(self, window: Window, slices: Sequence[Slice]) -> np.ndarray:
        if all(piece.lists_every_pause for piece in slices):
            stretches = {pair for piece in slices for pair in zip(piece.busy[::2], piece.busy[1::2], strict=True)}
            return np.unique(np.concatenate([first + np.arange(last - first + 1) for first, last in stretches]))
        ticks, rows = self._blocks.map(in_window, window).map(_ticks), sum(piece.transactions for piece in slices)
        distinct = regroup(ticks, ["ts"], _distinct_ticks, rows=rows // 10, schema=pa.schema([("ts", pa.int64())]))
        active = distinct.head(_MOST_ACTIVE_TICKS + 1)["ts"]
        if len(active) > _MOST_ACTIVE_TICKS:
            raise InputError(f"--skip-idle can number {_MOST_ACTIVE_TICKS:,} ticks. Use a coarser --time-unit.")
        return np.sort(to_numpy(active))

    def _take_census(self, settings: Settings) -> Census:
        survey = self.survey
        if not survey.transactions:
            return Census([], None if self.group_type is None else 0)
        if self.group_type is None:
            return Census([Group(None, survey.transactions, self._cells, self.window.start, self.window.end)])
        sizes = self.scan(group_sizes, schema=SIZES_SCHEMA)
        memory = math.inf if self.engine.shares_memory else settings.task_memory
        return take_census(sizes, survey.transactions, *large_group(survey, self._cores, memory, settings.algorithm))

    def _background_for(self, search: Search) -> Background | None:
        """Only a score needs a pass over the input."""
        if any(name in SCORES for name in search.measures):
            return self._background
        return Background(Timeline(self.window), np.empty(0), 1, ()) if search.measures else None

    @functools.cached_property
    def _background(self) -> Background:
        timeline = Timeline(self.window)
        return Background.of(timeline, self.scan(tally, timeline, self._census.keys).collect())

    def _rank_items(self, limits: np.ndarray, search: Search) -> list[Ranking]:
        runs = self.scan(items.item_runs, self._census.keys, limits)
        tables = combine(runs, ["item"], items.surviving_items, limits, rows=self._item_rows)
        rankings = [Ranking.of(pa.nulls(0, self.item_type), np.empty(0, np.int64), 1, search)] * len(limits)
        if tables:
            slots, names, supports = map(whole, pa.concat_tables(tables).columns)
            for slot, own in rows_by_label(to_numpy(slots)):
                rankings[slot] = Ranking.of(names.take(own), to_numpy(supports)[own], 1, search)
        return rankings

    def _run(self, job: Job, schema: pa.Schema) -> Frame:
        if not job.shards:
            return self.engine.frame([], schema)
        found = partition(self.slices, job).map(mine_shards, job, schema=schema).keep()
        reports = found.noted(Report)
        is_complete = all(report.complete for report in reports)
        if count_patterns(reports, job) > job.search.max_patterns or (job.search.top_k and not is_complete):
            found.release()
            raise too_many(job.search, max(reports, key=lambda report: (report.patterns, -report.shard)).group)
        if not is_complete and all(report.fits for report in reports):
            found.release()
            # Some shards have more than their share. Count those in full, and only then let them write.
            if job.counting_limit < job.search.max_patterns:
                return self._run(dataclasses.replace(job, counting_limit=job.search.max_patterns), schema)
            return self._run(dataclasses.replace(job, allowance=math.inf, counting_limit=0), schema)
        return found

    def _result(self, found: Frame, job: Job, schema: pa.Schema, journal: Journal) -> Mined:
        """Make the choices that wait for a score or a weight."""
        search = job.search
        if search.model.by_score:
            patterns, size = discoveries(found, job, journal)
        else:
            patterns, size = self._completed(found, job)
            found = patterns
        is_settled = not search.model.by_score and not search.wanted.top_k
        if search.weights:
            weighed, patterns, size = weigh_and_choose(self.scales(search), patterns, size, search, schema, journal)
            found.release()
            found, is_settled = weighed, is_settled and not search.wanted.significant
        if not is_settled:
            patterns, size = settle(patterns, size, job)
            found.release()
        # Many shards must not make many tiny files.
        return Mined(patterns.coalesce(max(self._cores, size // _PATTERNS_PER_FILE)), size)

    def _mine_heavy(self, job: Job, schema: pa.Schema) -> list[tuple[Frame, list[Any]]]:
        if not job.heavy_items:
            return []
        from pfspark.mining.heavy.mine import mine_heavy

        return list(mine_heavy(self.slices, job, schema))

    def _completed(self, found: Frame, job: Job) -> Mined:
        """Settle the shards' best. The result is kept."""
        reports = found.noted(Report)
        size, offered = count_patterns(reports, job), sum(report.patterns for report in reports)
        if size > job.search.max_patterns:
            raise too_many(job.search)
        if offered == size:
            return Mined(found, size)
        patterns = found.coalesce(max(self._cores, size // _PATTERNS_PER_FILE))
        keys = [] if job.keys is None else ["group"]
        patterns = regroup(patterns, keys, best_of_each_group, job.search, rows=offered, schema=found.schema).keep()
        found.release()
        return Mined(patterns, size)


def _joined(found: Frame, heavy: Sequence[tuple[Frame, list[Any]]]) -> Frame:
    """Add the heavy patterns, and their notes, to those of the shards."""
    if not heavy:
        return found
    frames = [frame for frame, _ in heavy]
    patterns = found.union(*frames).keep()
    patterns.notes = [*found.notes, *(note for _, notes in heavy for note in notes)]
    for frame in (found, *frames):
        frame.release()
    return patterns


def _ticks(slices: Iterator[Baskets]) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([pa.array(np.unique(baskets.ticks))], ["ts"]) for baskets in slices)


def _distinct_ticks(ticks: pa.Table) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch([ticks["ts"].unique()], ["ts"])
