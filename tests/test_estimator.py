"""`PFPGrowth` beside MLlib's FPGrowth."""

import random
from datetime import date, timedelta

import pytest

from pfspark.errors import OutputError, SettingsError
from pfspark.options.settings import OPTIONS, PYTHON_SECTIONS
from tests.results import rows_of

pytestmark = pytest.mark.spark


def plain(frame):
    """MLlib's lists are in no order."""

    def cell(value):
        return sorted(value) if isinstance(value, list) else round(value, 9) if isinstance(value, float) else value

    return sorted(([cell(value) for value in row.values()] for row in rows_of(frame)), key=str)


def test_the_answers_are_mllibs(spark):
    from pyspark.ml.fpm import FPGrowth

    from pfspark.ml import PFPGrowth

    if "connect" in type(spark).__module__ and spark.version < "4":
        pytest.skip("MLlib needs Spark 4 over Connect.")
    rng = random.Random(1)
    rows = [(n, rng.sample(range(7), rng.randint(0, 5))) for n in range(60)] + [(60, None)]
    baskets = spark.createDataFrame(rows, "id int, bought array<int>").coalesce(2)
    params = {
        "minSupport": 0.11,
        "minConfidence": 0.6,
        "itemsCol": "bought",
        "predictionCol": "next",
        "numPartitions": 2,
    }
    ours, theirs = PFPGrowth(**params).fit(baskets), FPGrowth(**params).fit(baskets)
    for answer in (
        lambda m: m.freqItemsets,
        lambda m: m.associationRules,
        lambda m: m.setMinConfidence(0.5).transform(baskets),
    ):
        found, expected = answer(ours), answer(theirs)
        assert found.dtypes == expected.dtypes
        assert plain(found) == (wanted := plain(expected)) and len(wanted) > 5
    ours.close()


def test_a_pipeline_is_saved_and_loaded(spark, tmp_path):
    from pyspark.ml import Pipeline, PipelineModel

    from pfspark.ml import PFPGrowth, PFPGrowthModel

    if "connect" in type(spark).__module__ and spark.version < "4":
        pytest.skip("A Pipeline needs Spark 4 to be saved over Connect.")
    own = {"north": ["tea", "jam"], "south": ["tea", "ham"]}
    rows = [(date(2025, 1, 1 + day), shop, items) for day in range(9) for shop, items in own.items()]
    rows += [(date(2025, 1, 1), "north", ["tea", "rum"])] * 5
    baskets = spark.createDataFrame(rows, "day date, shop string, items array<string>").coalesce(1)
    estimator = PFPGrowth(timeCol="day", maxPeriod=timedelta(2), groupCol=["shop"], minConfidence=0.3).setMinSupport(3)
    estimator.write().overwrite().save(str(tmp_path / "estimator"))
    fitted = Pipeline(stages=[PFPGrowth.load(str(tmp_path / "estimator"))]).fit(baskets)
    fitted.save(str(tmp_path / "model"))
    fitted.stages[0].close()
    loaded = PipelineModel.load(str(tmp_path / "model"))
    asked = spark.createDataFrame([(shop, ["tea"]) for shop in own], "shop string, items array<string>").coalesce(1)
    assert plain(loaded.transform(asked).drop("items")) == [["north", ["jam"]], ["south", ["ham"]]]
    (model,) = loaded.stages
    assert isinstance(model, PFPGrowthModel) and model.uid == fitted.stages[0].uid and model.getMinSupport() == 3
    assert model.freqItemsets.columns == ["shop", "items", "freq", "periodicity"]
    # Five of the north's fourteen baskets with tea have no jam.
    assert [model.setMinConfidence(least).associationRules.count() for least in (0.3, 0.7)] == [4, 3]
    with pytest.raises(OutputError, match="Give another path"):
        model.write().overwrite().save(str(next((tmp_path / "model" / "stages").iterdir())))


def test_an_empty_model_says_why(spark):
    from pfspark.ml import PFPGrowth

    baskets = spark.createDataFrame([([n, n + 1],) for n in range(10)], "items array<int>").coalesce(1)
    with pytest.warns(UserWarning, match="minSupport"):
        PFPGrowth().fit(baskets).close()


def test_every_option_is_a_param():
    from pfspark.ml import PFPGrowth

    estimator = PFPGrowth(topK=3)
    assert len(estimator.params) == 2 + sum(option.section in PYTHON_SECTIONS for option in OPTIONS.values())
    assert "minAllConfidence: smallest share" in estimator.explainParams()
    assert "min_support" not in estimator._options()
    assert estimator.copy({estimator.minSupport: 1.0})._options()["min_support"] == "100%"
    assert PFPGrowth()._options()["min_support"] == 0.3
    with pytest.raises(SettingsError, match="no Param min_support"):
        PFPGrowth(min_support=0.1)
