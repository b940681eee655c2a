import json
import random
import re
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

import pfspark
from pfspark.analysis import explain
from pfspark.errors import SettingsError
from pfspark.mining.occurrences import ticks
from tests import oracle
from tests.papers import GROWTH, MODELS


def finding(baskets, items, **options):
    (found,) = pfspark.explain(baskets, items, **options).summary["findings"]
    return found


@pytest.mark.parametrize("model", MODELS)
def test_measures_and_verdicts_match_the_definition(model):
    rng, verdicts = random.Random(model), set()
    for _ in range(100):
        rows, items = (
            oracle.random_rows(rng, rng.choice([1, 8, 70])),
            tuple(sorted(rng.sample("abc", rng.randint(1, 2)))),
        )
        baskets, reading = [basket for _, basket in rows], {"skip_idle": rng.random() < 0.3}
        limits = oracle.boundary_limits(rng, rows) | oracle.random_model(rng, model) | reading
        limits |= rng.choice([{}, {}, {"min_gap": 2}, {"min_mean_gap": 2}, {"max_mean_gap": 4}])
        found = finding(baskets, items, times=[tick for tick, _ in rows], **limits)
        assert found["passes"] == (items in oracle.brute_force(rows, **limits)), limits
        truth = oracle.brute_force(rows, **reading).get(items, {"support": 0})
        assert {name: found[name] for name in truth} == truth
        assert sum(found.get("timeline", [])) == truth["support"]
        verdicts.add(found["passes"])
    assert verdicts == {True, False}


def test_the_thresholds_it_names_admit_the_itemset_and_are_the_tightest():
    rng = random.Random(5)
    for period in (None, 1, 3) * 5:
        baskets = [["a", "b"] if rng.random() < 0.3 else ["a"] for _ in range(60)]
        admitted_by = finding(baskets, "a,b", max_period=period)["admitted_by"]
        assert list(admitted_by) == [*MODELS, "recurring", "local"]
        for options in admitted_by.values():
            assert ["a", "b"] in pfspark.mine_local(baskets, **options).patterns["items"].to_pylist()
        for model, name, step in (("strict", "max_period", -1), ("partial", "min_period_support", 1)):
            tighter = admitted_by[model] | {name: int(admitted_by[model][name]) + step}
            assert not finding(baskets, "a,b", **tighter)["passes"]


def test_the_text():
    text = str(pfspark.explain(GROWTH, ["a", "i"], min_support=3, max_period=3))
    assert "its support of 2 is below --min-support 3, and 1 of its 3 gaps is longer than --max-period 3" in text
    assert "\n·█····█···\n ^^^^^^\n" in text
    assert "--model stable --min-support 2 --max-period 3 --max-lability 2" in text
    assert "passes" not in finding(GROWTH, "a")


def test_an_itemset_that_never_occurs():
    baskets = [["Coffee", "whole milk"], ["<b>tea</b>"]]
    explanation = pfspark.explain(baskets, ["cofee", "milk", "<b>tea</b>"])
    assert explanation.summary["near_names"] == {"cofee": ["Coffee"], "milk": ["whole milk"]}
    assert "'<b>tea</b>' is in 1 transaction." in str(explanation)
    assert "<b>" not in explanation._repr_html_()
    assert "no transactions" in str(pfspark.explain([], "a"))


def test_typed_items_and_faulty_calls():
    assert finding([[1, 2], [2]], 2)["support"] == finding([[1.5], [1.5]], [1.5])["support"] == 2
    for items, options, message in [
        ([], {}, "--items must name"),
        ("a", {"model": "stable", "max_period": 2}, "--max-lability must be given"),
        ("a", {"top_k": 3}, "top_k does not apply"),
    ]:
        with pytest.raises(SettingsError, match=message):
            pfspark.explain(GROWTH, items, **options)


def test_the_command(command, tmp_path):
    (tmp_path / "in.dat").write_text("".join(" ".join(basket) + "\n" for basket in GROWTH))
    words = ["explain", tmp_path / "in.dat", "--items", "a, b", "--summary", tmp_path / "why.json"]
    assert "It passes." in command(*words, "--min-support", "3", "--max-period", "3").out
    (found,) = json.loads((tmp_path / "why.json").read_text())["findings"]
    assert found["longest_gaps"][0] == {"ticks": 3, "start": 1, "end": 4, "kind": "inner"}
    again = command(*words)
    assert again.code == 2 and "--overwrite" in again.err


def test_names_cannot_steer_the_terminal():
    name = "a\x1b[2J\x9b\nb"
    rows = pa.table({"ts": [1, 2], "items": [[name], [name, name.upper()]], "shop": [name, name]})
    shown = [
        pfspark.explain(rows, [name], group_col="shop"),
        pfspark.explain(rows, [name + "c"]),
        pfspark.suggest(rows, group_col="shop"),
    ]
    for text in map(repr, shown):
        assert text.replace("\n", "").isprintable() and r"a\x1b[2J\x9b\nb" in text


def test_one_of_a_kind_is_singular():
    rows = pa.table({"ts": [1], "items": ["a"], "shop": ["x"]})
    result = pfspark.mine(rows, min_support=1, max_period=1, group_col="shop")
    texts = [
        pfspark.explain(rows, "a", group_col="shop"),
        pfspark.suggest(rows, group_col="shop"),
        result._repr_html_(),
    ]
    for text in map(str, texts):
        assert "1 transaction in 1 group from 1 to 1 (1 tick)." in text
        assert not re.search(r"\b1 (pattern|group|transaction|tick|item)s", text)


@pytest.mark.slow
def test_single_items_are_met_with_a_remedy_that_fits_the_input(command, tmp_path):
    (tmp_path / "in.dat").write_text("a\nb\n" * 10)
    (tmp_path / "in.csv").write_text("ts,items\n" + "".join(f"2024-01-01 10:{minute},a\n" for minute in range(10, 40)))
    text = command("explain", tmp_path / "in.dat", "--items", "a").err
    table = command("explain", tmp_path / "in.csv", "--items", "a", "--time-unit", "1min").err
    assert "single item" in text and "--input-format." in text and "--basket-col" not in text
    assert "single item" in table and "a coarser --time-unit, --basket-col" in table and "--input-format." not in table


def test_many_groups(frame, monkeypatch):
    monkeypatch.setattr(explain, "_GROUPS_LISTED", 2)
    monkeypatch.setattr(ticks, "_TICKS_AT_ONCE", 10)
    rows = [
        (f"s{step}", date(2024, 1, 1) + timedelta(day), ["a", "b"] if day % step == 0 and step < 7 else ["a"])
        for step in range(2, 8)
        for day in range(30 - step)
    ]
    random.Random(1).shuffle(rows)
    data = frame(dict(zip(["Store", "ts", "items"], zip(*rows, strict=True), strict=True)))
    explanation = pfspark.explain(data, "a,b", group_col="Store", group_window="own", max_period="4d")
    assert "a, b occurs in 5 of 6 groups, and passes in 3." in str(explanation)
    listed = [(f["group"], f["support"], f["periodicity"], f["last_seen"]) for f in explanation.summary["findings"]]
    assert listed == [({"Store": "s2"}, 14, 2, "2024-01-27"), ({"Store": "s3"}, 9, 3, "2024-01-25")]


@pytest.mark.slow
def test_trading_hours_and_near_names(frame):
    hours = [datetime(2024, 1, day, hour) for day in range(1, 6) for hour in range(9, 17)]
    rows = [(str(hour), ["bread"] if at in (0, 24, 39) else ["tea"]) for at, hour in enumerate(hours)]
    data = frame(dict(zip(["ts", "items"], zip(*rows, strict=True), strict=True)))
    options = {"time_unit": "hour", "skip_idle": True}
    found = finding(data, "bread", **options)
    assert found["longest_gaps"][0] == {
        "ticks": 24,
        "start": "2024-01-01 09:00",
        "end": "2024-01-04 09:00",
        "kind": "inner",
    }
    assert found["admitted_by"]["strict"] == {"min_support": "3", "max_period": "24"}
    assert "Did you mean 'bread'?" in str(pfspark.explain(data, "bred", **options))
