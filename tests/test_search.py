import doctest
import random
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pfspark
from pfspark import api
from pfspark.errors import EmptyResultError, InputError, LimitError, SettingsError
from tests import oracle, papers
from tests.papers import ALGORITHMS, GROWTH, MODELS, measures


def mined(rows, **options):
    result = pfspark.mine_local([items for _, items in rows], times=[t for t, _ in rows], **options)
    assert result.summary["patterns"] == result.patterns.num_rows
    return oracle.as_dict(result.patterns.to_pylist())


def rows_of(baskets, **options):
    return pfspark.mine_local(baskets, **options).patterns.to_pylist()


def test_the_docstring_example():
    assert doctest.testmod(api) == (0, 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_papers_examples(algorithm):
    growth = rows_of(GROWTH, min_support=3, max_period=3, algorithm=algorithm)
    assert measures(growth) == {name: (support, 3) for name, support in papers.GROWTH_PATTERNS.items()}
    assert measures(rows_of(papers.RFPID, min_support=5, max_period=4, algorithm=algorithm)) == papers.RFPID_PATTERNS


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_matches_brute_force(algorithm):
    for seed in range(200):
        rng = random.Random(seed)
        rows = oracle.random_rows(rng)
        options = oracle.boundary_limits(rng, rows)
        options |= rng.choice([{}, {}, {"details": True}, {"min_length": 2, "max_length": 3}, {"excluding": ["a"]}])
        found = mined(rows, algorithm=algorithm, shards=rng.choice([1, 2, 5]), **options)
        assert found == oracle.brute_force(rows, **options), (seed, options)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_matches_brute_force_under_any_choice_of_patterns(model):
    for seed in range(400):
        rng = random.Random(f"{model}{seed}")
        rows = oracle.random_rows(rng)
        options = oracle.boundary_limits(rng, rows) | oracle.random_model(rng, model) | oracle.random_choice(rng, model)
        found = mined(rows, algorithm=rng.choice(["auto", "rfpid"]), shards=rng.choice([1, 2, 5]), **options)
        assert found == oracle.brute_force(rows, **options), (seed, options)


def test_bounds_and_idle_ticks_match_brute_force():
    for seed in range(150):
        rng = random.Random(seed)
        rows = oracle.random_rows(rng)
        start, end = sorted(rng.choice(rows)[0] + rng.randint(-2, 2) for _ in range(2))
        options = oracle.boundary_limits(rng, rows) | {"start": start, "end": end, "skip_idle": seed % 2 == 0}
        assert mined(rows, **options) == oracle.brute_force(rows, **options), (seed, options)


def long_rows(rng, size):
    """Items come and go in spells, and some imply others: absences have every length, and few sets are closed."""
    ticks = np.cumsum(rng.choices(rng.choice([[1], [0, 1], [1, 1, 2, 3], [0] * 9 + [4], [1] * 99 + [50]]), k=size))
    held = {}
    for item in "abcde":
        share, spell = rng.choice([0.2, 0.5, 0.7, 0.9, 0.999]), rng.choice([1, 1, 7, 40, 300])
        held[item] = np.repeat([rng.random() < share for _ in range(size)], spell)[:size]
    held["f"] = held["a"] & held["b"] | (np.arange(size) == rng.randrange(2 * size))
    held["g"] = held["c"] | held["d"]
    return [(tick, [item for item in held if held[item][row]]) for row, tick in enumerate(ticks.tolist())]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_long_columns_match_brute_force(kind):
    """These are scanned only at their longer absences, and their witnesses only up to the first difference."""
    patterns = 0
    for seed in range(30):
        rng = random.Random(f"{kind}{seed}")
        rows = long_rows(rng, rng.choice([128, 129, 512, 1025, 1100, 2500]))
        options = {"min_support": rng.choice([2, 20, 100]), "max_period": rng.choice([12, 40, 200, 900, 10**6])}
        options |= rng.choice([{}, {}, {}, {"top_k": 9}, {"top_k": 9, "rank_by": "periodicity"}, {"min_length": 3}])
        expected = oracle.brute_force(rows, patterns=kind, **options)
        tuning = {"algorithm": rng.choice(["auto", "rfpid"]), "shards": rng.choice([1, 1, 3])}
        assert mined(rows, patterns=kind, **tuning, **options) == expected, seed
        patterns += len(expected)
    assert patterns > 30


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_a_base_that_is_swept_in_several_batches_counts_like_any_other(kind):
    rng = np.random.default_rng(1)
    rare, common = rng.integers(100, 600, 90_000), np.argsort(rng.random((90_000, 12)))[:, :7]
    baskets = np.column_stack([np.full(90_000, 50), common, np.full(90_000, 51), rare]).tolist()
    baskets[::3] = [basket[1:] for basket in baskets[::3]]
    limits = {"min_support": 150, "max_period": "100%", "max_length": 2, "patterns": kind}
    assert rows_of(baskets, **limits) == rows_of(baskets, algorithm="rfpid", **limits) != []


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_shards_get_only_the_items_that_are_frequent_with_their_own(kind, monkeypatch):
    monkeypatch.setattr("pfspark.engines.local.engine.LocalEngine.shares_memory", False)
    rng = np.random.default_rng(2)
    baskets = [[*rng.choice(400, 6).tolist(), *range(row % 50, 400, 150)] for row in range(6000)]
    limits = {"min_support": 12, "max_period": "50%", "patterns": kind}
    expected = rows_of(baskets, **limits)
    cut = pfspark.mine_local(baskets, task_memory="150KB", **limits)
    monkeypatch.setattr("pfspark.mining.partners._MOST_ITEMS", 0)
    uncut = pfspark.mine_local(baskets, task_memory="150KB", **limits)
    assert cut.patterns.to_pylist() == expected and max(len(row["items"]) for row in expected) > 2
    assert cut.summary["tasks"]["shuffle_bytes"] < 0.7 * uncut.summary["tasks"]["shuffle_bytes"]


def test_rows_longer_than_one_copy_count_like_any_other():
    rng = random.Random(1)
    baskets = [rng.sample(range(70), rng.choice([0, 15, 16, 17, 32, 33, 70])) for _ in range(300)]
    limits = {"min_support": 75, "max_period": 30, "max_length": 2}
    expected = oracle.as_dict(rows_of(baskets, algorithm="pfp-growth", **limits))
    assert oracle.as_dict(rows_of(baskets, **limits)) == expected and len(expected) > 200


def test_sparse_bases_held_as_lists_give_what_the_tree_gives():
    """With thousands of rare items beside a common one, bit columns cost more than lists of rows."""
    rng = np.random.default_rng(1)
    baskets = [[*rng.choice(6000, 3).tolist(), *([-1, -2] if row % 2 else [-1])] for row in range(20_000)]
    limits = {"min_support": 2, "max_period": 20_000}
    everything = oracle.as_dict(rows_of(baskets, algorithm="pfp-growth", **limits))
    assert oracle.as_dict(rows_of(baskets, **limits)) == everything
    covered = {
        tuple(item for item in items if item != left_out)
        for items, row in everything.items()
        for left_out in items
        if everything.get(tuple(item for item in items if item != left_out), {}).get("support") == row["support"]
    }
    assert set(oracle.as_dict(rows_of(baskets, patterns="closed", **limits))) == set(everything) - covered


@pytest.mark.parametrize("kind", ["all", "maximal"])
def test_one_giant_basket_counts_like_any_other(kind):
    size = 3000
    baskets = [[item, (item + 1) % size] for item in range(size)]
    baskets.insert(7, range(size))
    found = rows_of(baskets, min_support=2, max_period=size, patterns=kind)
    expected = {(item,): 3 for item in range(size) if kind == "all"}
    expected |= {tuple(sorted(basket)): 2 for basket in baskets if len(basket) == 2}
    assert {tuple(row["items"]): row["support"] for row in found} == expected


def test_more_items_than_sixteen_bits_hold():
    found = rows_of([[item, item + 1] for item in range(70_000)], min_support=1, max_period="100%")
    assert sum(row["support"] for row in found) == 3 * 70_000


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"min_support": 2, "max_period": 5, "patterns": "maximal"}, "ai cd ce ef abf"),
        ({"min_support": 2, "max_period": 5, "patterns": "closed"}, "a b c d e f ab cd ef ai ce abf"),
        ({"top_k": 3, "max_period": 3}, "a b c"),
        ({"top_k": 7, "rank_by": "periodicity"}, "a b c d e f ab"),
        ({"min_gap": 2, "max_period": 3, "min_mean_gap": 1, "max_mean_gap": 2}, "ab"),
        ({"model": "stable", "min_support": 3, "max_period": 2, "max_lability": 1}, "a b c d f"),
        ({"model": "partial", "max_period": 2, "min_period_support": 3}, "a b c"),
        ({"model": "ratio", "min_support": 3, "max_period": 2, "min_ratio": 0.6}, "a b c d e f ab"),
    ],
)
def test_worked_examples(options, expected):
    assert set(measures(rows_of(GROWTH, **options))) == set(expected.split())


def test_under_ratio_a_failing_subset_does_not_hide_its_superset():
    found = rows_of([["b"], ["a"], ["b"], ["a", "b"]], model="ratio", min_support=1, max_period=1, min_ratio="50%")
    assert measures(found, "periodic_ratio") == {"b": (0.75,), "ab": (0.5,)}


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize(("size", "width"), [(1000, 60), (1, 100_000)])
def test_identical_baskets_are_one_pattern(kind, size, width):
    found = rows_of([range(width)] * size, min_support=1, max_period=1, patterns=kind)
    assert found == [{"items": list(range(width)), "support": size, "periodicity": 1}]


def test_maximal_leaps_over_the_subsets_of_a_long_pattern():
    baskets = [[item for item in range(60) if item != row] for row in range(200)]
    assert [row["support"] for row in rows_of(baskets, min_support=100, max_period=100, patterns="maximal")] == [140]


def test_top_k_of_identical_baskets_takes_the_shortest():
    found = rows_of([range(60)] * 10, max_period=1, top_k=62)
    assert [row["items"] for row in found] == [[item] for item in range(60)] + [[0, 1], [0, 2]]


@pytest.mark.parametrize(
    "options", [{"algorithm": name} for name in ALGORITHMS] + [{"max_length": 8}, {"min_length": 30}]
)
def test_an_explosion_is_refused(options):
    with pytest.raises(LimitError, match="more than 100,000,000 patterns.*--max-patterns"):
        pfspark.mine_local([range(60)] * 10, min_support=1, max_period=1, **options)


def test_an_explosion_of_closed_patterns_is_proved_and_not_counted(monkeypatch):
    def lacking_one(items, **options):
        baskets = [[item for item in range(items) if item != row] for row in range(items + 1)]
        return pfspark.mine_local(baskets, min_support=1, max_period=99, patterns="closed", **options)

    monkeypatch.setattr("pfspark.mining.shards.UNCOUNTED_PATTERNS", 1)
    assert lacking_one(10, max_patterns=1023).summary["patterns"] == 1023
    monkeypatch.delattr("pfspark.mining.task.Task.count")
    with pytest.raises(LimitError, match="more than 100,000,000 patterns"):
        lacking_one(60)


def test_max_patterns_is_inclusive():
    assert len(rows_of(GROWTH, min_support=3, max_period=3, max_patterns=9)) == 9
    with pytest.raises(LimitError):
        rows_of(GROWTH, min_support=3, max_period=3, max_patterns=8)


def test_counting_agrees_with_listing_when_a_large_result_is_at_the_limit():
    options = {"min_support": 1, "max_period": 2, "shards": 1, "min_length": 2}
    baskets, total = [range(21), range(20)], 2**21 - 22
    assert pfspark.mine_local(baskets, max_patterns=total, **options).summary["patterns"] == total
    with pytest.raises(LimitError):
        pfspark.mine_local(baskets, max_patterns=total - 1, **options)


@pytest.mark.parametrize("shards", [1, 2, 3, 7])
def test_counting_agrees_with_listing_in_any_number_of_shards(shards, monkeypatch):
    monkeypatch.setattr("pfspark.mining.shards.UNCOUNTED_PATTERNS", 1)
    options = {"min_support": 2, "max_period": 7, "shards": shards, "min_length": 2}
    baskets = [range(100 * at, 100 * at + size) for at, size in enumerate((16, 14, 13, 12))] * 2
    total = sum(2 ** len(basket) - 1 - len(basket) for basket in baskets[:4])
    assert pfspark.mine_local(baskets, max_patterns=total, **options).summary["patterns"] == total
    with pytest.raises(LimitError):
        pfspark.mine_local(baskets, max_patterns=total - 1, **options)


@pytest.mark.parametrize("share", [0.28, "28%", "0.28", Fraction(7, 25), np.float64(0.28)])
def test_shares_are_exact(share):
    summary = pfspark.mine_local([["a"]] * 25, min_support=share, max_period=share).summary
    assert summary["thresholds"] == {"min_support": 7, "max_period": 7}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 1.0}, "one or all"),
        *(({"min_support": bad}, "whole number") for bad in (0, -1, 1.5, True, "many", float("nan"))),
        ({"min_support": "101%"}, "at most 100%"),
        ({"max_period": "1%"}, "less than one tick"),
        ({"max_period": timedelta(days=1)}, "plain integers"),
        ({"max_period": "5m"}, "minutes or months"),
        ({"max_period": None}, "pfspark suggest"),
        ({"min_suport": 3}, "Did you mean min_support"),
        ({"output": "x.csv"}, "does not apply"),
        ({"model": "ratio", "min_ratio": 0.5, "patterns": "maximal"}, "maximal.*ratio"),
        ({"model": "stable"}, "--max-lability must be given"),
        ({"max_lability": 3}, "Use --model stable"),
        ({"algorithm": "pfp-growth++", "top_k": 3}, "--algorithm auto"),
        ({"basket_col": "receipt", "session_gap": 2}, "both say what a transaction is"),
        ({"start": 5, "end": 4}, "after"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(SettingsError, match=message):
        pfspark.mine_local(GROWTH, **({"min_support": 3, "max_period": 3} | options))


@pytest.mark.parametrize(
    ("baskets", "times", "message"),
    [
        ([["a"], ["b"]], [1, None], "missing times"),
        ([["a"], ["b"]], [1, 1.5], "must be whole"),
        ([["a"], ["b"]], [1], "one time for each"),
        ([["a"], ["b"]], [20240131, 20240201], "yyyyMMdd "),
        ([["a"], ["b"]], [20240131235959, 20240201000000], "yyyyMMddHHmmss"),
        ([["a"], ["b"]], [-(2**62), 2**62], "2\\^62"),
        ([["a"], [1]], None, "one type"),
        (["ab", "cd"], None, "must be a list"),
        (pa.table({"when": [1], "items": [["a"]]}), None, "no column .ts.* when, items"),
    ],
)
def test_bad_input_names_the_remedy(baskets, times, message):
    with pytest.raises(InputError, match=message):
        pfspark.mine_local(baskets, times=times, min_support=1, max_period=1)


def test_items_are_cleaned_but_their_transactions_still_count():
    result = pfspark.mine_local(
        [["caf\u00e9", " cafe\u0301 "], None, ["", None], ["Caf\u00e9"]], min_support=1, max_period=3
    )
    assert measures(result.patterns.to_pylist()) == {"caf\u00e9": (1, 3)}
    assert result.summary["transactions"] == 4
    assert result.summary["case_variants"] == [["Caf\u00e9", "caf\u00e9"]]
    floats = rows_of([[0.0, float("nan")], [-0.0]], min_support=1, max_period=2)
    assert floats == [{"items": [0.0], "support": 2, "periodicity": 1}]


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame])
def test_tables_keep_their_item_type(make):
    patterns = pfspark.mine_local(
        make({"ts": [6, 5], "items": [[10, 9], [9, 10]]}), min_support=2, max_period=1
    ).patterns
    assert patterns["items"].to_pylist() == [[9], [10], [9, 10]]
    assert patterns.schema.types == [pa.list_(pa.int64()), pa.int64(), pa.int64()]


def test_the_window_option_takes_the_latest_stretch_but_never_starts_before_the_data():
    def window(length):
        return pfspark.mine_local(GROWTH, min_support=1, max_period=3, window=length).summary["window"]

    assert [window(4)["start"], window(99)["start"], window(4)["end"]] == [7, 1, 10]


def test_an_empty_input_is_no_error_unless_asked():
    result = pfspark.mine_local([], min_support="1%", max_period="1%")
    assert (result.patterns.column_names, result.patterns.num_rows) == (
        ["items", "support", "periodicity"],
        0,
    )
    with pytest.raises(EmptyResultError, match="no transactions"):
        pfspark.mine_local([], min_support=1, max_period=1, fail_if_empty=True)


@pytest.mark.parametrize(
    ("options", "hints"),
    [
        (
            {"min_support": 3, "max_period": 2},
            ["--max-period rules out", "is 3.", "--model stable --max-lability 1."],
        ),
        ({"min_support": 7, "max_period": 3}, ["--min-support rules out", "is 6."]),
        ({"min_support": 7, "max_period": 1}, ["--min-support 6 --max-period 3"]),
        (
            {"min_support": 3, "max_period": 3, "min_length": 3},
            ["set of 3 items", "--min-support 2 --max-period 5"],
        ),
        ({"min_support": 3, "max_period": 3, "containing": "z"}, ["Check --containing"]),
        ({"min_support": 3, "max_period": 3, "containing": "a,b"}, ["repeat the flag"]),
        ({"min_support": 3, "max_period": 3, "min_gap": 9}, ["--min-gap rules them all out"]),
        (
            {"model": "partial", "max_period": 2, "min_period_support": 5},
            ["--min-period-support rules", "is 4."],
        ),
        (
            {"model": "ratio", "min_support": 3, "max_period": 2, "min_ratio": "99%"},
            ["--min-ratio rules", "85.7%"],
        ),
    ],
)
def test_an_empty_result_explains_itself(options, hints):
    why = " ".join(pfspark.mine_local(GROWTH, **options).summary["why_empty"])
    assert all(hint in why for hint in hints), why


def test_a_hole_in_the_data_is_named():
    summary = pfspark.mine_local([["a", "b"]] * 4, times=[1, 2, 10, 11], min_support=1, max_period=7).summary
    assert summary["idle"] == [{"start": 3, "end": 9, "ticks": 7}]
    assert "from 3 to 9" in summary["why_empty"][1] and "--skip-idle" in summary["why_empty"][1]
