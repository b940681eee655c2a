"""Patterns whose bases fit in no task. With so little memory, most patterns are such."""

import random
from collections import defaultdict

import pyarrow as pa
import pytest

import pfspark
from pfspark.engines.local.engine import LocalEngine
from pfspark.errors import LimitError
from pfspark.mining.heavy import frontier
from pfspark.mining.occurrences import ticks as gathering
from tests import oracle
from tests.papers import MODELS
from tests.results import rows_of


@pytest.fixture(autouse=True)
def tasks_apart(monkeypatch):
    """Hold the local engine's tasks to `task_memory` as Spark's are, so that a case costs milliseconds."""
    monkeypatch.setattr(LocalEngine, "shares_memory", False)


def table(rows):
    return pa.table({"ts": [tick for tick, _ in rows], "items": pa.array([i for _, i in rows], pa.list_(pa.string()))})


def mined(data, **options):
    with pfspark.mine(data, **options) as result:
        rows = rows_of(result.patterns)
        assert result.summary["patterns"] == len(rows)
        return rows


def random_case(seed, model):
    rng = random.Random(f"{model}{seed}")
    rows = oracle.random_rows(rng, rng.choice([70, 150, 400]))
    options = oracle.boundary_limits(rng, rows) | oracle.random_model(rng, model) | oracle.random_choice(rng, model)
    return rng, rows, options


@pytest.mark.parametrize("model", MODELS)
def test_each_model_matches_brute_force_under_any_choice_of_patterns(model, monkeypatch):
    for seed in range(50):
        rng, rows, options = random_case(seed, model)
        monkeypatch.setattr(frontier, "_LANE_BYTES", rng.choice([1000, 10**6]))
        monkeypatch.setattr(frontier, "_FIRST_TOP_K_PASS", rng.choice([1, 256]))
        found = mined(table(rows), task_memory=rng.choice(["1KB", "2KB", "6KB"]), **options)
        assert oracle.as_dict(found) == oracle.brute_force(rows, **options), (seed, options)


def test_the_deviation_limit_matches_brute_force():
    for seed in range(40):
        rng, rows, options = random_case(seed, "strict")
        options["max_std_gap"] = rng.choice([1, 2, 4])
        assert oracle.as_dict(mined(table(rows), task_memory="2KB", **options)) == oracle.brute_force(rows, **options)


@pytest.mark.parametrize("model", ["recurring", "local"])
def test_the_models_with_intervals_match_brute_force(model, monkeypatch):
    sizes = []
    for seed in range(50):
        rng, rows, options = random_case(seed, model)
        options |= {"max_period": rng.choice([1, 2, 3, 6]), "min_support": rng.choice([1, 1, 5])}
        monkeypatch.setattr(gathering, "_TICKS_AT_ONCE", rng.choice([50, 10**6]))
        found = mined(table(rows), task_memory=rng.choice(["1KB", "2KB"]), **options)
        assert oracle.as_dict(found) == oracle.brute_force(rows, **options), (seed, options)
        sizes.append(len(found))
    assert sum(size > 1 for size in sizes) > 10


def habitual_rows(rng, ticks):
    """Two jobs, a third that always runs with one of them, a pair that meets on schedule, a season, and noise."""
    rows = []
    for tick in rng.choices(range(ticks), k=500):
        shares = {"n": 0.6, "m": 0.3, "r": 0.03, "s": 0.9 if 0.3 < tick / ticks < 0.5 else 0.1}
        rows.append((tick, [item for item, share in shares.items() if rng.random() < share]))
    for items, beats in ((["a", "b"], rng.choice([20, 90])), (["c"], 60), (["m", "s"], 50), (["r", "n"], 8)):
        rows += [(tick, items) for tick in range(1, ticks, max(3, ticks // beats)) for _ in range(rng.randint(1, 2))]
    rng.shuffle(rows)
    return rows


def as_in_one_task(data, monkeypatch, task_memory, **options):
    with monkeypatch.context() as patch:
        patch.setattr(LocalEngine, "shares_memory", True)
        expected = mined(data, **options)
    assert sorted(mined(data, task_memory=task_memory, **options), key=str) == sorted(expected, key=str), options
    return expected


@pytest.mark.parametrize("ticks", [200, 10**6], ids=["coarse", "fine"])
def test_rhythm_and_the_measures_are_as_in_one_task(ticks, monkeypatch):
    rhythm, limits = {"model": "rhythm"}, {"min_support": 5, "max_period": "90%"}
    stretches = {"max_period": ticks // 50, "min_duration": ticks // 10, "max_spillover": ticks // 100}
    choices = [
        rhythm, rhythm | {"max_sets": 3}, rhythm | {"max_length": 1}, rhythm | {"top_k": 2, "measures": "seasons"},
        limits | {"measures": "rhythm,seasons", "patterns": "closed"}, limits | {"rank_by": "season_score", "top_k": 3},
        limits | {"measures": "seasons", "containing": ["m", "s"]},
        {"model": "local", "measures": "seasons"} | stretches, {"model": "local", "measures": "rhythm"} | stretches,
    ]  # fmt: skip
    rows = []
    for seed, options in enumerate(choices * 2):
        rng = random.Random(seed)
        monkeypatch.setattr(gathering, "_TICKS_AT_ONCE", rng.choice([300, 10**6]))
        rows += as_in_one_task(table(habitual_rows(rng, ticks)), monkeypatch, rng.choice(["2KB", "8KB"]), **options)
    assert any(row.get("seasons") for row in rows) and any(row.get("intervals") for row in rows)
    assert any(row["items"] == ["a", "b"] and row.get("schedule") for row in rows)


@pytest.mark.parametrize(
    "options",
    [{"model": "rhythm"}, {"model": "recurring", "max_period": 9, "min_run": 4, "min_recurrence": 2, "top_k": 5}],
    ids=["rhythm", "recurring"],
)
def test_measures_in_heavy_and_light_groups(frame, options, monkeypatch):
    rows = habitual_rows(random.Random(1), 900)
    data = table(rows + rows[:60]).append_column("g", pa.array(["x"] * len(rows) + ["y"] * 60))
    options = options | {"group_col": "g", "group_window": "own", "measures": "seasons", "max_length": 2}
    found = mined(frame(data), task_memory="12KB", **options)
    monkeypatch.setattr(LocalEngine, "shares_memory", True)
    assert sorted(found, key=str) == sorted(mined(data, **options), key=str) != []


def test_only_rhythm_is_refused_too_many_distinct_ticks():
    size, little = 20_000, {"task_memory": "100KB", "max_period": 5, "min_support": 1}
    rows = [(3 * tick, ["a", "b"] if tick % 100 == 0 else ["a"]) for tick in range(size)]
    fine, coarse = table(rows), table([(tick // 300, items) for tick, items in rows])
    with pytest.raises(LimitError, match="more than the 16,384 that fit.*coarser --time-unit.*at least 1MB"):
        mined(fine, measures="rhythm", **little)
    assert mined(coarse, measures="rhythm", **little)[0]["support"] == size
    assert pfspark.explain(fine, "a", **little).summary["findings"][0]["support"] == size
    assert pfspark.explain(fine, "a,b", **little).summary["findings"][0]["support"] == size // 100
    [row] = mined(fine, model="local", min_duration=9, max_spillover=0, measures="seasons", **little)
    assert row["intervals"] == [{"start": 0, "end": 3 * size - 3, "support": size}]


@pytest.mark.parametrize("ticks", [3, 3000], ids=["coarse", "fine"])
def test_heavy_and_light_groups_match_brute_force(frame, ticks):
    rng = random.Random(ticks)
    shares = {"a": 0.9, "b": 0.7, "c": 0.5, "d": 0.05, "e": 0.04}
    groups = {
        key: [(rng.randint(1, ticks), [i for i in shares if rng.random() < shares[i]]) for _ in range(size)]
        for key, size in {"x": 3000, "y": 40, "z": 10}.items()
    }
    data = table([row for rows in groups.values() for row in rows])
    data = data.append_column("g", pa.array([key for key, rows in groups.items() for _ in rows]))
    options = {"model": "stable", "max_lability": 50, "min_support": 4, "max_period": 400, "details": True}
    found = defaultdict(list)
    for row in mined(frame(data), group_col="g", task_memory="30KB", patterns="closed", **options):
        found[row.pop("g")].append(row)
    expected = oracle.in_each_group(groups, patterns="closed", **options)
    assert {key: oracle.as_dict(rows) for key, rows in found.items()} == expected and len(expected["x"]) > 10


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_identical_baskets_are_one_pattern(kind):
    data = pa.table({"ts": range(500), "items": [list(range(60))] * 500})
    found = mined(data, min_support=1, max_period=1, patterns=kind, task_memory="8KB")
    assert found == [{"items": list(range(60)), "support": 500, "periodicity": 1}]
    with pytest.raises(LimitError, match="more than 100,000,000 patterns"):
        mined(data, min_support=1, max_period=1, task_memory="8KB")


def test_maximal_leaps_over_the_subsets_of_a_long_pattern():
    data = pa.table({"ts": range(200), "items": [[item for item in range(40) if item != row] for row in range(200)]})
    found = mined(data, min_support=100, max_period=100, patterns="maximal", task_memory="4KB")
    assert [row["support"] for row in found] == [160]


def test_the_trees_refuse_before_the_shuffle_and_name_the_algorithm_that_does_not(monkeypatch):
    data, options = table([(tick, ["a"]) for tick in range(500)]), {"min_support": 1, "max_period": 1}
    with monkeypatch.context() as patch, pytest.raises(LimitError, match="500 transactions.*--algorithm auto"):
        patch.delattr("pfspark.mining.dataset.partition")
        mined(data, algorithm="pfp-growth++", task_memory="8KB", **options)
    assert len(mined(data, algorithm="auto", task_memory="8KB", **options)) == 1
