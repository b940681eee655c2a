"""The mining stages, one at a time, on a few literal rows."""

import numpy as np
import pyarrow as pa
import pytest

from pfspark.events.baskets import Baskets
from pfspark.events.clock import Clock
from pfspark.events.packed import Packed, pack
from pfspark.kernel.records import LIMITS, SHARED, Rows
from pfspark.mining.bases import cut_bases, join_bases
from pfspark.mining.items import surviving_items
from pfspark.mining.plan import Plan, plan_shards
from pfspark.mining.ranking import Ranking
from pfspark.mining.search import Search
from pfspark.mining.survey import Slice, Window
from pfspark.options.settings import Settings

SEARCH = Search.of(Settings(), Window(Clock(), 1, 1), pa.int64())


def test_a_block_describes_its_slice_and_survives_storage():
    rows = Baskets(np.array([1, 2, 7]), np.array([0, 1, 1, 3]), np.array([1, 0, 1], np.int32), pa.array(["b", "a"]))
    assert (
        Slice.of(rows)
        == Slice.of(Baskets.from_bytes(rows.to_bytes()))
        == Slice(3, 3, 1, [1, 2, 7, 7], True, len(rows.vocabulary))
    )


def test_an_item_survives_when_its_runs_cover_the_window():
    runs = {
        "joined": [(3, 1, 4), (3, 7, 10)],
        "filled by another slice": [(2, 1, 3), (2, 9, 10), (1, 6, 6)],
        "nested": [(4, 1, 10), (1, 2, 2)],
        "broken": [(3, 1, 3), (3, 7, 10)],
        "late start": [(6, 4, 10)],
        "early end": [(6, 1, 6)],
        "rare": [(3, 3, 9)],
    }
    rows = [
        {"slot": 0, "item": item, "support": count, "firsts": [first], "lasts": [last]}
        for item, found in runs.items()
        for count, first, last in found
    ]
    limits = np.zeros(1, LIMITS)
    limits["min_support"], limits["longest_gap"], limits["end"] = 4, 3, 10
    [found] = surviving_items(pa.Table.from_pylist(rows), limits)
    assert found.to_pydict() == {"slot": [0] * 3, "item": list(runs)[:3], "support": [6, 5, 5]}


def test_each_shard_gets_a_partition_of_its_own(spark):
    from chispa import assert_df_equality
    from pyspark.sql import functions as F

    from pfspark.engines.spark.frame import partition_keys

    keys = [(size, shard, int(key)) for size in (1, 2, 7, 512) for shard, key in enumerate(partition_keys(size))]
    frame = spark.createDataFrame(keys, "size int, shard int, key int")
    assert_df_equality(frame.select(F.pmod(F.hash("key"), "size").alias("shard")), frame.select("shard"))


def ranking_of(supports):
    return Ranking.of(pa.array(range(len(supports))), np.array(supports), 1, SEARCH)


def test_sparse_suffixes_are_dealt_evenly_and_dense_ones_are_shared():
    sparse = ranking_of([20_000 // (10 + rank) for rank in range(500)])
    plan = plan_shards(sparse, 100_000, 30, 8, SEARCH)
    loads = np.bincount(plan.owners, sparse.supports)
    assert plan.shards == 8 and loads.max() / loads.mean() == pytest.approx(1, abs=0.05)
    assert set(plan_shards(ranking_of([900] * 30), 1000, 500, 8, SEARCH).owners) == {SHARED}


@pytest.mark.parametrize("bits", [0, 1, 7, 10, 33, 56, 57, 63])
def test_packed_numbers_come_back_at_any_width(bits):
    values = np.append(np.random.default_rng(bits).integers(0, 2**bits, 99), 2**bits - 1)
    ticks = np.array([-(2**63), -(2**63), 5, 2**63 - 1] if bits == 63 else np.sort(values) - 9)
    packed = Packed(pack(ticks, values, values[:0], values[:3]))
    assert packed.ticks().tolist() == ticks.tolist()
    assert [packed.array(index).tolist() for index in (1, 2, 3)] == [values.tolist(), [], values[:3].tolist()]


def test_each_shard_gets_the_prefixes_that_end_in_its_suffixes_in_time_order():
    plan, pieces = Plan(np.array([0, SHARED, 1, 0, 1], np.int32), 3), {0: [], 1: [], 2: []}
    for baskets in ({1: [0, 1, 2, 3], 5: [0], 6: []}, {2: [2, 3, 4], 7: [0, 1]}):
        offsets = np.cumsum([0, *map(len, baskets.values())]).astype(np.uint32)
        rows = Rows(np.array(list(baskets)), offsets, np.array(sum(baskets.values(), []), np.uint16))
        for shard, data in cut_bases(rows, plan, whole=False, partners=None):
            pieces[shard].append(Packed(data))
    found = [join_bases(own, np.uint16) for own in pieces.values()]
    assert [list(zip(r.ticks, map(list, np.split(r.ranks, r.offsets[1:-1])), strict=True)) for r in found] == [
        [(1, [0, 1, 2, 3]), (2, [2, 3]), (5, [0]), (7, [0, 1])],
        [(1, [0, 1, 2]), (2, [2, 3, 4]), (7, [0, 1])],
        [(1, [0, 1]), (7, [0, 1])],
    ]
