import json
import random
import shlex
import subprocess
from datetime import date, timedelta

import pytest

import pfspark
from pfspark.analysis import grid
from pfspark.analysis.suggest import _choose_supports
from pfspark.cli.main import main
from pfspark.errors import SettingsError
from tests import oracle
from tests.papers import GROWTH, MODELS


def shop_baskets(rng, size):
    return [
        [item for item, share in zip("abcdefg", range(8, 1, -1), strict=True) if rng.random() < share / 10]
        for _ in range(size)
    ]


def check_cells(summary, groups, **options):
    """Hold every cell against brute force, and return how many are past the cap."""
    for cell in summary["grid"]:
        limits = {"min_support": cell["min_support"], "max_period": int(cell["max_period"].removesuffix("d"))}
        found = [pattern for rows in groups for pattern in oracle.brute_force(rows, **limits, **options)]
        if cell["patterns"] is None:
            assert len(found) > (cell["over"] or -1)
        else:
            assert (cell["patterns"], cell["sets"]) == (len(found), sum(len(pattern) > 1 for pattern in found))
    return sum(cell["patterns"] is None for cell in summary["grid"])


def recorded_runs(monkeypatch):
    runs, run = [], grid._column

    def record(*args):
        runs.append(run(*args))
        return runs[-1]

    monkeypatch.setattr(grid, "_column", record)
    return runs


@pytest.mark.parametrize("model", MODELS)
def test_the_counts_are_exact_and_the_promise_is_kept(model, monkeypatch):
    monkeypatch.setattr(grid, "CAP", 30)
    rng, runs = random.Random(model), recorded_runs(monkeypatch)
    for choice in ({}, {"min_length": 2, "excluding": ["g"]}, {"containing": ["a"], "max_length": 3}):
        baskets, options = shop_baskets(rng, 80), oracle.random_model(rng, model) | choice
        suggestion = pfspark.suggest(baskets, **options)
        check_cells(suggestion.summary, [list(enumerate(baskets, 1))], **options)
        promise = suggestion.summary["suggestion"]
        assert pfspark.mine_local(baskets, **suggestion.options).summary["patterns"] == promise["patterns"]
        assert eval(promise["command"]).summary["patterns"] == promise["patterns"]
        assert promise["sets"]
    assert any(run.patterns(1) > grid.CAP for run in runs)


def test_one_run_serves_the_shorter_periods(monkeypatch):
    runs = recorded_runs(monkeypatch)
    monkeypatch.setattr(grid, "_ENOUGH_SETS", 5)
    baskets = shop_baskets(random.Random(4), 200)
    for cap, most_runs in ((10_000, 1), (40, 3)):
        monkeypatch.setattr(grid, "CAP", cap)
        runs.clear()
        summary = pfspark.suggest(baskets).summary
        check_cells(summary, [list(enumerate(baskets, 1))])
        assert len(runs) <= most_runs < len({cell["max_period"] for cell in summary["grid"]})


def test_it_cannot_explode():
    suggestion = pfspark.suggest([list(range(60))] * 1000)
    assert "over 10,000" in str(suggestion) and "--top-k" in str(suggestion)
    assert suggestion.options is None


@pytest.mark.parametrize("baskets", [[], [[]], [["a"]], [["a"], ["b"]]])
def test_tiny_inputs(baskets):
    suggestion = pfspark.suggest(baskets)
    assert (suggestion.options is not None) == any(baskets)
    assert suggestion.summary["transactions"] == len(baskets)


def test_a_closure_points_to_skip_idle():
    baskets, times = shop_baskets(random.Random(1), 200), [*range(100), *range(150, 250)]
    assert "--skip-idle" in str(pfspark.suggest(baskets, times=times))
    assert "--skip-idle" not in str(pfspark.suggest(baskets)) + str(
        pfspark.suggest(baskets, times=times, skip_idle=True)
    )


def test_names_stay_text_in_a_notebook():
    page = pfspark.suggest([["<img src=x>"]] * 9)._repr_html_()
    assert "&lt;img src=x&gt;" in page and "<img" not in page


def test_thresholds_are_not_taken():
    with pytest.raises(SettingsError, match="min_support does not apply"):
        pfspark.suggest(GROWTH, min_support=3)


def test_the_pasted_command_gives_what_it_promises(tmp_path, capsys):
    path, summary, config = tmp_path / "it's $HOME\u00a0now.dat", tmp_path / "found.json", tmp_path / "job.toml"
    path.write_text("".join(" ".join(["-x", *basket]) + "\n" for basket in shop_baskets(random.Random(2), 300)))
    config.write_text('start = 20\nexcluding = ["-x", "g"]\ntop_k = 1\nskip_idle = true\n')
    assert main(["suggest", str(path), "--config", str(config), "--summary", str(summary)]) == 0
    command, promise = capsys.readouterr().out.splitlines()[-1], json.loads(summary.read_text())["suggestion"]
    assert command == promise["command"]
    words = subprocess.run(["bash", "-c", f"printf '%s\\n' {command}"], capture_output=True, encoding="utf-8").stdout
    assert words.splitlines()[2] == str(path) and "--excluding=-x" in shlex.split(command.partition(".dat'")[2])
    assert main(words.splitlines()[1:]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith(f"{promise['patterns']} patterns")
    assert 15 <= promise["patterns"] <= 100


@pytest.mark.slow
def test_groups_and_dates(frame, monkeypatch):
    monkeypatch.setattr(grid, "CAP", 25)
    monkeypatch.setattr(grid, "_COLUMNS", 2)
    # The grid ends above the cap by itself, so give it a row past that.
    monkeypatch.setattr("pfspark.analysis.suggest._choose_supports", lambda *args: [*_choose_supports(*args), 1])
    rng, runs = random.Random(3), recorded_runs(monkeypatch)
    stores = [list(enumerate(shop_baskets(rng, 60))) for _ in range(2)]
    rows = [(at, date(2024, 1, 1) + timedelta(day), items) for at, own in enumerate(stores) for day, items in own]
    data = frame(dict(zip(["store", "ts", "items"], zip(*rows, strict=True), strict=True)))
    summary = pfspark.suggest(data, group_col="store").summary
    assert 0 < check_cells(summary, stores) < len(summary["grid"])
    assert any(run.exact_from > 1 for run in runs)
    assert (summary["groups"], summary["distinct_items"]) == (2, 7)
    assert summary["commonest_items"][0] == {"item": "a", "support": sum("a" in items for *_, items in rows)}
