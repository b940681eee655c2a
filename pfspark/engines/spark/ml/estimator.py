"""The Estimator and its Model."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Self

import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from pfspark.analysis.recommend import Recommender, choose_columns
from pfspark.analysis.rules import association_rules
from pfspark.api import mine
from pfspark.arrays import whole
from pfspark.engines.spark.engine import SparkEngine
from pfspark.engines.spark.ml.params import PFPGrowthParams, in_params
from pfspark.engines.spark.ml.saving import Reader, Writer
from pfspark.engines.spark.predictions import predict
from pfspark.errors import SettingsError
from pfspark.events.groups import encode_groups, with_group_columns
from pfspark.events.parents import Kin
from pfspark.read.column_names import quoted
from pfspark.result import Result

_TIME = "(time)"


class _Stage(PFPGrowthParams, MLWritable, MLReadable):
    _loaded_from: str | None = None
    _tables: Callable[[], dict[str, DataFrame]] = dict

    def write(self) -> Writer:
        return Writer(self)

    @classmethod
    def read(cls) -> Reader:
        return Reader(cls)


class PFPGrowth(Estimator, _Stage):
    """Takes the Params of MLlib's FPGrowth, and pfspark's options in camel case.

        model = PFPGrowth(minSupport=0.01, maxPeriod="7d", timeCol="sold_on", significant=True).fit(baskets)

    With neither `timeCol` nor `maxPeriod`, time plays no part and the answers are FPGrowth's.
    """

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        if unknown := [name for name in params if name not in {param.name for param in self.params}]:
            raise SettingsError(f"PFPGrowth has no Param {unknown[0]}. explainParams() lists them.")
        return self._set(**params)

    def _fit(self, dataset: DataFrame) -> PFPGrowthModel:
        options, items = self._options(), self._value("itemsCol")
        self._least_confidence()
        has_lists = items in dataset.columns and dataset.schema[items].dataType.typeName() == "array"
        if has_lists:
            dataset = dataset.where(F.col(quoted(items)).isNotNull())  # MLlib does not count these.
        is_timed = any(self._value(name) is not None for name in ("timeCol", "maxPeriod", "model", "window"))
        if not is_timed:
            if items in dataset.columns and not (has_lists or options["basket_col"] or options["item_sep"]):
                raise SettingsError(f"{items} holds no lists. Say what a transaction is, with basketCol or timeCol.")
            dataset, options["time_col"] = dataset.withColumn(_TIME, F.lit(1)), [_TIME]
        result = mine(dataset, **options)
        # A model shows no summary, so an empty one would go unexplained.
        for warning in result.summary["warnings"]:
            warnings.warn(in_params(warning), stacklevel=3)
        model = self._copyValues(PFPGrowthModel())
        model._result, model._itemsets = result, _itemsets(result, is_timed)
        model._tables = functools.cache(functools.partial(_tables, result, is_timed))
        return model


def _itemsets(result: Result, is_timed: bool) -> DataFrame:
    return result.patterns.withColumnRenamed("support", "freq").drop(*([] if is_timed else ["periodicity"]))


def _tables(result: Result, is_timed: bool) -> dict[str, DataFrame]:
    """Return all that a model needs. The rules are of any confidence, which can then still be chosen."""
    data = result.data
    rules = association_rules(data, result.mined, result.settings, Fraction(0), with_strength=True)
    tables = {
        "itemsets": _itemsets(result, is_timed),
        "rules": with_group_columns(rules, data.group_type).for_users().drop(*([] if is_timed else ["periodicity"])),
    }
    if data.kin:
        kin = pa.record_batch(list(data.kin), list(Kin._fields))
        tables["parents"] = data.engine.frame([[kin]], kin.schema).for_users()
    return tables


class PFPGrowthModel(Model, _Stage):
    """What `PFPGrowth.fit` found. As in MLlib, `minConfidence`, `itemsCol` and `predictionCol` can still be set."""

    _result: Result | None = None
    _itemsets: DataFrame | None = None

    @property
    def freqItemsets(self) -> DataFrame:
        """[group columns,] items, freq, and the periodicity and the measures that were asked for."""
        return self._tables()["itemsets"] if self._itemsets is None else self._itemsets

    @property
    def associationRules(self) -> DataFrame:
        """[group columns,] antecedent, consequent, confidence, lift, support, and periodicity and strength if asked."""
        return self._rules() if "strength" in self.freqItemsets.columns else self._rules().drop("strength")

    def close(self) -> None:
        """Free what Spark keeps for a model that was fitted, which ends its use."""
        if self._result:
            self._result.close()

    def _rules(self) -> DataFrame:
        return self._tables()["rules"].where(F.col("confidence") >= self._least_confidence())

    def _transform(self, dataset: DataFrame) -> DataFrame:
        engine, rules, tables = SparkEngine(dataset.sparkSession), self._rules(), self._tables()
        groups = rules.columns[: rules.columns.index("antecedent")]
        table = engine.wrap(
            rules.select(*map(quoted, groups), "antecedent", "consequent", "confidence", "strength")
        ).table()
        group_type = table.select(groups).schema if groups else None
        if groups:
            found, keys = encode_groups(groups, [whole(table[name]) for name in groups])
            table = table.drop_columns(groups).append_column("group", keys.take(found))
        kin = Kin(*map(whole, engine.wrap(tables["parents"]).table().columns)) if "parents" in tables else None
        recommender = Recommender(table, group_type, kin)
        columns = choose_columns(dataset.columns, recommender, [self._value("itemsCol")], self._value("predictionCol"))
        return predict(dataset, recommender, columns)
